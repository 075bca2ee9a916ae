//! Step 2, on the device: making each chosen variable one that the GPU runtime can find.

pub mod adopt;
pub mod annotate;
pub mod assembly;
mod element;
pub mod gather;
pub mod indirect;
pub mod ptx;
mod rename;
pub mod repair;
pub mod sign;
pub mod stream;
mod variable;

use devshadow_formats::annotation::Annotation;
use devshadow_formats::manifest::Variable;

pub use self::variable::{apply, describe};

/// A variable's entries in the manifest.
pub type Described = (Option<Annotation>, Variable);
