//! Kernels that Python defines or compiles, and findings under pytest. `tests/projects/python` has the programs.

use std::collections::BTreeSet;
use std::fs;

use harness::{Backend, Case, Cmd, Mode, Output, Suite, Tested, backend, root, toolchain};
use serde_json::Value;

const TRITONS: [&str; 2] = ["3.3.0", "3.9.0"];

pub fn add(suite: &mut Suite) {
    suite.anywhere("python::findings", Mode::is_main, a_finding_fails_its_test);
    suite.on_gpu("python::triton", Mode::is_main, coverage_py_has_the_kernels_lines);
    suite.on_gpu("python::together", Mode::is_main, cov_has_triton_and_nvrtc);
    suite.on_gpu("python::pool", Mode::is_main, cupys_arrays_have_bounds);
    suite.thorough(|suite| {
        suite.without_gpu("python::oldest_triton", Mode::is_main, |case| {
            flags_fit(case, TRITONS[0])
        });
        suite.without_gpu("python::newest_triton", Mode::is_main, |case| {
            flags_fit(case, TRITONS[1])
        });
        suite.without_gpu("python::wheel", Mode::is_main, the_wheel_waits_for_coverage);
        suite.without_gpu("python::nvrtc", Mode::is_main, nvrtcs_programs_are_found_in_the_project);
    });
}

/// The folder `project`, in which `in_project` runs a command with the `python` that the test needs.
fn set_up(case: &Case) {
    case.write("project/.git/HEAD", "");
    for file in fs::read_dir(root().join("tests/projects/python"))
        .unwrap()
        .flatten()
        .filter(|it| it.path().is_file())
    {
        case.write(
            &format!("project/{}", file.file_name().display()),
            fs::read(file.path()).unwrap(),
        );
    }
    let bin = toolchain().join("python/bin");
    let path = if backend() == Backend::StandIn {
        format!("PATH={}:$PATH", bin.display())
    } else {
        String::new()
    };
    let libraries = "LD_LIBRARY_PATH=$(realpath -m \"$LD_LIBRARY_PATH\")";
    let caches = "TRITON_CACHE_DIR=$PWD/cache/triton TORCHINDUCTOR_CACHE_DIR=$PWD/cache/inductor";
    case.script("in_project", &format!("export {path} {libraries} {caches} PYTHONDONTWRITEBYTECODE=1\ncd project && eval \"$1\""));
}

fn under_run(case: &Case, line: &str) -> Cmd {
    case.under_run("", "in_project").arg(line)
}

fn build_library(case: &Case) {
    let compile = case.cc("--sanitize").arg("-I").arg(case.source(""));
    case.build(compile.args("-fPIC -c project/checked.cu -o checked.o"));
    case.link_with_library("--sanitize", "-shared checked.o", "project/libchecked.so");
}

/// The lines of a file that have this word in a comment.
fn marked(case: &Case, file: &str, word: &str) -> Vec<u64> {
    let text = String::from_utf8(case.read(&format!("project/{file}"))).unwrap();
    let is_marked =
        |line: &str| ["#", "//"].iter().any(|it| line.ends_with(&format!("{it} {word}")));
    text.lines().zip(1..).filter(|(line, _)| is_marked(line)).map(|it| it.1).collect()
}

fn numbers(list: &Value) -> Vec<u64> {
    list.as_array().unwrap().iter().map(|it| it.as_u64().unwrap()).collect()
}

fn a_finding_fails_its_test(case: &Case) -> Tested {
    set_up(case);
    build_library(case);
    let [output] = case.run([under_run(case, "python3 -m pytest -v test_findings.py")])?;
    let has_ended = backend() != Backend::StandIn;
    let outcomes = Vec::from_iter(
        output
            .stdout
            .lines()
            .filter_map(|it| it.strip_prefix("test_findings.py::")?.split(' ').nth(1)),
    );
    assert_eq!(outcomes[..4], ["PASSED", "FAILED", "PASSED", "FAILED"], "{}", output.stdout);
    let message = |test: &str| output.stdout.split(&format!("_ {test} _")).nth(1)?.lines().nth(1);
    assert!(
        message("test_overflow")
            .unwrap()
            .contains("checked.cu:3:69: runtime error: signed integer overflow")
    );
    assert!(
        message("test_overrun").unwrap().contains("0 bytes after a device allocation of 40 bytes")
    );
    let note = "cannot use the GPU since a kernel's fault in test_findings.py::test_overrun.";
    assert!(!has_ended || output.stdout.contains(note), "{}", output.stdout);
    output.exits(1);
    Ok(())
}

fn coverage_py_has_the_kernels_lines(case: &Case) -> Tested {
    set_up(case);
    let report = |line: &str| {
        under_run(
            case,
            &format!("python3 -m {line} >&2; python3 -m coverage json -q --show-contexts -o -"),
        )
    };
    let [first, plain, second, fault] = case.run([
        report("pytest --cov=. --cov-branch --cov-context=test test_kernels.py"),
        under_run(case, "python3 -m pytest test_kernels.py && grep -rlE --include=*.ptx 'entry (paths|compiled)' ../cache/triton | xargs grep -c __devshadow_flags_spare | cut -d: -f2 | sort >&2"),
        report("pytest --cov=. -n 2 test_kernels.py"),
        report("coverage run -m pytest test_fault.py"),
    ])?;
    let missing =
        |output: &Output, file: &str| numbers(&output.json()["files"][file]["missing_lines"]);
    for output in [&first, &second] {
        assert!(output.stderr.contains("7 passed"), "{}", output.stderr);
        for file in ["kernels.py", "gluon_kernels.py"] {
            assert_eq!(missing(output, file), marked(case, file, "NEVER"), "{file}");
        }
    }
    let kernels = &first.json()["files"]["kernels.py"];
    let never = missing(&first, "kernels.py");
    for branch in kernels["missing_branches"].as_array().unwrap() {
        assert!(numbers(branch).iter().any(|it| never.contains(it)), "{branch}");
    }
    for (word, test) in [("replayed", "test_graph"), ("threads", "test_threads")] {
        let line = marked(case, "kernels.py", word)[0].to_string();
        assert_eq!(
            kernels["contexts"][line],
            serde_json::json!([format!("test_kernels.py::{test}|run")])
        );
    }
    // The plain run has compiled its own kernels beside those with flags.
    assert_eq!(plain.exits(0).stderr, "0\n0\n2\n2\n");
    assert_eq!(missing(&fault, "test_fault.py"), marked(case, "test_fault.py", "NEVER"));
    fault.says("the kernel lines of test_fault.py::test_fault are lost: an illegal memory access");
    Ok(())
}

/// By each file's name, the lines that an LCOV report has, and those of them that did not run.
fn lines_of(lcov: &str, file: &str) -> [Vec<u64>; 2] {
    let record = lcov.split("SF:").find(|it| {
        it.lines().next().unwrap_or_default().rsplit('/').next().unwrap().starts_with(file)
    });
    let counts = record
        .unwrap_or_else(|| panic!("no {file} in {lcov}"))
        .lines()
        .filter_map(|it| it.strip_prefix("DA:")?.split_once(','));
    [false, true].map(|only_missed| {
        counts
            .clone()
            .filter(|it| !only_missed || it.1 == "0")
            .map(|it| it.0.parse().unwrap())
            .collect()
    })
}

fn cov_has_triton_and_nvrtc(case: &Case) -> Tested {
    set_up(case);
    let [output] = case.run([case
        .under("cov --lcov -", "in_project")
        .arg("python3 -m pytest test_kernels.py test_cupy.py >&2")])?;
    let output = output.exits(0).says("9 passed").never_says("warning:");
    assert_eq!(output.stdout.matches("SF:").count(), 4, "{}", output.stdout);
    for file in ["kernels.py", "gluon_kernels.py", "scale.cu", "test_cupy.py"] {
        assert_eq!(lines_of(&output.stdout, file)[1], marked(case, file, "NEVER"), "{file}");
    }
    Ok(())
}

fn cupys_arrays_have_bounds(case: &Case) -> Tested {
    set_up(case);
    build_library(case);
    let words = ["late", "early bad", "late bad", "freed bad"];
    let [right, early, late, freed] =
        case.run(words.map(|it| under_run(case, &format!("python3 pool.py {it}"))))?;
    right.passed().never_says("runtime error");
    for output in [early, late] {
        output
            .exits(1)
            .says("out-of-bounds write of 4 bytes, 0 bytes after a pool's block of 40 bytes");
    }
    freed
        .exits(1)
        .says("use after free: write of 4 bytes, at byte 36 of a pool's block of 40 bytes");
    Ok(())
}

fn nvrtcs_programs_are_found_in_the_project(case: &Case) {
    set_up(case);
    let library = toolchain().join("conda/nvrtc/lib/libnvrtc.so.12");
    let cov = case
        .under("cov --save saved", "in_project")
        .arg(format!("python3 nvrtc.py {}", library.display()));
    // Without a repository of its own, the folder would belong to any that is around it.
    fs::rename(case.folder.join("project/.git"), case.folder.join(".git")).unwrap();
    cov.succeeds().never_says("warning:");
    let lcov = case.devshadow("cov --load saved --lcov - --html report").succeeds().stdout;
    assert_eq!(lcov.matches("SF:").count(), 3, "{lcov}");
    assert_eq!(lines_of(&lcov, "scale.cu")[0], [1, 2, 3, 4, 7, 8, 9, 10, 11, 12]);
    assert_eq!(lines_of(&lcov, "test_cupy.py")[0], [6, 7, 8, 9, 11, 13]);
    assert_eq!(lines_of(&lcov, "generated-")[0], [1, 2, 3, 4]);
    case.cmd("grep").args("-rq blockDim report --include=*generated*").succeeds();
}

fn flags_fit(case: &Case, version: &str) {
    set_up(case);
    let triton = toolchain().join(format!("triton-{version}"));
    let compile = |when: &str| {
        let line = format!("PYTHONPATH=$PYTHONPATH:{} python3 compile.py {when}", triton.display());
        under_run(case, &line).succeeds().never_says("devshadow: warning").json()
    };
    // All share one cache.
    let [plain, early, plain_again, late] = ["", "early", "", "late"].map(compile);
    assert_eq!((&plain, &early), (&plain_again, &late));
    let arcs = |list: &Value| {
        BTreeSet::from_iter(
            list.as_array().unwrap().iter().map(|it| [0, 1].map(|end| it[end].as_i64().unwrap())),
        )
    };
    for (name, kernel) in early.as_object().unwrap().iter().filter(|it| it.0 != "possible") {
        assert_eq!([&plain[name]["has_flags"], &kernel["has_flags"]], [false, true], "{name}");
        assert_eq!(
            kernel["notice"] == "was measured without warp specialisation",
            name == "specialised"
        );
    }
    assert_eq!(early["product"]["pipeline"], plain["product"]["pipeline"]);
    assert_ne!(plain["product"]["pipeline"][1], 0);

    let package = "mkdir package && touch package/__init__.py && cp kernels.py package";
    let line =
        format!("{package} && PYTHONPATH=$PYTHONPATH:{} python3 record.py", triton.display());
    under_run(case, &line).succeeds().says("(-101, 103)").says("(103, -101)");

    // The arcs are coverage.py's own, less those that a `constexpr` rules out.
    let mut found = &arcs(&early["paths"]["arcs"]) | &arcs(&early["product"]["arcs"]);
    // It records the arc into a function, and does not list it.
    found.retain(|it| it[0] > 0);
    let possible = arcs(&early["possible"]);
    assert!(found.is_subset(&possible), "{:?}", &found - &possible);
    let lines = BTreeSet::from_iter(found.iter().map(|it| it[0]));
    let absent =
        Vec::from_iter((&possible - &found).into_iter().filter(|it| lines.contains(&it[0])));
    assert_eq!(absent, [[55, 56], [60, 63], [74, 75]]);
}

fn the_wheel_waits_for_coverage(case: &Case) {
    set_up(case);
    let release = case.cmd(root().join("scripts/release")).arg("dist/archive.tar.gz");
    release.env("DEVSHADOW", case.product("devshadow")).succeeds();
    let python = toolchain().join("python/bin/python");
    case.cmd(&python).args("-m venv --without-pip venv").succeeds();
    case.cmd(&python).args("-m pip --python venv/bin/python install --no-index --no-deps --find-links dist devshadow").succeeds();
    let tools = case.python("import site; print(site.getsitepackages()[0])").succeeds().stdout;
    let own = |words| {
        case.cmd(case.folder.join("venv/bin/python")).args(words).env("PYTHONPATH", tools.trim())
    };

    // A Triton that is too old, and a test that looks at what has been loaded.
    case.write("triton.py", "__version__ = '3.1.0'");
    case.write(
        "test_quiet.py",
        "import sys\ndef test():\n  own = sorted(it for it in sys.modules if it.startswith(('devshadow', 'triton', 'torch', 'numpy')))\n  import triton\n  print(*own)\n",
    );
    let plain = own("-m pytest -s -W error test_quiet.py").succeeds();
    let hooks = "devshadow_hooks devshadow_hooks.imports devshadow_hooks.pytest_plugin\n";
    assert!(
        plain.stdout.contains(hooks) && !plain.stdout.contains("not measured"),
        "{}",
        plain.stdout
    );
    let message = "Triton's kernels were not measured: version 3.1.0 does not fit: the oldest that fits is 3.3\n";
    case.write("triton_user.py", "import triton");
    for words in [
        "-m pytest --cov=. -W error test_quiet.py",
        "-m pytest --cov=. -n 2 test_quiet.py",
        "-m coverage run triton_user.py",
    ] {
        let output = own(words).succeeds();
        assert_eq!((output.stdout + &output.stderr).matches(message).count(), 1, "{words}");
    }

    // Fakes of a file system replace the functions of `os`.
    case.write(
        "test_faked.py",
        "import os\ndef test(monkeypatch):\n  monkeypatch.delattr(os, 'fstat')\n",
    );
    own("-m pytest -s test_faked.py").succeeds();

    // The module that the command's own hides still runs.
    case.write("site/sitecustomize.py", "word = 'theirs'");
    let asks =
        own("-c").arg("import sitecustomize; print(sitecustomize.word)").env("PYTHONPATH", "site");
    assert_eq!(asks.through(case.devshadow("run --")).succeeds().stdout, "theirs\n");
}
