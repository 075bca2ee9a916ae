//! Putting UBSan's runtime into a shared library, which then loads into any program on any machine.
//!
//! A program's own runtime still comes first, since the library's functions can be interposed.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use devshadow_formats::ubsan::HANDLER_PREFIX;
use object::read::archive::ArchiveFile;
use object::{Architecture, BinaryFormat, Endianness, SectionKind};

use crate::report::{Failure, Result};
use crate::sys::LLVM_MAJOR;
use crate::{assets, files};

/// Nothing if clang's runtimes are not installed.
pub fn link_flags() -> Result<Option<Vec<OsString>>> {
    let Some([for_cxx, main]) = installed() else { return Ok(None) };
    let archives = [for_cxx, without_interceptors(&main)?];
    let archives = archives.into_iter().flat_map(|archive| ["-Xlinker".into(), archive.into()]);
    let wanted = format!("-Wl,--undefined={HANDLER_PREFIX}add_overflow");
    Ok(Some([wanted.into()].into_iter().chain(archives).collect()))
}

fn installed() -> Option<[PathBuf; 2]> {
    let of_clang = |name: String| {
        let answer = Command::new(name).arg("-print-resource-dir").output().ok()?.stdout;
        Some(PathBuf::from(OsStr::from_bytes(answer.trim_ascii_end())))
    };
    let beside_llvm = Path::new(env!("DEVSHADOW_LLVM_LIBDIR")).join(format!("clang/{LLVM_MAJOR}"));
    let on_path = [format!("clang-{LLVM_MAJOR}"), "clang".into()].into_iter().filter_map(of_clang);
    [beside_llvm].into_iter().chain(on_path).find_map(|resources| {
        let folders = fs::read_dir(resources.join("lib")).ok()?.flatten().map(|it| it.path());
        let folders = Vec::from_iter(folders.filter(|it| !it.to_string_lossy().contains("i386")));
        let find = |name| {
            let names = ["-x86_64", ""].map(|arch| format!("libclang_rt.ubsan_{name}{arch}.a"));
            let mut places =
                names.iter().flat_map(|name| folders.iter().map(move |it| it.join(name)));
            places.find(|it| it.exists())
        };
        Some([find("standalone_cxx")?, find("standalone")?])
    })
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
