//! Every way of building, and the situations that each must get right.

use harness::{Case, Cmd, Cuda, Hip, Mode, Suite, Tested};

/// A name, the flags for compiling and for linking, and where clang itself accepts them.
type Variation = (&'static str, &'static str, fn(Mode) -> bool);

const VARIATIONS: [Variation; 12] = [
    ("address_sanitizer", "-Xarch_host -fsanitize=address", |mode| mode.is_usual()),
    ("debug", "-g -O0", |_| true),
    ("lto", "-flto -fuse-ld=lld", |mode| {
        mode.new_driver || !mode.rdc || mode.language == Hip && mode.llvm < 19
    }),
    ("thin_lto", "-flto=thin -fuse-ld=lld", |mode| !mode.rdc),
    // On its own, clang from 20 on links device bitcode to a PTX version that CUDA 12.6 lacks.
    ("offload_lto", "-foffload-lto", |mode| {
        mode.language == Hip
            || mode.rdc && mode.new_driver && (mode.llvm < 20 || mode.cuda == "13.0")
    }),
    ("fat_lto", "-flto -ffat-lto-objects -fuse-ld=lld", |mode| mode.llvm >= 18),
    ("compress", "--offload-compress", |mode| {
        mode.llvm >= 22 || mode.llvm >= 18 && !mode.new_driver
    }),
    ("compress_fatbin", "-Xcuda-fatbinary --compress-all", |mode| mode.language == Cuda),
    ("save_temps", "-save-temps", |mode| !skips_device_passes_when_saving(mode)),
    ("no_cuid", "-fuse-cuid=none", |_| true),
    ("hidden", "-fvisibility=hidden", |_| true),
    ("gc_sections", "-fdata-sections -ffunction-sections -Wl,--gc-sections", |_| true),
];

fn skips_device_passes_when_saving(mode: Mode) -> bool {
    mode.language == Hip && mode.rdc && mode.new_driver && mode.llvm == 22
}

/// With or without devshadow, this driver leaves an archive's device code out of the image.
fn loses_archives(mode: Mode) -> bool {
    mode.language == Hip && mode.rdc && !mode.new_driver && mode.llvm == 16
}

pub fn add(suite: &mut Suite) {
    suite.anywhere(
        "modes::two_architectures",
        |mode| mode.is_newest() || mode.is_distinct(),
        |case| round_trip(case, &format!("--offload-arch={}", case.mode.second_arch())),
    );
    for (name, flags, is_accepted) in VARIATIONS {
        let applies = move |mode: Mode| {
            mode.is_newest()
                && mode.is_distinct()
                && is_accepted(mode)
                && (mode.cuda == "12.6" || name.starts_with("compress") || name == "offload_lto")
        };
        suite.thorough(|suite| {
            suite.anywhere(&format!("modes::{name}"), applies, move |case| round_trip(case, flags))
        });
    }
    suite.anywhere("modes::own_counters", Mode::is_distinct, |case| {
        each_file_reads_its_own(case, "")
    });
    suite.anywhere(
        "modes::own_counters_no_cuid",
        |mode| mode.rdc && mode.language == Cuda,
        |case| each_file_reads_its_own(case, "-fuse-cuid=none"),
    );
    suite.anywhere("modes::linked", |mode| mode.rdc, units_share_and_export_counters);
    suite.anywhere(
        "modes::mixed",
        |mode| mode.rdc,
        |case| stock_and_instrumented_units_link(case, ""),
    );
    suite.anywhere(
        "modes::mixed_lto",
        |mode| {
            mode.is_newest()
                && mode.new_driver
                && mode.rdc
                && (mode.language == Hip || mode.cuda == "13.0")
        },
        |case| stock_and_instrumented_units_link(case, "-flto -foffload-lto -fuse-ld=lld"),
    );
    suite.anywhere(
        "modes::statics",
        Mode::is_representative,
        source_statics_are_included_and_repaired,
    );
    suite.anywhere(
        "modes::archive",
        |mode| mode.is_distinct() && !loses_archives(mode),
        works_from_an_archive,
    );
    suite.without_gpu("modes::archive_lost", loses_archives, check_finds_the_code_that_clang_lost);
    suite.anywhere(
        "modes::shared_libraries",
        Mode::is_representative,
        no_library_interposes_on_another,
    );
    suite.anywhere(
        "modes::separate_commands",
        Mode::is_representative,
        separate_commands_work_with_a_manifest,
    );
    suite.without_gpu(
        "modes::separate_commands_stop",
        |mode| mode.rdc,
        separate_commands_stop_without_one,
    );
    suite.without_gpu("modes::save_temps_refused", skips_device_passes_when_saving, |case| {
        let compile = case.clang().arg(case.source("round_trip.cu")).args("-save-temps -c");
        compile.run().exits(1).says("runs no pass plugin on HIP device code");
    });
    suite.without_gpu(
        "modes::architectures_disagree",
        Mode::is_representative,
        architectures_must_agree,
    );
    suite.without_gpu(
        "modes::parallel_and_repeatable",
        Mode::is_representative,
        parallel_builds_give_identical_objects,
    );
}

fn round_trip(case: &Case, flags: &str) -> Tested {
    case.compile("round_trip.cu", "app.o", flags);
    case.link_and_pass(&format!(
        "app.o {}",
        flags.replace("-Xarch_host", "-fno-gpu-sanitize -nogpuinc")
    ))
}

fn compile_counters(case: &Case, starts: &[u32], flags: &str) {
    for start in starts {
        case.compile("own_counter.cu", &format!("{start}.o"), &format!("-DSTART={start} {flags}"));
    }
}

fn each_file_reads_its_own(case: &Case, flags: &str) -> Tested {
    compile_counters(case, &[3, 5], flags);
    case.compile("own_counters_main.cpp", "main.o", "");
    case.link_and_pass("main.o 3.o 5.o")
}

fn units_share_and_export_counters(case: &Case) -> Tested {
    for part in 1..=5 {
        case.compile("linked.cu", &format!("{part}.o"), &format!("-DPART={part}"));
    }
    case.compile("linked_main.cpp", "main.o", "");
    // The unit with no registration of clang's comes first, so that ours must register the image.
    case.link_and_pass("3.o main.o 1.o 2.o 4.o 5.o")
}

/// The linker joins each unit's `llvm.compiler.used` and constructors, whoever made them.
fn stock_and_instrumented_units_link(case: &Case, flags: &str) -> Tested {
    let compile = |clang: Cmd, part: &str| {
        let object = format!("{part}.o");
        let source = case.unit("mixed.cu", &object);
        case.build(
            clang.arg(format!("-D{part}")).args(flags).arg(source).args("-c -o").arg(object),
        );
    };
    compile(case.clang(), "INSTRUMENTED");
    compile(case.clang(), "NOTHING_TO_EXPOSE");
    compile(case.clang_without_devshadow(), "STOCK");
    case.link(&format!("STOCK.o NOTHING_TO_EXPOSE.o INSTRUMENTED.o {flags}"), "last");
    case.link(&format!("INSTRUMENTED.o STOCK.o NOTHING_TO_EXPOSE.o {flags}"), "first");
    let outputs = case.run(["first", "last"].map(|program| case.program(program)))?;
    outputs.into_iter().for_each(|output| _ = output.passed());
    Ok(())
}

fn source_statics_are_included_and_repaired(case: &Case) -> Tested {
    let clang = case.clang().env("DEVSHADOW_OPTIONS", "include=quiet;include=hidden");
    case.build(clang.arg(case.source("statics.cu")).args("-c -o app.o"));
    case.link_and_pass("app.o")
}

/// Returns what to link.
fn compile_with_an_archive(case: &Case) -> &'static str {
    compile_counters(case, &[3, 5], "");
    case.build(case.cmd("ar").args("rc libcounters.a 5.o"));
    case.compile("own_counters_main.cpp", "main.o", "");
    "main.o 3.o libcounters.a"
}

fn works_from_an_archive(case: &Case) -> Tested {
    case.link_and_pass(compile_with_an_archive(case))
}

fn check_finds_the_code_that_clang_lost(case: &Case) {
    case.link(compile_with_an_archive(case), "app");
    case.devshadow("check app").run().exits(1).says("is registered, but no image defines it");
}

fn no_library_interposes_on_another(case: &Case) -> Tested {
    compile_counters(case, &[3, 5, 7], "-DLINKAGE=linkonce_odr");
    case.link("5.o -shared", "lib5.so");
    case.link("7.o -shared", "lib7.so");
    case.compile("own_counters_main.cpp", "main.o", "-DLOADS_LIBRARY");
    case.link_and_pass("main.o 3.o -rdynamic -L. -l5")
}

fn separate_commands_work_with_a_manifest(case: &Case) -> Tested {
    let Mode { language, rdc, new_driver, .. } = case.mode;
    let side = |flag: &str, options: &str| {
        let clang = case.clang().arg(case.source("round_trip.cu")).arg(flag).arg("-c");
        clang.env("DEVSHADOW_OPTIONS", options)
    };
    let device = side("--cuda-device-only", "emit-manifest=m.json");
    case.build(device.args(if language == Hip {
        "--no-gpu-bundle-output -o code"
    } else {
        "-o code"
    }));
    let host = side("--cuda-host-only", "manifest=m.json");
    if rdc && new_driver {
        case.pack_for_linker_wrapper("code", "image");
        case.build(host.args("-Xclang -fembed-offload-object=image -o app.o"));
    } else if rdc && language == Hip {
        case.build(host.args("-o host.o"));
        case.bundle("host.o", "code", "app.o");
    } else {
        case.pack("code", "image");
        case.build(host.args("-Xclang -fcuda-include-gpubinary -Xclang image -o app.o"));
    }
    case.link_and_pass("app.o")
}

fn separate_commands_stop_without_one(case: &Case) {
    let host = case.clang().arg(case.source("round_trip.cu")).args("--cuda-host-only -c -o app.o");
    host.run().exits(1).says("neither a device image nor a manifest").says("emit-manifest=");
    assert!(!case.has("app.o"));
}

fn architectures_must_agree(case: &Case) {
    let (one, other) = (case.mode.arch(), case.mode.second_arch());
    let compile = |flag| {
        case.clang()
            .arg(format!("--offload-arch={other}"))
            .arg(case.source("by_architecture.cu"))
            .args(flag)
            .arg("-c")
            .run()
    };
    compile("-DSIZE")
        .exits(1)
        .says(&format!("16 bytes for {one}"))
        .says(&format!("24 bytes for {other}"));
    compile("-DEXISTENCE").exits(1).says(&format!("`hits` exists for {one}, but not for {other}"));
}

fn parallel_builds_give_identical_objects(case: &Case) {
    let rule = |start| {
        let clang = case.clang().arg(case.unit("own_counter.cu", &format!("{start}.o")));
        format!("{start}.o:\n\t{} -DSTART={start} -c -o $@\n", clang.shell_line())
    };
    case.write("Makefile", format!("all: 3.o 5.o\n{}{}", rule(3), rule(5)));
    case.write("tmp/.keep", "");
    let make = || {
        case.cmd("make").args("-B -j4").env("TMPDIR", case.folder.join("tmp")).succeeds();
        [case.read("3.o"), case.read("5.o")]
    };
    assert!(make() == make(), "two builds differ");
    assert_eq!(case.cmd("find").args("tmp -type f").succeeds().stdout, "tmp/.keep\n");
    case.compile("own_counters_main.cpp", "main.o", "");
    assert!(case.link_and_pass("main.o 3.o 5.o").is_ok());
}
