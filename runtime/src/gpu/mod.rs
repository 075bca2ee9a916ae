//! Working on a GPU without disturbing the program: its last error, current device and captures.

mod context;
mod memory;
mod wait;

pub use self::context::{Context, Place, enter, within};
pub use self::memory::{Mapped, aside, pin, read, write, zero};
pub use self::wait::{poll, wait_for_marker};
