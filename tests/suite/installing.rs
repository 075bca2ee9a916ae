//! The wheel, and `devshadow setup`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::{fs, thread};

use harness::{Case, Cmd, Mode, Suite, root, toolchain};

pub fn add(suite: &mut Suite) {
    suite.without_gpu(
        "installing::wrong_download",
        Mode::is_main,
        a_wrong_download_is_not_installed,
    );
    suite.thorough(|suite| {
        let has_two_plugins =
            |mode: Mode| mode.llvm == 22 && Mode::all().iter().any(|it| it.llvm == 19);
        suite.without_gpu(
            "installing::wheel",
            move |it| it.is_main() && has_two_plugins(it),
            the_wheel_serves_each_clang,
        );
        suite.without_gpu(
            "installing::ci_jobs",
            Mode::is_main,
            the_manuals_jobs_pass_their_linters,
        );
    });
    suite.slow("installing::setup", Mode::is_main, setup_makes_a_bare_machine_build);
}

/// As on a machine that has GCC and no CUDA.
fn bare(case: &Case, words: &str) -> Cmd {
    let command = case
        .devshadow(words)
        .env("PATH", "/usr/bin:/bin")
        .env("XDG_CACHE_HOME", case.folder.join("cache"));
    ["CUDA_HOME", "CUDA_PATH", "DEVSHADOW_CLANG"]
        .into_iter()
        .fold(command, |it, name| it.env(name, ""))
}

fn a_wrong_download_is_not_installed(case: &Case) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let mirror = format!("http://{}", server.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            _ = client.write_all(
                b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nConnection: close\r\n\r\nwrong",
            );
        }
    });
    if fs::exists("/usr/local/cuda/bin/nvcc").unwrap() || fs::exists("/usr/bin/nvcc").unwrap() {
        return println!("NOT RUN: this machine has CUDA, so `setup` would fetch nothing.");
    }
    bare(case, "setup")
        .env("DEVSHADOW_MIRROR", mirror)
        .run()
        .exits(1)
        .says("does not have the SHA-256");
    bare(case, "build -- true")
        .run()
        .exits(1)
        .says("cannot find nvcc")
        .says("run `devshadow setup`");
    assert_eq!(case.cmd("find").args("cache -name '*.whl'").succeeds().stdout, "");
}

fn setup_makes_a_bare_machine_build(case: &Case) {
    let setup = bare(case, "setup");
    setup.clone().through(Cmd::new(&case.folder, "timeout").args("-s KILL 1")).run().exits(137);
    let other = thread::spawn({
        let setup = setup.clone();
        move || setup.succeeds()
    });
    setup.succeeds().says("CUDA 13.0: ");
    other.join().unwrap().says("CUDA 13.0: ");
    setup.succeeds().never_says("Fetching");
    let build = bare(case, "build --coverage --sanitize -- nvcc -arch=sm_90 -o app")
        .arg(case.source("dialect.cu"));
    build.succeeds().says("instrumented 1 CUDA file\n");
}

fn the_wheel_serves_each_clang(case: &Case) {
    let release = case.cmd(root().join("scripts/release")).arg("dist/archive.tar.gz");
    release.env("DEVSHADOW", case.product("devshadow")).env("LLVMS", "19").succeeds();
    let python = toolchain().join("python/bin/python");
    case.cmd(&python)
        .args("-m pip install --no-index --no-deps --find-links dist --target site devshadow")
        .succeeds();
    case.python("import devshadow; print(devshadow.__file__)")
        .env("PYTHONPATH", "site")
        .succeeds()
        .says("site/devshadow/");

    let installed = |words| case.cmd(case.folder.join("site/bin/devshadow")).args(words);
    installed("--version").succeeds().says("(LLVM 19, 22)");
    case.write("k.cu", "__global__ void k(int *p) { *p += 1; }\nint main() {}\n");
    for llvm in [19, 22] {
        let build = installed("build --coverage --sanitize -- nvcc -arch=sm_90 k.cu -o app");
        let clang = toolchain().join(format!("llvm-{llvm}/bin/clang++"));
        build.env("DEVSHADOW_CLANG", clang).succeeds().says("instrumented 1 CUDA file\n");
        case.cmd("readelf")
            .args("-p .comment app")
            .succeeds()
            .says(&format!("clang version {llvm}"));
    }
}

fn the_manuals_jobs_pass_their_linters(case: &Case) {
    let page = fs::read_to_string(root().join("docs/ci.md")).unwrap();
    for block in page.split("```yaml\n").skip(1).filter_map(|it| it.split("```").next()) {
        case.write(block.lines().next().unwrap().trim_start_matches("# "), block);
    }
    case.cmd(toolchain().join("conda/actionlint/bin/actionlint"))
        .arg(".github/workflows/gpu.yml")
        .succeeds();
    let check = case.cmd(toolchain().join("python/bin/check-jsonschema"));
    check.args("--builtin-schema vendor.gitlab-ci .gitlab-ci.yml").succeeds();
}
