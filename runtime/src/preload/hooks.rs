//! A function of the same name for each that must be seen.

use crate::exports::lookup::Hook;
use crate::exports::{self, Call, Dim3, Event, Extent, MemoryCall, Wait};
use crate::sys::Address;
use crate::sys::error::die;
use crate::sys::gpu::{GetDevice, GetName, Kernel, RawContext, Stream};
use crate::sys::loader::{self, Library};
use crate::tool::Kind;
use devshadow_formats::abi::Status;

pub fn find_real(hook: &Hook) -> Option<Address> {
    hook.adopted().or_else(|| {
        let next = Library::NEXT.symbol(hook.name);
        Some(hook.adopt(next.or_else(|| loader::other_definition(hook.name, hook.ours()))?))
    })
}

pub fn real(hook: &Hook) -> Address {
    find_real(hook).unwrap_or_else(|| {
        die(format_args!("{:?} is called, but no library that has it is loaded", hook.name))
    })
}

/// Expands to a slice of the hooks that it defines.
macro_rules! define_hooks {
    ($([$($name:literal),+] $parameters:tt => $call:expr;)*) => {
        &[$($(define_hooks!(@one $name $parameters $call)),+),*]
    };
    (@one $name:literal ($($parameter:ident: $type:ty),*) $call:expr) => {{
        static HOOK: Hook = Hook::new(concat!($name, "\0"), hook as *const ());

        #[unsafe(export_name = $name)]
        unsafe extern "C" fn hook($($parameter: $type),*) -> Status {
            const IS_HIP: bool = exports::is_hip($name);
            let real = real(&HOOK);
            let event = Event {
                call: $call,
                is_hip: IS_HIP,
                is_under_runtime: !IS_HIP,
                real,
                get_device: GetDevice(None),
                get_name: GetName(None),
                is_per_thread: const { exports::is_per_thread($name) },
                clear_error: None,
            };
            // SAFETY: it is the function of this name, and the arguments are the program's own.
            unsafe {
                let real = std::mem::transmute::<Address, unsafe extern "C" fn($($type),*) -> Status>(real);
                exports::intercept(&event, || real($($parameter),*))
            }
        }
        &HOOK
    }};
}

macro_rules! define_endings {
    (exits: $($exit:literal),*; replacements: $($name:literal),*) => {
        &[$({
            static HOOK: Hook = Hook::new(concat!($exit, "\0"), hook as *const ());

            #[unsafe(export_name = $exit)]
            unsafe extern "C" fn hook(status: Status) {
                let status = exports::exiting(status);
                // SAFETY: it is the function of this name.
                unsafe { std::mem::transmute::<Address, unsafe extern "C" fn(Status)>(real(&HOOK))(status) }
            }
            &HOOK
        },)* $({
            static HOOK: Hook = Hook::new(concat!($name, "\0"), hook as *const ());

            extern "C" fn before() -> Address {
                exports::ending();
                real(&HOOK)
            }

            crate::trampoline!(#[unsafe(export_name = $name)] hook => before);
            &HOOK
        }),*]
    };
}

static CALLS: &[&Hook] = crate::shared_library_calls!(define_hooks);

static COUNTED_CALLS: &[&Hook] = crate::counted_calls!(define_hooks);

pub static ENDINGS: &[&Hook] = crate::ending_calls!(define_endings);

pub fn for_gpus() -> impl Iterator<Item = &'static Hook> {
    CALLS.iter().chain(COUNTED_CALLS).copied()
}
