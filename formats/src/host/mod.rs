//! What a host object, shared library or executable holds of device code.

mod archive;
mod entries;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectKind, ObjectSection, SectionKind};

pub use self::archive::{Member, is_archive, members};
pub use self::entries::OffloadEntry;
use crate::container::{self, Entry, Part};
use crate::manifest::{Language, Manifest};
use crate::{Error, NO_SECTIONS, Result, record};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

const WHAT: &str = "ELF file";
const WRAPPER_SECTIONS: [&str; 2] = [".nvFatBinSegment", ".hipFatBinSegment"];
const BUNDLE_SECTION_PREFIX: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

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

fn corrupt(error: object::Error) -> Error {
    Error::corrupt(WHAT, error)
}

pub fn read(bytes: &[u8]) -> Result<HostFile<'_>> {
    let elf = Elf::parse(bytes).map_err(corrupt)?;
    if elf.elf_section_table().is_empty() {
        return Err(Error::unsupported(NO_SECTIONS));
    }
    // After NVIDIA's device link, the linked image stands in for its inputs.
    let is_device_linked =
        elf.kind() != ObjectKind::Relocatable && elf.section_by_name(".nv_fatbin").is_some();
    let (mut file, mut total) = (HostFile::default(), 0);
    let (mut containers, mut bundled, mut entry_sections) = (Vec::new(), Vec::new(), Vec::new());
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
                containers.extend(container::scan(data)?)
            }
            b".llvm.offloading" => containers.push(container::scan(data)?.concat()),
            b"llvm_offload_entries" | b"cuda_offloading_entries" | b"hip_offloading_entries" => {
                entry_sections.push(section)
            }
            _ if name == record::HOST_SECTION.as_bytes() => {
                file.records.extend(record::decode_all(data)?)
            }
            _ if name.starts_with(BUNDLE_SECTION_PREFIX) => {
                let arch = container::bundle_arch(&name[BUNDLE_SECTION_PREFIX.len()..]);
                bundled.extend(arch.map(|arch| Part::Entry(Entry::new(Language::Hip, arch, data))));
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
    let registers = WRAPPER_SECTIONS.iter().any(|name| elf.section_by_name(name).is_some());
    if registers && containers.is_empty() && elf.kind() != ObjectKind::Relocatable {
        return Err(Error::unsupported("it registers device code, but no section holds any"));
    }
    containers.push(bundled);
    file.entries = entries::read(&elf, &entry_sections)?;
    file.images = container::open(containers)?;
    file.images.retain(|entries| !entries.is_empty());
    Ok(file)
}
