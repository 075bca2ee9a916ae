//! Giving out our hooks where a program asks for a driver's function by name.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;

use crate::exports::lookup::{self, Hook, KNOWN_VERSION};
use crate::sys::error::warn;
use crate::sys::loader::next_dlsym;
use crate::sys::{Address, contained};
use devshadow_formats::abi::Status;

use super::hooks::{self, find_real, real};
use super::nvrtc;

static FIND: Hook = Hook::new("cuGetProcAddress\0", find as *const ());
static FIND_V2: Hook = Hook::new("cuGetProcAddress_v2\0", find_v2 as *const ());
static FIND_IN_HIP: Hook = Hook::new("hipGetProcAddress\0", find_in_hip as *const ());

type Find = unsafe extern "C" fn(*const c_char, *mut Address, i32, u64) -> Status;
type FindWithResult =
    unsafe extern "C" fn(*const c_char, *mut Address, i32, u64, *mut i32) -> Status;

fn named(name: &[u8]) -> Option<&'static Hook> {
    let may_be_ours =
        [&b"cu"[..], b"hip", b"_Z24hip", b"nvrtc"].iter().any(|start| name.starts_with(start));
    let mut all = hooks::for_gpus().chain([&FIND, &FIND_V2, &FIND_IN_HIP]).chain(nvrtc::HOOKS);
    may_be_ours.then(|| all.find(|hook| hook.name.to_bytes() == name)).flatten()
}

// The real `dlsym` goes by its return address to tell what `RTLD_NEXT` and `RTLD_DEFAULT` mean.
crate::trampoline!(#[unsafe(no_mangle)] dlsym => choose_dlsym);

unsafe extern "C" fn choose_dlsym(library: *mut c_void, name: *const c_char) -> Address {
    // SAFETY: `dlsym` takes a string.
    let is_hooked = !name.is_null() && named(unsafe { CStr::from_ptr(name) }.to_bytes()).is_some();
    match is_hooked && library != libc::RTLD_NEXT {
        true => hooked_dlsym as *const () as Address,
        false => next_dlsym() as Address,
    }
}

unsafe extern "C" fn hooked_dlsym(library: *mut c_void, name: *const c_char) -> Address {
    // SAFETY: the arguments are the program's own.
    let (found, hook) =
        unsafe { (next_dlsym()(library, name) as Address, named(CStr::from_ptr(name).to_bytes())) };
    match hook {
        // The program is asking whether a driver is loaded, and must get its error too.
        // SAFETY: as above.
        Some(hook) if found == hook.ours() && find_real(hook).is_none() => unsafe {
            next_dlsym()(libc::RTLD_NEXT, name) as Address
        },
        // With two definitions, one is a layer over the other, and the hook is in front of one only.
        Some(hook) if found != 0 && found != hook.ours() && hook.adopt(found) == found => {
            hook.ours()
        }
        _ => found,
    }
}

#[unsafe(export_name = "cuGetProcAddress")]
unsafe extern "C" fn find(
    name: *const c_char,
    out: *mut Address,
    version: i32,
    flags: u64,
) -> Status {
    // SAFETY: it is the function of this name, and the arguments are the program's own.
    unsafe {
        let real = transmute::<Address, Find>(real(&FIND));
        let status = real(name, out, version, flags);
        replace(status, name, out, version, flags, |known| {
            _ = real(name, known, KNOWN_VERSION, flags)
        })
    }
}

#[unsafe(export_name = "cuGetProcAddress_v2")]
unsafe extern "C" fn find_v2(
    name: *const c_char,
    out: *mut Address,
    version: i32,
    flags: u64,
    result: *mut i32,
) -> Status {
    // SAFETY: as above.
    unsafe {
        let real = transmute::<Address, FindWithResult>(real(&FIND_V2));
        let status = real(name, out, version, flags, result);
        replace(status, name, out, version, flags, |known| {
            _ = real(name, known, KNOWN_VERSION, flags, &mut 0)
        })
    }
}

/// `find_known` gives the same function as it was in [`KNOWN_VERSION`].
unsafe fn replace(
    status: Status,
    name: *const c_char,
    out: *mut Address,
    version: i32,
    flags: u64,
    find_known: impl FnOnce(&mut Address),
) -> Status {
    if status != 0 {
        return status;
    }
    contained(|| {
        // SAFETY: the driver has just read the one and written the other.
        let (hook, out) = unsafe { (lookup::hook_for(name, version, flags, named), &mut *out) };
        let Some(hook) = hook.filter(|_| *out != 0) else { return };
        let mut known = *out;
        if version > KNOWN_VERSION {
            find_known(&mut known);
        }
        if known != *out {
            return warn(format_args!(
                "this driver has a newer {:?}, whose calls are not seen",
                hook.name
            ));
        }
        hook.replace(out);
    });
    status
}

#[unsafe(export_name = "hipGetProcAddress")]
unsafe extern "C" fn find_in_hip(
    name: *const c_char,
    out: *mut Address,
    version: i32,
    flags: u64,
    result: *mut i32,
) -> Status {
    // SAFETY: it is the function of this name, and has written `out` if it succeeded.
    unsafe {
        let status = transmute::<Address, FindWithResult>(real(&FIND_IN_HIP))(
            name, out, version, flags, result,
        );
        if status == 0 && *out != 0 {
            let hook =
                named(CStr::from_ptr(name).to_bytes()).filter(|it| find_real(it) == Some(*out));
            *out = hook.map_or(*out, Hook::ours);
        }
        status
    }
}
