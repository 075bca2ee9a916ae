//! What any pass can ask for in device code. The built-in tools use nothing else.
//!
//! | Module        | Service                                                             |
//! |---------------|---------------------------------------------------------------------|
//! | `placeholder` | A call that stands for instrumentation while the optimiser runs     |
//! | `counters`    | Exact counts at nearly full speed                                   |
//! | `append`      | Records that a kernel adds to a stream                              |
//! | `report`      | A finding that a kernel reports, with its source line               |
//! | `resources`   | Keeping each launch of the plain build possible, whatever was added |

pub mod append;
pub mod counters;
pub mod placeholder;
pub mod report;
pub mod resources;
