//! What a host object, shared library or executable holds of device code.

use std::collections::HashMap;

use object::read::elf::ElfFile64;
use object::{
    LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind,
};

use crate::container::{self, Entry};
use crate::cursor::Cursor;
use crate::manifest::{Language, Manifest};
use crate::{Error, Name, Result, record};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

const WHAT: &str = "ELF file";
const BUNDLE_SECTION_PREFIX: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const LONGEST_NAME: usize = 1 << 16;

#[derive(Default)]
pub struct HostFile<'a> {
    /// Each image, as one entry for each architecture.
    pub images: Vec<Vec<Entry<'a>>>,
    /// What devshadow has registered.
    pub records: Vec<Manifest>,
    /// The variables that the linker wrapper registers.
    pub entries: Vec<OffloadEntry>,
    /// Read-only data, where the name of every registered variable must be.
    pub text: Vec<&'a [u8]>,
}

pub struct OffloadEntry {
    pub name: Name,
    pub size: u64,
}

fn corrupt(error: object::Error) -> Error {
    Error::corrupt(WHAT, error)
}

pub fn read(bytes: &[u8]) -> Result<HostFile<'_>> {
    let elf = Elf::parse(bytes).map_err(corrupt)?;
    // After NVIDIA's device link, the linked image stands in for its inputs.
    let is_device_linked =
        elf.kind() != ObjectKind::Relocatable && elf.section_by_name(".nv_fatbin").is_some();
    let (mut file, mut bundled, mut total) = (HostFile::default(), Vec::new(), 0);
    for section in elf.sections() {
        let (name, data) =
            (section.name_bytes().map_err(corrupt)?, section.data().map_err(corrupt)?);
        total += data.len();
        if total > bytes.len() {
            return Err(Error::corrupt(WHAT, "its sections overlap"));
        }
        match name {
            b"__nv_relfatbin" if is_device_linked => {}
            b".nv_fatbin" | b"__nv_relfatbin" | b".hip_fatbin" => {
                file.images.extend(container::read_all(data)?)
            }
            b".llvm.offloading" => file.images.push(container::read_all(data)?.concat()),
            b"llvm_offload_entries" | b"cuda_offloading_entries" | b"hip_offloading_entries" => {
                file.entries.extend(read_entries(&elf, &section, data)?);
            }
            _ if name == record::HOST_SECTION.as_bytes() => {
                file.records.extend(record::decode_all(data)?)
            }
            _ if name.starts_with(BUNDLE_SECTION_PREFIX) => {
                let arch = container::bundle_arch(&name[BUNDLE_SECTION_PREFIX.len()..]);
                bundled.extend(arch.map(|arch| Entry::new(Language::Hip, arch, data)));
            }
            _ if matches!(
                section.kind(),
                SectionKind::ReadOnlyData | SectionKind::ReadOnlyString
            ) =>
            {
                file.text.push(data)
            }
            _ => {}
        }
    }
    file.images.push(bundled);
    file.images.retain(|entries| !entries.is_empty());
    Ok(file)
}

fn read_entries<'a>(
    elf: &Elf<'a>,
    section: &impl ObjectSection<'a>,
    data: &[u8],
) -> Result<Vec<OffloadEntry>> {
    const OPENMP: u64 = 1;
    // From LLVM 20 on, an entry starts with eight zeros and the version 1.
    let is_versioned = data.starts_with(&[0, 0, 0, 0, 0, 0, 0, 0, 1, 0]);
    let (stride, name_field) = if is_versioned { (56, 24) } else { (32, 8) };
    let mut relocations: HashMap<_, _> = section.relocations().collect();
    let dynamic = elf.dynamic_relocations().into_iter().flatten();
    relocations.extend(dynamic.filter_map(|(address, relocation)| {
        Some((address.checked_sub(section.address())?, relocation))
    }));
    let mut by_address: Vec<_> = elf.sections().filter(|section| section.address() != 0).collect();
    by_address.sort_by_key(ObjectSection::address);

    let mut entries = Vec::new();
    for (offset, entry) in (0..).step_by(stride).zip(data.chunks_exact(stride)) {
        let entry = Cursor::new("offload entry", entry);
        let size = entry.at(name_field + 8)?.u64()?;
        if size == 0 || is_versioned && entry.at(10)?.u16()? == OPENMP {
            continue;
        }
        let relocation = relocations.get(&(offset + name_field));
        let address = relocation
            .map_or(entry.at(name_field)?.u64()?, |relocation| relocation.addend() as u64);
        let (data, offset) = match relocation.map(|relocation| relocation.target()) {
            Some(RelocationTarget::Symbol(index)) if elf.kind() == ObjectKind::Relocatable => {
                let symbol = elf.symbol_by_index(index).map_err(corrupt)?;
                let section = symbol.section_index().ok_or(Error::Truncated("offload entry"))?;
                (
                    elf.section_by_index(section).and_then(|section| section.data()),
                    symbol.address().wrapping_add(address),
                )
            }
            _ => {
                let before = &by_address
                    [..by_address.partition_point(|section| section.address() <= address)];
                let section = before.last().ok_or(Error::Truncated("offload entry"))?;
                (section.data(), address - section.address())
            }
        };
        let text = Cursor::new("offload entry", data.map_err(corrupt)?).at(offset)?.rest();
        let length = text.iter().take(LONGEST_NAME).take_while(|&&byte| byte != 0).count();
        entries.push(OffloadEntry { name: text[..length].into(), size });
    }
    Ok(entries)
}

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
