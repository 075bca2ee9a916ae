//! Putting UBSan's runtime into a shared library, which then loads into any program on any machine.
//!
//! A program's own runtime still comes first, since the library's functions can be interposed.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use devshadow_formats::ubsan::{self, HANDLER_PREFIX};
use object::read::archive::ArchiveFile;
use object::{Architecture, BinaryFormat, Endianness, SectionKind};

use crate::report::{Failure, Result};
use crate::toolchain::Clang;
use crate::{assets, files};

/// Nothing if neither `own` nor another clang has its runtimes installed.
pub fn link_flags(own: Option<Clang>) -> Result<Option<Vec<OsString>>> {
    let both =
        |it: Clang| Some([it.runtime("ubsan_standalone_cxx")?, it.runtime("ubsan_standalone")?]);
    let Some([for_cxx, main]) = own.into_iter().chain(Clang::all()).find_map(both) else {
        return Ok(None);
    };
    let archives = [for_cxx, without_interceptors(&main)?];
    let archives = archives.into_iter().flat_map(|archive| ["-Xlinker".into(), archive.into()]);
    let wanted = format!("-Wl,--undefined={HANDLER_PREFIX}add_overflow");
    Ok(Some([wanted.into()].into_iter().chain(archives).collect()))
}

/// Our library looks these up by name, and only clang's own links export them from a program.
pub fn exports() -> impl Iterator<Item = OsString> {
    let handlers = ubsan::handlers()
        .flat_map(|it| ["", "_abort"].map(|end| format!("{HANDLER_PREFIX}{it}{end}")));
    let others = ["__sanitizer_report_error_summary", "__ubsan_default_options"].map(String::from);
    handlers.chain(others).map(|name| format!("--export-dynamic-symbol={name}").into())
}

/// A copy in the cache, in which the member that intercepts `sigaction` and `signal` is an empty object.
/// A sanitized program would take a library's interceptors for the real functions, and recurse for ever.
fn without_interceptors(archive: &Path) -> Result<PathBuf> {
    let mut bytes = fs::read(archive).map_err(|error| Failure::cannot_read(archive, error))?;
    let (folder, name) = (assets::cache()?, format!("lib/libubsan-{:x}.a", md5::compute(&bytes)));
    if !folder.join(&name).exists() {
        let parsed =
            ArchiveFile::parse(&*bytes).map_err(|error| Failure::cannot_read(archive, error))?;
        let found = parsed.members().flatten().find(|it| it.name().starts_with(b"ubsan_signals"));
        if let Some((start, size)) = found.map(|member| member.file_range()) {
            let mut empty = empty_object();
            empty.resize(size as usize, 0);
            bytes[start as usize..][..empty.len()].copy_from_slice(&empty);
        }
        files::write(&folder, &name, &bytes)?;
    }
    Ok(folder.join(name))
}

fn empty_object() -> Vec<u8> {
    let mut object =
        object::write::Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Metadata);
    object.write().expect("it holds nothing that ELF cannot")
}
