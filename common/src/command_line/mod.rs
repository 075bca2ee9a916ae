//! Reading a command line of clang's driver, or of one of its `-cc1` jobs.
//!
//! A word means nothing by its looks alone: in `-D KERNELS=k.cl -MT -S` there is neither an
//! OpenCL input nor a `-S`. So every reader goes through this one parser.

mod plan;
mod response_files;

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::LazyLock;

pub use self::plan::planned_jobs;
pub use self::response_files::{expand_response_files, split_words};

/// Clang's flags for Linux whose value can be the next word, besides the `-X…` family.
static TAKES_A_WORD: LazyLock<HashSet<&[u8]>> = LazyLock::new(|| {
    include_str!("takes_a_word.txt").split_ascii_whitespace().map(str::as_bytes).collect()
});

#[derive(Clone, Default)]
pub struct CommandLine {
    /// In order, each with the next word if that is its value. Those passed by `-Xclang` come last.
    flags: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    inputs: Vec<Language>,
}

/// What an input holds, by `-x` or else by its extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// CUDA or HIP.
    Gpu,
    /// C or C++.
    Host,
    Header,
    OpenCl,
    Ir,
    /// Objects, libraries and whatever else goes to the linker.
    Other,
}

impl CommandLine {
    /// Takes the words after the program's name, and expands response files.
    pub fn parse(words: impl IntoIterator<Item = OsString>) -> Self {
        let mut line = Self::default();
        line.read(expand_response_files(words).into_iter().map(OsString::into_vec));
        let forwarded: Vec<_> = line
            .flags
            .iter()
            .filter_map(|(flag, value)| match value {
                Some(value) => (flag == b"-Xclang").then(|| value.clone()),
                None => flag.strip_prefix(b"-Xclang=").map(<[u8]>::to_vec),
            })
            .collect();
        let inputs = line.inputs.len();
        line.read(forwarded.into_iter());
        line.inputs.truncate(inputs);
        line
    }

    fn read(&mut self, mut words: impl Iterator<Item = Vec<u8>>) {
        let (mut language, mut flags_ended) = (b"none".to_vec(), false);
        while let Some(word) = words.next() {
            if flags_ended || word == b"-" || !word.starts_with(b"-") {
                let extension = Path::new(OsStr::from_bytes(&word)).extension().unwrap_or_default();
                let name = if language == b"none" { extension.as_bytes() } else { &language };
                self.inputs.push(Language::named(name));
                continue;
            }
            flags_ended = word == b"--";
            let value = takes_a_word(&word).then(|| words.next().unwrap_or_default());
            if let Some(joined) = word.strip_prefix(b"-x").or(word.strip_prefix(b"--language")) {
                let joined = joined.strip_prefix(b"=").unwrap_or(joined);
                language = value.clone().unwrap_or_else(|| joined.to_vec());
            }
            self.flags.push((word, value));
        }
    }

    pub fn inputs(&self) -> &[Language] {
        &self.inputs
    }

    pub fn is_cc1(&self) -> bool {
        self.flags.first().is_some_and(|(flag, _)| flag == b"-cc1")
    }

    pub fn has(&self, flags: &[&str]) -> bool {
        self.last_of(flags).is_some()
    }

    /// Of flags that override each other, the one that counts.
    pub fn last_of<'a>(&self, flags: &[&'a str]) -> Option<&'a str> {
        let mut given = self.flags.iter().rev();
        given.find_map(|(given, _)| flags.iter().copied().find(|flag| flag.as_bytes() == given))
    }

    /// The `VALUE` of each `FLAG VALUE`.
    pub fn values_after(&self, flag: &'static str) -> impl Iterator<Item = &[u8]> {
        let matching = self.flags.iter().filter(move |(given, _)| given == flag.as_bytes());
        matching.filter_map(|(_, value)| value.as_deref())
    }

    /// The `VALUE` of each `FLAGVALUE`.
    pub fn values_joined(&self, flag: &'static str) -> impl Iterator<Item = &[u8]> {
        self.flags.iter().filter_map(move |(given, _)| given.strip_prefix(flag.as_bytes()))
    }

    /// Each name of each `FLAGNAME,NAME…`.
    pub fn listed(&self, flag: &'static str) -> impl Iterator<Item = &str> {
        self.values_joined(flag)
            .filter_map(|list| str::from_utf8(list).ok())
            .flat_map(|list| list.split(','))
    }
}

/// `words` less the flags that start in one of these ways, and less their values.
pub fn without_flags(words: impl IntoIterator<Item = OsString>, starts: &[&str]) -> Vec<OsString> {
    let (mut words, mut kept) = (expand_response_files(words).into_iter(), Vec::new());
    while let Some(word) = words.next() {
        let value = takes_a_word(word.as_bytes()).then(|| words.next()).flatten();
        let flag = value.as_ref().filter(|_| word == "-Xclang").unwrap_or(&word);
        if !starts.iter().any(|start| flag.as_bytes().starts_with(start.as_bytes())) {
            kept.extend([word].into_iter().chain(value));
        } else if word == "-Xclang" && takes_a_word(flag.as_bytes()) {
            // Its value has an `-Xclang` of its own.
            words.nth(1);
        }
    }
    kept
}

/// Whether the next word is this flag's value.
pub fn takes_a_word(flag: &[u8]) -> bool {
    // `-Xarch_host`, `-Xopenmp-target=TRIPLE` and the like hand the next word to another tool.
    let is_forwarding = flag.starts_with(b"-X")
        && flag.len() > 2
        && (!flag.contains(&b'=') || flag.starts_with(b"-Xopenmp-target="));
    is_forwarding || flag.starts_with(b"-plugin-arg-") || TAKES_A_WORD.contains(flag)
}

impl Language {
    /// `name` is an extension, or a language as `-x` spells it.
    fn named(name: &[u8]) -> Self {
        match str::from_utf8(name).unwrap_or_default() {
            "cu" | "cui" | "cuda" | "cuda-cpp-output" | "hip" | "hipi" | "hip-cpp-output" => {
                Self::Gpu
            }
            "c" | "C" | "cc" | "CC" | "cp" | "cpp" | "CPP" | "cxx" | "CXX" | "c++" | "C++"
            | "i" | "ii" | "cppm" | "cpp-output" | "c++-cpp-output" | "c++-module" => Self::Host,
            "h" | "H" | "hh" | "hpp" | "hxx" | "c-header" | "c++-header" => Self::Header,
            "cl" | "clcpp" | "cli" | "clii" | "cl-cpp-output" | "clcpp-cpp-output" => Self::OpenCl,
            "ll" | "bc" | "ir" => Self::Ir,
            _ => Self::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Language::*;
    use super::*;

    fn parse(line: &str) -> CommandLine {
        CommandLine::parse(line.split(' ').map(Into::into))
    }

    #[test]
    fn the_language_comes_from_x_or_else_the_extension() {
        let line = parse(
            "a.cu -xhip b.cpp -x c++ c.cu --language none d.cl --language=ir e -x none -- -f.o",
        );
        assert_eq!(line.inputs(), [Gpu, Gpu, Host, OpenCl, Ir, Other]);
    }

    #[test]
    fn a_flags_value_is_neither_an_input_nor_a_flag() {
        let line =
            parse("-DK=k.cl -D K=k.cl -I x.bc -MT -S -Xlinker -r -Xarch_host -c -o a.cu b.o");
        assert_eq!(line.inputs(), [Other]);
        assert!(!line.has(&["-S", "-r", "-c"]));
    }

    #[test]
    fn flags_behind_xclang_count() {
        let line = parse("-Xclang -mlink-builtin-bitcode -O2 -Xclang t.bc -Xclang=-emit-llvm a.cu");
        assert_eq!(Vec::from_iter(line.values_after("-mlink-builtin-bitcode")), [b"t.bc"]);
        assert!(line.has(&["-emit-llvm"]) && line.inputs() == [Gpu]);
    }

    #[test]
    fn the_last_of_two_opposites_counts() {
        let line = parse("-fgpu-rdc -fno-gpu-rdc");
        assert_eq!(line.last_of(&["-fgpu-rdc", "-fno-gpu-rdc"]), Some("-fno-gpu-rdc"));
    }
}
