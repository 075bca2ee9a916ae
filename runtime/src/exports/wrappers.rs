//! The functions that `--wrap` puts in front of the GPU runtimes'.
//!
//! Linking is the only step that sees calls from every compiler's objects.
//! Each program and shared library has wrappers of its own, since each may have
//! its own copy of the GPU runtime. They report to whichever copy of this library
//! the dynamic linker finds first, so that one state serves the process.

use std::arch::global_asm;
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use devshadow_formats::abi::{self, Dim3, Status};

use super::event::{Call, Event, Extent, MemoryCall, is_hip, is_per_thread};
use super::forward::{self, forward};
use super::hook;
use super::linking::{as_wrapper, linked};
use super::lookup::{self, Hook};
use crate::events::checkpoint::Wait;
use crate::events::{load, synchronize};
use crate::state;
use crate::sys::error::die;
use crate::sys::gpu::{GetDevice, GetName, Kernel, RawContext, Stream};
use crate::sys::host_table::HostTable;
use crate::sys::{Address, contained, fatal};
use crate::tool::Kind;

type Proceed = unsafe extern "C" fn(*mut c_void) -> Status;

/// Whether a project's own wrapper has taken the place of one of this file's launch wrappers.
static HAS_RIVAL: AtomicBool = AtomicBool::new(false);

#[unsafe(no_mangle)]
extern "C" fn __devshadow_unit_loaded(unit: &'static abi::UnitTable) {
    forward!(__devshadow_unit_loaded(unit));
    contained(|| load::host_unit(HostTable(unit)));
}

/// `proceed` makes the real call, if the event has one.
#[unsafe(no_mangle)]
unsafe extern "C" fn __devshadow_intercept(
    event: &Event,
    proceed: Option<Proceed>,
    with: *mut c_void,
) -> Status {
    forward!(__devshadow_intercept(event, proceed, with));
    match event.call {
        Call::End => return hook::exiting(0),
        Call::Exit(status) => return hook::exiting(status),
        Call::Settle => return Status::from(contained(synchronize::settle) != Some(true)),
        _ => {}
    }
    // SAFETY: a wrapper made the event, and `proceed` takes `with`.
    unsafe { hook::intercept(event, || proceed.map_or(0, |it| it(with))) }
}

fn event(call: Call, is_hip: bool, real: Address) -> Event {
    let get_device = GetDevice(match is_hip {
        true => linked!(weak "hipGetDevice" as unsafe extern "C" fn(*mut c_int) -> Status),
        false => linked!(weak "cudaGetDevice" as unsafe extern "C" fn(*mut c_int) -> Status),
    });
    let get_name = GetName(
        linked!(weak "cudaFuncGetName" as unsafe extern "C" fn(&mut *const c_char, Address) -> Status),
    );
    Event {
        call,
        is_hip,
        is_under_runtime: false,
        real,
        get_device,
        get_name,
        is_per_thread: false,
        clear_error: match is_hip {
            true => linked!(weak "hipGetLastError" as extern "C" fn() -> Status),
            false => linked!(weak "cudaGetLastError" as extern "C" fn() -> Status),
        },
    }
}

unsafe fn tell(event: &Event, proceed: Option<Proceed>, with: *mut c_void) -> Status {
    type Tell = unsafe extern "C" fn(&Event, Option<Proceed>, *mut c_void) -> Status;
    // SAFETY: the caller's promises are the hook's.
    unsafe {
        linked!(globl "__devshadow_intercept" as Tell).unwrap_or(__devshadow_intercept)(
            event, proceed, with,
        )
    }
}

/// For a call that holds no address, and goes with no call of the GPU runtime.
pub fn announce(call: Call) -> Status {
    announce_for(call, false)
}

fn announce_for(call: Call, is_hip: bool) -> Status {
    // SAFETY: nothing is read through the event.
    unsafe { tell(&event(call, is_hip, 0), None, std::ptr::null_mut()) }
}

/// # Safety
/// `real` must make the call that the event describes.
#[inline]
unsafe fn wrap<F: FnMut() -> Status>(event: &Event, mut real: F) -> Status {
    unsafe extern "C" fn proceed<F: FnMut() -> Status>(real: *mut c_void) -> Status {
        // SAFETY: it is the closure below.
        unsafe { (*real.cast::<F>())() }
    }
    // SAFETY: the caller's promise.
    unsafe {
        match event.call {
            Call::Configure(_) if !HAS_RIVAL.load(Ordering::Relaxed) => real(),
            _ => tell(event, Some(proceed::<F>), (&raw mut real).cast()),
        }
    }
}

/// `address` is a function of type `F`.
fn as_function<F>(address: Address) -> F {
    // SAFETY: as said.
    unsafe { std::mem::transmute_copy(&address) }
}

/// The function that the linker has found, or else the one that the program has looked up.
macro_rules! real {
    ($name:literal as $type:ty, $looked_up:expr) => {
        linked!(weak "__real_", $name as $type)
            .or_else(|| $looked_up.map(as_function::<$type>))
            .unwrap_or_else(|| die(concat!("`", $name, "` is called, but no library that has it is linked")))
    };
}

/// Expands to a slice of the hooks that it defines.
macro_rules! define_wrappers {
    ($([$($name:literal),+] $parameters:tt => $call:expr;)*) => {
        &[$($(define_wrappers!(@one $name $parameters $call)),+),*]
    };
    (@one $name:literal ($($parameter:ident: $type:ty),*) $call:expr) => {
        {
            mod defined {
                use super::*;

                pub static HOOK: Hook = Hook::new(concat!($name, "\0"), wrapper as *const ());

                unsafe extern "C" fn wrapper($($parameter: $type),*) -> Status {
                    let real = real!($name as unsafe extern "C" fn($($type),*) -> Status, HOOK.adopted());
                    let event = event($call, const { is_hip($name) }, real as Address);
                    let event = Event { is_per_thread: const { is_per_thread($name) }, ..event };
                    // SAFETY: the arguments are the program's own, unchanged.
                    unsafe { wrap(&event, || real($($parameter),*)) }
                }
                as_wrapper!($name, wrapper);

                #[used]
                #[unsafe(link_section = ".init_array")]
                static CHECK: extern "C" fn() = {
                    extern "C" fn check() {
                        let linked = linked!(weak "__wrap_", $name as unsafe extern "C" fn());
                        if linked.map(|it| it as Address) != Some(wrapper as *const () as Address) {
                            has_rival($name);
                        }
                    }
                    check
                };
            }
            &defined::HOOK
        }
    };
}

fn has_rival(name: &str) {
    if name.contains("Launch") {
        HAS_RIVAL.store(true, Ordering::Relaxed);
        announce_for(Call::LaunchesAreHidden, is_hip(name));
    }
}

macro_rules! define_lookups {
    ($([$($name:literal),+] $parameters:tt => $asked:expr;)*) => {
        const LOOKUPS: &[&Hook] = &[$($(define_lookups!(@one $name $parameters $asked)),+),*];
    };
    (@one $name:literal ($($parameter:ident: $type:ty),*) $asked:expr) => {{
        mod defined {
            use super::*;

            pub static HOOK: Hook = Hook::new(concat!($name, "\0"), wrapper as *const ());

            unsafe extern "C" fn wrapper($($parameter: $type),*) -> Status {
                let real = real!($name as unsafe extern "C" fn($($type),*) -> Status, HOOK.adopted());
                // SAFETY: the arguments are the program's own, and the real function has accepted them.
                unsafe {
                    let status = real($($parameter),*);
                    if status == 0 {
                        contained(|| give_wrapper($asked, const { is_per_thread($name) }));
                    }
                    status
                }
            }
            as_wrapper!($name, wrapper);
        }
        &defined::HOOK
    }};
}

/// That of the CUDA runtime in this binary, or zero.
fn runtime_version() -> i32 {
    let mut version = 0;
    linked!(weak "cudaRuntimeGetVersion" as extern "C" fn(&mut i32) -> Status)
        .map(|ask| ask(&mut version));
    version
}

/// Takes the name that was asked for, where its function now is, the version and the flags.
unsafe fn give_wrapper(
    (name, function, version, flags): (*const c_char, *mut Address, i32, u64),
    is_per_thread: bool,
) {
    // The preloaded library has put its own hook there. A later version may have another signature.
    if forward::is_preloaded() || version > lookup::KNOWN_VERSION {
        return;
    }
    let flags = if flags == 0 && is_per_thread { lookup::PER_THREAD_STREAM } else { flags };
    let named =
        |name: &[u8]| SHARED.iter().chain(LOOKUPS).copied().find(|it| it.name.to_bytes() == name);
    // SAFETY: the caller's promise.
    unsafe {
        lookup::hook_for(name, version, flags, named).inspect(|hook| hook.replace(&mut *function))
    };
}

macro_rules! define_endings {
    (exits: $($exit:literal),*; replacements: $($name:literal),*) => {
        $(const _: () = {
            mod defined {
                use super::*;

                unsafe extern "C" fn wrapper(status: Status) {
                    let status = announce(Call::Exit(status));
                    // SAFETY: the program has meant to call it.
                    unsafe { real!($exit as unsafe extern "C" fn(Status), None::<Address>)(status) }
                }
                as_wrapper!($exit, wrapper);
            }
        };)*
        $(const _: () = {
            mod defined {
                use super::*;

                extern "C" fn before() -> unsafe extern "C" fn() {
                    announce(Call::End);
                    real!($name as unsafe extern "C" fn(), None::<Address>)
                }
                crate::trampoline!(wrapper => before);
                as_wrapper!($name, wrapper);
            }
        };)*
    };
}

const _: &[&Hook] = crate::cuda_runtime_calls!(define_wrappers);
static SHARED: &[&Hook] = crate::shared_library_calls!(define_wrappers);
crate::lookup_calls!(define_lookups);
crate::ending_calls!(define_endings);

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = {
    extern "C" fn start() {
        forward::look();
        state::survive_forks();
    }
    start
};

/// It runs after this binary's exit handlers, and so after its last read.
#[used]
#[unsafe(link_section = ".fini_array.00101")]
static STOP: extern "C" fn() = {
    extern "C" fn stop() {
        fatal::release();
    }
    stop
};

/// The link flags ask for this to pull the library in. It is hidden, so that each binary gets a copy.
#[unsafe(no_mangle)]
extern "C" fn __devshadow_link_with_devshadow_flags_link() {}

global_asm!(".hidden __devshadow_link_with_devshadow_flags_link");
