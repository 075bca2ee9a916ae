//! The offload entries of an ELF file, from which the linker wrapper registers variables.

use std::collections::HashMap;

use object::read::elf::ElfSection64;
use object::{
    LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, Relocation, RelocationTarget,
};

use super::{Elf, corrupt};
use crate::cursor::Cursor;
use crate::{Error, Name, Result, limits};

type Section<'a, 'file> = ElfSection64<'a, 'file, LittleEndian>;

const WHAT: &str = "offload entry";
const OPENMP: u64 = 1;

/// From LLVM 20 on, an entry starts with eight zeros and the version 1.
const VERSIONED_START: &[u8] = &[0, 0, 0, 0, 0, 0, 0, 0, 1, 0];

pub struct OffloadEntry {
    pub name: Name,
    pub size: u64,
}

/// An object has a section for each entry that is in a comdat, so there can be many.
pub fn read<'a>(elf: &Elf<'a>, sections: &[Section<'a, '_>]) -> Result<Vec<OffloadEntry>> {
    if sections.is_empty() {
        return Ok(Vec::new());
    }
    let dynamic: HashMap<_, _> = elf.dynamic_relocations().into_iter().flatten().collect();
    let mut loaded: Vec<_> = elf.sections().filter(|section| section.address() != 0).collect();
    loaded.sort_by_key(ObjectSection::address);

    let (mut entries, mut name_bytes) = (Vec::new(), 0);
    for section in sections {
        let data = section.data().map_err(corrupt)?;
        let is_versioned = data.starts_with(VERSIONED_START);
        let (stride, name_field) = if is_versioned { (56, 24) } else { (32, 8) };
        let relocations: HashMap<_, _> = section.relocations().collect();
        for (offset, entry) in (name_field..).step_by(stride).zip(data.chunks_exact(stride)) {
            let entry = Cursor::new(WHAT, entry);
            let size = entry.at(name_field + 8)?.u64()?;
            if size == 0 || is_versioned && entry.at(10)?.u16()? == OPENMP {
                continue;
            }
            let relocation = dynamic.get(&section.address().wrapping_add(offset));
            let relocation = relocation.or(relocations.get(&offset));
            let text = follow(elf, &loaded, entry.at(name_field)?.u64()?, relocation)?;
            let name = text.split(|&byte| byte == 0).next().unwrap_or_default();
            name_bytes += name.len() as u64;
            limits::NAME_BYTES.check(name_bytes)?;
            entries.push(OffloadEntry { name: name.into(), size });
        }
    }
    Ok(entries)
}

/// The bytes from where a pointer leads to the end of that section. `loaded` is sorted by address.
fn follow<'a>(
    elf: &Elf<'a>,
    loaded: &[Section<'a, '_>],
    stored: u64,
    relocation: Option<&Relocation>,
) -> Result<&'a [u8]> {
    let address = relocation.map_or(stored, |relocation| relocation.addend() as u64);
    let (data, offset) = match relocation.map(Relocation::target) {
        Some(RelocationTarget::Symbol(index)) if elf.kind() == ObjectKind::Relocatable => {
            let symbol = elf.symbol_by_index(index).map_err(corrupt)?;
            let section = symbol.section_index().ok_or(Error::Truncated(WHAT))?;
            let data = elf.section_by_index(section).and_then(|section| section.data());
            (data, symbol.address().wrapping_add(address))
        }
        _ => {
            let before = &loaded[..loaded.partition_point(|section| section.address() <= address)];
            let section = before.last().ok_or(Error::Truncated(WHAT))?;
            (section.data(), address - section.address())
        }
    };
    Ok(Cursor::new(WHAT, data.map_err(corrupt)?).at(offset)?.rest())
}
