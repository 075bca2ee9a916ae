//! The pass's options: `key=value;key=value`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devshadow_formats::manifest::Manifest;
use devshadow_formats::{Name, name};

use crate::diagnostic::{Result, fail};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub include: Globs,
    pub exclude: Globs,
    pub managed: Globs,
    pub pinned: Globs,
    /// Variables whose atomic adds may be batched.
    pub counter: Globs,
    /// Variables to which each store appends a record.
    pub stream: Globs,
    /// Under `-fgpu-rdc`, variables whose names other files of the host cannot use.
    pub no_alias: Globs,
    pub cuid: Option<String>,
    pub emit_manifest: Option<PathBuf>,
    pub manifests: Vec<PathBuf>,
    /// Manifests that the caller already holds, each with a name for messages.
    pub given_manifests: Vec<(String, Manifest)>,
    /// Carry clang's profile counters from the device to the host.
    pub coverage: bool,
    /// Give each hit an atomic add of its own, as a reference for the batched form.
    pub atomic_counters: bool,
    /// Under `-fgpu-rdc`, put no limit on the registers of code that calls into other units.
    pub unlimited_callers: bool,
    /// The source files to count in; all if empty.
    pub cover: Globs,
    /// Carry the findings of UBSan's checks from the device to the host.
    pub sanitize: Option<Sanitize>,
    /// Check each access to memory against the bounds of its object.
    pub checks_addresses: bool,
    /// Check indices for having wrapped in 32 bits.
    pub checks_indices: bool,
    /// The files whose device code keeps its checks; if empty, all but system headers.
    pub sanitize_in: Globs,
    /// Carry the edges and comparisons that SanitizerCoverage sees from the device to the host.
    pub feedback: bool,
}

/// Where the device job's `-fsanitize` flags came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sanitize {
    /// From someone who did not see the rest of the command.
    AsGiven,
    /// From the host job, and so from all that the command says.
    AsOnHost,
}

#[derive(Clone, Debug, Default)]
pub struct Globs(Vec<glob::Pattern>);

pub const ADDRESS: &str = devshadow_formats::bounds::TOOL;
pub const INDEX_OVERFLOW: &str = "index-overflow";

/// The checks that the plugin makes itself. Clang makes all others.
pub const OWN_CHECKS: [&str; 2] = [ADDRESS, INDEX_OVERFLOW];

/// Every option. The command has a flag of the same name for each.
pub const KEYS: [&str; 18] = [
    "include",
    "exclude",
    "managed",
    "pinned",
    "counter",
    "counters",
    "stream",
    "no-alias",
    "callers",
    "cuid",
    "emit-manifest",
    "manifest",
    "coverage",
    "cover",
    "sanitize",
    "sanitize-in",
    "feedback",
    "stamp",
];

impl Options {
    /// Also takes the text as a pipeline spells it, inside `devshadow<…>`.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let mut options = Self::default();
        for item in Self::unwrapped(text).split(|&byte| byte == b';') {
            let mut parts = item.splitn(2, |&byte| byte == b'=').map(<[u8]>::trim_ascii);
            match (parts.next().unwrap_or_default(), parts.next()) {
                (b"", None) => {}
                (key, value) => {
                    options.set(&Name::from(key).to_string(), value.unwrap_or_default())?
                }
            }
        }
        Ok(options)
    }

    pub fn unwrapped(text: &[u8]) -> &[u8] {
        let text = text.trim_ascii();
        match text.strip_prefix(b"devshadow") {
            Some(rest @ b"" | [b'<', rest @ .., b'>']) => rest,
            _ => text,
        }
    }

    pub fn set(&mut self, key: &str, value: &[u8]) -> Result<()> {
        let text = String::from_utf8_lossy(value);
        let path = || PathBuf::from(OsStr::from_bytes(value));
        match key {
            "coverage" if value.is_empty() => self.coverage = true,
            "coverage" => {
                fail!("the option `coverage` takes no value"; "to choose files, write `cover={text}`")
            }
            "feedback" if value.is_empty() => self.feedback = true,
            "feedback" => {
                fail!("the option `feedback` takes no value"; "choose what is traced with `-fsanitize-coverage=`")
            }
            "sanitize" if value.is_empty() => self.sanitize = Some(Sanitize::AsGiven),
            "sanitize" if text == "as-on-host" => self.sanitize = Some(Sanitize::AsOnHost),
            "sanitize" if text == ADDRESS => self.checks_addresses = true,
            "sanitize" if text == INDEX_OVERFLOW => self.checks_indices = true,
            "sanitize" => {
                fail!("the option `sanitize` does not choose UBSan's checks"; "compile with `devshadow cc --sanitize={text}`")
            }
            "counters" if ["atomic", "batched"].contains(&&*text) => {
                self.atomic_counters = text == "atomic"
            }
            "counters" => {
                fail!("`{}` is not a way to update counters", Name::from(value); "write `counters=batched` or `counters=atomic`")
            }
            "callers" if ["limited", "unlimited"].contains(&&*text) => {
                self.unlimited_callers = text == "unlimited"
            }
            "callers" => {
                fail!("`{}` is not a value of `callers`", Name::from(value); "write `callers=limited` or `callers=unlimited`")
            }
            "cuid" if name::is_cuid(&text) => self.cuid = Some(text.into()),
            "cuid" => {
                fail!("`{}` is not a valid CUID", Name::from(value); "a CUID holds only letters, digits and underscores")
            }
            _ if value.is_empty() && key != "stamp" && KEYS.contains(&key) => {
                fail!("the option `{key}` has no value"; "write `{key}=VALUE`")
            }
            "include" => self.include.push(&text)?,
            "exclude" => self.exclude.push(&text)?,
            "managed" => self.managed.push(&text)?,
            "pinned" => self.pinned.push(&text)?,
            "counter" => self.counter.push(&text)?,
            "stream" => self.stream.push(&text)?,
            "no-alias" => self.no_alias.push(&text)?,
            "cover" => self.cover.push(&text)?,
            "sanitize-in" => self.sanitize_in.push(&text)?,
            "emit-manifest" => self.emit_manifest = Some(path()),
            "manifest" => self.manifests.push(path()),
            // It is there to change the command line, so that compiler caches miss.
            "stamp" => {}
            _ => {
                fail!("unknown option `{key}`"; "the options are {}, separated by `;`", KEYS.join(", "))
            }
        }
        Ok(())
    }

    pub fn names_variables(&self) -> bool {
        [&self.include, &self.exclude, &self.managed, &self.pinned, &self.counter, &self.stream]
            .iter()
            .any(|globs| !globs.is_empty())
    }
}

impl Globs {
    /// The glob that matches `name` alone.
    pub fn exactly(name: &str) -> String {
        glob::Pattern::escape(name)
    }

    pub fn push(&mut self, text: &str) -> Result<()> {
        match glob::Pattern::new(text) {
            Ok(pattern) => self.0.push(pattern),
            Err(error) => {
                fail!("`{text}` is not a valid glob: {}", error.msg; "use `*`, `?` and `[a-z]`; `[[]` is a bracket")
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each as a list of its own.
    pub fn each(&self) -> impl Iterator<Item = Self> {
        self.0.iter().map(|glob| Self(vec![glob.clone()]))
    }

    /// Whether one matches the file's full path, its path from `folder`, or its name.
    pub fn match_file(&self, folder: &Path, file: &Path) -> bool {
        let full = folder.join(file);
        let relative = full.strip_prefix(folder).unwrap_or(&full);
        let spellings = [&full, relative, Path::new(full.file_name().unwrap_or_default())];
        self.match_any(&spellings.map(|path| path.to_string_lossy().into_owned()))
    }

    /// The same, counting only those that spell out the start of a name, which `*` does not.
    pub fn name_any(&self, spellings: &[String]) -> bool {
        let mut spelled = self.0.iter().filter(|glob| !glob.as_str().starts_with(['*', '?', '[']));
        spelled.any(|glob| spellings.iter().any(|text| glob.matches(text)))
    }

    /// The same, counting only those that are one of the spellings.
    pub fn name_exactly(&self, spellings: &[String]) -> bool {
        self.0.iter().any(|glob| spellings.iter().any(|text| glob.as_str() == text))
    }

    pub fn match_any(&self, spellings: &[String]) -> bool {
        self.0
            .iter()
            .any(|glob| spellings.iter().any(|text| glob.as_str() == text || glob.matches(text)))
    }
}

impl std::fmt::Display for Globs {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&Vec::from_iter(self.0.iter().map(glob::Pattern::as_str)).join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spacing_and_the_pass_name_do_not_matter() {
        for text in
            ["cuid=a;include=x*", " cuid = a ;; include=x*;\r\n", "devshadow<cuid=a;include=x*>"]
        {
            let options = Options::parse(text.as_bytes()).unwrap();
            assert_eq!(options.cuid.as_deref(), Some("a"));
            assert!(options.include.match_any(&["xy".into()]));
            assert!(!options.include.match_any(&["yx".into()]));
        }
    }

    #[test]
    fn a_path_keeps_its_bytes_and_equal_signs() {
        let options = Options::parse(b"manifest=a=\xff.json").unwrap();
        assert_eq!(options.manifests[0].as_os_str().as_bytes(), b"a=\xff.json");
    }
}
