//! A CUDA and HIP runtime for machines with no GPU.
//!
//! Each registration is resolved in the program's real device image. Kernels run
//! on the CPU, through the twins that `tests/passes/twin.cpp` saves. Where the
//! two runtimes differ, so does this one: NVIDIA's as measured, AMD's as its source reads.
//! It is also CUDA's driver, which its CUDA runtime reaches through `cuGetProcAddress`.
//!
//! A kernel runs at its launch, but a copy sees what it wrote only once its stream has been
//! waited for. One with `endless` in its name then goes on for ever, as far as waits can tell.
//!
//! | Variable           | Effect                                                  |
//! |--------------------|---------------------------------------------------------|
//! | `STAND_IN_DEVICES` | How many devices there are; 1 by default                |
//! | `STAND_IN_ARCH`    | Which architecture's image to load; the first by default |
//! | `STAND_IN_ROCM`    | `7` makes HIP's last error sticky, as CUDA's is          |
//! | `STAND_IN_GREEN`   | Every stream that is made is a green context's, on a driver for CUDA 12 |
//! | `STAND_IN_FAIL`    | Fails the call with this number, or every one with this name |
//! | `STAND_IN_TRACE`   | Logs registrations, start-up and contexts to standard error |

// This is a C library: raw pointers cross nearly every function, on its callers' word.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

mod context;
mod driver_api;
mod hip_api;
mod image;
mod registration;
mod runtime_api;
mod state;
mod status;
mod work;
