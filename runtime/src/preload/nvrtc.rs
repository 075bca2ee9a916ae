//! Seeing what the program gives NVRTC.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::transmute;

use devshadow_formats::abi::Status;

use super::hooks;
use crate::exports::lookup::Hook;
use crate::sys::loader::{self, Library};
use crate::sys::nvrtc::{Compiler, Request};
use crate::sys::stack::Stack;
use crate::sys::{Address, contained};
use crate::{exports, state};

static CREATE: Hook = Hook::new("nvrtcCreateProgram\0", create as *const ());
static ADD_NAME: Hook = Hook::new("nvrtcAddNameExpression\0", add_name as *const ());
static COMPILE: Hook = Hook::new("nvrtcCompileProgram\0", compile as *const ());
static DESTROY: Hook = Hook::new("nvrtcDestroyProgram\0", destroy as *const ());

pub static HOOKS: [&Hook; 4] = [&CREATE, &ADD_NAME, &COMPILE, &DESTROY];

/// By the program's handle, until it is compiled.
#[derive(Default)]
struct Requests(BTreeMap<usize, Request>);

type Texts = *const *const c_char;

/// Two libraries of a process may each be linked with another version.
fn real(hook: &Hook, caller: Option<Address>) -> Address {
    let linked =
        caller.and_then(|it| Library::while_holding(it, |library| library.symbol(hook.name))?);
    linked.filter(|&it| it != hook.ours()).unwrap_or_else(|| hooks::real(hook))
}

fn caller() -> Option<Address> {
    Stack::capture().caller()
}

unsafe fn owned(text: *const c_char) -> CString {
    // SAFETY: the caller's promise.
    if text.is_null() { CString::default() } else { unsafe { CStr::from_ptr(text) }.into() }
}

unsafe fn all_owned(list: Texts, count: c_int) -> impl Iterator<Item = CString> {
    // SAFETY: the caller's promise.
    (0..count as isize).map(move |it| unsafe { owned(*list.offset(it)) })
}

#[unsafe(export_name = "nvrtcCreateProgram")]
unsafe extern "C" fn create(
    out: *mut usize,
    text: *const c_char,
    name: *const c_char,
    count: c_int,
    headers: Texts,
    names: Texts,
) -> Status {
    type Real = unsafe extern "C" fn(
        *mut usize,
        *const c_char,
        *const c_char,
        c_int,
        Texts,
        Texts,
    ) -> Status;
    // SAFETY: it is the function of this name, and has read the arguments if it has succeeded.
    unsafe {
        let status = transmute::<Address, Real>(real(&CREATE, caller()))(
            out, text, name, count, headers, names,
        );
        if status == 0 {
            let name =
                Some(owned(name)).filter(|it| !it.is_empty()).unwrap_or(c"default_program".into());
            let headers =
                all_owned(names, count).zip(all_owned(headers, count)).map(<[_; 2]>::from);
            let request = Request {
                texts: [[name, owned(text)]].into_iter().chain(headers).collect(),
                ..Request::default()
            };
            contained(|| state::with_own(|Requests(all)| all.insert(*out, request)));
        }
        status
    }
}

#[unsafe(export_name = "nvrtcAddNameExpression")]
unsafe extern "C" fn add_name(program: usize, name: *const c_char) -> Status {
    type Real = unsafe extern "C" fn(usize, *const c_char) -> Status;
    // SAFETY: as above.
    unsafe {
        let status = transmute::<Address, Real>(real(&ADD_NAME, caller()))(program, name);
        if status == 0 {
            let name = owned(name);
            contained(|| {
                state::with_own(|Requests(all)| {
                    all.get_mut(&program).map(|it| it.instances.push(name))
                })
            });
        }
        status
    }
}

#[unsafe(export_name = "nvrtcCompileProgram")]
unsafe extern "C" fn compile(program: usize, count: c_int, options: Texts) -> Status {
    type Real = unsafe extern "C" fn(usize, c_int, Texts) -> Status;
    let caller = caller();
    let real = real(&COMPILE, caller);
    // SAFETY: as above.
    let status = unsafe { transmute::<Address, Real>(real)(program, count, options) };
    contained(|| {
        let mut request =
            state::with_own(|Requests(all)| all.remove(&program)).filter(|_| status == 0)?;
        // SAFETY: as above.
        request.options.extend(unsafe { all_owned(options, count) });
        let (compiler, is_direct) = (
            Compiler::holding(real)?,
            caller.and_then(loader::file_at) == Some(loader::main_program()),
        );
        exports::after_nvrtc(compiler, program, &request, is_direct);
        Some(())
    });
    status
}

#[unsafe(export_name = "nvrtcDestroyProgram")]
unsafe extern "C" fn destroy(program: *mut usize) -> Status {
    type Real = unsafe extern "C" fn(*mut usize) -> Status;
    // SAFETY: it is the function of this name, which reads the handle too.
    unsafe {
        contained(|| state::with_own(|Requests(all)| all.remove(program.as_ref()?)));
        transmute::<Address, Real>(real(&DESTROY, caller()))(program)
    }
}
