//! Compilers and machines other than the one that devshadow was built with.

use std::fs;

use harness::{Case, Cuda, Hip, Mode, Suite, Tested, root, toolchain};
use serde_json::json;

use crate::inspection::{problems, row};
use crate::{builds, coverage};

pub fn add(suite: &mut Suite) {
    // The statically linked clang is made from LLVM 22's libraries.
    let has_static = |mode: Mode| mode.llvm == 22 && mode.is_distinct() && mode.cuda == "12.6";
    suite.anywhere("toolchains::static_clang", has_static, a_static_clang_loads_the_plugin);
    suite.anywhere(
        "toolchains::static_clang_coverage",
        move |mode| has_static(mode) && mode.is_plain(),
        |case| coverage::counts_are_exact(&with_static_clang(case), "-O2"),
    );
    suite.without_gpu(
        "toolchains::static_clang_of_another_version",
        |mode| mode.is_plain() && mode.language == Cuda && mode.llvm != 22,
        |case| {
            case.write("empty.c", "");
            let clang = case.cmd(static_clang()).arg(case.plugin_flag("libdevshadow.so"));
            let expected = format!("built for LLVM {}, but LLVM 22 loaded it", case.mode.llvm);
            clang.args("-x c -c empty.c").run().exits(1).says(&expected);
        },
    );
    suite.slow(
        "toolchains::static_llvm",
        |mode| mode.is_main() && mode.llvm == 22,
        builds_against_static_libraries,
    );
    suite.slow("toolchains::packages", Mode::is_main, |case| {
        let package = "package --locked --allow-dirty --workspace --exclude devshadow-tests --exclude stand-in";
        let cargo = case.cmd("cargo").args(package).args("--target-dir target --manifest-path");
        cargo.arg(root().join("Cargo.toml")).succeeds().says("Verifying devshadow-cli");
    });
    suite.without_gpu("toolchains::no_llvm", Mode::is_main, only_ir_needs_llvm);
    let reads_23 = |mode: Mode| mode.llvm == 22 && mode.cuda == "12.6";
    suite.without_gpu("toolchains::clang_23", reads_23, what_clang_23_writes_is_read);
    suite.without_gpu(
        "toolchains::spirv",
        |mode| mode.llvm >= 22 && mode.language == Hip && !mode.new_driver,
        spirv_is_left_alone_or_refused,
    );
}

fn static_clang() -> std::path::PathBuf {
    root().join("build/static-clang/clang++")
}

fn with_static_clang(case: &Case) -> Case {
    case.with_compiler(static_clang())
}

fn a_static_clang_loads_the_plugin(case: &Case) -> Tested {
    // It lacks the C API, and the plugin asks for none of it, not even in a path that no test takes.
    let symbols =
        |flag, file| case.llvm("llvm-nm").args("-D -j").arg(flag).arg(file).succeeds().stdout;
    let exported = symbols("--defined-only", static_clang());
    let exported: std::collections::HashSet<_> = exported.lines().collect();
    assert!(!exported.contains("LLVMGetInitializer"));
    let needed = symbols("--undefined-only", case.product("libdevshadow.so"));
    let of_llvm = needed.lines().filter(|name| name.starts_with("LLVM") || name.contains("4llvm"));
    assert_eq!(Vec::from_iter(of_llvm.filter(|name| !exported.contains(name))), [""; 0]);

    let clang =
        with_static_clang(case).cc("").arg(case.source("round_trip.cu")).args("-c -o app.o");
    clang.clone().arg("-###").succeeds().says(r#"static-clang/clang++" "-cc1""#);
    case.build(clang);
    case.link_and_pass("app.o")
}

fn builds_against_static_libraries(case: &Case) {
    // An installation that has the headers and the archives, and no shared library.
    let real = case.llvm_bin().join("..");
    let lay_out = format!(
        "mkdir -p llvm/bin llvm/lib && cp {0}/bin/llvm-config llvm/bin && ln -s {0}/include llvm && ln -s {0}/lib/*.a llvm/lib",
        real.display()
    );
    case.cmd("sh").arg("-c").arg(lay_out).succeeds();
    let cargo = case.cmd("cargo").env("LLVM_CONFIG", case.folder.join("llvm/bin/llvm-config"));
    cargo
        .args("build --release --locked --target-dir target --manifest-path")
        .arg(root().join("Cargo.toml"))
        .succeeds();

    let devshadow = case.folder.join("target/release/devshadow");
    case.cmd("ldd").arg(&devshadow).succeeds().never_says("LLVM");
    case.write(
        "a.ll",
        "target triple = \"nvptx64-nvidia-cuda\"\n@hits = global { i32, i64 } zeroinitializer\n",
    );
    case.cmd(&devshadow).args("rewrite -vS a.ll").succeeds().says("`hits` (16 bytes)");
    builds::make_builds(&with_static_clang(case), &devshadow);
}

fn only_ir_needs_llvm(case: &Case) {
    case.cmd("ldd").arg(case.product("devshadow")).succeeds().never_says("LLVM");
    // A copy that looks for its LLVM under a name that no machine has.
    let mut command = fs::read(case.product("devshadow")).unwrap();
    for at in 0..command.len() {
        if command[at..].starts_with(b"/libLLVM") {
            command[at + 1..][..3].copy_from_slice(b"no_");
        }
    }
    case.write("devshadow", command);
    case.cmd("chmod").args("+x devshadow").succeeds();
    case.compile("round_trip.cu", "app.o", "");
    case.write("a.ll", "define void @f() {\n  ret void\n}\n");
    let run = |words: &str| case.cmd("./devshadow").args(words);
    run("show").arg(root().join("tests/samples/v1/dump.json")).succeeds().says("hits");
    run("inspect app.o").succeeds().says("weak_hits");
    run("check app.o").succeeds().says("no problem found");
    run("flags").succeeds().says("-fpass-plugin=");
    for words in ["rewrite -S a.ll", "inspect a.ll"] {
        run(words).run().exits(1).says("reading LLVM IR needs libLLVM").says("LD_LIBRARY_PATH");
    }
}

/// Only the compiler of that release is packaged, so its packing tools are LLVM 22's.
fn what_clang_23_writes_is_read(case: &Case) {
    case.write("app.cu", "#include \"gpu.h\"\n__device__ int hits[3];\n__constant__ float scale = 0.5;\n__global__ void k() { *hits = scale; }\n");
    let clang = case.with_compiler(toolchain().join("conda/clang-23/bin/clang++"));
    // LLVM 22's linker cannot read its bitcode, so HIP's code objects are made without LTO.
    let flags = if case.mode.rdc { "" } else { "-fno-offload-lto" };
    clang.bare_clang().args(flags).arg("-I").arg(case.source("")).args("-c app.cu").succeeds();
    let facts = |name| {
        let row = row(case, "app.o", name);
        json!([row["size"], row["kind"], row["architectures"][0]])
    };
    let arch = case.mode.arch();
    assert_eq!(
        [facts("hits"), facts("scale")],
        [json!([12, "device", arch]), json!([4, "constant", arch])]
    );
    assert_eq!(problems(case, &format!("app.o --arch {arch}")), [""; 0]);
}

fn spirv_is_left_alone_or_refused(case: &Case) {
    let spirv = "--no-offload-arch=gfx90a --offload-arch=amdgcnspirv -use-spirv-backend -cuid=a -c";
    let compile = |clang: harness::Cmd, source: &str| {
        case.write("app.cu", format!("#include \"gpu.h\"\n#include <devshadow.h>\n{source}"));
        clang.arg("-I").arg(case.source("")).args(spirv).arg("app.cu")
    };
    let stock = "__device__ int hits;\n__global__ void k() { ADD(hits, 1); }\n";
    let with_plugin = || case.bare_clang().arg(case.plugin_flag("libdevshadow.so"));
    compile(case.bare_clang(), stock).args("-o without.o").succeeds();
    compile(with_plugin(), stock).args("-o with.o").succeeds();
    // The image holds its command line, so the two differ in their bytes.
    let symbols = |object| case.llvm("llvm-nm").args("-aj").arg(object).succeeds().stdout;
    assert_eq!(symbols("with.o"), symbols("without.o"));
    if !case.mode.rdc {
        case.devshadow("check with.o")
            .run()
            .exits(1)
            .says("the image for amdgcnspirv: it is SPIR-V");
    }

    compile(with_plugin(), "DEVSHADOW_DEVICE int x;")
        .run()
        .exits(1)
        .says("`x` cannot be exposed in code for `amdgcnspirv`");
    compile(case.bare_clang().through(case.devshadow("cc --coverage")), stock)
        .run()
        .exits(1)
        .says("nothing can be counted, checked or exposed in code for `amdgcnspirv`");
    let on_one = "#ifdef __gfx90a__\nDEVSHADOW_DEVICE int x;\n#endif\n__global__ void k() {}";
    compile(with_plugin(), on_one)
        .arg("--offload-arch=gfx90a")
        .run()
        .exits(1)
        .says("`x` exists for gfx90a, but not for amdgcnspirv");
}
