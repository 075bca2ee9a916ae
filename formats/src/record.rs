//! A manifest as it is stored inside a device image or a host object.

use crate::Result;
use crate::manifest::Manifest;
use crate::packed_json::{pack, unpack_all};

/// In an image, each record is a variable named this plus its unit's CUID.
pub const DEVICE_SYMBOL_PREFIX: &str = "__devshadow_manifest_";

/// In a host file, this section holds a record of what each unit registers.
pub const HOST_SECTION: &str = ".devshadow";

/// This one holds the records of the units that the real nvcc has built, which register nothing.
pub const NVCC_SECTION: &str = ".devshadow.nvcc";

/// In this one, each object that our `nvcc` has built with clang says what its link needs.
pub const NEEDS_SECTION: &str = ".devshadow.needs";

pub fn encode(manifest: &Manifest) -> Result<Vec<u8>> {
    manifest.validate().and_then(|()| pack(manifest))
}

/// Reads records that stand back to back, as a linker leaves them.
pub fn decode_all(bytes: &[u8]) -> Result<Vec<Manifest>> {
    unpack_all(bytes, Manifest::from_json)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::Language;

    #[test]
    fn padded_records_come_back_and_cut_ones_do_not() {
        let manifest = Manifest::new(Language::Hip, "a.hip".into(), "c".into());
        let record = encode(&manifest).unwrap();
        let section = [&record[..], &[0; 5], &record].concat();
        assert_eq!(decode_all(&section).unwrap(), [manifest.clone(), manifest]);
        assert!((1..record.len()).all(|cut| decode_all(&record[..cut]).is_err()));
    }
}
