//! The run-time library, standing in front of the GPU drivers however a program finds their
//! functions: by linking, through `dlsym`, or through `cuGetProcAddress`.
//!
//! CUPTI could tell of launches too, but it slows them, and takes one subscriber only.

// All of this is the boundary with C.
#![allow(unsafe_code)]

mod hooks;
mod lookup;
mod nvrtc;
mod start;
