//! Our `ld`. A link that has one of our objects gets the libraries that those need; any other is left as it is.
//!
//! Every compiler and build system ends in the linker, and only there are all inputs known.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use devshadow_common::command_line::expand_response_files;
use devshadow_common::options::ADDRESS;
use devshadow_formats::host;
use devshadow_formats::record::NEEDS_SECTION;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, elf};

use super::folder::Shims;
use super::journal::Entry;
use super::real_nvcc::finish;
use crate::arguments::Build;
use crate::report::{Failure, Result};
use crate::toolchain::on_path;
use crate::{build_flags, files, link_line, sys};

/// `devshadow_nvcc.h` writes the text of this macro into [`NEEDS_SECTION`].
const NEEDS_MACRO: &str = "__DEVSHADOW_NEEDS";

/// The compiler's own libraries, which ours must come before.
const LAST_LIBRARIES: [&str; 4] = ["-lgcc", "-lgcc_s", "-lgcc_eh", "-lc"];

const UNDEFINED: &str = "undefined";

type Needs = BTreeSet<String>;

/// The flag with which an object says what its link needs, even a link with other options.
pub fn needs_flag(build: &Build) -> String {
    let all = [
        ("library", true),
        ("coverage", build.coverage),
        ("profile", build.profile_generate),
        (UNDEFINED, build.has_ubsan()),
        (ADDRESS, build.checks(ADDRESS)),
    ];
    let words = Vec::from_iter(all.into_iter().filter(|it| it.1).map(|it| it.0));
    format!("-D{NEEDS_MACRO}=\"{}\"", words.join(" "))
}

/// The first word is the name that the linker was called by.
pub fn run(shims: &Shims, words: &[OsString]) -> Result {
    let (name, given) =
        words.split_first().ok_or(Failure::Usage("the linker has no name".into()))?;
    let (mut linker, mut words) =
        (Command::new(real_linker(name)?), expand_response_files(given.to_vec()));
    let is_partial = words.iter().any(|it| it == "-r" || it == "--relocatable");
    let (needs, last_input) = needs_of(&words);
    if needs.is_empty() || is_partial {
        return finish(linker.args(given));
    }
    log::debug!("the link has objects that need {needs:?}");
    let build = Build {
        coverage: needs.contains("coverage"),
        profile_generate: needs.contains("profile"),
        sanitize: [UNDEFINED, ADDRESS]
            .into_iter()
            .filter(|it| needs.contains(*it))
            .map(Into::into)
            .collect(),
        ..Build::default()
    };
    let is_last = |at: &usize| LAST_LIBRARIES.iter().any(|it| words[*at] == *it);
    let at = (last_input..words.len()).find(is_last).unwrap_or(words.len());
    let current = env::var_os(Shims::VARIABLE).map(|it| Shims::open(it.as_ref())).transpose()?;
    let shims = current.as_ref().unwrap_or(shims);
    words.splice(at..at, build_flags::for_linker(&build, &shims.settings.clang)?);

    // The words may be too many for a command line.
    let cannot_write = |error| Failure::cannot_write(&env::temp_dir(), error);
    let file = tempfile::NamedTempFile::new().map_err(cannot_write)?;
    fs::write(&file, Vec::from_iter(words.iter().flat_map(as_line))).map_err(cannot_write)?;
    finish(linker.arg(files::joined("@", file.path())))?;
    let output = words.iter().skip_while(|it| *it != "-o").nth(1);
    output.map_or(Ok(()), |output| Entry::add(output.as_ref(), &shims.folder, Vec::new()))
}

/// Linkers disagree about backslashes inside quotes, so a response file gets no quotes.
fn as_line(word: &OsString) -> Vec<u8> {
    let needs_escape = |byte: u8| byte.is_ascii_whitespace() || b"\\'\"".contains(&byte);
    let escaped = word
        .as_bytes()
        .iter()
        .flat_map(|&byte| needs_escape(byte).then_some(b'\\').into_iter().chain([byte]));
    if word.is_empty() { b"\"\"\n".into() } else { escaped.chain([b'\n']).collect() }
}

/// The one that the compiler would have run.
fn real_linker(name: &OsStr) -> Result<PathBuf> {
    let gcc_options =
        env::var("COLLECT_GCC_OPTIONS").ok().and_then(|it| shlex::split(&it)).unwrap_or_default();
    let chosen = gcc_options.iter().rev().find_map(|it| it.strip_prefix("-fuse-ld="));
    let name: PathBuf = match chosen {
        _ if name != "real-ld" => name.into(),
        Some(chosen) => format!("ld.{chosen}").into(),
        None => "ld".into(),
    };
    let folders = Vec::from_iter(env::var_os("COMPILER_PATH").iter().flat_map(env::split_paths));
    let mut found = folders.iter().map(|it| it.join(&name)).chain([name.clone()]).flat_map(on_path);
    found.find(|it| !it.with_file_name("real-ld").exists()).ok_or_else(|| {
        Failure::in_file(&name, "cannot find this linker", "install it, or check the PATH")
    })
}

/// Also returns the place of the last input that has needs.
fn needs_of(words: &[OsString]) -> (Needs, usize) {
    let is_output =
        |at: usize| at > 0 && ["-o", "-soname", "-h"].iter().any(|it| words[at - 1] == *it);
    let named = (0..words.len())
        .filter(|&at| !is_output(at))
        .map(|at| (at, vec![PathBuf::from(&words[at])]));
    let (mut needs, mut last) = (Needs::new(), 0);
    // Earlier flags choose between a library's two files, and both are of one build.
    for (at, files) in named.chain(link_line::libraries(words)) {
        for need in files.iter().flat_map(|it| in_file(it)) {
            needs.insert(need);
            last = last.max(at);
        }
    }
    (needs, last)
}

fn in_file(path: &Path) -> Vec<String> {
    let Some(mapped) = path.is_file().then(|| sys::map_file(path).ok()).flatten() else {
        return Vec::new();
    };
    let bytes = (*mapped).as_ref();
    let Ok(members) = host::members(bytes) else {
        return in_object(bytes).unwrap_or_default();
    };
    let in_member = |(name, held): host::Member| match held {
        Some(bytes) => in_object(bytes),
        None => in_object(&fs::read(path.with_file_name("").join(files::path_of(&name))).ok()?),
    };
    members.into_iter().filter_map(in_member).flatten().collect()
}

fn in_object(bytes: &[u8]) -> Option<Vec<String>> {
    let header = elf::FileHeader64::<LittleEndian>::parse(bytes).ok()?;
    let (_, section) = header
        .sections(LittleEndian, bytes)
        .ok()?
        .section_by_name(LittleEndian, NEEDS_SECTION.as_bytes())?;
    let text = String::from_utf8_lossy(section.data(LittleEndian, bytes).ok()?);
    // A shared library has its own profile. Its user may launch its kernels and allocate for
    // them, and brings one UBSan for all.
    let is_users = |it: &&str| {
        header.e_type(LittleEndian) != elf::ET_DYN || ["library", UNDEFINED, ADDRESS].contains(it)
    };
    Some(
        text.split(['\0', ' '])
            .filter(|it| !it.is_empty())
            .filter(is_users)
            .map(Into::into)
            .collect(),
    )
}
