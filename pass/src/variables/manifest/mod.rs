//! Step 3: the manifest's way from the device jobs to the host job.
//!
//! | Route          | When                                                    |
//! |----------------|---------------------------------------------------------|
//! | [`in_image`]   | Whenever the host job is given the device image         |
//! | [`handover`]   | HIP with `-fgpu-rdc` under the old driver, which is not |
//! | [`file`]       | `emit-manifest=` and `manifest=`, for separate commands |
//!
//! [`incoming`] picks the route on the host, and [`agree`] merges the architectures' manifests.

mod agree;
pub mod file;
pub mod handover;
pub mod in_image;
pub mod incoming;
