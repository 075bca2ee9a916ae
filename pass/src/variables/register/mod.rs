//! Step 5, on the host: telling the GPU runtime and the run-time library about each shadow.

mod create;
pub mod embed;
mod registrar;
mod rows;
pub mod source;
mod styles;
mod unit;

pub use self::create::for_manifest as create_glue;
pub use self::unit::{RECORD_NAME, register};
