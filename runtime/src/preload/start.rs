//! What happens in each process before its `main`.

use std::env;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;

use crate::exports;
use crate::sys::contained;
use crate::sys::error::say;
use devshadow_formats::environment;

use super::hooks;

/// [`devshadow_formats::abi::PRELOADED`].
#[unsafe(no_mangle)]
extern "C" fn __devshadow_preloaded() {}

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

extern "C" fn start() {
    contained(|| {
        // These are called where the dynamic loader must not be: in signal handlers, and after `vfork`.
        hooks::ENDINGS.iter().for_each(|hook| _ = hooks::find_real(hook));
        exports::start();
        let tools = env::var_os(environment::TOOLS_VARIABLE).unwrap_or_default();
        tools
            .as_bytes()
            .split(|&byte| byte == b':')
            .filter(|it| !it.is_empty())
            .for_each(load_tool);
    });
}

/// Running on without it would pass for a run in which it found nothing.
fn load_tool(path: &[u8]) {
    let path = CString::new(path).unwrap_or_default();
    // SAFETY: the user asked for its code to run. After a failure there is a message.
    unsafe {
        if libc::dlopen(path.as_ptr(), libc::RTLD_NOW).is_null() {
            let why = CStr::from_ptr(libc::dlerror()).to_string_lossy();
            say(&format!(
                "devshadow: error: cannot load the tool: {why}\n  help: build it with `-shared -fPIC`\n"
            ));
            libc::_exit(1);
        }
    }
}
