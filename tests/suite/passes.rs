//! What a pass or its device library asks for happens, or is an error.

use harness::{Case, Cmd, Mode, Suite, Tested};
use serde_json::json;

use crate::runtime::summed;

/// LLVM's own pass stands in for a user's: it calls a hook on each edge, and no source does.
const EDGE_HOOKS: &str = "-Xclang -fsanitize-coverage-type=3 -Xclang -fsanitize-coverage-trace-pc";
const COUNTERS: &str =
    "-Xclang -fsanitize-coverage-type=3 -Xclang -fsanitize-coverage-inline-8bit-counters";
const APP: &str = "__device__ volatile int sink;
    __global__ void pick() { if (THREAD_INDEX % 4 == 0) sink = 1; }
    int main() { pick<<<1, 8>>>(); return GPU(DeviceSynchronize)(); }";

pub fn add(suite: &mut Suite) {
    suite.anywhere("passes::hooks", Mode::is_main, a_hook_that_only_a_pass_calls_is_linked);
    suite.without_gpu(
        "passes::constructor",
        Mode::is_main,
        a_constructor_that_cannot_run_is_refused,
    );
    suite.without_gpu("passes::include", Mode::is_main, include_exposes_what_it_names);
    suite.without_gpu("passes::host_only", Mode::is_main, flags_for_the_host_alone_are_named);
    suite.without_gpu("passes::one_sided", Mode::is_main, check_finds_a_variable_of_one_side);
}

fn with_library(compile: Cmd) -> Cmd {
    compile.args("-Xclang -mlink-builtin-bitcode -Xclang tool.bc -Wno-linker-warnings")
}

fn a_hook_that_only_a_pass_calls_is_linked(case: &Case) -> Tested {
    let library = r#"#include "gpu.h"
        #include <devshadow.h>
        struct Edge { unsigned thread, tag; };
        DEVSHADOW_STREAM Edge edges;
        __device__ u64 calls;
        extern "C" __device__ __attribute__((KEPT no_sanitize("coverage"))) void __sanitizer_cov_trace_pc() {
          ADD(calls, 1);
          devshadow_append(edges, Edge{(unsigned)THREAD_INDEX, 5});
        }"#;
    case.write("tool.cu", library);
    case.write("pc.c", "void __sanitizer_cov_trace_pc(void) {}");
    case.build(case.cmd("gcc").args("-c pc.c"));
    let by_devshadow = case.bare_clang().through(case.devshadow("cc"));
    let ways = [
        ("plain", case.bare_clang(), "-DKEPT="),
        ("used", case.bare_clang(), "-DKEPT=used,"),
        ("ours", by_devshadow, "-DKEPT=used,"),
    ];
    for (name, clang, flag) in ways.clone() {
        let bitcode = "-fgpu-rdc --cuda-device-only -emit-llvm -c tool.cu -o tool.bc";
        case.build(clang.arg(flag).arg("-I").arg(case.source("")).args(bitcode));
        let compile = with_library(case.cc_own("", "app.cu", APP)).args(EDGE_HOOKS).arg("-c");
        assert_eq!(compile.succeeds().stderr, "");
        case.link_with_library("", "app.o pc.o", name);
    }
    let traced = |name| {
        case.program(name)
            .env("DEVSHADOW_DUMP", format!("{name}.json"))
            .env("DEVSHADOW_TRACE", format!("{name}.trace"))
    };
    let names = ways.map(|way| way.0);
    for (output, name) in case.run(names.map(traced))?.into_iter().zip(names) {
        assert_eq!(output.exits(0).stderr, "");
        // Each thread enters the kernel, and takes one of two edges.
        assert_eq!(summed(case, &format!("{name}.json"), "calls")["values"], json!([16]));
        assert_eq!(summed(case, &format!("{name}.trace"), "edges")["values"], json!([16]));
    }
    Ok(())
}

fn a_constructor_that_cannot_run_is_refused(case: &Case) {
    let refused = case.cc_own("", "app.cu", APP).args(COUNTERS).arg("-c").run().exits(1);
    refused.says(
        "`sancov.module_ctor_8bit_counters` is a device constructor, which CUDA would never run",
    );
    assert!(!case.has("app.o"));
}

fn include_exposes_what_it_names(case: &Case) {
    let source = format!(
        "{APP}\n__device__ int next() {{ static int ticket; return ++ticket; }}\n__global__ void take() {{ sink = next(); }}"
    );
    let compile =
        case.cc_own("--include __sancov* --include ticket", "app.cu", &source).args(COUNTERS);
    let output = compile.args("-Xarch_device -mllvm=-sanitizer-coverage-drop-ctors -c").succeeds();
    assert_eq!(output.stderr, "");
    case.devshadow("inspect app.o").succeeds().says("__sancov_gen_").says("ticket");
    let shared = "__global__ void k(int *out) { static __shared__ int tile[4]; *out = tile[THREAD_INDEX]++; }";
    case.cc_own("--include tile", "app.cu", shared)
        .arg("-c")
        .succeeds()
        .says("warning")
        .says("tile");
}

fn flags_for_the_host_alone_are_named(case: &Case) {
    let compile =
        |options, flags| case.cc_own(options, "app.cu", APP).args(flags).arg("-c").succeeds();
    compile("", "--coverage").says("clang applies `--coverage` to the host code only");
    assert_eq!(compile("", "-Xarch_host -fsanitize-coverage=trace-pc-guard").stderr, "");
    assert_eq!(compile("--sanitize", "-fsanitize=undefined").stderr, "");
}

fn check_finds_a_variable_of_one_side(case: &Case) {
    for space in ["__constant__", "__device__"] {
        let source = format!(
            "#ifdef __CUDA_ARCH__\n{space}\n#endif\nint weights[2];
            __global__ void k(int *out) {{\n#ifdef __CUDA_ARCH__\n*out = weights[1];\n#endif\n}}
            int main() {{ to_symbol(weights, 1); }}"
        );
        case.cc_own("", "app.cu", &source).arg("-c").succeeds();
        case.link("app.o", "app");
        case.devshadow("check app")
            .run()
            .exits(1)
            .says("`weights` is in the image")
            .says("--include NAME");
        case.cc_own("--include weights", "app.cu", &source).arg("-c").succeeds();
        case.link("app.o", "app");
        case.devshadow("check app").succeeds();
    }
}
