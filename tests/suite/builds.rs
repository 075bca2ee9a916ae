//! `devshadow cc`, `devshadow flags`, and real CMake and Make projects.

use std::path::Path;

use harness::{Backend, Case, Cmd, Cuda, Mode, Suite, Tested, root};

const PROJECT_OUTPUT: &str = "total 42, first block 1\n";

pub fn add(suite: &mut Suite) {
    suite.thorough(add_build_systems);
    suite.without_gpu("builds::passes_through", Mode::is_main, cc_passes_things_through);
    suite.without_gpu("builds::wrong_compiler", Mode::is_main, cc_explains_a_wrong_compiler);
}

fn add_build_systems(suite: &mut Suite) {
    suite.anywhere(
        "builds::cmake",
        |mode| mode.is_plain() && mode.language == Cuda && mode.llvm >= 19,
        cmake_builds_from_the_archive,
    );
    suite.without_gpu("builds::make", Mode::is_main, |case| {
        make_builds(case, &case.product("devshadow"))
    });
    // ccache preprocesses with `-E -o`, which the old driver rejects for GPU code.
    let can_cache =
        |mode: Mode| Mode { new_driver: mode.llvm >= 20, ..mode }.is_main() && mode.new_driver;
    suite.without_gpu("builds::ccache", can_cache, ccache_gives_no_stale_hit);
    suite.without_gpu(
        "builds::rust_pass",
        |mode| mode.is_plain() && mode.language == Cuda && mode.llvm == 16,
        a_pass_written_in_rust_works,
    );
    suite.slow(
        "builds::cargo_install",
        Mode::is_main,
        cargo_installs_a_command_that_needs_no_checkout,
    );
}

fn copy_projects(case: &Case) {
    case.build(case.cmd("cp").arg("-r").arg(root().join("tests/projects")).arg("."));
}

fn cmake_builds_from_the_archive(case: &Case) -> Tested {
    copy_projects(case);
    case.build(
        case.cmd(root().join("scripts/release"))
            .env("DEVSHADOW", case.product("devshadow"))
            .arg("release.tar.gz"),
    );
    case.write("odd place/.keep", "");
    case.build(case.cmd("tar").args("xf release.tar.gz --strip-components=1 -C 'odd place'"));
    case.build(case.cmd("cp").arg(case.product("block-counter.so")).arg("pass.so"));
    let define = |name: &str, value: &Path| format!("-D{name}={}", value.display());
    let is_stand_in = harness::backend() == Backend::StandIn;
    let passes = ["pass.so".into(), case.product("test-passes.so")]
        .map(|pass| case.folder.join(pass).display().to_string());
    let clang = case.llvm_bin().join("clang++");
    // CMake links with the CUDA compiler's library folders, and c++ cannot use conda's sysroot.
    let is_from_conda = case.llvm_bin().join("../conda-meta").exists();
    let configure = case
        .cmd("cmake")
        .args("-S projects/cmake -B out -DCMAKE_CUDA_ARCHITECTURES=90 -DCMAKE_CUDA_FLAGS=-Wno-unknown-cuda-version")
        .arg(define("CMAKE_PREFIX_PATH", &case.folder.join("odd place")))
        .arg(define("CMAKE_CUDA_COMPILER", &clang))
        .arg(define("CMAKE_CXX_COMPILER", if is_from_conda { &clang } else { Path::new("c++") }))
        .arg(define("CUDAToolkit_ROOT", &case.cuda()))
        .arg(format!("-DBLOCK_COUNTER={}", passes.join(";")))
        .arg(if is_stand_in { define("GPU_RUNTIME", &root().join("build/libstand_in.so")) } else { "-DGPU_RUNTIME=".into() })
        .arg(format!("-DCMAKE_CUDA_RUNTIME_LIBRARY={}", if is_stand_in { "None" } else { "Static" }));
    let make = case.cmd("cmake").args("--build out").env("TWIN_DIR", case.folder.join("twins"));
    case.build(configure.clone());
    case.build(make.clone());
    let [app] = case.run([case.program("out/app")])?;
    assert_eq!(app.exits(0).stdout, PROJECT_OUTPUT);
    if !is_stand_in || !case.mode.is_newest() {
        return Ok(());
    }

    for file in [
        "share/man/man1/devshadow-check.1",
        "share/zsh/site-functions/_devshadow",
        "include/devshadow.h",
    ] {
        assert!(case.has(&format!("odd place/{file}")), "{file}");
    }
    make.succeeds().never_says("Building");
    for plugin in ["odd place/lib/libdevshadow.so", "pass.so"] {
        case.write(plugin, [case.read(plugin), vec![0]].concat());
        make.succeeds().says("Building CUDA object");
    }
    configure.arg("-DEXTRA_OPTIONS=exclude=block_*").succeeds();
    make.succeeds();
    case.program("out/app").succeeds().says("no loaded unit exposes `block_counts`");
    Ok(())
}

pub fn make_builds(case: &Case, devshadow: &Path) {
    copy_projects(case);
    let passes =
        ["block-counter.so", "test-passes.so"].map(|pass| case.plugin_flag(pass)).join(" ");
    let make = case
        .cmd("make")
        .args("-C projects/make")
        .env("TWIN_DIR", case.folder.join("twins"))
        .env("XDG_CACHE_HOME", case.folder.join("a cache"));
    let make = make.arg(format!("DEVSHADOW={}", devshadow.display())).arg(format!(
        "CLANG={}",
        shlex::try_join(case.stock_clang().words().iter().map(String::as_str)).unwrap()
    ));
    let make = make
        .arg(format!("PASS={passes}"))
        .arg(format!("GPU_RUNTIME={}", case.runtime_flags(true).replace('$', "")));
    make.succeeds();
    assert_eq!(case.program("projects/make/app").succeeds().stdout, PROJECT_OUTPUT);
    make.succeeds().says("up to date");
    case.cmd("sh").arg("-c").arg("touch a\\ cache/devshadow/*/lib/libdevshadow.so").succeeds();
    make.succeeds().says("kernels.cu");
}

fn ccache_gives_no_stale_hit(case: &Case) {
    case.devshadow("install prefix").succeeds();
    case.cmd("cp").arg(case.product("test-passes.so")).arg("pass.so").succeeds();
    let ccache = || case.cmd("ccache").env("CCACHE_DIR", case.folder.join("ccache"));
    let clang = case
        .bare_clang()
        .args("-fpass-plugin=./pass.so -c -o app.o")
        .arg(case.source("round_trip.cu"))
        .through(ccache());
    let is_hit = |launcher: Cmd| {
        ccache().arg("--zero-stats").succeeds();
        clang.clone().through(launcher).succeeds();
        let statistics = ccache().arg("--print-stats").succeeds().stdout;
        !statistics.contains("\ncache_miss\t1") && statistics.contains("cache_hit\t1")
    };
    let cc = || case.cmd("prefix/bin/devshadow").arg("cc");
    assert_eq!([is_hit(cc()), is_hit(cc())], [false, true]);
    assert!(
        !is_hit(cc().args("--exclude a")) && !is_hit(cc().env("DEVSHADOW_OPTIONS", "exclude=b"))
    );
    for plugin in ["prefix/lib/libdevshadow.so", "pass.so"] {
        case.write(plugin, [case.read(plugin), vec![0]].concat());
        assert_eq!([is_hit(cc()), is_hit(cc())], [false, true], "{plugin}");
    }
}

fn cc_passes_things_through(case: &Case) {
    assert_eq!(
        case.devshadow("cc echo -c 'a b.c' @list -o a.o").succeeds().stdout,
        "-c a b.c @list -o a.o\n"
    );
    case.devshadow("cc sh -c 'exit 7'").run().exits(7);
    case.devshadow("cc sh -c 'kill -TERM $$'").run().exits(128 + 15);
    case.devshadow("cc sh -c 'kill -PIPE $$'").run().exits(128 + 13);
    case.write("tool.c", "#include <devshadow.h>\nint main(void) { size_t n = 1; return devshadow_list(0, 0, &n) + n; }\n");
    case.devshadow("cc gcc tool.c -o tool").succeeds();
    case.cmd("./tool").succeeds();

    let clang = case
        .clang_without_devshadow()
        .arg(case.source("round_trip.cu"))
        .args("-c -o 'an object.o'");
    case.write(
        "list",
        shlex::try_join(clang.words()[1..].iter().map(String::as_str))
            .unwrap()
            .replace(" -c", "\r\n-c"),
    );
    case.devshadow("cc clang++ @list").succeeds();
    case.devshadow("check 'an object.o'").succeeds().says("no problem found in 1 file");
    case.devshadow("cc --dry-run clang++ @list")
        .succeeds()
        .says("@list -fpass-plugin=")
        .never_says("--wrap");
}

fn cc_explains_a_wrong_compiler(case: &Case) {
    case.nvcc()
        .args("-c a.cu")
        .through(case.devshadow("cc"))
        .run()
        .exits(1)
        .says("nvcc cannot load LLVM pass plugins");
    case.devshadow("cc g++ -c a.cu").run().exits(1).says("this is GCC");
    case.devshadow("cc absent -c a.c").run().exits(1).says("absent: error: cannot run it");
    case.script("clang-9", "echo 'Ubuntu clang version 9.0.1'");
    case.devshadow("cc ./clang-9 -c a.cu")
        .run()
        .exits(1)
        .says("this is clang 9")
        .says("LLVM_CONFIG=llvm-config-9");
    case.devshadow("flags")
        .env("DEVSHADOW_OPTIONS", "includ=x")
        .run()
        .exits(1)
        .says("unknown option `includ`");
    case.devshadow("cc").run().exits(2);
}

fn a_pass_written_in_rust_works(case: &Case) {
    let clang = case
        .stock_clang()
        .arg(case.plugin_flag("libcall_counter.so"))
        .arg(case.plugin_flag("test-passes.so"));
    let clang = clang
        .env("TWIN_DIR", case.folder.join("twins"))
        .arg(root().join("examples/block-counter/app.cu"));
    clang.args("-c -o app.o").through(case.devshadow("cc")).succeeds();
    case.link_with_library("", "app.o", "app");
    case.program("app").env("DEVSHADOW_DUMP", "calls.json").succeeds();
    assert_eq!(crate::runtime::summed(case, "calls.json", "calls._Z6triagePii")["values"][0], 128);
}

fn cargo_installs_a_command_that_needs_no_checkout(case: &Case) {
    let llvm_config = case.llvm_bin().join("llvm-config");
    let cargo = case
        .cmd("env")
        .args("-u DEVSHADOW_INNER_TARGET_DIR cargo install --locked --target-dir target")
        .env("LLVM_CONFIG", llvm_config);
    case.cmd("git").arg("clone").arg(root()).arg("checkout").succeeds();
    cargo.clone().args("--path checkout/cli --root by-path").succeeds();
    cargo
        .arg("--git")
        .arg(format!("file://{}/checkout", case.folder.display()))
        .args("devshadow-cli --root by-git")
        .succeeds();
    case.cmd("rm").args("-rf checkout target").succeeds();
    for installed in ["by-path", "by-git"] {
        case.cmd("rm").args("-rf projects 'a cache'").succeeds();
        make_builds(case, &case.folder.join(installed).join("bin/devshadow"));
    }
}
