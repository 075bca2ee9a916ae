//! Step 4, on the host: what stands for each device variable in host code.
//!
//! A *shadow* is a host address that the GPU runtime maps to a device variable. Managed and
//! pinned variables are used directly, so they need more than an address.

pub mod bind;
pub mod managed;
pub mod own;
pub mod pinned;
pub mod strays;
mod uses;
