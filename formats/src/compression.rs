//! Decompression to a size that is known in advance.

use std::io::Read;

use crate::{Error, Result, limits};

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Lz4Block,
    Zlib,
    Zstd,
}

/// Compressed bytes, and the size that their header promises.
#[derive(Clone, Copy, Debug)]
pub struct Packed<'a> {
    pub method: Method,
    pub bytes: &'a [u8],
    pub size: u64,
}

const WHAT: &str = "compressed data";

/// An LZ4 length byte stands for at most this many bytes of output.
const LZ4_BEST_RATIO: u64 = 255;

impl Packed<'_> {
    pub fn unpack(self) -> Result<Vec<u8>> {
        let Self { method, bytes: packed, size } = self;
        limits::DECOMPRESSED_BYTES.check(size)?;
        let wrong_size =
            || Error::corrupt(WHAT, format!("it does not hold the stated {size} bytes"));
        let bytes = match method {
            Method::Lz4Block if size > packed.len() as u64 * LZ4_BEST_RATIO => {
                return Err(wrong_size());
            }
            Method::Lz4Block => lz4_flex::block::decompress(packed, size as usize)
                .map_err(|error| Error::corrupt(WHAT, error))?,
            Method::Zlib => {
                miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, size as usize)
                    .map_err(|error| Error::corrupt(WHAT, error))?
            }
            Method::Zstd => {
                let mut bytes = Vec::new();
                ruzstd::decoding::StreamingDecoder::new(packed)
                    .map_err(|error| Error::corrupt(WHAT, error))?
                    .take(size + 1)
                    .read_to_end(&mut bytes)
                    .map_err(|error| Error::corrupt(WHAT, error))?;
                bytes
            }
        };
        if bytes.len() as u64 != size {
            return Err(wrong_size());
        }
        Ok(bytes)
    }
}
