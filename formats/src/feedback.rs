//! How kernels tell a fuzzer of the edges that they take and the values that they compare.
//!
//! Each edge and each comparison is a *site*. A unit has a device variable for either kind: a
//! [`Header`], and then a `u32` for each site that only the device uses. A site's *mark* is a byte in
//! host memory. A kernel sets it to an edge's count, or to the width of a comparison whose sides differ.

/// The function of a libFuzzer harness, which the run-time library wraps.
pub const HARNESS: &str = "LLVMFuzzerTestOneInput";

pub const EDGES_ROLE: &str = "edges";
pub const COMPARISONS_ROLE: &str = "comparisons";

/// The device's addresses of host memory, or zeros until the run-time library has written them.
#[repr(C)]
pub struct Header {
    pub marks: u64,
    /// For comparisons, two `u64` for each site.
    pub pairs: u64,
}

/// The host's half of either variable. It takes a site, and for a comparison its width and its sides.
pub type Replay = unsafe extern "C" fn(usize, u32, u64, u64);

impl Header {
    pub fn variable_size(sites: usize) -> u64 {
        (size_of::<Self>() + 4 * sites) as u64
    }

    pub fn sites(variable_size: u64) -> usize {
        (variable_size as usize).saturating_sub(size_of::<Self>()) / 4
    }
}
