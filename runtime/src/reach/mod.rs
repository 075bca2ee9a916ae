//! Reading and writing variables, through whichever GPU API can reach their unit.

pub mod gather;
pub mod pinned;
pub mod range;
pub mod route;
pub mod snapshot;
