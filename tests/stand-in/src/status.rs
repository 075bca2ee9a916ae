//! The error numbers, which the three APIs share.

pub type Outcome<T = ()> = Result<T, i32>;

pub const INVALID_VALUE: i32 = 1;
pub const OUT_OF_MEMORY: i32 = 2;
pub const NOT_INITIALIZED: i32 = 3;
pub const UNLOADING: i32 = 4;
pub const INVALID_SYMBOL: i32 = 13;
pub const INVALID_FUNCTION: i32 = 98;
pub const NO_DEVICE: i32 = 100;
pub const INVALID_DEVICE: i32 = 101;
pub const INVALID_CONTEXT: i32 = 201;
pub const INVALID_HANDLE: i32 = 400;
pub const NOT_FOUND: i32 = 500;
pub const NOT_READY: i32 = 600;
pub const CONTEXT_DESTROYED: i32 = 709;
pub const ALREADY_PINNED: i32 = 712;
pub const LAUNCH_FAILED: i32 = 719;
pub const NOT_SUPPORTED: i32 = 801;
pub const ILLEGAL_IN_CAPTURE: i32 = 900;
pub const CAPTURE_INVALIDATED: i32 = 901;
pub const DEPENDS_ON_CAPTURE: i32 = 906;
pub const INJECTED: i32 = 999;
/// Not an error of theirs: the call never returns.
pub const WAITS_FOR_EVER: i32 = -1;

pub fn text(status: i32) -> *const std::ffi::c_char {
    match status {
        0 => c"no error",
        INVALID_SYMBOL => c"invalid device symbol",
        NO_DEVICE => c"no CUDA-capable device is detected",
        LAUNCH_FAILED => c"unspecified launch failure",
        INJECTED => c"injected failure",
        _ => c"some other error",
    }
    .as_ptr()
}
