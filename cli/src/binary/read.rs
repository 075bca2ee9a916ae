//! Telling files apart by their first bytes, and reading each kind.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use devshadow_common::diagnostic::{self, Diagnostic};
use devshadow_common::ir::IrContents;
use devshadow_formats::container::{self, Entry};
use devshadow_formats::host::{self, HostFile};
use devshadow_formats::image::{self, Contents};
use devshadow_formats::limits;
use devshadow_formats::manifest::Language;
use rayon::iter::Either;
use rayon::prelude::*;

use super::{Binary, Call, Depth, HeldNames, Host, Image, calls};
use crate::report::{InFile, Result};
use crate::{files, sys};

fn has_known_magic(bytes: &[u8]) -> bool {
    image::is_elf(bytes)
        || image::is_bitcode(bytes)
        || container::is_container(bytes)
        || host::is_archive(bytes)
}

/// For files that were found in a folder rather than named.
pub fn is_worth_reading(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_readable =
        File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).is_ok();
    !is_readable || has_known_magic(&start) || is_text_of_ours(path)
}

/// Text has no magic, so its name has to tell.
fn is_text_of_ours(path: &Path) -> bool {
    files::has_ir_extension(path) || path.extension().is_some_and(|extension| extension == "ptx")
}

type Take<'a> = &'a mut dyn FnMut(Result<Binary>);

pub fn file(path: &Path, depth: Depth, take: Take) {
    match sys::map_file(path) {
        Ok(mapped) => hand_over(path, files::label(path), (*mapped).as_ref(), depth, 0, take),
        Err(failure) => take(Err(failure)),
    }
}

/// One file, or each member if it is an archive. `nesting` counts the archives around it.
fn hand_over(path: &Path, label: String, bytes: &[u8], depth: Depth, nesting: u64, take: Take) {
    if !host::is_archive(bytes) {
        return take(binary(label, bytes, depth));
    }
    let members = limits::CONTAINER_DEPTH.check(nesting).and_then(|()| host::members(bytes));
    let members = match members.in_file(&label) {
        Ok(members) => members,
        Err(failure) => return take(Err(failure)),
    };
    for (name, held) in members {
        let beside = path.with_file_name("").join(OsStr::from_bytes(name.as_bytes()));
        match held.map_or_else(|| files::read(&beside).map(Cow::from), |bytes| Ok(bytes.into())) {
            Ok(bytes) if has_known_magic(&bytes) || is_text_of_ours(&beside) => {
                hand_over(&beside, format!("{label}({name})"), &bytes, depth, nesting + 1, take);
            }
            Ok(_) => {}
            Err(failure) => take(Err(failure)),
        }
    }
}

fn binary(label: String, bytes: &[u8], depth: Depth) -> Result<Binary> {
    let device_only = |language, arch: Option<String>, contents: Contents| {
        let arch = arch.unwrap_or_else(|| "unknown".into());
        let (targets, code) = (vec![arch.clone()], vec![(arch, contents)]);
        let images = vec![Image { language, targets, code, unread: Vec::new() }];
        Binary { label: label.clone(), images, host: None }
    };
    if container::is_container(bytes) {
        let images = read_images(grouped(bytes).in_file(&label)?);
        return Ok(Binary { label, images, host: None });
    }
    if let Some((language, arch)) = image::target(bytes) {
        return Ok(device_only(language, arch, image::read(bytes).in_file(&label)?));
    }
    if image::is_elf(bytes) {
        let file = host::read(bytes).in_file(&label)?;
        let wants_calls = depth == Depth::WithCalls && !file.images.is_empty();
        return with_host(file, if wants_calls { calls::find(bytes) } else { Vec::new() }, label);
    }
    if image::is_spirv(bytes) {
        image::read(bytes).in_file(&label)?;
    }
    let unknown = |error: Diagnostic| match image::is_bitcode(bytes) || looks_like_ir(&label, bytes)
    {
        true => error,
        false => Diagnostic::error(
            "this is not IR, a device image, an object, an archive or a program",
            "give a file that a compiler or linker wrote",
        ),
    };
    let contents = sys::ir_tools().and_then(|tools| tools.contents(&label, bytes));
    let contents = match contents.map_err(unknown).in_file(&label)? {
        IrContents::Device { language, arch, contents } => {
            return Ok(device_only(language, arch, contents));
        }
        IrContents::Host(contents) => contents,
    };
    let mut file = HostFile {
        records: contents.records,
        entries: contents.entries,
        text: vec![&contents.text],
        images: Vec::new(),
    };
    for bytes in contents.containers.iter().filter(|bytes| !image::is_placeholder(bytes)) {
        file.images.extend(grouped(bytes).in_file(&label)?);
    }
    with_host(file, Vec::new(), label)
}

fn looks_like_ir(label: &str, bytes: &[u8]) -> bool {
    label.ends_with(".ll")
        || bytes.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"target triple"))
}

fn grouped(bytes: &[u8]) -> devshadow_formats::Result<Vec<Vec<Entry<'_>>>> {
    let containers = container::read_all(bytes)?;
    Ok(if container::is_offload_binary(bytes) { vec![containers.concat()] } else { containers })
}

fn with_host(file: HostFile, calls: Vec<Call>, label: String) -> Result<Binary> {
    let images = read_images(file.images);
    let names = HeldNames::find(&images, &file.text).in_file(&label)?;
    let host = Host { records: file.records, entries: file.entries, names, calls };
    Ok(Binary { label, images, host: Some(host) })
}

fn read_images(containers: Vec<Vec<Entry>>) -> Vec<Image> {
    let read_image = |entries: Vec<Entry>| {
        let language = entries.first().map_or(Language::Cuda, |entry| entry.language);
        let targets = entries.iter().map(|entry| entry.arch.clone()).collect();
        let read = |entry: Entry| match read_entry(&entry) {
            Ok(contents) => Either::Left((entry.arch, contents)),
            Err(why) => Either::Right(why),
        };
        let (code, unread) =
            container::without_redundant_ptx(entries).into_par_iter().partition_map(read);
        Image { language, targets, code, unread }
    };
    containers.into_par_iter().filter(|entries| !entries.is_empty()).map(read_image).collect()
}

fn read_entry(entry: &Entry) -> diagnostic::Result<Contents> {
    let what = format!("the image for {}", entry.arch);
    let unreadable = |error| Diagnostic::unreadable(&what, &error);
    let bytes = entry.bytes().map_err(unreadable)?;
    if !image::is_bitcode(&bytes) {
        return image::read(&bytes).map_err(unreadable);
    }
    match sys::ir_tools()?.contents(&what, &bytes)? {
        IrContents::Device { contents, .. } => Ok(contents),
        IrContents::Host(_) => Err(Diagnostic::error(
            format!("{what} is bitcode for a target that devshadow does not know"),
            "build it for an NVIDIA or AMD architecture",
        )),
    }
}
