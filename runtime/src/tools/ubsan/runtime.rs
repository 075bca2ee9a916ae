//! UBSan's own runtime, which writes each report as it does for host code.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::{mem, ptr};

use devshadow_formats::finding::OPERAND_WORDS;
use devshadow_formats::little_endian;
use devshadow_formats::ubsan::{self, Call, HANDLER_PREFIX, Operand, Word};

use super::printed;
use crate::exports::forward::forward;
use crate::sys::loader::{self, File, Library};
use crate::sys::{Address, contained};

/// Each handler takes up to four words, and a caller may pass more than are taken. A [`Caller`] takes
/// the handler as a fifth.
type Handler = unsafe extern "C" fn(u64, u64, u64, u64, Address);
type Print = unsafe extern "C" fn(*const c_char);

/// No record of clang's has more words, with a location that we add.
const RECORD_WORDS: usize = 8;

pub struct Runtime {
    /// By name: the handler that returns, and the one that ends the process.
    handlers: BTreeMap<&'static str, [Option<Address>; 2]>,
    /// Writes a line where reports go.
    print: Option<Address>,
    caller: Option<Caller>,
}

/// Code that belongs to no file, from which the handlers are called. The runtime matches suppressions
/// against the names of its caller's function and file, and ours must not pass for the kernel's.
struct Caller(Address);

thread_local! {
    /// A line that is to follow the first of the report that this thread is making.
    static REMARK: Cell<Option<(Print, *const c_char)>> = const { Cell::new(None) };
}

impl Caller {
    /// `sub rsp, 8; call r8; add rsp, 8; ret`
    const CODE: [u8; 12] = [0x48, 0x83, 0xec, 8, 0x41, 0xff, 0xd0, 0x48, 0x83, 0xc4, 8, 0xc3];

    fn new() -> Option<Self> {
        let (size, kind) = (Self::CODE.len(), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is a new one.
        unsafe {
            let page =
                libc::mmap(ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, kind, -1, 0);
            let caller = (page != libc::MAP_FAILED).then(|| Self(page as Address))?;
            page.cast::<[u8; 12]>().write(Self::CODE);
            (libc::mprotect(page, size, libc::PROT_READ | libc::PROT_EXEC) == 0).then_some(caller)
        }
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        // SAFETY: no call through it is under way.
        unsafe { libc::munmap(self.0 as _, Self::CODE.len()) };
    }
}

/// What the program gives as `UBSAN_OPTIONS` itself.
pub fn default_options() -> Vec<u8> {
    // SAFETY: it takes nothing, and returns null or a static string.
    let text = Library::ANY.symbol(c"__ubsan_default_options").map(|function| unsafe {
        let text = mem::transmute::<Address, extern "C" fn() -> *const c_char>(function)();
        if text.is_null() { Vec::new() } else { CStr::from_ptr(text).to_bytes().to_vec() }
    });
    text.unwrap_or_default()
}

impl Runtime {
    /// The program's runtime, or else the one that `file` has brought. It is good until `file` is
    /// unloaded. This looks everything up at once: later, the dynamic loader may be waiting for a
    /// kernel that waits for us.
    pub fn find(file: Option<File>) -> Option<Self> {
        const KNOWN: &CStr = c"__ubsan_handle_add_overflow";
        let within = |library: Library| library.symbol(KNOWN).map(|_| Self::in_library(library));
        within(Library::ANY)
            .or_else(|| Library::while_holding(file?.address(), within)?)
            .or_else(|| within(Library::holding(loader::other_definition(KNOWN, 0)?)?))
    }

    fn in_library(library: Library) -> Self {
        let symbol = |name: &str| library.symbol(&CString::new(name).ok()?);
        let both = |name: &str| {
            let plain = symbol(&format!("{HANDLER_PREFIX}{name}"));
            [plain, symbol(&format!("{HANDLER_PREFIX}{name}_abort")).or(plain)]
        };
        Self {
            handlers: ubsan::handlers().map(|name| (name, both(name))).collect(),
            print: symbol("__sanitizer_report_error_summary"),
            caller: Caller::new(),
        }
    }

    fn handler(&self, call: &Call) -> Option<Address> {
        self.handlers.get(call.handler)?[usize::from(call.is_fatal)]
    }

    pub fn knows(&self, call: &Call) -> bool {
        self.handler(call).is_some()
    }

    /// May end the process. `remark` follows the report's first line.
    pub fn report(&self, call: &Call, operands: &[u64; OPERAND_WORDS], remark: &CStr) {
        let Some(handler) = self.handler(call) else { return };
        // Aligned, and with zeros at the end.
        let in_words = |word: &Word| match word {
            Word::Plain(_) => Vec::new(),
            Word::Pointer(bytes) => Vec::from_iter(bytes.chunks(8).map(little_endian).chain([0])),
        };
        let pointees = Vec::from_iter(call.record.iter().map(in_words));
        let mut record = Vec::from_iter(call.record.iter().zip(&pointees).map(|pair| match pair {
            (Word::Plain(word), _) => *word,
            (Word::Pointer(_), pointee) => pointee.as_ptr() as u64,
        }));
        let mut location = [record[record.len() - 1], operands[0]];
        record.resize(record.len().max(RECORD_WORDS), 0);

        let (mut arguments, mut wide, mut words) = ([0; 3], [0_u128; 3], &operands[..]);
        for ((argument, wide), operand) in arguments.iter_mut().zip(&mut wide).zip(&call.operands) {
            *argument = match operand {
                Operand::Word => words[0],
                Operand::Wide => {
                    *wide = u128::from(words[1]) << 64 | u128::from(words[0]);
                    &raw mut *wide as u64
                }
                Operand::Location => location.as_mut_ptr() as u64,
            };
            words = &words[operand.words()..];
        }
        // SAFETY: the record and the operands are those that clang made for this handler, and each
        // address in them now leads to a copy of what it led to on the device.
        unsafe {
            REMARK.set(
                self.print.map(|print| (mem::transmute::<Address, Print>(print), remark.as_ptr())),
            );
            let [first, second, third] = arguments;
            let entry = self.caller.as_ref().map_or(handler, |caller| caller.0);
            let record = record.as_mut_ptr() as u64;
            mem::transmute::<Address, Handler>(entry)(record, first, second, third, handler);
        }
        // The runtime of a program that was not linked with our flags does not say when it prints.
        add_remark();
    }
}

/// The runtime has just printed the first line of a report.
fn add_remark() {
    if let Some((print, remark)) = REMARK.take() {
        // SAFETY: `report` is still running further up this thread's stack, and holds the remark.
        unsafe { print(remark) };
    }
}

/// [`devshadow_formats::abi::ON_PRINT`].
#[unsafe(no_mangle)]
unsafe extern "C" fn __devshadow_on_print(text: *const c_char) {
    forward!(__devshadow_on_print(text));
    // SAFETY: the sanitizer's runtime gives a string.
    contained(|| printed::after_printing(unsafe { CStr::from_ptr(text) }, add_remark));
}
