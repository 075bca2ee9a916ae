//! Step 2, on the device: making each chosen variable one that the GPU runtime can find.

mod element;
pub mod gather;
pub mod indirect;
pub mod ptx;
mod rename;
pub mod repair;
mod variable;

pub use self::variable::{apply, describe};
