//! The manual's examples, run as they are printed.
//!
//! A code block whose first line is a comment naming a file becomes that file. In a
//! `console` block each `$` line is run, and what follows it must be in its output.

use std::fs;

use harness::{Case, Mode, Suite, root};

pub fn add(suite: &mut Suite) {
    let pages = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in pages
        .chain([root().join("README.md")])
        .filter(|page| page.extension().is_some_and(|extension| extension == "md"))
    {
        let (name, text) = (
            page.file_stem().unwrap().to_string_lossy().into_owned(),
            fs::read_to_string(&page).unwrap(),
        );
        if text.contains("```console") {
            suite.without_gpu(&format!("documentation::{name}"), Mode::is_main, move |case| {
                run_page(case, &text)
            });
        }
    }
}

/// Lays out the folder as the manual assumes it, with the stand-in for a GPU.
fn prepare(case: &Case) {
    let twin = format!(
        "{} -Wno-unused-command-line-argument -Wno-unknown-cuda-version",
        case.plugin_flag("test-passes.so")
    );
    let (clang, cuda) = (case.llvm_bin().join("clang++").display().to_string(), case.cuda());
    case.write(
        "bin/clang++",
        format!(
            "#!/bin/sh\nexec {clang} --cuda-path={} {twin} -L{} \"$@\"\n",
            cuda.display(),
            case.folder.join("lib").display()
        ),
    );
    case.write(
        "lib/libcudart.so",
        format!("INPUT({})", root().join("build/libstand_in.so").display()),
    );
    case.cmd("chmod").args("+x bin/clang++").succeeds();
    case.cmd("cp")
        .arg(case.product("block-counter.so"))
        .arg(case.product("memory-trace.so"))
        .arg(root().join("examples/block-counter/app.cu"))
        .arg(root().join("examples/memory-trace/transpose.cu"))
        .arg(".")
        .succeeds();
    case.cmd("ln").arg("-s").arg(case.product("devshadow")).arg("bin").succeeds();
}

fn run_page(case: &Case, text: &str) {
    prepare(case);
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    for (language, block) in
        text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
    {
        let first = block.lines().next().unwrap_or_default();
        if let Some(file) = first
            .strip_prefix("// ")
            .or(first.strip_prefix("; "))
            .filter(|file| !file.contains(' '))
        {
            case.write(file, block);
        }
        for step in format!("\n{}", block.replace("\\\n", ""))
            .split("\n$ ")
            .skip(1)
            .filter(|_| language == "console")
        {
            let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
            let shell = case
                .cmd("sh")
                .env("TWIN_DIR", case.folder.join("twins"))
                .env("TWIN_CLANG", case.llvm_bin().join("clang"));
            let output = shell.arg("-c").arg(format!("PATH=$PWD/bin:$PATH; {command}")).run();
            let output = output.exits(expected.contains("error:").into());
            // The manual shows a terminal's bars, and `…` for what varies.
            let printed = squeezed(&format!("{}{}", output.stdout, output.stderr));
            for part in expected.split(['…', '█', '\n']) {
                assert!(
                    printed.contains(&squeezed(part)),
                    "`{command}` did not print `{part}`, but:\n{}{}",
                    output.stdout,
                    output.stderr
                );
            }
        }
    }
}
