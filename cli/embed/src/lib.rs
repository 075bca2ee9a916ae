//! Puts the plugin that Cargo has just built into the command, so that it is compiled only once.
//!
//! Stable Cargo cannot name a dependency's shared library. It does build one beside the
//! dependency's `.rlib`, whose path it gives to the compiler, in which this macro runs.

use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;
use std::{env, fs};

use proc_macro::TokenStream;

/// Expands to the plugin's bytes and a hash of them: `(&[u8], u64)`.
#[proc_macro]
pub fn plugin(_: TokenStream) -> TokenStream {
    let arguments: Vec<_> =
        env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let makes_program = |word: &String| word.starts_with("--emit=") && word.contains("link");
    let is_editor = !arguments.iter().any(|word| word == "--crate-name" || word.starts_with('@'));
    let is_check = arguments.iter().any(|word| word.starts_with("--emit=") && !makes_program(word));
    let code = if is_editor || is_check {
        "(&[], 0)".into()
    } else {
        let library = arguments.iter().find_map(|word| word.strip_prefix("devshadow="));
        let path = PathBuf::from(library.expect("the command depends on the `devshadow` crate"));
        let path = std::path::absolute(path.with_extension("so")).expect("the path is not empty");
        let bytes = fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let mut hasher = DefaultHasher::new();
        hasher.write(&bytes);
        format!("(include_bytes!({path:?}), {})", hasher.finish())
    };
    code.parse().expect("the expansion is valid Rust")
}
