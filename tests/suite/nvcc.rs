//! Building what was written for nvcc, and a CMake project's way to a coverage report.

use std::path::Path;

use harness::{Backend, Case, Cuda, Mode, Suite, Tested, backend, root};

pub fn add(suite: &mut Suite) {
    let cuda = |mode: Mode| {
        mode.llvm >= 19 && mode.language == Cuda && Mode { cuda: "12.6", ..mode }.is_plain()
    };
    suite.anywhere("nvcc::header", cuda, the_header_gives_nvccs_answers);
    suite.on_gpu("nvcc::device_launch", Mode::is_main, a_kernel_launches_a_kernel);
    suite.thorough(|suite| {
        suite.without_gpu("nvcc::cmake", Mode::is_main, a_library_is_covered_for_any_user)
    });
}

fn the_header_gives_nvccs_answers(case: &Case) -> Tested {
    let source = case.source("for_nvcc.cu");
    let clang = case.stock_clang().arg(&source).args("-c -o app.o");
    clang.run().exits(1).says("no matching function for call to 'min'");
    case.build(
        clang
            .args("--expt-relaxed-constexpr -lineinfo")
            .through(case.devshadow("cc --nvcc-compat")),
    );
    if backend() == Backend::StandIn {
        // It has no twin for these loads and stores.
        let sass = case.cmd("cuobjdump").args("-sass app.o").succeeds();
        sass.says("STG.E.EF.128").says("LDG.E.LU");
        return Ok(());
    }
    case.link("app.o", "app");
    case.build(case.nvcc().arg(source).args("-o by_nvcc"));
    let [ours, nvccs] = case.run([case.program("app"), case.program("by_nvcc")])?;
    assert_eq!(nvccs.exits(0).stdout, "-1 4000000000 1 2 0.25 1\n-3 -300 1.5 -2.5 1 4\n");
    assert_eq!(ours.exits(0).stdout, "-1 4000000000 1 2 0.25 1\n-3 -300 1.5 -2.5 1 4\n");
    Ok(())
}

fn a_kernel_launches_a_kernel(case: &Case) -> Tested {
    let source = "__global__ void child() {}\n__global__ void parent() { child<<<1, 5>>>(); }\n\
                  int main() { parent<<<1, 2>>>(); return cudaDeviceSynchronize(); }\n";
    case.write("app.cu", source);
    let clang = case.stock_clang().args("-rdc=true app.cu -o app").args(&case.runtime_flags(false));
    case.build(clang.through(case.devshadow("cc --coverage --nvcc-compat")));
    let [app] = case.run([case.program("app")])?;
    app.exits(0);
    case.llvm("llvm-profdata")
        .args("show default.profraw --function child")
        .succeeds()
        .says("Function count: 10");
    Ok(())
}

fn a_library_is_covered_for_any_user(case: &Case) {
    case.devshadow("install prefix").succeeds();
    case.cmd("cp").arg("-r").arg(root().join("tests/projects/covered")).arg(".").succeeds();
    let define = |name: &str, value: &Path| format!("-D{name}={}", value.display());
    let clang = case.llvm_bin().join("clang++");
    let configure = case
        .cmd("cmake")
        .args("-S covered -B out -DCMAKE_CUDA_ARCHITECTURES=90 -DCMAKE_CUDA_RUNTIME_LIBRARY=None")
        .arg(define("CMAKE_PREFIX_PATH", &case.folder.join("prefix")))
        .arg(define("CMAKE_CUDA_COMPILER", &clang))
        .arg(define("CMAKE_CXX_COMPILER", &clang))
        .arg(define("CUDAToolkit_ROOT", &case.cuda()))
        .arg(define("TWIN_PASS", &case.product("test-passes.so")))
        .arg(define("GPU_RUNTIME", &root().join("build/libstand_in.so")));
    configure.arg("-DCMAKE_CUDA_FLAGS=-Wno-unknown-cuda-version").succeeds();
    case.cmd("cmake").args("--build out").env("TWIN_DIR", case.folder.join("twins")).succeeds();

    // The test resets the device, and `devshadow cov` is not there to see it.
    case.program("out/test_scale").succeeds().never_says("warning");
    case.llvm("llvm-profdata")
        .args("show default.profraw --function scale_each")
        .succeeds()
        .says("Function count: 8");
    case.script("tests", "ctest --test-dir out");
    case.under("cov", "tests")
        .succeeds()
        .says("100% tests passed")
        .says("covered/scale.cu  3/3 100.0%    5/6  83.3%");

    let checked = case.program("out/use_checked").env("UBSAN_OPTIONS", "halt_on_error=1").run();
    checked.exits(1).says("65536 * 65537").says("  in kernel find_cell(int, int)");
}
