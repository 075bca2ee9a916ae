//! Running `llvm-profdata` and `llvm-cov`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use devshadow_common::diagnostic::Diagnostic;
use serde_json::Value;

use super::lcov::{self, File};
use super::saved::Run;
use crate::files;
use crate::files::joined;
use crate::report::{Failure, Result};
use crate::sys::LLVM_MAJOR;

pub struct Llvm<'a> {
    profdata: PathBuf,
    cov: PathBuf,
    scratch: &'a Path,
}

fn find(tool: &str, variable: &str) -> Result<PathBuf> {
    let usual = [
        format!("{tool}-{LLVM_MAJOR}"),
        format!("{}/../bin/{tool}", env!("DEVSHADOW_LLVM_LIBDIR")),
        tool.into(),
    ];
    let places =
        env::var_os(variable).map_or(usual.map(PathBuf::from).to_vec(), |it| vec![it.into()]);
    let starts = |path: &PathBuf| Command::new(path).arg("--version").output().is_ok();
    places.into_iter().find(starts).ok_or_else(|| {
        let help = format!("install LLVM {LLVM_MAJOR}, or set {variable}; or use `--save` here and `--load` elsewhere");
        Diagnostic::error(format!("cannot find {tool}"), help).into()
    })
}

/// With a backslash before each sign, which is how response files and patterns both take text.
fn escaped(text: &[u8]) -> Vec<u8> {
    let is_sign = |byte: u8| byte.is_ascii() && !byte.is_ascii_alphanumeric();
    text.iter().flat_map(|&byte| is_sign(byte).then_some(b'\\').into_iter().chain([byte])).collect()
}

impl<'a> Llvm<'a> {
    pub fn find(scratch: &'a Path) -> Result<Self> {
        Ok(Self {
            profdata: find("llvm-profdata", "LLVM_PROFDATA")?,
            cov: find("llvm-cov", "LLVM_COV")?,
            scratch,
        })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch
    }

    fn merged(&self) -> PathBuf {
        self.scratch.join("merged.profdata")
    }

    /// A large project has more `words` than a command line holds.
    fn run(&self, tool: &Path, verb: &str, words: &[OsString]) -> Result<Vec<u8>> {
        let lines = Vec::from_iter(words.iter().map(|word| escaped(word.as_bytes())));
        files::write(self.scratch, "words", &lines.join(&b'\n'))?;
        let mut command = Command::new(tool);
        command.arg(verb).arg(joined("@", self.scratch.join("words"))).stderr(Stdio::inherit());
        let output = command.output().ok().filter(|output| output.status.success());
        let help = format!(
            "see its message above; it must be from LLVM {LLVM_MAJOR}, as the programs' clang is"
        );
        output
            .map(|it| it.stdout)
            .ok_or_else(|| Failure::in_file(tool, format!("`{verb}` failed"), help))
    }

    pub fn merge(&self, runs: &[Run]) -> Result {
        let mut profiles = runs.iter().map(Run::profiles).collect::<Result<Vec<_>>>()?.concat();
        if profiles.is_empty() {
            // Every test has died, and the report is all zeros.
            files::write(self.scratch, "empty.proftext", b"")?;
            profiles.push(self.scratch.join("empty.proftext"));
        }
        let mut words = vec!["--failure-mode=all".into(), joined("--output=", self.merged())];
        words.extend(profiles.iter().map(|path| Path::new(".").join(path).into()));
        self.run(&self.profdata, "merge", &words).map(drop)
    }

    fn cov(&self, verb: &str, objects: &[PathBuf], mut words: Vec<OsString>) -> Result<Vec<u8>> {
        words.push(joined("--instr-profile=", self.merged()));
        words.extend(objects.iter().map(|object| joined("--object=", object)));
        self.run(&self.cov, verb, &words)
    }

    pub fn lines(&self, objects: &[PathBuf]) -> Result<Vec<File>> {
        if objects.is_empty() {
            return Ok(Vec::new());
        }
        Ok(lcov::read(&self.cov("export", objects, vec!["--format=lcov".into()])?))
    }

    /// Its `files` each have a `filename` and a `summary`.
    pub fn summaries(&self, objects: &[PathBuf]) -> Result<Value> {
        if objects.is_empty() {
            return Ok(Value::Null);
        }
        let json = self.cov("export", objects, vec!["--summary-only".into()])?;
        let mut all: Value = serde_json::from_slice(&json)
            .map_err(|error| Failure::cannot_read(&self.cov, error))?;
        Ok(all.pointer_mut("/data/0").map(Value::take).unwrap_or_default())
    }

    /// A page for each file but those `hidden`. `moved` pairs folders of the build with this machine's.
    pub fn write_pages(
        &self,
        objects: &[PathBuf],
        folder: &Path,
        hidden: &[PathBuf],
        moved: &[(PathBuf, PathBuf)],
    ) -> Result {
        let style = [
            "--format=html",
            "--show-branches=count",
            "--show-mcdc",
            "--show-instantiations=false",
        ];
        let mut words = Vec::from(style.map(OsString::from));
        words.push(joined("--output-dir=", folder));
        for file in hidden {
            let pattern = [b"^", &escaped(file.as_os_str().as_bytes())[..], b"$"].concat();
            words.push(joined("--ignore-filename-regex=", OsStr::from_bytes(&pattern)));
        }
        for (old, new) in moved {
            words.push(joined(
                "--path-equivalence=",
                [old.as_os_str(), new.as_os_str()].join(OsStr::new(",")),
            ));
        }
        self.cov("show", objects, words).map(drop)
    }
}
