//! A function of the same name for each that must be seen.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};

use devshadow_formats::abi::Status;
use devshadow_runtime::exports::{self, Call, Dim3, Event, Wait};
use devshadow_runtime::sys::Address;
use devshadow_runtime::sys::error::die;
use devshadow_runtime::sys::gpu::{GetDevice, GetName, Kernel, RawContext, Stream};
use devshadow_runtime::sys::loader::{self, Library};

pub struct Hook {
    pub name: &'static CStr,
    ours: *const (),
    real: AtomicUsize,
}

// SAFETY: `ours` is a function.
unsafe impl Sync for Hook {}

impl Hook {
    /// `name` ends with a NUL.
    pub const fn new(name: &'static str, ours: *const ()) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!() };
        Self { name, ours, real: AtomicUsize::new(0) }
    }

    pub fn ours(&self) -> Address {
        self.ours as Address
    }

    /// Takes `function` for the real one, unless one is known. Returns the one that it has.
    pub fn adopt(&self, function: Address) -> Address {
        let swap = self.real.compare_exchange(0, function, Ordering::AcqRel, Ordering::Acquire);
        swap.map_or_else(|known| known, |_| function)
    }

    pub fn find_real(&self) -> Option<Address> {
        Some(self.real.load(Ordering::Acquire)).filter(|&real| real != 0).or_else(|| {
            let next = Library::NEXT.symbol(self.name);
            Some(self.adopt(next.or_else(|| loader::other_definition(self.name, self.ours()))?))
        })
    }

    pub fn real(&self) -> Address {
        self.find_real().unwrap_or_else(|| {
            die(format_args!("{:?} is called, but no library that has it is loaded", self.name))
        })
    }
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
            let real = HOOK.real();
            let event = Event {
                call: $call,
                is_hip: IS_HIP,
                is_under_runtime: !IS_HIP,
                real,
                get_device: GetDevice(None),
                get_name: GetName(None),
                is_per_thread: const { exports::is_per_thread($name) },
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
    ($($name:literal),*) => {
        &[$({
            static HOOK: Hook = Hook::new(concat!($name, "\0"), hook as *const ());

            extern "C" fn before() -> Address {
                exports::ending();
                HOOK.real()
            }

            devshadow_runtime::trampoline!(#[unsafe(export_name = $name)] hook => before);
            &HOOK
        }),*]
    };
}

static CALLS: &[&Hook] = devshadow_runtime::shared_library_calls!(define_hooks);

/// Only here are all of these seen, so that the last release can be told.
static COUNTED_CALLS: &[&Hook] = define_hooks! {
    ["cuDevicePrimaryCtxRetain"] (out: usize, device: i32) => Call::Retain(device);
    ["cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxRelease_v2"] (device: i32) => Call::Release(device);
};

pub static ENDINGS: &[&Hook] = devshadow_runtime::ending_calls!(define_endings);

pub fn for_gpus() -> impl Iterator<Item = &'static Hook> {
    CALLS.iter().chain(COUNTED_CALLS).copied()
}
