//! LLVM's offload binary, which the new driver embeds: one image and its key-value strings.

use super::{Entry, Part, Scanned};
use crate::cursor::Cursor;
use crate::manifest::Language;
use crate::{Error, Name, Result, limits};

pub const MAGIC: &[u8] = &[0x10, 0xFF, 0x10, 0xAD];

const WHAT: &str = "offload binary";
const LONGEST_ARCH: usize = 128;

pub fn scan(bytes: &[u8], depth: u64) -> Result<Scanned<'_>> {
    let mut header = Cursor::new(WHAT, bytes).at(MAGIC.len() as u64)?;
    let version = header.u32()?;
    if version > 1 {
        return Err(Error::Newer { what: WHAT, found: version, newest: 1 });
    }
    let size = header.u64()?;
    let whole = Cursor::new(WHAT, Cursor::new(WHAT, bytes).take(size)?);
    let entry = whole.at(header.u64()?)?;
    let language = match entry.at(2)?.u16()? {
        2 => Language::Cuda,
        // LLVM 21 made the kinds a bit mask, which moved HIP from 3 to 4.
        3 | 4 => Language::Hip,
        _ => return Ok((Vec::new(), size)),
    };
    let mut fields = entry.at(8)?;
    let (strings, string_count) = (whole.at(fields.u64()?)?, fields.u64()?);
    let image = whole.at(fields.u64()?)?.take(fields.u64()?)?;
    if super::is_container(image) {
        return Ok((super::scan_nested(image, depth + 1)?.concat(), size));
    }
    let arch = read_arch(whole, strings, string_count)?;
    Ok((vec![Part::Entry(Entry::new(language, arch, image))], size))
}

fn read_arch(whole: Cursor, mut strings: Cursor, count: u64) -> Result<String> {
    limits::CONTAINER_ENTRIES.check(count)?;
    for _ in 0..count {
        let (key, value) = (whole.at(strings.u64()?)?, whole.at(strings.u64()?)?);
        if key.rest().starts_with(b"arch\0") {
            let text = value.rest().iter().take(LONGEST_ARCH);
            let length = text.take_while(|&&byte| byte != 0).count();
            return Ok(Name::from(&value.rest()[..length]).to_string());
        }
    }
    Err(Error::corrupt(WHAT, "it names no architecture"))
}
