//! `devshadow cc` and `devshadow flags`: getting devshadow into a build.

mod compiler;
mod flags;
mod invocation;

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use self::invocation::Invocation;
use crate::arguments::{Cc, Flags};
use crate::report::{Failure, Result};
use crate::{assets, files};

pub fn print(arguments: &Flags) -> Result {
    let prefix = assets::prefix()?;
    print_words(&match arguments {
        Flags { link: true, build, .. } => flags::link(&prefix, build),
        Flags { header: true, .. } => flags::header(&prefix),
        Flags { plugin: true, .. } => vec![prefix.join(assets::PLUGIN).into()],
        Flags { build, .. } => flags::gpu_compile(&prefix, build, &[])?,
    })
}

/// Becomes the compiler, so that its exit status and its signals are the command's own.
pub fn cc(arguments: &Cc) -> Result {
    let (prefix, build) = (assets::prefix()?, &arguments.build);
    let invocation = Invocation::new(&arguments.command);
    let mut added = Vec::new();
    if invocation.compiles_gpu_code {
        compiler::require_our_clang(invocation.compiler)?;
        added.extend(flags::gpu_compile(&prefix, build, &invocation.plugins)?);
    } else if let Some(profile) =
        flags::host_profile(build).filter(|_| invocation.compiles_host_code)
    {
        // Another compiler's files have no counts to give, but still link.
        added.extend(
            profile
                .into_iter()
                .filter(|_| compiler::require_our_clang(invocation.compiler).is_ok()),
        );
    }
    if invocation.links {
        if build.coverage || build.profile_generate {
            compiler::require_our_clang(invocation.compiler)?;
        }
        added.extend(flags::link(&prefix, build));
    }
    let mut words = arguments.command.clone();
    let end_of_flags = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end_of_flags..end_of_flags, added);
    if arguments.dry_run {
        return print_words(&words);
    }

    let mut command = Command::new(&words[0]);
    // The options are flags by now, where a compiler cache can see them.
    command.args(&words[1..]).env_remove(flags::OPTIONS_VARIABLE);
    // Other languages find devshadow.h this way, with their arguments unchanged.
    for variable in ["C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] {
        let earlier = env::var_os(variable).filter(|paths| !paths.is_empty());
        let paths = earlier.iter().flat_map(env::split_paths).chain([prefix.join("include")]);
        command.envs(env::join_paths(paths).map(|paths| (variable, paths)));
    }
    Err(Failure::in_file(
        Path::new(&words[0]),
        format!("cannot run it: {}", command.exec()),
        "give the compiler first: `devshadow cc clang++ ARGS…`",
    ))
}

/// Words are quoted only if they must be, since `$(devshadow flags)` in a shell removes no quotes.
fn print_words(words: &[OsString]) -> Result {
    let quote = |word: &OsString| {
        let is_plain = word.as_bytes().iter().all(|byte| {
            byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"-_+=,./:@%*?".contains(byte)
        });
        let quoted = (!is_plain || word.is_empty())
            .then(|| shlex::bytes::try_quote(word.as_bytes()).ok())
            .flatten();
        quoted.map_or_else(|| word.as_bytes().to_vec(), |quoted| quoted.into_owned())
    };
    let line = words.iter().map(quote).collect::<Vec<_>>().join(&b' ');
    files::print(|out| out.write_all(&line).and_then(|()| writeln!(out)))
}
