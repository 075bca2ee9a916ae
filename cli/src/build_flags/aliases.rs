//! Keeping a device variable's name from hiding a library's variable.
//!
//! Under `-fgpu-rdc`, the plugin makes each shared variable's name a weak alias of its shadow, so that
//! any file can use it. A linker prefers even a weak definition to one in a shared library or an archive.
//! So where names clash, the link is done again, from copies of its inputs that lack those aliases.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, ptr};

use devshadow_common::command_line::{Language, expand_response_files};
use devshadow_common::options::Globs;
use devshadow_common::reserved::host_name;
use devshadow_formats::manifest::{Kind, Scope};
use devshadow_formats::{Name, record};
use object::elf::Sym64;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use tempfile::TempDir;

use super::compiler::Compiler;
use super::invocation::{Invocation, with_flags};
use crate::report::{Failure, Result};
use crate::{link_line, sys};

/// Each variable's name, with the name of its shadow.
type Aliases = BTreeMap<Name, String>;

/// A link command, and the folder of the copies that it names.
pub struct Relink {
    pub words: Vec<OsString>,
    _copies: TempDir,
}

/// For a link that has just succeeded: the command that does it again, if an alias hides something.
pub fn relink(words: &[OsString], no_alias: &[OsString]) -> Result<Option<Relink>> {
    let link = Invocation::new(words);
    let mut aliases = aliases_in(link.output()).unwrap_or_default();
    let mut without_alias = Globs::default();
    no_alias.iter().try_for_each(|it| without_alias.push(&it.to_string_lossy()))?;
    aliases.retain(|name, _| !without_alias.match_any(&[name.to_string()]));
    if aliases.is_empty() {
        return Ok(None);
    }
    let planned = Compiler::ask(link.words)?.planned_words();
    let (libraries, mut taken) = (libraries(&planned, link.output()), HashSet::new());
    for bytes in libraries.iter().flat_map(|it| sys::map_file(it)) {
        let names = defined_names((*bytes).as_ref()).unwrap_or_default();
        // An archive may hold the very object with the alias.
        let is_its_own = |(name, shadow): &(&Name, &String)| {
            names.contains(name.as_bytes()) && !names.contains(shadow.as_bytes())
        };
        taken.extend(aliases.iter().filter(is_its_own).map(|(name, _)| name.clone()));
    }
    aliases.retain(|name, _| taken.contains(name));
    if aliases.is_empty() {
        return Ok(None);
    }
    // Until the second link is done, the output is wrong.
    _ = fs::remove_file(link.output());
    without(&aliases, words, &libraries).map(Some)
}

fn without(aliases: &Aliases, words: &[OsString], libraries: &[PathBuf]) -> Result<Relink> {
    let cannot_write = |error| Failure::cannot_write(&std::env::temp_dir(), error);
    let (link, copies) = (Invocation::new(words), tempfile::tempdir().map_err(cannot_write)?);
    let (start, arguments) = words.split_at(words.len() - link.words.len() + 1);
    let mut arguments = expand_response_files(arguments.to_vec());
    let copy = |path: &Path, to: PathBuf| -> Result<Option<PathBuf>> {
        let Some(bytes) = path.is_file().then(|| sys::map_file(path).ok()).flatten() else {
            return Ok(None);
        };
        let Some(bytes) = patched((*bytes).as_ref(), aliases).map_err(|name| {
            Failure::in_file(
                path,
                format!(
                    "its device variable `{name}` would hide a library's variable of that name"
                ),
                format!("rename one, or compile and link with `devshadow cc --no-alias {name}`"),
            )
        })?
        else {
            return Ok(None);
        };
        fs::create_dir_all(&to).map_err(cannot_write)?;
        let to = to.join(path.file_name().unwrap_or_default());
        fs::write(&to, bytes).map(|()| Some(to)).map_err(cannot_write)
    };
    for (index, word) in arguments.iter_mut().enumerate() {
        if let Some(copy) = copy(Path::new(word), copies.path().join(index.to_string()))? {
            *word = copy.into();
        }
    }
    for library in libraries {
        copy(library, copies.path().into())?;
    }
    let mut words = [start, &["-L".into(), copies.path().into()], &arguments].concat();
    if link.has_input(Language::Gpu) {
        let escaped = aliases.keys().map(|name| Globs::exactly(&name.to_string()));
        let option = |name| format!("-fplugin-arg-devshadow-no-alias={name}").into();
        words = with_flags(&words, escaped.map(option).collect());
    }
    Ok(Relink { words, _copies: copies })
}

/// The aliases that the linked file may have.
fn aliases_in(output: &Path) -> Option<Aliases> {
    let bytes = output.is_file().then(|| sys::map_file(output).ok())??;
    let elf = ElfFile64::<LittleEndian>::parse((*bytes).as_ref()).ok()?;
    let manifests =
        record::decode_all(elf.section_by_name(record::HOST_SECTION)?.data().ok()?).ok()?;
    let variables = manifests.into_iter().flat_map(|manifest| manifest.variables);
    let named = variables.filter(|it| it.scope == Scope::Image).filter_map(|it| match it.kind {
        _ if it.name.starts_with("__devshadow_") => None,
        Kind::Device => Some((it.name.clone(), host_name("shadow", &it))),
        Kind::Pinned => Some((it.name.clone(), host_name("pinned", &it))),
        Kind::Managed => None,
    });
    Some(named.collect())
}

/// A copy of an object or an archive in which each alias is an undefined symbol. Nothing if it has
/// none. The error is an alias that cannot be changed, since it is in bitcode.
fn patched<'a>(
    bytes: &[u8],
    aliases: &'a Aliases,
) -> std::result::Result<Option<Vec<u8>>, &'a Name> {
    let objects = match ArchiveFile::parse(bytes) {
        Ok(archive) => archive.members().flatten().flat_map(|it| it.data(bytes)).collect(),
        Err(_) => vec![bytes],
    };
    let mut changes = Vec::new();
    for object in objects {
        if object.starts_with(b"BC\xc0\xde") {
            let has = |text: &String| object.windows(text.len()).any(|it| it == text.as_bytes());
            aliases.iter().find(|(_, shadow)| has(shadow)).map_or(Ok(()), |(name, _)| Err(name))?;
        }
        let Ok(elf) = ElfFile64::<LittleEndian>::parse(object) else { continue };
        let defined = elf.symbols().filter(|it| it.is_weak() && !it.is_undefined());
        let symbols =
            HashMap::<_, _>::from_iter(defined.filter_map(|it| Some((it.name_bytes().ok()?, it))));
        for (name, shadow) in aliases {
            let [alias, shadow] = [name.as_bytes(), shadow.as_bytes()].map(|it| symbols.get(it));
            let entry = alias.filter(|_| shadow.is_some()).map(|it| it.elf_symbol());
            changes.extend(entry.map(|it| ptr::from_ref(it).addr() - bytes.as_ptr().addr()));
        }
    }
    Ok((!changes.is_empty()).then(|| {
        let mut copy = bytes.to_vec();
        for at in changes {
            // Its name stays. The rest becomes zero, but for a global binding.
            copy[at..][4..size_of::<Sym64<LittleEndian>>()].fill(0);
            copy[at + 4] = 1 << 4;
        }
        copy
    }))
}

/// The shared libraries and archives that the linker's `words` name.
fn libraries(words: &[OsString], output: &Path) -> Vec<PathBuf> {
    let is_library = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        (name.ends_with(".a") || name.ends_with(".so") || name.contains(".so."))
            && path != output
            && path.is_file()
    };
    link_line::libraries(words)
        .into_iter()
        .filter_map(|(_, files)| files.into_iter().next())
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
