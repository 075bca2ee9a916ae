//! The functions that `--wrap` puts in front of launches and resets.
//!
//! Linking is the only step that sees calls from every compiler's objects.
//! Each program and shared library has wrappers of its own, since each may have
//! its own copy of the GPU runtime. They report to whichever copy of this library
//! the dynamic linker finds first, so that one registry serves the process.

use std::arch::global_asm;
use std::ffi::{c_int, c_uint};

use devshadow_formats::abi::{Dim3, Status};
use devshadow_formats::manifest::Language;

use crate::launch;

type GetDevice = Option<unsafe extern "C" fn(*mut c_int) -> Status>;
type Reset = unsafe extern "C" fn() -> Status;

/// The address that the linker gives a symbol: null if it is `weak` and nothing defines it.
///
/// Rust has no weak references, and would call its own exports directly.
macro_rules! linked {
    ($binding:ident $($symbol:literal),+ as $type:ty) => {{
        mod cell {
            std::arch::global_asm!(
                concat!(".pushsection .data.rel.ro.cell_", $($symbol),+, ",\"aw\""),
                ".balign 8",
                concat!(".", stringify!($binding), " ", $($symbol),+),
                concat!(".globl __devshadow_cell_", $($symbol),+),
                concat!(".hidden __devshadow_cell_", $($symbol),+),
                concat!("__devshadow_cell_", $($symbol),+, ": .8byte ", $($symbol),+),
                ".popsection",
            );
        }
        unsafe extern "C" {
            #[link_name = concat!("__devshadow_cell_", $($symbol),+)]
            safe static CELL: Option<$type>;
        }
        CELL
    }};
}

fn language(is_hip: bool) -> Language {
    if is_hip { Language::Hip } else { Language::Cuda }
}

fn current_device(get_device: GetDevice) -> Option<i32> {
    let mut device = 0;
    let get_device = get_device?;
    // Values are lost if we miss a launch or a reset, so a failure gets a second try.
    // SAFETY: it is `cudaGetDevice` or `hipGetDevice`.
    (0..2).any(|_| unsafe { get_device(&raw mut device) } == 0).then_some(device)
}

#[unsafe(no_mangle)]
extern "C" fn __devshadow_before_launch(is_hip: bool, get_device: GetDevice) {
    super::contained(|| launch::before_launch(language(is_hip), || current_device(get_device)));
}

#[unsafe(no_mangle)]
extern "C" fn __devshadow_reset(is_hip: bool, get_device: GetDevice, reset: Reset) -> Status {
    let Some(device) = current_device(get_device) else {
        // SAFETY: it is the runtime's own function, which the program meant to call.
        return unsafe { reset() };
    };
    super::contained(|| launch::before_reset(language(is_hip), device));
    // SAFETY: as above.
    let status = unsafe { reset() };
    if status == 0 {
        super::contained(|| launch::after_reset(language(is_hip), device));
    }
    status
}

fn get_device(is_hip: bool) -> GetDevice {
    match is_hip {
        true => linked!(weak "hipGetDevice" as unsafe extern "C" fn(*mut c_int) -> Status),
        false => linked!(weak "cudaGetDevice" as unsafe extern "C" fn(*mut c_int) -> Status),
    }
}

fn tell_of_launch(is_hip: bool) {
    if let Some(hook) = linked!(globl "__devshadow_before_launch" as extern "C" fn(bool, GetDevice))
    {
        hook(is_hip, get_device(is_hip));
    }
}

fn reset_through_hook(is_hip: bool, reset: Reset) -> Status {
    let hook =
        linked!(globl "__devshadow_reset" as extern "C" fn(bool, GetDevice, Reset) -> Status);
    hook.unwrap_or(__devshadow_reset)(is_hip, get_device(is_hip), reset)
}

/// Defines `__wrap_NAME` for each name. `$real` is the runtime's function.
macro_rules! wrap {
    ($([$($name:literal),+] $parameters:tt |$is_hip:ident, $real:ident| $body:block)*) => {$($(
        wrap!(@one $name $parameters $is_hip $real $body);
    )+)*};
    (@one $name:literal ($($parameter:ident: $type:ty),*) $is_hip:ident $real:ident $body:block) => {
        const _: () = {
            mod hidden {
                std::arch::global_asm!(concat!(".hidden __wrap_", $name));
            }

            #[unsafe(export_name = concat!("__wrap_", $name))]
            unsafe extern "C" fn wrapper($($parameter: $type),*) -> Status {
                let Some($real) = linked!(weak "__real_", $name as unsafe extern "C" fn($($type),*) -> Status) else {
                    crate::error::die(concat!("`", $name, "` is called, but no GPU runtime that has it is linked"));
                };
                let $is_hip = $name.starts_with("hip");
                $body
            }
        };
    };
}

/// Wraps launches: each tells the hook, then passes its arguments on.
macro_rules! wrap_launches {
    ($($names:tt ($($parameter:ident: $type:ty),*);)*) => {
        wrap! {$($names ($($parameter: $type),*) |is_hip, real| {
            tell_of_launch(is_hip);
            // SAFETY: the arguments are the program's own, unchanged.
            unsafe { real($($parameter),*) }
        })*}
    };
}

// `abi::WRAPPED` lists the same names for the linker.
wrap_launches! {
    [
        "cudaLaunchKernel", "cudaLaunchKernel_ptsz", "__cudaLaunchKernel", "__cudaLaunchKernel_ptsz",
        "cudaLaunchCooperativeKernel", "cudaLaunchCooperativeKernel_ptsz", "hipLaunchKernel", "hipLaunchKernel_spt"
    ] (kernel: usize, grid: Dim3, block: Dim3, arguments: usize, shared: usize, stream: usize);
    ["hipLaunchCooperativeKernel", "hipLaunchCooperativeKernel_spt"]
        (kernel: usize, grid: Dim3, block: Dim3, arguments: usize, shared: c_uint, stream: usize);
    ["hipExtLaunchKernel"]
        (kernel: usize, grid: Dim3, block: Dim3, arguments: usize, shared: usize, stream: usize, start: usize, stop: usize, flags: c_int);
    ["cudaLaunchKernelExC", "cudaLaunchKernelExC_ptsz", "hipLaunchKernelExC"] (config: usize, kernel: usize, arguments: usize);
    ["cudaGraphLaunch", "cudaGraphLaunch_ptsz", "hipGraphLaunch", "hipGraphLaunch_spt"] (graph: usize, stream: usize);
}

wrap! {
    ["cudaDeviceReset", "cudaThreadExit", "hipDeviceReset"] () |is_hip, real| { reset_through_hook(is_hip, real) }
}

/// The link flags ask for this to pull the library in. It is hidden, so that each binary gets a copy.
#[unsafe(no_mangle)]
extern "C" fn __devshadow_link_with_devshadow_flags_link() {}

global_asm!(".hidden __devshadow_link_with_devshadow_flags_link");
