//! The main job: a variable that a pass makes is readable and writable from the host.

use harness::{Case, Cuda, Mode, Suite, Tested, root, toolchain};

/// The one flag that devshadow sets and clang does not.
/// A variable's line of IR, less what a pass's variable may have beyond a source variable, and less the
/// number of its GUID's metadata, which depends on the order of definitions.
pub fn comparable(line: &str) -> String {
    let line = line.replace(", no_sanitize_address, no_sanitize_hwaddress", "");
    line.split_once(", !guid !").map_or(line.clone(), |(before, _)| format!("{before}, !guid"))
}

pub fn add(suite: &mut Suite) {
    suite.anywhere("exposure::problem", Mode::is_plain, fails_without_the_plugin_and_works_with_it);
    suite.anywhere(
        "exposure::example",
        |mode| mode.is_plain() && mode.language == Cuda,
        the_example_counts_blocks,
    );
    for level in ["-O0", "-O1", "-O2", "-O3"] {
        for when in ["start", "last"] {
            for devshadow_first in [false, true] {
                let name = format!(
                    "exposure::pipeline{level}-at-{when}-devshadow-{}",
                    if devshadow_first { "first" } else { "second" }
                );
                let applies =
                    move |mode: Mode| mode.is_plain() && (mode.is_newest() || level == "-O2");
                suite.anywhere(&name, applies, move |case| {
                    anywhere_in_the_pipeline(case, level, when, devshadow_first)
                });
            }
        }
    }
    suite.without_gpu("exposure::oracle", Mode::is_distinct, matches_what_clang_does_for_source);
    suite.without_gpu("exposure::machine_code", Mode::is_plain, costs_the_kernel_nothing);
    suite.without_gpu(
        "exposure::wrong_llvm",
        |mode| mode.is_plain() && mode.language == Cuda && !mode.is_newest(),
        names_a_wrong_llvm,
    );
    suite.thorough(|suite| {
        suite.without_gpu(
            "exposure::real_hip",
            |mode| mode.language != Cuda && mode.is_usual() && mode.takes_hips_headers(),
            builds_with_amds_headers_and_runtime,
        );
    });
    suite.on_gpu(
        "exposure::thrust",
        |mode| mode.is_newest() && mode.is_distinct() && !mode.rdc,
        counts_blocks_in_thrust,
    );
}

fn fails_without_the_plugin_and_works_with_it(case: &Case) -> Tested {
    case.build(
        case.clang_without_devshadow().arg(case.source("unregistered.cu")).args("-c -o without.o"),
    );
    case.compile("unregistered.cu", "with.o", "");
    case.link("without.o", "without");
    case.link("with.o", "with");
    let [without, with] = case.run([case.program("without"), case.program("with")])?;
    without.says("invalid device symbol: 0");
    with.says("no error: 32");
    Ok(())
}

fn the_example_counts_blocks(case: &Case) -> Tested {
    let plugins = ["block-counter.so", "libdevshadow.so", "test-passes.so"];
    let clang = plugins
        .iter()
        .fold(case.stock_clang(), |clang, plugin| clang.arg(case.plugin_flag(plugin)));
    let source = root().join("examples/block-counter/with_host_code.cu");
    case.build(clang.env("TWIN_DIR", case.folder.join("twins")).arg(source).args("-c -o app.o"));
    case.link("app.o", "app");
    let [app] = case.run([case.program("app")])?;
    assert_eq!(
        app.exits(0).stdout,
        "block 0: 1280\nblock 1: 1000\nblock 2: 250\nblock 3: 1000\nblock 4: 1280\n"
    );
    Ok(())
}

fn anywhere_in_the_pipeline(case: &Case, level: &str, when: &str, devshadow_first: bool) -> Tested {
    let mut plugins = ["test-passes.so", "libdevshadow.so"];
    plugins.rotate_left(devshadow_first.into());
    let clang =
        plugins.iter().fold(case.bare_clang(), |clang, plugin| clang.arg(case.plugin_flag(plugin)));
    let clang = clang.env("INJECT_AT", when).env("TWIN_DIR", case.folder.join("twins"));
    case.build(clang.arg(level).arg(case.source("round_trip.cu")).args("-c -o app.o"));
    case.link_and_pass("app.o")
}

fn matches_what_clang_does_for_source(case: &Case) {
    let observe = |flags: &str| {
        let clang = case.clang().args(flags).arg(case.source("oracle.cu"));
        let device = clang.clone().args("--cuda-device-only -S -emit-llvm -o -").succeeds().stdout;
        let used = device.lines().find(|line| line.starts_with("@llvm.compiler.used")).unwrap();
        let mut facts = Vec::new();
        for name in ["@hits", "@step", "@merged"] {
            assert!(used.contains(name), "{name} is not kept alive");
            let line = device.lines().find(|line| line.starts_with(&format!("{name} ="))).unwrap();
            // The pass chose no comdat.
            facts.push(comparable(&line.replace(", comdat", "")));
        }
        clang.args("-c -o app.o").succeeds();
        case.link("app.o", "app");
        let trace = case.program("app").env("STAND_IN_TRACE", "1").run().passed().stderr;
        facts.extend(
            trace
                .lines()
                .filter(|line| line.contains("variable") || line.contains(": image"))
                .map(String::from),
        );
        facts.sort();
        facts
    };
    let from_source = observe("-DIN_SOURCE");
    assert_eq!(from_source.len(), 7);
    assert_eq!(observe(""), from_source);
}

fn costs_the_kernel_nothing(case: &Case) {
    let machine_code = |flags: &str| {
        let only_device =
            if case.mode.language == Cuda { "-c" } else { "-c --no-gpu-bundle-output" };
        case.clang()
            .args(flags)
            .arg(case.source("oracle.cu"))
            .args("--cuda-device-only -o image")
            .args(only_device)
            .succeeds();
        let listing = match case.mode.language {
            Cuda => case.cmd("cuobjdump").args("-sass -fun count image"),
            _ => case
                .llvm("llvm-objdump")
                .args("--disassemble-symbols=count --no-leading-addr image"),
        };
        // AMDGPU code holds the distance to its data, which the manifest's bytes change.
        let mask = |line: &str| {
            if line.contains("s_add") { line.split(',').next() } else { line.split("//").next() }
                .map(String::from)
        };
        listing.succeeds().stdout.lines().filter_map(mask).collect::<Vec<_>>()
    };
    let from_source = machine_code("-DIN_SOURCE");
    assert!(
        from_source
            .iter()
            .any(|line| ["RED", "ATOM", "_atomic_"].iter().any(|add| line.contains(add)))
    );
    assert_eq!(machine_code(""), from_source);
}

fn names_a_wrong_llvm(case: &Case) {
    let (older, newest) = (case.mode.llvm, *harness::llvm_versions().last().unwrap());
    case.write("empty.c", "");
    for (built_for, loaded_by) in [(older, newest), (newest, older)] {
        let clang = case.cmd(toolchain().join(format!("llvm-{loaded_by}/bin/clang")));
        let plugin = root().join(format!("build/llvm-{built_for}/libdevshadow.so"));
        let output =
            clang.arg(format!("-fpass-plugin={}", plugin.display())).args("-c empty.c").run();
        output
            .exits(1)
            .says(&format!("built for LLVM {built_for}, but LLVM {loaded_by} loaded it"));
        assert!(!case.has("empty.o"));
    }
}

/// With no AMD GPU, the real runtime takes the registrations and then finds no device.
fn builds_with_amds_headers_and_runtime(case: &Case) {
    let (headers, runtime) = (toolchain().join("rocm/usr"), toolchain().join("conda/rocm/lib"));
    let bitcode = match case.mode.llvm {
        ..19 => headers.join("lib/x86_64-linux-gnu/amdgcn/bitcode"),
        _ => runtime.join("amdgcn/bitcode"),
    };
    let paths = [
        format!("--rocm-path={}", headers.display()),
        format!("--rocm-device-lib-path={}", bitcode.display()),
    ];
    let clang = case
        .stock_clang()
        .arg(&paths[0])
        .arg(&paths[1])
        .args("-DVENDOR_HEADERS -D__AMDGCN_WAVEFRONT_SIZE=64 -w");
    let clang =
        clang.arg(case.plugin_flag("test-passes.so")).arg(case.plugin_flag("libdevshadow.so"));
    clang
        .env("TWIN_DIR", case.folder.join("twins"))
        .arg(case.source("round_trip.cu"))
        .args("-c -o app.o")
        .succeeds();

    case.link("app.o", "app");
    case.program("app").run().passed();
    let real = case
        .driver()
        .args(if case.mode.rdc { "--hip-link" } else { "" })
        .arg(&paths[0])
        .arg(&paths[1])
        .args("app.o -o real");
    real.arg("-L").arg(&runtime).args("-l:libamdhip64.so.6 -Wl,--allow-shlib-undefined").succeeds();
    case.program("real").env("LD_LIBRARY_PATH", runtime).run().exits(1).says("is 100, not 0");
}

fn counts_blocks_in_thrust(case: &Case) -> Tested {
    let clang = case
        .stock_clang()
        .arg(case.plugin_flag("block-counter.so"))
        .arg(case.plugin_flag("libdevshadow.so"));
    let clang = clang.arg("-isystem").arg(case.cuda().join("include/cccl"));
    case.build(clang.arg(case.source("thrust.cu")).args("-DREADS_BLOCK_COUNTS -c -o app.o"));
    case.link_and_pass("app.o")
}
