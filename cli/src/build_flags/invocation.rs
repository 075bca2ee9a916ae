//! What a compiler's command line asks for.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devshadow_common::response_files::expand_response_files;

const LAUNCHERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];

const STOPS_BEFORE_LINKING: [&str; 11] = [
    "-c",
    "-S",
    "-E",
    "-M",
    "-MM",
    "-r",
    "-fsyntax-only",
    "--precompile",
    "--emit-static-lib",
    "--cuda-device-only",
    "--offload-device-only",
];

/// Flags whose value is the next word, which must not be taken for an input or a flag.
const TAKES_A_WORD: [&str; 23] = [
    "-o",
    "-I",
    "-L",
    "-D",
    "-U",
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "-include",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-isysroot",
    "--sysroot",
    "-target",
    "-mllvm",
    "-T",
    "-u",
    "-z",
    "-e",
    "--param",
];

pub struct Invocation<'a> {
    /// The first word that is not a launcher such as ccache.
    pub compiler: &'a OsStr,
    pub compiles_gpu_code: bool,
    pub compiles_host_code: bool,
    pub links: bool,
    pub plugins: Vec<PathBuf>,
}

impl<'a> Invocation<'a> {
    pub fn new(command: &'a [OsString]) -> Self {
        let is_launcher = |word: &&OsString| {
            LAUNCHERS.iter().any(|launcher| Path::new(word).file_name() == Some(launcher.as_ref()))
        };
        let launchers = command.iter().take_while(is_launcher).count().min(command.len() - 1);
        let mut invocation = Self {
            compiler: &command[launchers],
            compiles_gpu_code: false,
            compiles_host_code: false,
            links: false,
            plugins: Vec::new(),
        };
        let mut words = expand_response_files(command[launchers + 1..].to_vec()).into_iter();
        let (mut language, mut stops) = (String::from("none"), false);
        while let Some(word) = words.next() {
            let text = word.to_string_lossy();
            if let Some(plugin) = word.as_bytes().strip_prefix(b"-fpass-plugin=") {
                invocation.plugins.push(OsStr::from_bytes(plugin).into());
            } else if text == "-x" {
                language = words.next().unwrap_or_default().to_string_lossy().into();
            } else if let Some(joined) =
                text.strip_prefix("-x").or(text.strip_prefix("--language="))
            {
                language = joined.into();
            } else if TAKES_A_WORD.contains(&&*text)
                || text.starts_with("-X") && !text.contains('=')
            {
                words.next();
            } else if text == "-" || !text.starts_with('-') {
                let extension = Path::new(&word).extension().unwrap_or_default().to_string_lossy();
                invocation.add_input(if language == "none" { &extension } else { &language });
            } else {
                stops |= STOPS_BEFORE_LINKING.contains(&&*text);
            }
        }
        invocation.links &= !stops;
        invocation
    }

    /// `kind` is an extension, or a language as `-x` names it.
    fn add_input(&mut self, kind: &str) {
        match kind {
            "cu" | "cui" | "cuda" | "cuda-cpp-output" | "hip" | "hipi" | "hip-cpp-output" => {
                self.compiles_gpu_code = true
            }
            "c" | "cc" | "cp" | "cpp" | "cxx" | "c++" | "C" | "i" | "ii" => {
                self.compiles_host_code = true
            }
            "h" | "hh" | "hpp" | "c-header" | "c++-header" => return,
            _ => {}
        }
        self.links = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether it compiles GPU code, and whether it links.
    fn read(line: &str) -> (bool, bool) {
        let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
        let invocation = Invocation::new(&words);
        (invocation.compiles_gpu_code, invocation.links)
    }

    #[test]
    fn the_language_comes_from_x_or_else_the_extension() {
        assert_eq!(read("clang++ a.cu"), (true, true));
        assert_eq!(read("ccache clang++ -xhip -c a.cpp"), (true, false));
        assert_eq!(read("clang++ -x c++ -c a.cu"), (false, false));
        assert_eq!(read("clang++ -x c++ -x none -c a.cu"), (true, false));
    }

    #[test]
    fn a_flags_value_is_neither_an_input_nor_a_flag() {
        assert_eq!(read("g++ a.o -o a.cu -Xlinker -S"), (false, true));
        assert_eq!(read("clang++ -v -I include"), (false, false));
    }
}
