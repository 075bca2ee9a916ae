//! The `devshadow` command.

mod any_build;
mod arguments;
mod assets;
mod binary;
mod build_flags;
mod captured;
mod check;
mod cov;
mod dialect;
mod environment;
mod files;
mod findings;
mod inspect;
mod install;
mod label;
mod line_flags;
mod link_line;
mod nvcc;
mod report;
mod rewrite;
mod run;
mod shims;
mod show;
mod sys;
mod table;
mod toolchain;

use std::process::ExitCode;

use arguments::Command;
use devshadow_common::diagnostic::Diagnostic;
use report::Failure;

fn main() -> ExitCode {
    devshadow_common::logging::start("command", |line| eprint!("{line}"));
    let command = arguments::parse();
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| match command {
        Command::Setup => toolchain::setup::run(),
        Command::Build(arguments) => any_build::run(&arguments),
        Command::Shim(arguments) => shims::run(&arguments),
        Command::Rewrite(arguments) => rewrite::run(&arguments),
        Command::Inspect(arguments) => inspect::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Cc(arguments) => build_flags::cc(&arguments),
        Command::Flags(arguments) if arguments.nvcc => shims::print_nvcc(&arguments),
        Command::Flags(arguments) => build_flags::print(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Cov(arguments) => cov::run(&arguments),
        Command::Show(arguments) => show::run(&arguments),
        Command::Install { prefix } => install::run(&prefix),
    }));
    match outcome.unwrap_or_else(|panic| Err(Diagnostic::from_panic(&*panic).into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => Failure::report(failure),
    }
}
