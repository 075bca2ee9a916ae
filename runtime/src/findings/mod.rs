//! Receiving what kernels report. `formats/src/finding.rs` has the scheme.
//!
//! | Module     | Job                                                         |
//! |------------|-------------------------------------------------------------|
//! | `sighting` | Making a finding, of a kernel or of host code, fail the run |
//! | `suppressions` | Lists of the findings to pass over                      |
//! | `report`   | Printing a finding, or handing it to the tool that words it |
//! | `reader`   | The thread that reads each context's mailbox                |
//! | `mailbox`  | Giving a unit's kernels the address of one                  |

mod mailbox;
mod reader;
mod report;
mod sighting;
pub mod suppressions;

pub use self::mailbox::{connect, drain, read_backlog};
pub use self::reader::{dismiss, take_mailboxes};
pub use self::report::print;
pub use self::sighting::{MARK, record};
