//! What to do when something loads, launches or ends, however we came to hear of it.

pub mod checkpoint;
pub mod context;
pub mod images;
pub mod last_read;
pub mod launch;
pub mod load;
pub mod watch;

mod unload;
mod wait;
