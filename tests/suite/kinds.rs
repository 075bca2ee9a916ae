//! Managed and pinned variables.

use harness::{Case, Hip, Mode, Suite, Tested};

use crate::exposure::comparable;
use crate::runtime::summed;

const MANAGED_OUTPUT: &str =
    "first 7 7 4 p 16\nthen 128 105 3.0 25 6 2.5 9 0\ntickets 8768\ncopies 55 128\npassed\n";

fn cannot_register_managed(mode: Mode) -> bool {
    mode.rdc && mode.new_driver && mode.llvm < 20
}

pub fn add(suite: &mut Suite) {
    let can = |mode: Mode| mode.is_distinct() && !cannot_register_managed(mode);
    suite.anywhere("kinds::managed", can, |case| managed_works(case, "-O2"));
    suite.anywhere("kinds::managed_unoptimised", Mode::is_plain, |case| {
        managed_works(case, "-O0 -g")
    });
    suite.anywhere("kinds::pinned", Mode::is_representative, pinned_outlives_resets_and_traps);
    suite.anywhere(
        "kinds::linked",
        move |mode| mode.rdc && can(mode),
        both_kinds_link_across_files,
    );
    suite.without_gpu(
        "kinds::managed_refused",
        cannot_register_managed,
        is_refused_where_it_would_be_skipped,
    );
    suite.without_gpu(
        "kinds::like_hip",
        move |mode| mode.language == Hip && can(mode),
        managed_is_lowered_as_clang_lowers_it,
    );
    suite.without_gpu("kinds::lazy", Mode::is_main, an_untouched_managed_variable_starts_no_driver);
    suite.without_gpu("kinds::failures", Mode::is_main, failures_name_the_variable);
    suite.without_gpu(
        "kinds::no_dead_shadow",
        |mode| mode.is_newest() && mode.is_usual() && mode.rdc,
        a_plain_declaration_fails_to_link,
    );
    let each_runtime = |mode: Mode| mode.is_newest() && mode.is_distinct() && !mode.rdc;
    suite.on_gpu("kinds::like_nvcc", each_runtime, prints_what_nvcc_prints);
    suite.on_gpu("kinds::heartbeat", each_runtime, |case| {
        case.compile("heartbeat.cu", "app.o", "");
        case.link_with_library("", "app.o", "app");
        case.run([case.program("app")]).map(|[app]| _ = app.passed())
    });
}

fn managed_works(case: &Case, flags: &str) -> Tested {
    case.build(case.cc("").args(flags).arg(case.source("managed.cu")).args("-c -o app.o"));
    // Managed variables need no library.
    case.link("app.o", "app");
    let [app] = case.run([case.program("app")])?;
    assert_eq!(app.exits(0).stdout, MANAGED_OUTPUT);
    Ok(())
}

fn prints_what_nvcc_prints(case: &Case) -> Tested {
    const PROGRAMS: [&str; 3] = ["managed", "managed_threads", "managed_list"];
    for name in PROGRAMS {
        let (source, flags) = (case.source(&format!("{name}.cu")), "-std=c++17 -DVENDOR_HEADERS");
        case.build(case.nvcc().args(flags).arg(&source).arg("-o").arg(format!("nvcc-{name}")));
        case.build(
            case.stock_clang()
                .through(case.devshadow("cc"))
                .args(flags)
                .arg(source)
                .args("-c -o app.o"),
        );
        case.link("app.o", &format!("clang-{name}"));
    }
    let program = |index: usize| {
        case.program(&format!("{}-{}", ["nvcc", "clang"][index % 2], PROGRAMS[index / 2]))
    };
    let outputs =
        case.run(std::array::from_fn::<_, 6, _>(program))?.map(|output| output.passed().stdout);
    outputs.chunks(2).for_each(|pair| assert_eq!(pair[0], pair[1]));
    Ok(())
}

fn build_pinned(case: &Case) {
    case.build(case.cc("--pinned made").arg(case.source("pinned.cu")).args("-c -o app.o"));
    case.link_with_library("", "app.o", "app");
}

fn pinned_outlives_resets_and_traps(case: &Case) -> Tested {
    build_pinned(case);
    let [app] = case.run([case
        .program("app")
        .env("STAND_IN_DEVICES", "2")
        .env("DEVSHADOW_DUMP", "dump.json")])?;
    app.passed();
    // It is one variable through both of the device's lives, so it is counted once.
    assert_eq!(summed(case, "dump.json", "progress")["values"][0], 360);
    assert_eq!(summed(case, "dump.json", "trace")["values"][3], 44);
    Ok(())
}

fn both_kinds_link_across_files(case: &Case) -> Tested {
    case.compile("kinds_linked.cu", "1.o", "-DPART=1");
    case.compile("kinds_linked.cu", "2.o", "-DPART=2");
    case.link_with_library("", "1.o 2.o", "app");
    let [app] = case.run([case.program("app").env("DEVSHADOW_DUMP", "dump.json")])?;
    app.passed();
    assert_eq!(
        ["made", "events"].map(|name| summed(case, "dump.json", name)["values"][0].clone()),
        [9, 10]
    );
    Ok(())
}

const ONE_MANAGED: &str = r#"#include "gpu.h"
#include <devshadow.h>
KIND long long x = 7;
__global__ void k() { ++x; }
int main(int count, char **) { return count > 1 ? x : passed(); }
"#;

fn one_managed(case: &Case, kind: &str) -> harness::Cmd {
    case.write("x.cu", ONE_MANAGED);
    case.cc("").arg("-I").arg(case.source("")).arg(format!("-DKIND={kind}")).arg("x.cu")
}

fn is_refused_where_it_would_be_skipped(case: &Case) {
    for kind in ["DEVSHADOW_MANAGED", "__managed__"] {
        one_managed(case, kind)
            .arg("-c")
            .run()
            .exits(1)
            .says("cannot register managed variable `x`")
            .says("--no-offload-new-driver");
    }
}

fn managed_is_lowered_as_clang_lowers_it(case: &Case) {
    let observe = |kind| {
        let device =
            one_managed(case, kind).args("--cuda-device-only -S -emit-llvm -o -").succeeds().stdout;
        let globals = device.lines().filter(|line| line.starts_with("@x"));
        let mut facts: Vec<_> = globals.map(comparable).collect();
        assert!(device.contains("load ptr addrspace(1), ptr addrspace(1) @x"));
        one_managed(case, kind).args("-c -o x.o").succeeds();
        case.link("x.o", "app");
        let trace = case.program("app read").env("STAND_IN_TRACE", "1").run().exits(7).stderr;
        facts.extend(
            trace
                .lines()
                .filter(|line| line.contains("managed") || line.contains("variable"))
                .map(String::from),
        );
        facts.sort();
        facts
    };
    let clangs = observe("__managed__");
    assert_eq!(clangs.len(), 3);
    assert_eq!(observe("DEVSHADOW_MANAGED"), clangs);
}

fn an_untouched_managed_variable_starts_no_driver(case: &Case) {
    one_managed(case, "__managed__").args("-c -o x.o").succeeds();
    case.link("x.o", "app");
    case.program("app").env("STAND_IN_TRACE", "1").run().passed().never_says("driver started");
    case.program("app read").env("STAND_IN_TRACE", "1").run().exits(7).says("driver started");
    let no_device = case.program("app read").env("CUDA_VISIBLE_DEVICES", "").run();
    no_device.exits(134).says("cannot allocate managed variable `x`: no CUDA-capable device");
}

fn failures_name_the_variable(case: &Case) {
    build_pinned(case);
    for call in ["HostRegister", "HostGetDevicePointer", "MemcpyAsync"] {
        case.program("app")
            .env("STAND_IN_FAIL", call)
            .run()
            .exits(134)
            .says("cannot pin `progress` for device 0: injected failure");
    }
    case.linker("app.o", "unlinked")
        .run()
        .exits(1)
        .says("__devshadow_link_with_devshadow_flags_link");
}

fn a_plain_declaration_fails_to_link(case: &Case) {
    one_managed(case, "DEVSHADOW_MANAGED").args("-c -o x.o").succeeds();
    case.write("plain.cpp", "extern long long x; long long get() { return x; }");
    case.cmd("g++").args("-c -fPIC plain.cpp").succeeds();
    case.linker("x.o plain.o", "app").run().exits(1).says("undefined reference to `x'");
}
