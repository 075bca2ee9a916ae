//! `devshadow cc` in front of a wrapper, which alone knows whether a `.cpp` file is GPU code.

use harness::{Case, Hip, Mode, Suite, toolchain};

use crate::inspection::row;

pub fn add(suite: &mut Suite) {
    let newest = |mode: Mode| mode.is_plain() && mode.is_newest();
    suite.without_gpu("wrappers::script", newest, a_wrapper_that_sets_the_language_gets_the_plugin);
    suite.without_gpu("wrappers::silent", Mode::is_main, a_wrapper_that_does_not_say_is_named);
    suite.thorough(|suite| {
        let applies = move |mode: Mode| newest(mode) && mode.language == Hip;
        suite.without_gpu(
            "wrappers::hipcc",
            move |mode| applies(mode) && mode.takes_hips_headers(),
            amds_hipcc_compiles_and_links,
        );
    });
}

fn a_wrapper_that_sets_the_language_gets_the_plugin(case: &Case) {
    case.write("app.cpp", format!("#include {:?}\n", case.source("round_trip.cu")));
    case.script("mpicxx", &format!("exec {} \"$@\"", case.clang_without_devshadow().shell_line()));
    for launcher in ["", "env A=1"] {
        case.devshadow("cc").args(launcher).args("./mpicxx -c app.cpp").succeeds();
        assert!(case.link_and_pass("app.o").is_ok());
    }
    // The wrapper's own pass is a dependency too.
    case.devshadow("cc --dry-run ./mpicxx -c app.cpp")
        .succeeds()
        .says(&format!("-fdepfile-entry={}", case.product("test-passes.so").display()));

    case.script("plain", r#"exec clang++ "$@""#);
    let plain =
        case.devshadow("cc --dry-run ./plain -c app.cpp -DKERNELS=k.cu -MT k.hip").succeeds();
    assert_eq!([plain.stdout, plain.stderr], ["./plain -c app.cpp -DKERNELS=k.cu -MT k.hip\n", ""]);
}

fn a_wrapper_that_does_not_say_is_named(case: &Case) {
    case.script("quiet", "exit 0");
    case.devshadow("cc ./quiet -c app.cpp")
        .succeeds()
        .says("./quiet: warning: cannot tell whether it compiles GPU code")
        .says("-x hip");
    case.devshadow("cc --dry-run ./quiet -x hip -c app.cpp")
        .succeeds()
        .says("-fpass-plugin=")
        .never_says("warning");
}

fn amds_hipcc_compiles_and_links(case: &Case) {
    case.write("app.cpp", format!("#include {:?}\n", case.source("round_trip.cu")));
    // Debian's hipcc asks for its clang by version.
    for name in ["clang", "clang++"] {
        case.script(&format!("bin/{name}-15"), &format!(r#"exec {name} "$@""#));
    }
    let (rocm, runtime) = (toolchain().join("rocm/usr"), toolchain().join("conda/rocm/lib"));
    let hipcc = case
        .devshadow("cc")
        .arg(toolchain().join("other/hipcc/usr/bin/hipcc"))
        .env("HIP_PLATFORM", "amd")
        .env("HIP_PATH", &rocm)
        .env("ROCM_PATH", &rocm)
        .env("HIP_CLANG_PATH", case.folder.join("bin"))
        .env("DEVICE_LIB_PATH", runtime.join("amdgcn/bitcode"))
        .args("--offload-arch=gfx90a -DVENDOR_HEADERS -D__AMDGCN_WAVEFRONT_SIZE=64 -w")
        .arg(case.plugin_flag("test-passes.so"));
    hipcc.clone().args("-c app.cpp").env("TWIN_DIR", case.folder.join("twins")).succeeds();
    assert_eq!(row(case, "app.o", "hits")["shadow"], "yes");
    // hipcc asks for this by name, in a folder that only its own clang has.
    case.write("libclang_rt.builtins-x86_64.a", "!<arch>\n");
    case.write(
        "libamdhip64.so",
        format!("INPUT({})", harness::root().join("build/libstand_in.so").display()),
    );
    hipcc.args("app.o -L. -o app").succeeds();
    case.program("app").env("DEVSHADOW_DUMP", "dump.json").run().passed();
    assert_eq!(crate::runtime::summed(case, "dump.json", "private_hits")["values"][0], 32);
}
