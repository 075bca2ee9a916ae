//! `devshadow run`, and the Python package.

use harness::{Backend, Case, Cuda, Mode, Suite, Tested, backend, root, toolchain};
use serde_json::json;

use crate::runtime::{build_scenarios, summed, total};

pub fn add(suite: &mut Suite) {
    let each_runtime = |mode: Mode| mode.is_newest() && mode.is_distinct() && !mode.rdc;
    let each_style =
        move |mode: Mode| each_runtime(mode) || mode.is_newest() && mode.cuda == "12.6" && mode.rdc;
    suite.anywhere("run::loaders", each_runtime, every_loader_gives_exact_counts);
    suite.anywhere("run::programs", each_style, linked_or_not_nothing_counts_twice);
    suite.anywhere(
        "run::coverage",
        |mode| mode.is_newest() && mode.is_plain(),
        coverage_is_reported_or_named,
    );
    suite.without_gpu("run::transparent", Mode::is_main, the_program_is_as_it_was);
    suite.without_gpu("run::python", Mode::is_main, the_wheel_works_outside_the_checkout);
}

/// Leaves `module.image`, and for CUDA `ptx.image` and `fat.image`.
pub fn build_images(case: &Case, options: &str) {
    let compile = |flags: &str| {
        let clang = case.cc(&format!("--pinned watched {options}")).arg("--cuda-device-only");
        case.build(clang.arg(case.source("module.cu")).args(flags));
    };
    compile("-c -o module.image");
    if case.mode.language == Cuda {
        compile("-S -o ptx.image");
        case.pack("module.image", "fat.image");
    }
}

pub fn build_loader(case: &Case) {
    case.compile("loader.cpp", "loader.o", "");
    // What NVIDIA's toolkit has for linking where there is no driver.
    case.write("stub.c", "void cuLaunchKernel(void) {}");
    case.build(case.cmd("gcc").args("-shared stub.c -Wl,-soname,libcuda.so.1 -o stub"));
    let driver =
        if backend() == Backend::StandIn { case.runtime_flags(true) } else { "stub".into() };
    case.build(case.cmd("g++").args("loader.o -o loader").args(&driver));
}

fn every_loader_gives_exact_counts(case: &Case) -> Tested {
    build_images(case, "");
    build_loader(case);
    case.build(
        case.host_compiler("gcc").args("-shared -o 'my tool.so'").arg(case.source("tool.c")),
    );
    let ways = match case.mode.language {
        Cuda => [
            "link module-file module.image exit",
            "dlsym module-data module.image unload",
            "ask module-data ptx.image destroy",
            "ask module-file ptx.image reset",
            "dlsym module-data fat.image release",
            "ask library-data fat.image unload",
            "link library-file module.image reset",
            "ask library-data ptx.image destroy",
            "dlsym library-data module.image _exit",
        ],
        _ => [
            "link module-file module.image exit",
            "link module-data module.image unload",
            "link module-data module.image reset",
            "link module-file module.image _exit",
            "dlsym module-file module.image exit",
            "dlsym library-file module.image unload",
            "dlsym module-file module.image reset",
            "dlsym library-data module.image exit",
            "dlsym module-data module.image _exit",
        ],
    };
    let [runs @ .., tool] =
        case.run(std::array::from_fn::<_, 10, _>(|index| match ways.get(index) {
            Some(way) => case.under_run(&format!("--dump {index}.json"), &format!("loader {way}")),
            None => case
                .under_run("--tool 'my tool.so' --dump tool.json", &format!("loader {}", ways[1])),
        }))?;
    for (index, run) in runs.into_iter().enumerate() {
        run.passed();
        let watched = &summed(case, &format!("{index}.json"), "watched")["values"];
        assert_eq!(
            (total(case, &index.to_string()), watched),
            (30, &json!([230])),
            "{}",
            ways[index]
        );
    }
    let unit = "tool: a unit with 5";
    assert_eq!(
        tool.passed().stdout,
        format!("{unit}\ntool: 20 at point 2\n{unit}\npassed\ntool: 40 at point 0\n")
    );
    assert_eq!(summed(case, "tool.json", "watched")["values"], json!([2230]));
    Ok(())
}

fn linked_or_not_nothing_counts_twice(case: &Case) -> Tested {
    build_scenarios(case, "-DMORE", "");
    case.link("main.o counted.o", "plain");
    case.compile("counted.cu", "library.o", "-DLIBRARY -DKERNEL=library_kernel");
    case.link("library.o -shared", "libcounted.so");
    case.compile("reloads.cpp", "reloads.o", "");
    case.link("reloads.o", "reloads");
    case.compile("pinned.cu", "pinned.o", "-fplugin-arg-devshadow-pinned=made");
    case.link_with_library("", "pinned.o", "pinned");
    let expected = [
        ("app resets", 30),
        ("app late", 39),
        ("app graph", 32),
        ("plain resets", 30),
        ("plain late", 39),
        ("plain graph", 32),
        ("plain per-thread", 32),
        ("plain extended", 32),
        ("plain cooperative", 32),
        ("plain threads", 8 * 100 * 32),
        ("plain workers", 30),
        ("plain exec", 64),
        ("reloads", 3200),
    ];
    let [runs @ .., pinned] = case.run(std::array::from_fn::<_, 14, _>(|index| {
        case.under_run(
            &format!("--dump {index}.json"),
            expected.get(index).map_or("pinned", |it| it.0),
        )
    }))?;
    for (index, (run, (words, hits))) in runs.into_iter().zip(expected).enumerate() {
        run.passed();
        assert_eq!(total(case, &index.to_string()), hits, "{words}");
    }
    pinned.passed();
    assert_eq!(summed(case, "13.json", "progress")["values"], json!([100 + 8 * 32 + 4]));
    Ok(())
}

fn coverage_is_reported_or_named(case: &Case) -> Tested {
    build_images(case, "--coverage");
    build_loader(case);
    case.build(
        case.cc("--coverage").args("-DLIBRARY -c -o counted.o").arg(case.source("counted.cu")),
    );
    case.compile("flushes.c", "main.o", "");
    case.link_with_library("--coverage", "main.o counted.o", "app");
    let [hostless, linked, preloaded] = case.run([
        case.under_run("", "loader link module-file module.image exit"),
        case.program("app").env("LLVM_PROFILE_FILE", "linked.profraw"),
        case.under_run("", "app").env("LLVM_PROFILE_FILE", "run.profraw"),
    ])?;
    hostless
        .exits(0)
        .says("module.cu are not kept, since it has no host code; run under `devshadow cov`");
    for (output, profile) in [(linked, "linked.profraw"), (preloaded, "run.profraw")] {
        output.passed();
        case.llvm("llvm-profdata")
            .args("show --function=countv")
            .arg(profile)
            .succeeds()
            .says("Function count: 125\n");
    }
    Ok(())
}

fn the_program_is_as_it_was(case: &Case) {
    let run = |words: &str| case.devshadow("run").args(words).run();
    run("sh -c 'exit 7'").exits(7);
    run("-- sh -c 'kill -TERM $$'").exits(128 + 15);
    case.write("file", "");
    assert_eq!(run("-- echo --dump @file").exits(0).stdout, "--dump @file\n");
    for trap in [":", "trap '' PIPE"] {
        let script = format!(
            r#"{trap}; for way in env "$0 run"; do $way grep SigIgn /proc/self/status; done"#
        );
        let both =
            case.cmd("bash").arg("-c").arg(script).arg(case.product("devshadow")).succeeds().stdout;
        assert_eq!(both.lines().next(), Some(both.lines().nth(1).unwrap()));
    }

    // With no driver there are no driver functions, and `RTLD_NEXT` starts from its caller.
    case.write("probe.c", r#"#define _GNU_SOURCE
#include <dlfcn.h>
int main(void) { return dlsym(RTLD_DEFAULT, "cuLaunchKernel") || !dlerror() || dlsym(RTLD_NEXT, "puts") != dlsym(RTLD_DEFAULT, "puts"); }
"#);
    case.cmd("gcc").args("probe.c -fsanitize=address -o probe").succeeds();
    case.devshadow("run ./probe")
        .env("XDG_CACHE_HOME", case.folder.join("odd place"))
        .succeeds()
        .never_says("ld.so");

    run("./absent").exits(1).says("./absent: error: cannot run it");
    run("--tool absent.so true").exits(1).says("absent.so: error");
    run("--tool probe.c true").exits(1).says("cannot load the tool");
    run("--dump absent/dump.json touch ran").exits(1).says("absent/dump.json: error");
    run("--timeout -1 touch ran").exits(2);
    assert!(!case.has("ran"));
}

fn the_wheel_works_outside_the_checkout(case: &Case) {
    build_images(case, "");
    let (python, site) = (toolchain().join("python/bin/python"), tempfile::tempdir().unwrap());
    let pip = |words: &str| {
        case.cmd(&python).args("-m pip --quiet --disable-pip-version-check").args(words)
    };
    pip("wheel --no-build-isolation --no-deps").arg(root().join("python")).succeeds();
    pip("install --no-index --no-deps --find-links . devshadow --target")
        .arg(site.path())
        .succeeds();
    assert!(site.path().join("devshadow/py.typed").exists());
    let script = site.path().join("use_package.py");
    std::fs::copy(root().join("python/tests/use_package.py"), &script).unwrap();
    case.script("python", &format!(r#"exec {} "$@""#, python.display()));

    let used = case.under_run("--dump dump.json", "python").arg(&script).succeeds();
    assert_eq!(used.says("Ran 6 tests").says("a mistake in a callback").stdout, "EXIT 0 [32]\n");
    let alone = |code: &str| {
        case.cmd(&python)
            .arg("-c")
            .arg(format!("import devshadow; {code}"))
            .env("PYTHONPATH", site.path())
    };
    alone("devshadow.variables()").run().exits(1).says("start Python with `devshadow run --`");
    alone("devshadow.load_dump('module.image')").run().exits(1).says("is not a whole dump");
    let sum = "print(sum(it.values for it in devshadow.load_dump(__import__('sys').argv[1]) if it.name == 'hits'))";
    assert_eq!(
        alone(sum).arg(root().join("tests/samples/v1/dump.json")).succeeds().stdout,
        "[30]\n"
    );
}
