//! The flags that nvcc hands to the host compiler. Only that compiler's preprocessor sees device code.

use devshadow_common::command_line::takes_a_word;

/// The starts of flags that decide what the source means, so that both sides must agree on them.
const FOR_BOTH_SIDES: [&str; 19] = [
    "-D",
    "-U",
    "-I",
    "-i",
    "-std=",
    "--sysroot",
    "-nostdinc",
    "-stdlib=",
    "-pthread",
    "-fPIC",
    "-fpic",
    "-fPIE",
    "-fvisibility",
    "-fno-exceptions",
    "-fno-rtti",
    "-fshort-",
    "-funsigned-char",
    "-fno-strict-aliasing",
    "-fwrapv",
];

/// The starts of flags for messages, for the link, or for a choice that changes no behaviour.
const HARMLESS: [&str; 17] = [
    "-W",
    "-w",
    "-pedantic",
    "-fdiagnostics-",
    "-fmessage-length",
    "-fmax-errors",
    "-fpermissive",
    "-pipe",
    "-l",
    "-L",
    "-shared",
    "-rdynamic",
    "-static",
    "-flto",
    "-fno-fat-lto-objects",
    "-ffat-lto-objects",
    "-fuse-l",
];

/// The starts of flags that need the host compiler's own run-time library.
const NEED_ITS_RUNTIME: [&str; 5] =
    ["--coverage", "-fprofile-", "-ftest-coverage", "-fsanitize", "-fopenacc"];

/// Clang's OpenMP needs another library than GCC's. This compiles a file that has no directive.
const WITHOUT_OPENMP: [&str; 2] = ["-D_OPENMP=201511", "-Werror=source-uses-openmp"];

/// The error is a flag that only the host compiler can take. Clang refuses any that it does not know.
pub fn for_clang(words: Vec<String>) -> Result<Vec<String>, String> {
    let (mut words, mut flags) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        let value = takes_a_word(word.as_bytes()).then(|| words.next()).flatten();
        let starts = |starts: &[&str]| starts.iter().any(|it| word.starts_with(it));
        if starts(&FOR_BOTH_SIDES) || starts(&["-Wp,", "-M"]) {
            flags.extend([word].into_iter().chain(value));
        } else if word == "-fopenmp" {
            flags.extend(WITHOUT_OPENMP.map(String::from));
        } else if starts(&HARMLESS) && !starts(&["-Wa,"]) || word == "-Xlinker" {
        } else if starts(&NEED_ITS_RUNTIME) || value.is_some() {
            return Err(word);
        } else {
            flags.extend(["-Xarch_host".into(), word]);
        }
    }
    Ok(flags)
}
