//! The run-time library: its API and the last read.

use harness::{Case, Cmd, Cuda, Mode, Output, Suite, Tested};
use serde_json::{Value, json};

pub fn add(suite: &mut Suite) {
    let each_runtime = |mode: Mode| mode.is_newest() && mode.is_distinct() && !mode.rdc;
    let each_style = move |mode: Mode| {
        each_runtime(mode) || mode.is_plain() || mode.is_newest() && mode.cuda == "12.6" && mode.rdc
    };
    let each_language = |mode: Mode| mode.is_newest() && mode.is_plain();
    for (name, flags) in [("static", ""), ("shared", "-DSHARED_RUNTIME")] {
        // The stand-in is always a shared library.
        let differs = move |mode: Mode| {
            each_runtime(mode)
                && (flags.is_empty() || harness::backend() != harness::Backend::StandIn)
        };
        suite.anywhere(&format!("runtime::totals_{name}"), differs, move |case| {
            totals_are_exact(case, flags)
        });
        suite.anywhere(&format!("runtime::reloads_{name}"), differs, move |case| {
            nothing_is_lost_in_unloads(case, flags)
        });
    }
    suite.anywhere("runtime::api", each_style, the_api_works_from_c);
    suite.anywhere("runtime::large_unit", each_style, a_large_unit_lists_its_own_addresses);
    suite.anywhere("runtime::late", each_language, a_manifest_is_read_when_it_is_first_needed);
    suite.without_gpu("runtime::idle", each_language, an_idle_program_starts_no_driver);
    suite.without_gpu("runtime::devices", each_language, only_used_devices_are_read);
    suite.without_gpu("runtime::failures", each_language, any_call_may_fail);
    suite.without_gpu("runtime::one_copy", each_language, a_dump_takes_one_copy_and_leaks_nothing);
    suite.without_gpu("runtime::exports", Mode::is_main, the_library_defines_what_the_flags_name);
    for sanitizer in ["address", "thread"] {
        suite.without_gpu(&format!("runtime::{sanitizer}_sanitizer"), each_language, move |case| {
            is_clean_under(case, sanitizer)
        });
    }
}

fn a_large_unit_lists_its_own_addresses(case: &Case) -> Tested {
    let source = r#"__global__ void k() { pass_counters(600); PASS_MADE(int, "@wide = addrspace(4) global i32 9"); }
        int main() {
          k<<<1, 1>>>();
          EXPECT_OK(GPU(DeviceSynchronize)());
          static devshadow_variable all[601];
          size_t count;
          devshadow_snapshot *snapshot;
          EXPECT_OK(devshadow_list(all, 601, &count));
          EXPECT_EQ(count, 601);
          EXPECT_OK(devshadow_snapshot_create(nullptr, 0, DEVSHADOW_CURRENT_DEVICE, &snapshot));
          EXPECT_OK(devshadow_snapshot_take(snapshot, nullptr));
          for (size_t i = 0; i < count; ++i)
            EXPECT_EQ(*(const int *)devshadow_snapshot_value(snapshot, i), all[i].name[0] == 'c' ? atoi(all[i].name + 1) : 9);
          return passed();
        }"#;
    case.build(case.cc_own("", "app.cu", source).args("-w -c"));
    case.link_with_library("", "app.o", "app");
    let traced = case.program("app").env("STAND_IN_TRACE", "1");
    let outputs =
        case.run([traced, case.under_run("--dump dump.json", "app")])?.map(Output::passed);
    if harness::backend() == harness::Backend::StandIn {
        outputs[0].stderr.find("copy of 4800 bytes").expect("the table is read");
    }
    assert_eq!(summed(case, "dump.json", "c599")["values"], json!([599]));
    Ok(())
}

/// Launches count from the start, even if nothing asks for variables until they are over.
fn a_manifest_is_read_when_it_is_first_needed(case: &Case) -> Tested {
    let source = r#"__global__ void k() { ADD(PASS_MADE(u64, "@hits = addrspace(1) global i64 0"), 1); }
        static void report(devshadow_point, int device, void *) {
          devshadow_variable hits;
          size_t copies;
          u64 value = 0;
          EXPECT_OK(devshadow_find("hits", &hits, 1, &copies));
          EXPECT_OK(devshadow_read(hits.handle, 0, sizeof value, &value, device, nullptr));
          printf("%llu hits\n", value);
        }
        int main(int count, char **arguments) {
          k<<<1, 5>>>();
          if (count > 1 && *arguments[1] == 'c')
            EXPECT_OK(devshadow_add_last_read(report, nullptr));
          if (count > 1 && *arguments[1] == 'd')
            setenv("DEVSHADOW_DUMP", "dump.json", 1);
          return passed();
        }"#;
    case.build(case.cc_own("", "app.cu", source).arg("-c"));
    case.link_with_library("", "app.o", "app");
    // A damaged manifest shows whether it is read.
    case.build(case.cmd("objcopy").args("--dump-section .devshadow=record app"));
    let mut record = case.read("record");
    record[0] = b'?';
    case.write("record", record);
    case.build(case.cmd("objcopy").args("--update-section .devshadow=record app broken"));
    let programs = ["app callback", "app dump", "broken", "broken dump"];
    let [callback, dump, unasked, asked] = case.run(programs.map(|it| case.program(it)))?;
    callback.passed().says("5 hits");
    [dump, unasked].into_iter().for_each(|it| _ = it.passed());
    assert_eq!(summed(case, "dump.json", "hits")["values"], json!([5]));
    asked.exits(0).says("variables are left out");
    Ok(())
}

pub fn build_scenarios(case: &Case, compile: &str, link: &str) {
    case.compile("counted.cu", "counted.o", compile);
    case.compile("scenarios.cpp", "main.o", "");
    case.link_with_library("", &format!("main.o counted.o {link}"), "app");
}

pub fn scenario(case: &Case, name: &str) -> Cmd {
    case.program("app").arg(name).env("DEVSHADOW_DUMP", format!("{name}.json"))
}

/// A variable's row in `devshadow show --sum`.
pub fn summed(case: &Case, dumps: &str, name: &str) -> Value {
    let output = case
        .cmd("sh")
        .arg("-c")
        .arg(format!("\"$0\" show --sum --json {dumps}"))
        .arg(case.product("devshadow"))
        .run();
    let is_whole = !output.stdout.contains("\"missing\"");
    let shown = output.exits((!is_whole).into()).json();
    let mut rows = shown["variables"].as_array().unwrap().iter();
    rows.find(|row| row["name"] == name).unwrap_or_else(|| panic!("no `{name}` in {shown}")).clone()
}

pub fn total(case: &Case, dump: &str) -> u64 {
    summed(case, &format!("{dump}.json"), "hits")["values"][0].as_u64().unwrap()
}

fn totals_are_exact(case: &Case, link: &str) -> Tested {
    const TOTALS: [(&str, u64); 10] = [
        ("exit", 32),
        ("resets", 30),
        ("threads", 8 * 100 * 32),
        ("late", 39),
        ("per-thread", 32),
        ("extended", 32),
        ("cooperative", 32),
        ("graph", 32),
        ("fault", 5),
        ("fork", 41),
    ];
    build_scenarios(case, "", link);
    let programs = std::array::from_fn::<_, 11, _>(|index| match TOTALS.get(index) {
        Some(("fork", _)) => scenario(case, "fork").env("DEVSHADOW_DUMP", "fork-%p.json"),
        Some((name, _)) => scenario(case, name),
        None => scenario(case, "hide-devices"),
    });
    let [exit, others @ ..] = case.run(programs)?;
    exit.exits(3);
    others.into_iter().for_each(|output| _ = output.passed());
    for (name, expected) in TOTALS {
        assert_eq!(total(case, &format!("{name}*")), expected, "{name}");
    }
    assert!(summed(case, "fault.json", "hits")["missing"].as_str().unwrap().contains("error 7"));
    assert_eq!(summed(case, "fork-*.json", "hits")["copies"], 2);
    assert!(!case.has("hide-devices.json"));
    Ok(())
}

pub fn build_library(case: &Case, compile: &str, link: &str) {
    case.compile(
        "counted.cu",
        "library.o",
        &format!("-DLIBRARY -DKERNEL=library_kernel {compile}"),
    );
    case.link_with_library("", &format!("library.o -shared {link}"), "libcounted.so");
}

/// Two programs, `with` and `without`, that each load, use and unload a library again and again.
pub fn build_reloads(case: &Case, compile: &str, link: &str) {
    build_library(case, compile, link);
    case.compile("reloads.cpp", "main.o", "");
    // One host has the library; the other, like Python, leaves each load to bring its own.
    case.link_with_library("", "main.o", "with");
    let keeps_stand_in = if harness::backend() == harness::Backend::StandIn {
        case.runtime_flags(true)
    } else {
        String::new()
    };
    case.build(case.cmd("g++").args("main.o -o without -Wl,--no-as-needed").args(&keeps_stand_in));
}

fn nothing_is_lost_in_unloads(case: &Case, link: &str) -> Tested {
    build_reloads(case, "", link);
    let outputs = case.run(
        ["with", "without"]
            .map(|host| case.program(host).env("DEVSHADOW_DUMP", format!("{host}.json"))),
    )?;
    outputs.into_iter().for_each(|output| _ = output.passed());
    assert_eq!([total(case, "with"), total(case, "without")], [3200, 3200]);
    Ok(())
}

fn build_api(case: &Case, flags: &str) {
    case.compile("counted.cu", "first.o", "-DLIBRARY -DMORE");
    case.compile("counted.cu", "second.o", "-DKERNEL=second_kernel");
    build_library(case, r#"'-DVARIABLE="loaded"'"#, "");
    case.build(case.host_compiler("gcc").args("-std=c99 -c -o main.o").arg(case.source("api.c")));
    case.link_with_library("", &format!("main.o first.o second.o {flags}"), "api");
}

fn the_api_works_from_c(case: &Case) -> Tested {
    build_api(case, "");
    let runs = [
        case.program("api"),
        case.program("api").env("STAND_IN_ROCM", "7"),
        case.under_run("", "api"),
    ];
    let expected =
        format!("at exit on device 0: {}\n", if case.mode.language == Cuda { 4 } else { 36 });
    for api in case.run(runs.map(|run| run.env("STAND_IN_DEVICES", "2")))? {
        api.passed().says(&expected).never_says("device 1");
    }
    Ok(())
}

fn an_idle_program_starts_no_driver(case: &Case) {
    build_scenarios(case, "", "");
    scenario(case, "idle")
        .env("STAND_IN_TRACE", "1")
        .run()
        .passed()
        .says("variable hits")
        .never_says("driver started");
    assert!(!case.has("idle.json"));
}

fn only_used_devices_are_read(case: &Case) {
    build_scenarios(case, "", "");
    let run = scenario(case, "two-of-three")
        .env("STAND_IN_DEVICES", "3")
        .env("STAND_IN_TRACE", "1")
        .run();
    run.passed().never_says("context on device 0");
    let shown = case.devshadow("show --json two-of-three.json").succeeds().json();
    let by_device: Vec<_> = shown["variables"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["device"], row["values"]]))
        .collect();
    assert_eq!(by_device, [json!([1, [10]]), json!([2, [20]])]);
}

/// Whichever call fails, the program ends well, and the dump is right or says that it is not.
fn any_call_may_fail(case: &Case) {
    build_scenarios(case, "-DMORE", "");
    let mut failed = std::collections::BTreeSet::new();
    for call in 1.. {
        case.write("careless.json", "");
        let run = scenario(case, "careless")
            .env("STAND_IN_FAIL", call.to_string())
            .env("STAND_IN_TRACE", "1")
            .run()
            .exits(0);
        let Some((_, after)) = run.stderr.split_once("failing ") else { break };
        let name = after.lines().next().unwrap().to_owned();
        let hits = summed(case, "careless.json", "hits");
        let is_right = run.stdout.contains(&format!("launched {}\n", hits["values"][0]));
        assert!(
            is_right || hits["missing"].is_string(),
            "call {call}, {name}: {hits} after {}",
            run.stdout
        );
        failed.insert(name);
    }
    assert!(
        ["GetDevice", "Malloc", "LaunchKernel", "MemcpyAsync", "GetSymbolAddress"]
            .iter()
            .all(|name| failed.contains(*name)),
        "{failed:?}"
    );

    scenario(case, "resets").env("STAND_IN_FAIL", "MemcpyAsync").run().passed();
    case.devshadow("show resets.json")
        .run()
        .exits(1)
        .says("missing")
        .says("injected failure")
        .says("could not be read");
}

fn a_dump_takes_one_copy_and_leaks_nothing(case: &Case) {
    build_scenarios(case, "-DMORE", "");
    let run = scenario(case, "graph")
        .env("STAND_IN_TRACE", "1")
        .run()
        .passed()
        .says("with 0 allocations");
    // The table of addresses, all that was gathered, and the one variable too large for that.
    assert_eq!(run.stderr.matches("copy of").count(), 3, "{}", run.stderr);
    let value = |name| {
        let row = summed(case, "graph.json", name);
        json!([row["type"], row["values"]])
    };
    assert_eq!(value("odd"), json!(["u8", [97, 98, 99]]));
    assert_eq!(value("scale"), json!(["f32", [0.5]]));
    assert_eq!(value("pair")[1], json!([1, 2.5]));
}

fn the_library_defines_what_the_flags_name(case: &Case) {
    use devshadow_formats::abi;
    case.devshadow("install prefix").succeeds();
    let listing = case
        .cmd("nm")
        .args("-g --defined-only -j prefix/lib/libdevshadow_runtime.a")
        .succeeds()
        .stdout;
    let is_internal =
        |name: &&str| name.starts_with("__devshadow_cell_") || *name == "__devshadow_personality";
    let mut defined: Vec<_> = listing
        .lines()
        .filter(|name| !name.is_empty() && !name.ends_with(':') && !is_internal(name))
        .collect();
    let flags =
        case.devshadow("flags --link --coverage --feedback --sanitize=address").succeeds().stdout;
    let wrapped = flags.split([' ', ',', '\n']).filter_map(|it| it.strip_prefix("--wrap="));
    let wrappers = wrapped.map(|name| format!("__wrap_{name}"));
    let mut expected: Vec<_> = abi::EXPORTED
        .iter()
        .chain([&abi::LIBRARY_NEEDED])
        .map(|name| name.to_string())
        .chain(wrappers)
        .collect();
    defined.sort_unstable();
    expected.sort_unstable();
    assert_eq!(defined, expected);
}

/// The sanitizer sees the library's allocations, copies and locks, though not its plain loads and stores.
fn is_clean_under(case: &Case, sanitizer: &str) {
    let flags = format!("-fsanitize={sanitizer}");
    build_api(case, &flags);
    build_scenarios(case, "-DMORE", &flags);
    case.compile("reloads.cpp", "reloads.o", "");
    case.link_with_library("", &format!("reloads.o {flags}"), "reloads");
    for program in ["api", "app threads", "app resets", "reloads"] {
        let run = case
            .program(program)
            .env("DEVSHADOW_DUMP", "dump.json")
            .env("STAND_IN_DEVICES", if case.mode.language == Cuda { "2" } else { "1" });
        run.run().passed().never_says("Sanitizer");
    }
}
