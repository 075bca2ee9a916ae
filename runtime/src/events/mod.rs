//! What to do when something loads, launches or ends, however we came to hear of it.

pub mod callbacks;
pub mod checkpoint;
pub mod context;
pub mod dormant;
pub mod fatal;
pub mod hidden;
pub mod images;
pub mod last_read;
pub mod launch;
pub mod load;
pub mod stack;
pub mod synchronize;
pub mod watch;

mod caller;
mod ending;
mod idle;
mod unload;
mod values;
