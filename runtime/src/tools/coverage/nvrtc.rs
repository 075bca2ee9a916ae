//! Line flags in the kernels that are compiled at run time.
//!
//! The program gets what it has asked NVRTC for, so no cache of its own ever holds a kernel with
//! flags. A second compilation is left among the notes, and takes the place of the first when that is loaded.

use std::error::Error;
use std::ffi::CString;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::{env, io};

use devshadow_formats::environment::Note;
use devshadow_formats::hash;
use devshadow_formats::nvrtc::{self, Conversation, Program};

use super::notes;
use crate::sys::gpu::{Driver, Image};
use crate::sys::nvrtc::{Compiler, Output, Request};
use crate::sys::signals;

/// With these, the output is linked before it is loaded.
const LINKED: [&str; 8] = [
    "-dlto",
    "--dlink-time-opt",
    "-dc",
    "--device-c",
    "-rdc=true",
    "--relocatable-device-code=true",
    "-optix-ir",
    "--optix-ir",
];

/// These would have `-G` optimise, or reuse what was compiled without it.
const DROPPED: [&str; 8] =
    ["-dopt", "--dopt", "-pch", "--pch", "-use-pch", "--use-pch", "-create-pch", "--create-pch"];

/// The size of a loaded image is not known to include the zeros at its end.
fn file_name(image: &[u8]) -> String {
    let size = image.iter().rposition(|&it| it != 0).map_or(0, |last| last + 1);
    format!("{:x}.ptx", hash(&image[..size]))
}

pub fn prepare(compiler: Compiler, program: usize, request: &Request, is_direct: bool) {
    let Some(folder) = notes::folder() else { return };
    let leave = || {
        let Some(ptx) = signals::quietly(|| with_flags(&folder, compiler, request, is_direct))?
        else {
            return Ok(());
        };
        for plain in
            [Output::Ptx, Output::Cubin].into_iter().filter_map(|it| compiler.output(program, it))
        {
            notes::leave_file(&file_name(&plain), ptx.as_bytes()).map_err(|it| it.to_string())?;
        }
        Ok::<_, Box<dyn Error>>(())
    };
    if let Err(why) = leave() {
        notes::leave(
            Note::Warning,
            format!("a program that NVRTC has compiled is not measured: {why}"),
        );
    }
}

/// Nothing if it is none of the project's.
fn with_flags(
    folder: &Path,
    compiler: Compiler,
    request: &Request,
    is_direct: bool,
) -> io::Result<Option<String>> {
    let text = |it: &CString| it.to_string_lossy().into_owned();
    let folder = File::open(folder)?;
    let mut cov = Conversation::new(UnixStream::connect(nvrtc::socket(&folder))?);
    cov.send(&Program {
        texts: request.texts.iter().map(|[name, own]| (text(name), text(own))).collect(),
        folder: env::current_dir().unwrap_or_default().as_os_str().as_bytes().into(),
        is_direct,
    })?;
    if !cov.receive::<bool>()? {
        return Ok(None);
    }
    if let Some(option) = request.options.iter().map(text).find(|it| LINKED.contains(&it.as_str()))
    {
        return Err(io::Error::other(format!("with `{option}` it is linked before it is loaded")));
    }
    let kept = request
        .options
        .iter()
        .filter(|it| !DROPPED.iter().any(|start| text(it).starts_with(start)));
    let is_debug = |it: &&CString| [c"-G", c"--device-debug"].contains(&it.as_c_str());
    let options = kept.filter(|it| !is_debug(it)).cloned().chain([c"-G".into()]).collect();
    let again =
        Request { texts: request.texts.clone(), instances: request.instances.clone(), options };
    cov.send(&compiler.compile(&again).map_err(io::Error::other)?)?;
    cov.receive::<Result<String, String>>()?.map(Some).map_err(io::Error::other)
}

pub fn replace(image: Image, bytes: &[u8]) -> Option<(usize, CString)> {
    let ptx = CString::new(fs::read(notes::folder()?.join(file_name(bytes))).ok()?).ok()?;
    let note = |why: &_| {
        notes::leave(
            Note::Warning,
            format!(
                "a program that NVRTC has compiled is not measured, since the driver refuses its PTX: {why}"
            ),
        )
    };
    Some((Driver::find()?.replace(image, &ptx).inspect_err(note).ok()?, ptx))
}
