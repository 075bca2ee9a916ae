//! UBSan's own runtime, which writes each report as it does for host code.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char};
use std::mem;

use devshadow_formats::finding::{Finding, HANDLER_PREFIX, HANDLERS, Operand, Word};
use devshadow_formats::little_endian;

use super::Address;
use super::loader::{self, Library};

/// Each handler takes up to four words, and a caller may pass more than are taken.
type Handler = unsafe extern "C" fn(u64, u64, u64, u64);
type Print = unsafe extern "C" fn(*const c_char);

/// No record of clang's has more words, with a location that we add.
const RECORD_WORDS: usize = 8;

pub struct Ubsan {
    /// For each of [`HANDLERS`]: the one that returns, and the one that ends the process.
    handlers: Vec<[Option<Address>; 2]>,
    /// Writes a line where reports go.
    print: Option<Address>,
    /// What the program gives as `UBSAN_OPTIONS` itself.
    pub default_options: Vec<u8>,
    /// The text of the file that its options name.
    pub suppressions: String,
}

thread_local! {
    /// A line that is to follow the first of the report that this thread is making.
    static REMARK: Cell<Option<(Print, *const c_char)>> = const { Cell::new(None) };
}

impl Ubsan {
    /// Looks everything up at once: later, the dynamic loader may be waiting for a kernel that waits for us.
    pub fn find() -> Option<Self> {
        let known = c"__ubsan_handle_add_overflow";
        let library = match Library::ANY.symbol(known) {
            Some(_) => Library::ANY,
            None => Library::holding(loader::other_definition(known, 0)?)?,
        };
        let symbol = |name: &str| library.symbol(&CString::new(name).ok()?);
        let both = |name: &&str| {
            let plain = symbol(&format!("{HANDLER_PREFIX}{name}"));
            [plain, symbol(&format!("{HANDLER_PREFIX}{name}_abort")).or(plain)]
        };
        // SAFETY: it takes nothing, and returns null or a static string.
        let default_options = symbol("__ubsan_default_options").map(|function| unsafe {
            let text = mem::transmute::<Address, extern "C" fn() -> *const c_char>(function)();
            if text.is_null() { Vec::new() } else { CStr::from_ptr(text).to_bytes().to_vec() }
        });
        Some(Self {
            handlers: HANDLERS.iter().map(both).collect(),
            print: symbol("__sanitizer_report_error_summary"),
            default_options: default_options.unwrap_or_default(),
            suppressions: String::new(),
        })
    }

    /// May end the process. Returns false if this runtime does not know the check.
    pub fn report(&self, finding: &Finding, remark: &CStr) -> bool {
        let site = &finding.site;
        let Some(handler) = self.handlers[site.handler][usize::from(site.is_fatal)] else {
            return false;
        };
        // Aligned, and with zeros at the end.
        let in_words = |word: &Word| match word {
            Word::Plain(_) => Vec::new(),
            Word::Pointer(bytes) => Vec::from_iter(bytes.chunks(8).map(little_endian).chain([0])),
        };
        let pointees = Vec::from_iter(site.record.iter().map(in_words));
        let mut record = Vec::from_iter(site.record.iter().zip(&pointees).map(|pair| match pair {
            (Word::Plain(word), _) => *word,
            (Word::Pointer(_), pointee) => pointee.as_ptr() as u64,
        }));
        let mut location = [record[record.len() - 1], finding.operands[0]];
        record.resize(record.len().max(RECORD_WORDS), 0);

        let (mut arguments, mut wide, mut words) = ([0; 3], [0_u128; 3], &finding.operands[..]);
        for ((argument, wide), operand) in arguments.iter_mut().zip(&mut wide).zip(&site.operands) {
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
            mem::transmute::<Address, Handler>(handler)(
                record.as_mut_ptr() as u64,
                first,
                second,
                third,
            );
        }
        REMARK.set(None);
        true
    }
}

/// The runtime has just printed `text`.
pub fn after_printing(text: &CStr) {
    // This may be another sanitizer's report of a broken heap, so nothing is allocated.
    const MARK: &[u8] = b"runtime error: ";
    if text.to_bytes().windows(MARK.len()).any(|part| part == MARK)
        && let Some((print, remark)) = REMARK.take()
    {
        // SAFETY: `report` is still running further up this thread's stack, and holds the remark.
        unsafe { print(remark) };
    }
}
