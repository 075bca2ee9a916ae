//! Helpers over IR that know nothing of how devshadow was called.

pub mod arithmetic;
pub mod calls;
pub mod graph;
pub mod helpers;
pub mod images;
pub mod library;
pub mod markers;
pub mod motion;
pub mod names;
pub mod redirect;
pub mod slots;
pub mod special_arrays;
pub mod target;
pub mod template;
pub mod variants;
pub mod warp_sync;
