//! A manifest as it is stored inside a device image or a host object.
//!
//! `DEVSHADW`, the packed and the unpacked size as `u32`, then the JSON as an
//! LZ4 block. It is packed because PTX spells every byte as a decimal number.

use crate::annotation::Annotated;
use crate::compression::{Method, Packed};
use crate::cursor::Cursor;
use crate::manifest::Manifest;
use crate::{Error, Result, limits};

/// In an image, each record is a variable named this plus its unit's CUID.
pub const DEVICE_SYMBOL_PREFIX: &str = "__devshadow_manifest_";

/// In a host file, this section holds a record of what each unit registers.
pub const HOST_SECTION: &str = ".devshadow";

const MAGIC: &[u8] = b"DEVSHADW";
const WHAT: &str = "embedded manifest";

pub fn encode(manifest: &Manifest) -> Result<Vec<u8>> {
    manifest.validate().and_then(|()| pack(manifest))
}

pub fn encode_annotated(manifest: &Annotated) -> Result<Vec<u8>> {
    manifest.validate().and_then(|()| pack(manifest))
}

pub(crate) fn pack(document: &impl serde::Serialize) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(document).expect("it has only string keys");
    limits::JSON_BYTES.check(json.len() as u64)?;
    let packed = lz4_flex::block::compress(&json);
    let size = |bytes: &[u8]| (bytes.len() as u32).to_le_bytes();
    Ok([MAGIC, &size(&packed), &size(&json), &packed].concat())
}

/// Reads records that stand back to back, as a linker leaves them.
pub fn decode_all(bytes: &[u8]) -> Result<Vec<Manifest>> {
    Ok(decode_annotated(bytes)?.into_iter().map(|it| it.manifest).collect())
}

pub fn decode_annotated(bytes: &[u8]) -> Result<Vec<Annotated>> {
    unpack_all(bytes, Annotated::from_json)
}

pub(crate) fn unpack_all<T>(mut bytes: &[u8], parse: fn(&[u8]) -> Result<T>) -> Result<Vec<T>> {
    let mut documents = Vec::new();
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        let mut record = Cursor::new(WHAT, &bytes[start..]);
        if record.take(MAGIC.len() as u64)? != MAGIC {
            return Err(Error::corrupt(WHAT, "it does not start with `DEVSHADW`"));
        }
        let (packed_size, size) = (record.u32()?, record.u32()?);
        let json =
            Packed { method: Method::Lz4Block, bytes: record.take(packed_size)?, size }.unpack()?;
        documents.push(parse(&json)?);
        bytes = record.rest();
    }
    Ok(documents)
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
