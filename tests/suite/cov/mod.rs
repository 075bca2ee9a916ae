//! `devshadow cov`.

mod command;
mod counts;
mod files;
mod formats;
mod read;
mod readers;
mod saved;

use harness::{Case, Cmd, Mode, Suite};

pub fn add(suite: &mut Suite) {
    for add in [command::add, counts::add, files::add, formats::add, saved::add] {
        add(suite);
    }
    suite.thorough(readers::add);
}

fn is_plain(mode: Mode) -> bool {
    mode.llvm >= 19 && mode.is_plain()
}

/// Builds one of `tests/programs` as `app`, under another name.
fn build(case: &Case, program: &str, source: &str, flags: &str) {
    case.write(source, std::fs::read(case.source(program)).unwrap());
    let compile = case.cc("--coverage").args(flags).arg("-I").arg(case.source("")).arg(source);
    case.build(compile.args("-c -o app.o"));
    case.link_with_library("--coverage", "app.o", "app");
}

fn cov(case: &Case, options: &str, words: &str) -> Cmd {
    case.under(&format!("cov --exclude gpu.h --exclude runtime_api.h {options}"), words)
}

/// Makes the folder a project of its own, though it lies in this one.
fn make_repository(case: &Case, folder: &str) {
    case.write(&format!("{folder}/.git"), "");
}
