//! Cubins and AMDGPU code objects.

use std::collections::HashSet;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};

use super::{Contents, Symbol};
use crate::cursor::Cursor;
use crate::manifest::Language;
use crate::{Error, NO_SECTIONS, Name, Result, container, limits, record};

type Header = FileHeader64<LE>;

const WHAT: &str = "device image";
const EM_CUDA: u64 = 190;
const EM_AMDGPU: u64 = 224;

/// `ptxas -c` gives variables this type in place of `STT_OBJECT`.
const STT_CUDA_OBJECT: u8 = 13;
const STO_CUDA_MANAGED: u8 = 0x04;
const STO_CUDA_ENTRY: u8 = 0x10;

/// The language of a device ELF file; nothing for a host one.
pub fn language(bytes: &[u8]) -> Option<Language> {
    match Cursor::new(WHAT, bytes).at(18).and_then(|mut field| field.u16()) {
        Ok(EM_CUDA) => Some(Language::Cuda),
        Ok(EM_AMDGPU) => Some(Language::Hip),
        _ => None,
    }
}

pub fn arch(bytes: &[u8], language: Language) -> Option<String> {
    if language == Language::Hip {
        // The header has only a number for it, but the code object's metadata spells it out.
        const BEFORE: &[u8] = b"-amd-amdhsa-";
        let start = bytes.windows(BEFORE.len()).position(|window| window == BEFORE)?;
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b":+-".contains(byte);
        let length = bytes[start..].iter().take_while(is_in_name).count();
        return container::bundle_arch(&bytes[start..][..length]);
    }
    // CUDA 13's ABI version 8 moved the number from the flags' first byte to their second.
    let flags = Cursor::new(WHAT, bytes).at(48).ok()?.u32().ok()?;
    let (sm, is_one_arch) = match bytes[8] {
        ..8 => (flags & 0xFF, flags & 0x800 != 0),
        _ => (flags >> 8 & 0xFF, flags & 0x8 != 0 || is_marked_one_arch(bytes).unwrap_or(false)),
    };
    Some(format!("sm_{sm}{}", if is_one_arch { "a" } else { "" }))
}

/// Looks for the `a` of `sm_90a` in `.nv.compat`, a list of `{ u8 format, u8 key, u16 value }`.
fn is_marked_one_arch(bytes: &[u8]) -> Option<bool> {
    /// The value is the size of data that follows.
    const SIZED_FORMAT: u8 = 4;
    const ONE_ARCH_KEY: u8 = 9;
    let sections = Header::parse(bytes).ok()?.sections(LE, bytes).ok()?;
    let mut list = sections.section_by_name(LE, b".nv.compat")?.1.data(LE, bytes).ok()?;
    while let [format, key, low, high, ref rest @ ..] = *list {
        if key == ONE_ARCH_KEY {
            return Some(low != 0);
        }
        let size = if format == SIZED_FORMAT { u16::from_le_bytes([low, high]) } else { 0 };
        list = rest.get(size.into()..)?;
    }
    None
}

pub fn read(bytes: &[u8]) -> Result<Contents> {
    let corrupt = |error: object::Error| Error::corrupt(WHAT, error);
    let language = language(bytes).ok_or_else(|| Error::corrupt(WHAT, "it is not for a GPU"))?;
    let sections =
        Header::parse(bytes).and_then(|header| header.sections(LE, bytes)).map_err(corrupt)?;
    if sections.is_empty() {
        return Err(Error::unsupported(NO_SECTIONS));
    }
    let dynamic = sections.symbols(LE, bytes, elf::SHT_DYNSYM).map_err(corrupt)?;
    let full = sections.symbols(LE, bytes, elf::SHT_SYMTAB).map_err(corrupt)?;
    let table = if full.is_empty() { &dynamic } else { &full };
    let exported: HashSet<_> = dynamic.iter().map(|symbol| symbol.st_value(LE)).collect();

    let mut contents = Contents::default();
    let mut bytes_read = 0;
    for (index, symbol) in table.enumerate() {
        let Some(section) = table.symbol_section(LE, symbol, index).map_err(corrupt)? else {
            continue;
        };
        let (kind, other) = (symbol.st_type(), symbol.st_other().0);
        let is_data = kind == elf::STT_OBJECT || kind.0 == STT_CUDA_OBJECT;
        let is_entry = language == Language::Cuda && other & STO_CUDA_ENTRY != 0;
        if !is_data && !is_entry {
            continue;
        }
        let name = Name::from(table.symbol_name(LE, symbol).map_err(corrupt)?);
        let section = sections.section(section).map_err(corrupt)?;
        bytes_read += name.as_bytes().len() as u64;
        limits::NAME_BYTES.check(bytes_read)?;

        if is_entry {
            contents.kernels.push(name);
        } else if let Some(kernel) = name.as_bytes().strip_suffix(b".kd") {
            contents.kernels.push(kernel.into());
        } else if name.starts_with(record::DEVICE_SYMBOL_PREFIX) {
            let data = Cursor::new(WHAT, section.data(LE, bytes).map_err(corrupt)?);
            let offset = symbol.st_value(LE).wrapping_sub(section.sh_addr(LE));
            let stored = data.at(offset)?.take(symbol.st_size(LE))?;
            bytes_read += stored.len() as u64;
            contents.manifests.extend(record::decode_all(stored)?);
        } else if let Some(constant) = is_constant(language, &sections, section).map_err(corrupt)? {
            contents.variables.push(Symbol {
                name,
                size: symbol.st_size(LE),
                constant,
                managed: language == Language::Cuda && other & STO_CUDA_MANAGED != 0,
                local: symbol.is_local(),
                weak: symbol.is_weak(),
                reachable: language == Language::Cuda
                    || is_visible(symbol)
                        && (dynamic.is_empty() || exported.contains(&symbol.st_value(LE))),
            });
        }
    }
    Ok(contents)
}

fn is_visible(symbol: &Sym64<LE>) -> bool {
    !symbol.is_local() && [elf::STV_DEFAULT, elf::STV_PROTECTED].contains(&symbol.st_visibility())
}

/// Whether a section is constant or global memory; nothing if it is neither.
fn is_constant(
    language: Language,
    sections: &SectionTable<Header>,
    section: &elf::SectionHeader64<LE>,
) -> object::Result<Option<bool>> {
    let name = sections.section_name(LE, section)?;
    Ok(match language {
        Language::Hip => Some(name.starts_with(b".rodata")),
        Language::Cuda if name.starts_with(b".nv.global") => Some(false),
        // The other banks hold kernel parameters and the assembler's own tables.
        Language::Cuda => (name == b".nv.constant3").then_some(true),
    })
}

/// The registers of each function in a cubin. `nvdisasm` shows these records as `EIATTR_REGCOUNT`.
pub fn register_counts(bytes: &[u8]) -> Result<Vec<(Name, u32)>> {
    const HAS_PAYLOAD: u8 = 4;
    const REGISTER_COUNT: u8 = 0x2f;
    let corrupt = |error| Error::corrupt(WHAT, error);
    let sections = Header::parse(bytes).and_then(|it| it.sections(LE, bytes)).map_err(corrupt)?;
    let symbols = sections.symbols(LE, bytes, elf::SHT_SYMTAB).map_err(corrupt)?;
    let Some((_, section)) = sections.section_by_name(LE, b".nv.info") else {
        return Ok(Vec::new());
    };
    let (mut records, mut counts) =
        (Cursor::new(WHAT, section.data(LE, bytes).map_err(corrupt)?), Vec::new());
    while let Ok(&[form, attribute]) = records.take(2) {
        let size = records.u16()?;
        let mut payload =
            Cursor::new(WHAT, records.take(if form == HAS_PAYLOAD { size } else { 0 })?);
        if attribute == REGISTER_COUNT {
            let symbol = symbols.symbol(object::SymbolIndex(payload.u32()? as usize));
            let name = symbol.and_then(|it| symbols.symbol_name(LE, it)).map_err(corrupt)?;
            counts.push((name.into(), payload.u32()? as u32));
        }
    }
    Ok(counts)
}
