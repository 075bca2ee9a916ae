//! What the plugin leaves in a host object for the run-time library.
//!
//! Objects are build products. The library refuses one that another release has compiled.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

/// Rises with any change that the size of a [`UnitTable`] does not show: to a [`VariableRow`], to a tool's
/// variables, or to the memory that kernels share with the library.
const REVISION: u64 = 2;

/// What a [`UnitTable`] of this release starts with.
pub const UNIT_FORMAT: u64 = REVISION << 32 | size_of::<UnitTable>() as u64;

/// `void (const UnitTable *)`, called by a unit's constructor if the library is linked.
pub const UNIT_LOADED: &str = "__devshadow_unit_loaded";

/// A unit that cannot work without the library refers to this, so that the
/// linker's complaint says what to do.
pub const LIBRARY_NEEDED: &str = "__devshadow_link_with_devshadow_flags_link";

/// The first three fields are the same in every release, so that a refusal can name the source file.
#[repr(C)]
pub struct UnitTable {
    pub format: u64,
    /// The unit's manifest, as a [record](crate::record).
    pub record: *const u8,
    pub record_size: usize,
    /// One for each variable of the manifest.
    pub rows: *const VariableRow,
    pub api: *const Api,
    /// The `__dso_handle` of the program or shared library that holds the unit.
    pub dso: *mut c_void,
    /// The host's handle for the manifest's gather kernel, or null.
    pub gather: *const c_void,
    pub is_hip: u64,
    /// Nonzero if the unit shares its image with the other such units of its `dso`.
    pub is_relocatable: u64,
    /// Nonzero if the unit needs nothing of the library, which then leaves its manifest unread
    /// until something asks for variables.
    pub is_passive: u64,
}

#[repr(C)]
pub struct VariableRow {
    pub shadow: *const c_void,
    pub symbol: *const c_char,
    pub size: u64,
    pub constant: u64,
    /// A pinned variable's storage, the pointer through which the host reaches a managed one, or
    /// the host's half of a tool's variable.
    pub host: *mut c_void,
}

pub type Status = c_int;
pub type Stream = *mut c_void;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dim3(pub c_uint, pub c_uint, pub c_uint);

macro_rules! api {
    ($($field:ident: $name:literal ($($parameter:ty),*) -> $result:ty;)*) => {
        /// The GPU runtime that the unit was linked to; each shared library can have its own.
        /// The references are weak, so that they ask nothing of a program's link line.
        #[repr(C)]
        pub struct Api {
            $(pub $field: Option<unsafe extern "C" fn($($parameter),*) -> $result>,)*
        }

        /// The fields of [`Api`] in order, each less its `cuda` or `hip` prefix.
        pub const API_NAMES: &[&str] = &[$($name),*];
    };
}

api! {
    get_device_count: "GetDeviceCount" (*mut c_int) -> Status;
    get_device: "GetDevice" (*mut c_int) -> Status;
    set_device: "SetDevice" (c_int) -> Status;
    device_synchronize: "DeviceSynchronize" () -> Status;
    peek_at_last_error: "PeekAtLastError" () -> Status;
    get_last_error: "GetLastError" () -> Status;
    get_error_string: "GetErrorString" (Status) -> *const c_char;
    get_symbol_address: "GetSymbolAddress" (*mut *mut c_void, *const c_void) -> Status;
    malloc: "Malloc" (*mut *mut c_void, usize) -> Status;
    free: "Free" (*mut c_void) -> Status;
    memcpy_async: "MemcpyAsync" (*mut c_void, *const c_void, usize, c_int, Stream) -> Status;
    memset_async: "MemsetAsync" (*mut c_void, c_int, usize, Stream) -> Status;
    launch_kernel: "LaunchKernel" (*const c_void, Dim3, Dim3, *mut *mut c_void, usize, Stream) -> Status;
    stream_create_with_flags: "StreamCreateWithFlags" (*mut Stream, c_uint) -> Status;
    stream_synchronize: "StreamSynchronize" (Stream) -> Status;
    stream_destroy: "StreamDestroy" (Stream) -> Status;
    exchange_capture_mode: "ThreadExchangeStreamCaptureMode" (*mut c_int) -> Status;
    host_register: "HostRegister" (*mut c_void, usize, c_uint) -> Status;
    host_unregister: "HostUnregister" (*mut c_void) -> Status;
    host_get_device_pointer: "HostGetDevicePointer" (*mut *mut c_void, *mut c_void, c_uint) -> Status;
}

/// The gather kernel takes `(pieces, count, buffer)`, where a piece is three `u64`: a source
/// address, an offset in the buffer and a size. It runs in blocks of this many threads.
pub const GATHER_BLOCK: u32 = 256;

/// Wrapped only where the profile runtime is linked, which must then be asked for by name.
pub const PROFILE_START: &str = "__llvm_profile_initialize";
pub const PROFILE_RUNTIME: &str = "__llvm_profile_initialize_file";

/// A program exports these, so that the libraries that it loads share its copy of the library.
pub const EXPORTED: &[&str] = &[
    UNIT_LOADED,
    "devshadow_error_message",
    "devshadow_list",
    "devshadow_find",
    "devshadow_read",
    "devshadow_write",
    "devshadow_zero",
    "devshadow_snapshot_create",
    "devshadow_snapshot_take",
    "devshadow_snapshot_count",
    "devshadow_snapshot_value",
    "devshadow_snapshot_destroy",
    "devshadow_add_last_read",
    "devshadow_remove_last_read",
    "__devshadow_intercept",
    "devshadow_fields",
    "devshadow_pinned_address",
    "devshadow_flush",
    "devshadow_add_unit_loaded",
    "devshadow_remove_unit_loaded",
    "devshadow_add_checkpoint",
    "devshadow_remove_checkpoint",
    "devshadow_add_launch",
    "devshadow_remove_launch",
    "devshadow_add_records",
    "devshadow_remove_records",
    "devshadow_pool_allocated",
    "devshadow_pool_freed",
    "__devshadow_pool_released",
    "__devshadow_add_pool",
    ON_PRINT,
];

/// `void (const char *)`, for a sanitizer's runtime to call with all that it prints.
pub const ON_PRINT: &str = "__devshadow_on_print";

/// Only the library that `devshadow run` preloads defines this.
pub const PRELOADED: &CStr = c"__devshadow_preloaded";

/// Whether a wrapped function allocates, frees or describes memory. Only checks of addresses need those wrapped.
pub fn concerns_memory(name: &str) -> bool {
    let parts = [
        "alloc",
        "Alloc",
        "Free",
        "HostRegister",
        "HostUnregister",
        "MemGetInfo",
        "MemPool",
        "MemAddress",
        "TensorMap",
    ];
    parts.iter().any(|part| name.contains(part))
}
