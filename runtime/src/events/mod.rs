//! What to do when something loads, launches or ends, however we came to hear of it.

pub mod callbacks;
pub mod checkpoint;
pub mod context;
pub mod fatal;
pub mod hidden;
mod idle;
pub mod images;
pub mod last_read;
pub mod launch;
pub mod load;
pub mod stack;
pub mod watch;

mod ending;
mod unload;
mod wait;
