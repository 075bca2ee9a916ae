//! Static archives, plain and thin.

use crate::{Error, Name, Result};

pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(&object::archive::MAGIC) || bytes.starts_with(&object::archive::THIN_MAGIC)
}

/// A name and its bytes. A thin archive holds no bytes: the name is a path.
pub type Member<'a> = (Name, Option<&'a [u8]>);

pub fn members(bytes: &[u8]) -> Result<Vec<Member<'_>>> {
    let corrupt = |error| Error::corrupt("archive", error);
    let archive = object::read::archive::ArchiveFile::parse(bytes).map_err(corrupt)?;
    let mut members = Vec::new();
    for member in archive.members() {
        let member = member.map_err(corrupt)?;
        let held = (!member.is_thin()).then(|| member.data(bytes)).transpose().map_err(corrupt)?;
        members.push((member.name().into(), held));
    }
    Ok(members)
}
