//! A JSON document as it is stored inside a device image or a host object.
//!
//! `DEVSHADW`, the packed and the unpacked size as `u32`, then the JSON as an
//! LZ4 block. It is packed because PTX spells every byte as a decimal number.

use crate::compression::{Method, Packed};
use crate::cursor::Cursor;
use crate::{Error, Result, limits};

const MAGIC: &[u8] = b"DEVSHADW";
const WHAT: &str = "embedded manifest";

pub(crate) fn pack(document: &impl serde::Serialize) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(document).expect("it has only string keys");
    limits::JSON_BYTES.check(json.len() as u64)?;
    let packed = lz4_flex::block::compress(&json);
    let size = |bytes: &[u8]| (bytes.len() as u32).to_le_bytes();
    Ok([MAGIC, &size(&packed), &size(&json), &packed].concat())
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
