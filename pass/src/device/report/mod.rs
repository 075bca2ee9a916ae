//! Findings that a kernel reports, with their source lines.
//!
//! A branch for each check would keep the optimiser from unrolling, and costs a GPU dearly. So until
//! the last pass a check is one call of a placeholder, with no branch.
//!
//! | Module        | Job                                                              |
//! |---------------|------------------------------------------------------------------|
//! | `check`       | A check while it is optimised                                    |
//! | `predication` | Loop predication: testing a loop's checks once, in front of it   |
//! | `versioning`  | Loop versioning: an unchecked copy for when that test has passed |
//! | `groups`      | Checks that share one branch                                     |
//! | `outline`     | Making a large function's checks in functions of their own       |
//! | `table`       | The descriptions that go into the image                          |
//! | `lower`       | From placeholders to branches and calls of `report.ll`           |
//! | `site`        | Where in the source an instruction is                            |
//! | `checks`      | A module's checks, which tools add to                            |
//! | `requests`    | The calls of `devshadow_report` that a pass or the source makes  |

mod check;
mod checks;
mod groups;
mod lower;
mod outline;
mod predication;
mod requests;
mod site;
mod table;
mod versioning;

pub use self::check::erase_needless;
pub use self::checks::Checks;
pub use self::requests::take_requests;
pub use self::site::site_of;
