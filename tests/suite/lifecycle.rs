//! A program behaves as it does without the library, and however it ends, nothing is lost in silence.

use harness::{Backend, Case, Cuda, Mode, Suite, Tested, backend};
use serde_json::json;

use crate::runtime::{build_library, build_scenarios, scenario, summed, total};

pub fn add(suite: &mut Suite) {
    let each_runtime = |mode: Mode| mode.is_newest() && mode.is_distinct() && !mode.rdc;
    let each_language = |mode: Mode| mode.is_newest() && mode.is_plain();
    suite.anywhere("lifecycle::endings", each_runtime, every_ending_is_read);
    suite.anywhere(
        "lifecycle::contexts",
        move |it| each_runtime(it) && it.language == Cuda,
        contexts_are_read_or_warned_of,
    );
    suite.anywhere("lifecycle::bystander", each_runtime, kernels_and_captures_go_on);
    suite.anywhere("lifecycle::own_wrapper", each_runtime, a_projects_own_wrapper_runs_too);
    suite.anywhere("lifecycle::threaded_reloads", each_runtime, threads_load_and_unload);
    suite.without_gpu("lifecycle::entry_points", each_language, launches_on_other_devices_are_seen);
    suite.without_gpu("lifecycle::link_order", each_language, a_tool_can_stand_anywhere);
}

fn every_ending_is_read(case: &Case) -> Tested {
    build_scenarios(case, "", "");
    let names =
        ["workers", "_exit", "quick_exit", "exec", "restless", "signal-asleep", "signal-launching"];
    let [passing @ .., restless, asleep, launching] =
        case.run(names.map(|name| scenario(case, name)))?;
    passing.into_iter().for_each(|output| _ = output.passed());
    restless.exits(0);
    asleep.exits(3).never_says("warning");
    for (name, expected) in
        [("workers", 30), ("_exit", 32), ("quick_exit", 32), ("exec", 64), ("signal-asleep", 32)]
    {
        assert_eq!(total(case, name), expected, "{name}");
    }
    assert!(total(case, "restless") >= 32);
    // The signal may have come inside the C library or the GPU runtime, which then cannot be called.
    let excuses = [
        "nothing was read: a signal handler ends the program from inside the C library",
        "the values on device 0 were not all read: the GPU runtime did not answer",
    ];
    let said = launching.exits(3).stderr;
    let is_excuse = |line: &str| {
        excuses.iter().any(|it| line.starts_with(&format!("devshadow: warning: {it}")))
    };
    assert!(said.lines().all(is_excuse), "{said}");
    assert!(!said.is_empty() || total(case, "signal-launching") >= 32);
    Ok(())
}

/// The program finds the driver's functions with `dlsym`, which only `devshadow run` sees.
fn contexts_are_read_or_warned_of(case: &Case) -> Tested {
    build_scenarios(case, "", "");
    let under_run =
        |name| case.under_run(&format!("--dump run-{name}.json"), &format!("app {name}"));
    let [own, destroyed, reset, seen @ ..] = case.run([
        scenario(case, "own-context"),
        scenario(case, "destroyed-context"),
        scenario(case, "driver-reset"),
        under_run("own-context"),
        under_run("destroyed-context"),
        under_run("driver-reset"),
    ])?;
    own.passed();
    seen.into_iter().for_each(|output| _ = output.passed());
    for (output, dump, values) in
        [(destroyed, "destroyed-context", json!([32])), (reset, "driver-reset", json!([]))]
    {
        output.exits(0).says("warning: the values on device 0 are lost");
        let hits = summed(case, &format!("{dump}.json"), "hits");
        assert_eq!((&hits["values"], hits["missing"].is_string()), (&values, true));
    }
    let totals = ["own-context", "run-own-context", "run-destroyed-context", "run-driver-reset"];
    assert_eq!(totals.map(|dump| total(case, dump)), [48, 48, 48, 32]);
    Ok(())
}

fn kernels_and_captures_go_on(case: &Case) -> Tested {
    case.compile("counted.cu", "counted.o", "-DMORE");
    case.compile("counted.cu", "idle.o", r#"-DKERNEL=idle_kernel '-DVARIABLE="idle"'"#);
    case.compile("bystander.cu", "main.o", "");
    case.link_with_library("", "idle.o counted.o main.o", "app");
    let trips = if backend() == Backend::StandIn { 1 } else { 10_000_000 };
    let run = |name: &str| case.program(&format!("app {name} {trips}"));
    let dumped = |name| {
        run(name).env("DEVSHADOW_DUMP", format!("{name}.json")).env("DEVSHADOW_TIMEOUT", "0.2")
    };
    let [exit, read, bounded, callback, preloaded, capture] = case.run([
        run("exit").env("DEVSHADOW_TIMEOUT", "inf"),
        run("read"),
        dumped("exit"),
        run("callback").env("DEVSHADOW_TIMEOUT", "0.2"),
        case.under_run("--dump run.json --timeout 0.2", &format!("app exit {trips}")),
        dumped("capture"),
    ])?;
    exit.passed().says("not waited for");
    read.passed().says("not waited for");
    callback.exits(0).says("called with 1").says("not waited for");
    for (output, dump) in [(bounded, "exit.json"), (preloaded, "run.json")] {
        output.exits(0).says("not waited for").says("a kernel has not ended");
        let started = summed(case, dump, "started");
        assert_eq!(
            json!([started["values"], started["missing"], summed(case, dump, "hits")["values"]]),
            json!([[1], "it was read while a kernel was still running", [32]])
        );
    }
    capture.exits(0).says("passed").says("a stream capture has not ended");
    assert_eq!(summed(case, "capture.json", "hits").get("missing"), None);
    Ok(())
}

fn a_projects_own_wrapper_runs_too(case: &Case) -> Tested {
    case.compile("own_wrapper.cpp", "hook.o", "");
    let hook = format!(
        "hook.o -Wl,--wrap={}LaunchKernel",
        if case.mode.language == Cuda { "cuda" } else { "hip" }
    );
    build_scenarios(case, "", &hook);
    case.compile("pinned.cu", "pinned.o", "-fplugin-arg-devshadow-pinned=made");
    case.link_with_library("", &format!("pinned.o {hook}"), "pinned");
    let [exit, resets, pinned] =
        case.run([scenario(case, "exit"), scenario(case, "resets"), case.program("pinned")])?;
    exit.exits(3).says("own hook: 32 threads");
    resets.passed().says("own hook: 20 threads");
    pinned.passed().says("own hook: 4 threads");
    assert_eq!([total(case, "exit"), total(case, "resets")], [32, 30]);
    Ok(())
}

fn threads_load_and_unload(case: &Case) -> Tested {
    build_library(case, r#"'-DVARIABLE="stays"'"#, "");
    case.build(case.cmd("mv").args("libcounted.so libstays.so"));
    // The stand-in holds its lock while it loads code, so only one of its threads may do that. A
    // pinned variable has the code loaded by whichever thread launches next.
    let (threads, flags) = match backend() {
        Backend::StandIn => (1, ""),
        _ => (2, "-fplugin-arg-devshadow-pinned=bins -DMORE"),
    };
    build_library(case, flags, "");
    case.build(case.cmd("cp").args("libcounted.so libsecond.so"));
    case.compile("reloads.cpp", "main.o", "");
    case.link_with_library("", "main.o", "app");
    let words = format!("app 10 {}", ["./libcounted.so", "./libsecond.so"][..threads].join(" "));
    let runs = [
        case.program(&words).env("DEVSHADOW_DUMP", "linked.json"),
        case.under_run("--dump run.json", &words),
    ];
    for (output, dump) in case.run(runs)?.into_iter().zip(["linked", "run"]) {
        output.passed().says(&format!(
            "stays {}\n",
            summed(case, &format!("{dump}.json"), "stays")["values"][0]
        ));
        assert_eq!(total(case, dump), threads as u64 * 320);
    }
    Ok(())
}

fn launches_on_other_devices_are_seen(case: &Case) {
    case.compile("counted.cu", "counted.o", "");
    case.compile("scenarios.cpp", "main.o", "-DHAS_MULTI_DEVICE");
    case.link_with_library("", "main.o counted.o", "app");
    let names = ["multi-device", "other-stream"].into_iter();
    for name in names.chain((case.mode.language != Cuda).then_some("by-pointer")) {
        scenario(case, name).env("STAND_IN_DEVICES", "3").run().passed();
        assert_eq!(total(case, name), 32, "{name}");
    }
}

fn a_tool_can_stand_anywhere(case: &Case) {
    case.compile("tool.c", "tool.o", "");
    build_scenarios(case, "-DMORE", "tool.o");
    case.link_with_library("", "tool.o main.o counted.o", "first");
    for program in ["app", "first"] {
        let printed = case.program(program).arg("graph").succeeds().stdout;
        assert_eq!(printed, "tool: a unit with 6\npassed\ntool: 32 at point 0\n");
    }
}
