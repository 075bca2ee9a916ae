//! The manual's examples, run as they are printed.
//!
//! A code block whose first line is a comment naming a file becomes that file. In a `console` block
//! each `$` line is run, and must print what follows it and nothing else. There `…` stands for any
//! text, and the widths of gaps do not count. Only a command that `echo $?` follows may fail.

use std::fs;
use std::path::Path;

use harness::{Case, Mode, Suite, root, toolchain};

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
        let linking = page.clone();
        suite.without_gpu(&format!("documentation::links_of_{name}"), Mode::is_main, move |_| {
            links_lead_somewhere(&linking)
        });
        if text.contains("```console") {
            let add = |suite: &mut Suite| {
                let applies =
                    |mode: Mode| mode.is_main() && (name != "hip" || mode.takes_hips_headers());
                suite.without_gpu(&format!("documentation::{name}"), applies, move |case| {
                    run_page(case, &text)
                })
            };
            if name == "hip" { suite.thorough(add) } else { add(suite) }
        }
    }
}

fn links_lead_somewhere(page: &Path) {
    let anchor = |heading: &str| {
        let kept = heading.trim().chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        String::from_iter(kept).to_lowercase().replace(' ', "-")
    };
    for rest in fs::read_to_string(page)
        .unwrap()
        .split("```")
        .step_by(2)
        .flat_map(|it| it.split("](").skip(1))
    {
        let link = rest.split(')').next().unwrap();
        let (file, part) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { page.into() } else { page.with_file_name(file) };
        assert!(target.exists(), "there is no {link}");
        if !part.is_empty() {
            let text = fs::read_to_string(target).unwrap();
            let mut headings = text.lines().filter(|line| line.starts_with('#'));
            assert!(
                headings.any(|it| anchor(it.trim_start_matches('#')) == part),
                "there is no {link}"
            );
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
    let (rocm, bitcode) =
        (toolchain().join("rocm/usr"), toolchain().join("conda/rocm/lib/amdgcn/bitcode"));
    let hip = format!(
        "--rocm-path={} --hip-device-lib-path={} -no-hip-rt -D__AMDGCN_WAVEFRONT_SIZE=64 -w",
        rocm.display(),
        bitcode.display()
    );
    let usual = format!(
        "{clang} --cuda-path={} {twin} -L{}",
        cuda.display(),
        case.folder.join("lib").display()
    );
    // A twin is made of finished code, so IR gets its own from `llc`.
    let choice = format!(
        r#"case "$*" in *-emit-llvm*) unset TWIN_DIR ;; *.hip*) set -- {hip} "$@" ;; esac"#
    );
    case.script("bin/clang++", &format!(r#"{choice}; exec {usual} "$@""#));
    let (tools, passes) = (case.llvm_bin(), case.product("test-passes.so"));
    let (tools, passes) = (tools.display(), passes.display());
    let twin = format!("{tools}/opt -load-pass-plugin {passes} -passes=twin $2 -o $2");
    case.script("bin/llc", &format!(r#"{twin} && exec {tools}/llc "$@""#));
    for runtime in ["lib/libcudart.so", "lib/libamdhip64.so"] {
        case.write(runtime, format!("INPUT({})", root().join("build/libstand_in.so").display()));
    }
    case.cmd("cp")
        .arg(case.product("block-counter.so"))
        .arg(case.product("memory-trace.so"))
        .arg(case.product("first-nan.so"))
        .arg(root().join("examples/block-counter/app.cu"))
        .arg(root().join("examples/memory-trace/transpose.cu"))
        .arg(root().join("examples/overrun/smooth.cu"))
        .arg(".")
        .succeeds();
    case.cmd("ln").arg("-s").arg(case.product("devshadow")).arg("bin").succeeds();
}

fn run_page(case: &Case, text: &str) {
    prepare(case);
    for (language, block) in
        text.split("```").skip(1).step_by(2).filter_map(|it| it.split_once('\n'))
    {
        if language == "console" {
            run_session(case, block);
        } else if let Some(("//" | ";" | "#", file)) =
            block.lines().next().and_then(|it| it.split_once(' '))
            && !file.contains(' ')
        {
            case.write(file, block);
        }
    }
}

fn run_session(case: &Case, block: &str) {
    let (block, mut status) = (format!("\n{}", block.replace("\\\n", "")), 0);
    for step in block.split("\n$ ").skip(1) {
        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
        assert!(
            status == 0 || command == "echo $?",
            "the command before `{command}` ended with {status}"
        );
        let shell = case
            .cmd("sh")
            .env("TWIN_DIR", case.folder.join("twins"))
            .env("TWIN_CLANG", case.llvm_bin().join("clang"))
            .env("PYTHONPATH", root().join("python"))
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .env("LD_LIBRARY_PATH", format!("{0}:{0}/stand-in", root().join("build").display()));
        let path = format!("$PWD/bin:{}:$PATH", toolchain().join("python/bin").display());
        let output = shell
            .arg("-c")
            .arg(format!("exec 2>&1; PATH={path}; (exit {status}); {command}"))
            .run();
        assert!(
            fits(&output.stdout, expected),
            "`{command}` printed\n{}and not\n{expected}",
            output.stdout
        );
        status = output.status;
    }
    assert_eq!(status, 0, "the last command of {block}");
}

fn fits(printed: &str, shown: &str) -> bool {
    let squeezed = |text: &str| {
        let lines = text.trim().lines().map(|it| Vec::from_iter(it.split_whitespace()).join(" "));
        format!("^{}$", Vec::from_iter(lines).join("\n"))
    };
    let (printed, shown) = (squeezed(printed), squeezed(shown));
    let mut parts = shown.split('…').map(str::trim);
    let rest = parts.next().and_then(|first| printed.strip_prefix(first));
    let rest =
        rest.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)));
    rest == Some("")
}
