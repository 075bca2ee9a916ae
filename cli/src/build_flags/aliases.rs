//! Keeping a device variable's name from hiding a library's variable.
//!
//! Under `-fgpu-rdc`, the plugin makes each shared variable's name a weak alias of its shadow, so that
//! any file can use it. A linker prefers even a weak definition to one in a shared library or an archive.
//! But shadow and alias are in one COMDAT group, and of several groups of one name the first is kept. So
//! where names clash, the link is done again, behind an object whose groups have no alias.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devshadow_common::reserved::host_name;
use devshadow_formats::manifest::{Initial, Kind, Scope, Variable};
use devshadow_formats::record;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::write::{self, StandardSection, SymbolSection};
use object::{
    Architecture, BinaryFormat, ComdatKind, Endianness, LittleEndian, Object, ObjectSection,
    ObjectSymbol, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};
use tempfile::TempPath;

use super::compiler::Compiler;
use super::invocation::Invocation;
use crate::report::{Failure, Result};
use crate::sys;

/// For a link that has just succeeded: the object to put first, if it must be done again.
pub fn veto(link: &Invocation) -> Result<Option<TempPath>> {
    let mut variables = shared_variables(link.output()).unwrap_or_default();
    if variables.is_empty() {
        return Ok(None);
    }
    let mut taken = HashSet::new();
    for library in libraries(&Compiler::ask(link.words)?.planned_words(), link.output()) {
        let Ok(bytes) = sys::map_file(&library) else { continue };
        let names = defined_names((*bytes).as_ref()).unwrap_or_default();
        // An archive may hold the very object with the alias.
        let is_its_own = |(group, it): &(&String, &Variable)| {
            names.contains(it.name.as_bytes()) && !names.contains(group.as_bytes())
        };
        taken.extend(variables.iter().filter(is_its_own).map(|(group, _)| group.clone()));
    }
    variables.retain(|group, _| taken.contains(group));
    if variables.is_empty() {
        return Ok(None);
    }
    let written = tempfile::NamedTempFile::with_suffix(".o").and_then(|mut file| {
        file.write_all(&without_aliases(&variables)).map(|()| file.into_temp_path())
    });
    written.map(Some).map_err(|error| Failure::cannot_write(&std::env::temp_dir(), error))
}

/// Those that may have an alias, by the name of their group.
fn shared_variables(output: &Path) -> Option<BTreeMap<String, Variable>> {
    let bytes = output.is_file().then(|| sys::map_file(output).ok())??;
    let elf = ElfFile64::<LittleEndian>::parse((*bytes).as_ref()).ok()?;
    let manifests =
        record::decode_all(elf.section_by_name(record::HOST_SECTION)?.data().ok()?).ok()?;
    let variables = manifests.into_iter().flat_map(|manifest| manifest.variables);
    let grouped = variables.filter(|it| it.scope == Scope::Image).filter_map(|it| match it.kind {
        _ if it.name.starts_with("__devshadow_") => None,
        Kind::Device => Some((host_name("shadow", &it), it)),
        Kind::Pinned => Some((host_name("pinned", &it), it)),
        Kind::Managed => None,
    });
    Some(grouped.collect())
}

/// The shared libraries and archives that the linker's `words` name.
fn libraries(words: &[OsString], output: &Path) -> Vec<PathBuf> {
    let values = |flag: &'static [u8]| {
        let next_words = words.iter().skip(1).map(Some).chain([None]);
        words.iter().zip(next_words).filter_map(move |(word, next)| {
            match word.as_bytes().strip_prefix(flag)? {
                b"" => next.map(|it| it.as_bytes()),
                joined => Some(joined),
            }
        })
    };
    let folders = Vec::from_iter(values(b"-L").map(|it| Path::new(OsStr::from_bytes(it))));
    let find = |name: &[u8]| {
        let names = match name {
            [b':', file @ ..] => vec![file.to_vec()],
            _ => [&b".so"[..], b".a"].map(|end| [b"lib", name, end].concat()).into(),
        };
        let places =
            folders.iter().flat_map(|it| names.iter().map(|name| it.join(OsStr::from_bytes(name))));
        places.into_iter().find(|path| path.is_file())
    };
    let is_library = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        (name.ends_with(".a") || name.ends_with(".so") || name.contains(".so."))
            && path != output
            && path.is_file()
    };
    values(b"-l")
        .filter_map(find)
        .chain(words.iter().map(PathBuf::from).filter(is_library))
        .collect()
}

/// Nothing for any other kind of file, such as a linker script.
fn defined_names(bytes: &[u8]) -> Option<HashSet<&[u8]>> {
    if let Ok(archive) = ArchiveFile::parse(bytes) {
        return Some(archive.symbols().ok()??.flatten().map(|symbol| symbol.name()).collect());
    }
    let elf = ElfFile64::<LittleEndian>::parse(bytes).ok()?;
    let defined = elf.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
    Some(defined.flat_map(|symbol| symbol.name_bytes()).collect())
}

fn without_aliases(variables: &BTreeMap<String, Variable>) -> Vec<u8> {
    let mut object =
        write::Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Metadata);
    for (group, variable) in variables {
        let (size, align) = (variable.size.max(1), variable.align.into());
        let section = match &variable.initial {
            Initial::Bytes(bytes) if !bytes.is_empty() => {
                let section = object.add_subsection(StandardSection::Data, group.as_bytes());
                object.append_section_data(section, bytes, align);
                section
            }
            _ => {
                let section =
                    object.add_subsection(StandardSection::UninitializedData, group.as_bytes());
                object.append_section_bss(section, size, align);
                section
            }
        };
        let symbol = object.add_symbol(write::Symbol {
            name: group.as_bytes().into(),
            value: 0,
            size,
            kind: SymbolKind::Data,
            scope: SymbolScope::Linkage,
            weak: true,
            section: SymbolSection::Section(section),
            flags: SymbolFlags::None,
        });
        object.add_comdat(write::Comdat { kind: ComdatKind::Any, symbol, sections: vec![section] });
    }
    object.write().expect("ELF can hold all of this")
}
