//! `devshadow build`: projects that know only nvcc, in each build system.

use harness::{Case, Cmd, Mode, Suite, root, toolchain};

const CMAKE: &str = "sh -c 'cmake -B out && cmake --build out'";

const SHARED_HEADER: &str = "\
inline int status() { return 0; }
#ifdef __CUDACC__
__host__ __device__
#endif
inline int twice(int value) { return 2 * value; }
";

const USER_IN_CUDA: &str = r#"#include <assert.h>
#include "own.cuh"
#include "shared.h"
__global__ void kernel(int value) { twice(value); }
void launch(int value) {
  assert(value > 0);
  kernel<<<1, 1>>>(value);
  cudaDeviceSynchronize();
}
"#;

const USER_IN_CPP: &str = r#"#include "shared.h"
void launch(int value);
int main() { launch(twice(1)); return status(); }
"#;

const WITHOUT_SHARED_HOST_CODE: &str = "\
File       Host lines  Device lines  Host branches  Device branches
launch.cu  5/5 100.0%    1/1 100.0%              -                -
own.cuh    0/1   0.0%             -              -                -
shared.h            -    1/1 100.0%              -                -
Total      5/6  83.3%    2/2 100.0%              -                -

7 of 8 lines ran (87.5%).
Left out as dependencies: 1 file of /usr/include. To count them, add `--include '*'`.
Left out, since C and C++ files may run it uncounted: the host code of shared.h. To count it, add `--include`.
";

pub fn add(suite: &mut Suite) {
    suite.without_gpu("any_build::make", Mode::is_main, |case| {
        reaches_a_report(case, "make", "out/app");
        other_options_rebuild(case, "make");
    });
    suite.without_gpu("any_build::warnings", Mode::is_main, it_says_what_it_has_missed);
    suite.without_gpu("any_build::headers", Mode::is_main, no_line_that_cpp_has_run_is_missed);
    suite.thorough(|suite| {
        suite.without_gpu("any_build::cmake", Mode::is_main, cmake_goes_on_without_us);
        suite.without_gpu("any_build::find_cuda", Mode::is_main, |case| {
            reaches_a_report(case, &CMAKE.replace("-B", "-DUSE_FIND_CUDA=ON -B"), "out/app");
        });
        suite.without_gpu("any_build::meson", Mode::is_main, |case| {
            reaches_a_report(
                case,
                "sh -c 'LDFLAGS= meson setup out && meson compile -C out'",
                "out/app",
            );
        });
        suite.without_gpu("any_build::cargo", Mode::is_main, |case| {
            reaches_a_report(case, "cargo build --offline --target-dir out", "out/debug/app");
            // Cargo builds again if its environment differs.
            let tests =
                with_stand_in(case, case.devshadow("cov -- cargo run --offline --target-dir out"));
            tests.succeeds().says("clamp.cu  ").never_says("Compiling");
        });
    });
}

/// The stand-in comes first in each link, so that nothing is taken from NVIDIA's runtime.
fn with_stand_in(case: &Case, command: Cmd) -> Cmd {
    let (build, path) = (root().join("build"), std::env::var("PATH").unwrap());
    let library = format!("-L{} -lstand_in", build.display());
    command
        .env(
            "PATH",
            format!(
                "{}:{path}:{}",
                case.cuda().join("bin").display(),
                toolchain().join("python/bin").display()
            ),
        )
        .env("LDFLAGS", format!("-Wl,--no-as-needed {library}"))
        .env("NVCC_PREPEND_FLAGS", format!("-Xlinker --no-as-needed {library}"))
        .env("GPU_RUNTIME", "stand_in")
        .env("LIBRARY_PATH", &build)
        .env("LD_LIBRARY_PATH", format!("{0}:{0}/stand-in", build.display()))
        .env("TWIN_DIR", case.folder.join("twins"))
        .env("TWIN_CLANG", case.llvm_bin().join("clang"))
}

fn build(case: &Case, options: &str, command: &str) -> Cmd {
    let build = case.devshadow("build --pass-plugin").arg(case.product("test-passes.so"));
    with_stand_in(case, build.args(options).arg("--").args(command))
}

fn copy_project(case: &Case) {
    case.cmd("cp").arg("-rT").arg(root().join("tests/projects/for-nvcc")).arg(".").succeeds();
}

fn reaches_a_report(case: &Case, command: &str, program: &str) {
    copy_project(case);
    let built = build(case, "--coverage --sanitize", command).succeeds();
    built.says("devshadow: instrumented 2 CUDA files\n").never_says("devshadow: warning");
    has_report(case, program);
    let overflows =
        with_stand_in(case, case.devshadow("run --").arg(case.folder.join(program)).arg("large"));
    overflows
        .run()
        .exits(1)
        .says("scale.cu:4:35: runtime error: signed integer overflow: 65536 * 65537");
}

fn has_report(case: &Case, program: &str) {
    let cov = with_stand_in(case, case.devshadow("cov --json --").arg(case.folder.join(program)));
    let report = cov.succeeds().says("42\n").never_says("warning").json();
    let row = |at: usize| {
        let (file, device) = (&report["files"][at]["file"], &report["files"][at]["device"]);
        format!("{file} {} {}", device["lines"]["covered"], device["missed_lines"])
    };
    assert_eq!([row(0), row(1)], ["\"clamp.cu\" 4 [3]", "\"scale.cu\" 4 null"]);
}

fn other_options_rebuild(case: &Case, command: &str) {
    let again = build(case, "--coverage --sanitize", command).succeeds();
    again.says("devshadow: instrumented 0 CUDA files; 2 from an earlier build stayed\n");
    build(case, "--coverage --arch sm_90", command)
        .succeeds()
        .says("devshadow: instrumented 2 CUDA files\n");
    with_stand_in(case, case.devshadow("run -- out/app large"))
        .succeeds()
        .never_says("runtime error");
}

fn cmake_goes_on_without_us(case: &Case) {
    reaches_a_report(case, CMAKE, "out/app");
    let architectures = || case.cmd("cuobjdump").args("-lelf out/app").succeeds();
    architectures().says("sm_75");
    other_options_rebuild(case, CMAKE);
    architectures().says("sm_90").never_says("sm_75");

    case.cmd("touch").arg("scale.cu").succeeds();
    with_stand_in(case, case.cmd("cmake").args("--build out")).succeeds().says("scale.cu.o");
    has_report(case, "out/app");
    with_stand_in(case, case.devshadow("run -- out/app large"))
        .succeeds()
        .never_says("runtime error");
}

fn no_line_that_cpp_has_run_is_missed(case: &Case) {
    case.cmd("git").args("init -q").succeeds();
    case.write("shared.h", SHARED_HEADER);
    case.write("own.cuh", "inline int unused() { return 1; }\n");
    case.write("launch.cu", USER_IN_CUDA);
    case.write("main.cpp", USER_IN_CPP);
    build(case, "--coverage", "nvcc launch.cu main.cpp -o app").succeeds();
    let cov = |options| with_stand_in(case, case.devshadow("cov").args(options).args("-- ./app"));
    assert_eq!(cov("").succeeds().stdout, WITHOUT_SHARED_HOST_CODE);
    assert_eq!(cov("--json").succeeds().json()["left_out_host_code"][0], "shared.h");
    cov("--save kept").succeeds();
    assert_eq!(case.devshadow("cov --load kept").succeeds().stdout, WITHOUT_SHARED_HOST_CODE);
    let named = cov("--json --include shared.h").succeeds().json();
    assert_eq!(named["files"][0]["host"]["lines"]["count"], 2);
}

fn it_says_what_it_has_missed(case: &Case) {
    copy_project(case);
    build(case, "--coverage", "gcc -c main.c")
        .succeeds()
        .says("devshadow: instrumented 0 CUDA files\n")
        .says("warning: the command has compiled no CUDA file with nvcc");
    case.nvcc()
        .args("-c clamp.cu")
        .through(build(case, "--coverage", ""))
        .succeeds()
        .says("warning: 1 CUDA file went straight to the real nvcc: clamp.cu\n");
    build(case, "--coverage", "nvcc -arch=all-major -c clamp.cu")
        .succeeds()
        .says("`--arch native` or `--arch sm_90`");
    build(case, "", "sh -c 'exit 7'").run().exits(7);
    build(case, "", "no-such-make").run().exits(1).says("no-such-make: error: cannot run it");
    build(case, "--arch 90", "make").run().exits(2).says("write it like sm_90");
    build(case, "", "make")
        .env("DEVSHADOW_CLANG", "g++")
        .run()
        .exits(1)
        .says("run `devshadow setup`");
}
