//! The files that hold a manifest: its JSON, or an image.

use std::fs;
use std::path::Path;

use devshadow_common::diagnostic::{Diagnostic, Result, fail};
use devshadow_common::output::write_atomically;
use devshadow_formats::limits;
use devshadow_formats::manifest::Manifest;

pub fn write(path: &Path, manifest: &Manifest) -> Result<()> {
    if let Err(error) = write_atomically(path, manifest.to_json().as_bytes()) {
        fail!("cannot write the manifest to `{}`: {error}", path.display(); "give `emit-manifest=` a path in a folder that you can write to");
    }
    Ok(())
}

pub fn read(path: &Path) -> Result<Manifest> {
    let unreadable = |error| Diagnostic::unreadable(path.display(), &error);
    limits::JSON_BYTES.check_file(path).map_err(unreadable)?;
    match fs::read(path) {
        Ok(bytes) => Manifest::from_json(&bytes).map_err(unreadable),
        Err(error) => {
            fail!("cannot read the manifest `{}`: {error}", path.display(); "write it from the device module first, with `emit-manifest=`")
        }
    }
}
/// The container that clang's host job was given.
pub fn read_image(path: &Path) -> Result<Vec<u8>> {
    match fs::read(path) {
        Ok(bytes) => Ok(bytes),
        Err(error) => {
            fail!("cannot read `{}`: {error}", path.display(); "check the path after `-fcuda-include-gpubinary`")
        }
    }
}
