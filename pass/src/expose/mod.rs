//! Step 2, on the device: making each chosen variable one that the GPU runtime can find.

pub mod adopt;
pub mod assembly;
pub mod batch;
mod element;
pub mod gather;
pub mod indirect;
pub mod ptx;
mod rename;
pub mod repair;
mod variable;

pub use self::variable::{apply, describe};
