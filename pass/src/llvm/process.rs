//! Questions for the dynamic linker.

use std::ffi::CString;
use std::sync::OnceLock;

/// Whether the C library of this machine, which stands in for the target's, exports a name.
pub fn c_library_defines(name: &[u8]) -> bool {
    static LIBRARIES: OnceLock<[usize; 2]> = OnceLock::new();
    let libraries = LIBRARIES.get_or_init(|| {
        [c"libc.so.6", c"libm.so.6"]
            .map(|library| unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY) } as usize)
    });
    // These are linked statically from libc_nonshared.a.
    let is_static = [&b"atexit"[..], b"at_quick_exit", b"pthread_atfork"].contains(&name);
    let Ok(name) = CString::new(name) else {
        return false;
    };
    let exports = |&library: &usize| {
        library != 0 && !unsafe { libc::dlsym(library as *mut _, name.as_ptr()) }.is_null()
    };
    is_static || libraries.iter().any(exports)
}
