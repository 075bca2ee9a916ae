//! Streams: records to a callback and to a trace, and what reads a trace.

use std::collections::BTreeMap;

use harness::{Case, Cmd, Cuda, Mode, Suite, Tested, root};
use serde_json::json;

pub fn add(suite: &mut Suite) {
    let each_runtime = |mode: Mode| mode.is_newest() && mode.is_distinct() && !mode.rdc;
    suite.anywhere("streams::callback", Mode::is_plain, a_callback_gets_every_record_in_order);
    suite.anywhere("streams::losses", each_runtime, no_loss_is_silent_and_no_wait_endless);
    suite.anywhere("streams::trace", Mode::is_main, a_trace_equals_what_the_host_works_out);
    suite.anywhere(
        "streams::units",
        |mode| mode.is_newest() && mode.is_distinct(),
        units_share_a_buffer,
    );
    suite.anywhere(
        "streams::tracer",
        |mode| mode.is_plain() && mode.language == Cuda,
        the_example_traces_memory,
    );
    suite.anywhere("streams::unloads", each_runtime, nothing_is_lost_in_unloads);
    suite.without_gpu("streams::files", Mode::is_main, a_cut_trace_reads_and_says_so);
    suite.without_gpu("streams::other_tools", Mode::is_main, duckdb_and_numpy_read_a_trace);
}

fn build(case: &Case, flags: &str) {
    case.compile("streamed.cu", "app.o", flags);
    case.link_with_library("", "app.o", "app");
}

/// The long scenarios make over 100 times as much as this buffer holds.
fn scenario(case: &Case, name: &str) -> Cmd {
    case.program("app").arg(name).env("DEVSHADOW_BUFFER", "64K").env("STAND_IN_DEVICES", "2")
}

fn a_callback_gets_every_record_in_order(case: &Case) -> Tested {
    build(case, "");
    let small = |name| scenario(case, name);
    let outputs = case.run([
        small("long"),
        small("sizes"),
        small("graph"),
        small("concurrent"),
        small("reset"),
        small("devices"),
        small("removed"),
        case.program("app long"),
        case.program("app concurrent"),
        case.under_run("--buffer 1M", "app graph"),
    ])?;
    outputs.into_iter().for_each(|output| _ = output.passed());
    Ok(())
}

fn no_loss_is_silent_and_no_wait_endless(case: &Case) -> Tested {
    build(case, "");
    let [dropped, stuck, faulted] = case.run([
        scenario(case, "drop").env("DEVSHADOW_WHEN_FULL", "drop").env("DEVSHADOW_TRACE", "drop"),
        scenario(case, "stuck").env("DEVSHADOW_TIMEOUT", "1"),
        scenario(case, "fault").env("DEVSHADOW_TRACE", "fault"),
    ])?;
    let dropped = dropped.exits(0);
    let count = dropped.stdout.strip_prefix("lost ").unwrap().strip_suffix("\npassed\n").unwrap();
    let message = format!("{count} records of `events` on device 0 are lost");
    dropped.says(&message);
    case.devshadow("show --top 1 drop").run().exits(1).says(&message);
    stuck
        .exits(0)
        .says("passed")
        .says("are lost: the buffer was full, and its reader took nothing");
    faulted.exits(0).says("passed");
    case.devshadow("show --top 1 fault").run().exits(1).says("may be lost");
    Ok(())
}

/// For each launch and thread, its steps and checks in order.
type Walks = BTreeMap<(u32, u32), Vec<[u32; 2]>>;

/// What `diverge` in streamed.cu appends, given the number of threads of each launch.
fn worked_out(launches: &[u32]) -> Walks {
    let mut walks = Walks::new();
    for (&threads, launch) in launches.iter().zip(1..) {
        for (thread, step) in
            (0..threads).flat_map(|it| (0..it * 7 % 50).map(move |step| (it, step)))
        {
            let check = if (thread + step) % 3 == 0 { !step } else { thread * step };
            walks.entry((launch, thread)).or_default().push([step, check]);
        }
    }
    walks
}

fn walks_in(csv: &str) -> Walks {
    let (heading, lines) = csv.split_once('\n').unwrap();
    assert_eq!(heading, "process,device,unit,stream,launch,kernel,thread,step,salt,check");
    let mut walks = Walks::new();
    for line in lines.lines() {
        let cells = Vec::from_iter(line.split(','));
        let [launch, thread, step, salt, check] =
            [4, 6, 7, 8, 9].map(|at| cells[at].parse().unwrap());
        assert_eq!((cells[3], cells[5], salt), ("events", "diverge(unsigned int)", launch));
        walks.entry((launch, thread)).or_default().push([step, check]);
    }
    walks
}

fn traced(case: &Case, trace: &str, status: i32) -> Walks {
    let shown = case.devshadow("show --csv").arg(trace).run().exits(status).stdout;
    // The columns of the other streams follow, and are empty.
    let lines = shown.lines().map(|line| Vec::from_iter(line.split(',').take(10)).join(",") + "\n");
    walks_in(&lines.collect::<String>())
}

const LONG: [u32; 1] = [300 * 64];
const SHORT: [u32; 2] = [45, 1024];

fn a_trace_equals_what_the_host_works_out(case: &Case) -> Tested {
    build(case, "-DNO_TOOL");
    case.link("app.o", "plain");
    let [unheard, unlinked, killed, whole @ ..] = case.run([
        scenario(case, "long"),
        case.program("plain long"),
        scenario(case, "kill").env("DEVSHADOW_TRACE", "kill"),
        scenario(case, "long").env("DEVSHADOW_TRACE", "0"),
        case.under_run("--trace 1 --buffer 64K", "plain long"),
        scenario(case, "reset").env("DEVSHADOW_TRACE", "2"),
        case.under_run("--trace 3", "app reset"),
        scenario(case, "devices").env("DEVSHADOW_TRACE", "4"),
    ])?;
    [unheard, unlinked].into_iter().for_each(|output| _ = output.passed());
    for (index, output) in whole.into_iter().enumerate() {
        output.passed();
        let expected = worked_out(if index < 2 { &LONG } else { &SHORT });
        assert!(traced(case, &index.to_string(), 0) == expected, "trace {index} differs");
    }
    assert!(case.read("0").len() > 100 << 16);
    killed.exits(137);
    assert!(traced(case, "kill", 1) == worked_out(&SHORT));
    Ok(())
}

fn units_share_a_buffer(case: &Case) -> Tested {
    let shared = |is_defined: bool| match case.mode.rdc && !is_defined {
        true => "extern DEVSHADOW_STREAM u64 shared;",
        false => "DEVSHADOW_STREAM u64 shared;",
    };
    for (unit, is_main) in [("one", true), ("two", false)] {
        let main = "void launch_two();\nint main() { launch_one(); launch_two(); }";
        let space = if case.mode.rdc { "" } else { unit };
        let source = format!(
            "#define shared shared{space}\n{}\nstatic DEVSHADOW_STREAM unsigned own;\n\
            __global__ void {unit}() {{ devshadow_append(shared, 5); devshadow_append(own, 6); }}\n\
            void launch_{unit}() {{ {unit}<<<1, {}>>>(); }}\n{}",
            shared(is_main),
            if is_main { 2 } else { 3 },
            if is_main { main } else { "" },
        );
        case.build(case.cc_own("", &format!("{unit}.cu"), &source).arg("-c"));
    }
    case.link_with_library("", "one.o two.o", "app");
    let [linked, preloaded] = case.run([
        case.program("app").env("DEVSHADOW_TRACE", "0"),
        case.under_run("--trace 1", "app"),
    ])?;
    for (output, trace) in [(linked, "0"), (preloaded, "1")] {
        output.exits(0).never_says("warning");
        let shown = case.devshadow("show --json").arg(trace).succeeds().json();
        let records = shown["records"].as_array().unwrap().iter();
        let mut found =
            Vec::from_iter(records.map(|it| format!("{} {}", it["kernel"], it["value"])));
        found.sort();
        let each = [("one", 5, 2), ("one", 6, 2), ("two", 5, 3), ("two", 6, 3)];
        assert_eq!(
            found,
            each.map(|(it, value, count)| vec![format!("\"{it}()\" {value}"); count]).concat()
        );
    }
    case.devshadow("check app").succeeds();
    let listed = case.devshadow("inspect --json app").succeeds().json();
    let is_own = |it: &&serde_json::Value| it["name"] == "own" && it["kind"] == "stream";
    assert_eq!(listed["variables"].as_array().unwrap().iter().filter(is_own).count(), 2);
    Ok(())
}

fn nothing_is_lost_in_unloads(case: &Case) -> Tested {
    crate::runtime::build_reloads(case, "-DSTREAMED", "");
    let traced = |host| case.program(host).arg("5").env("DEVSHADOW_TRACE", format!("{host}.trace"));
    let outputs = case.run([
        traced("with"),
        traced("without"),
        case.under_run("--trace run.trace", "without 5"),
    ])?;
    for (output, trace) in outputs.into_iter().zip(["with.trace", "without.trace", "run.trace"]) {
        output.passed();
        assert_eq!(crate::runtime::summed(case, trace, "threads")["values"], json!([5 * 32]));
    }
    Ok(())
}

fn the_example_traces_memory(case: &Case) -> Tested {
    let source = "__global__ void copy(int *in, int *out) {\n\
        int value = in[THREAD_INDEX];\nout[2 * THREAD_INDEX] = value;\n}\n\
        int main() { int *p; GPU(Malloc)((void **)&p, 64); copy<<<1, 3>>>(p, p + 4); printf(\"%zu\", (size_t)p); }";
    let compile = case.cc_own("", "copy.cu", source).arg(case.plugin_flag("memory-trace.so"));
    case.build(compile.args("-gline-tables-only -c -o app.o"));
    case.link_with_library("", "app.o", "app");
    let [app] = case.run([case.program("app").env("DEVSHADOW_TRACE", "trace")])?;
    let start: u64 = app.exits(0).stdout.parse().unwrap();
    let shown = case.devshadow("show --csv trace").succeeds().stdout;
    let mut lines = Vec::from_iter(shown.lines().map(|line| line.split_once(',').unwrap().1));
    let heading = "device,unit,stream,launch,kernel,address,site,site_label,thread,size,is_store";
    assert_eq!(lines.remove(0), heading);
    lines.sort_unstable();
    let line = |(site, thread): (u64, u64)| {
        let (address, line) = (start + site * 16 + thread * 4 * (site + 1), site + 4);
        format!(
            "0,copy.cu,accesses,1,\"copy(int*, int*)\",{address},{site},copy.cu:{line},{thread},4,{site}"
        )
    };
    assert_eq!(lines, [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2)].map(line));
    Ok(())
}

fn a_cut_trace_reads_and_says_so(case: &Case) {
    build(case, "-DNO_TOOL");
    scenario(case, "devices").run().passed();
    let in_shell = |trace: &str, script: &str, name: &str| {
        let shell =
            case.cmd("bash").arg("-c").arg(script).arg("bash").env("DEVSHADOW_TRACE", trace);
        scenario(case, name).through(shell).succeeds().says("passed")
    };
    in_shell("full", r#"ulimit -f 3000; "$@""#, "long").says("it is cut here");
    case.devshadow("show --top 1 full").run().exits(1).says("the trace is cut");
    let (kept, all) = (traced(case, "full", 1), worked_out(&LONG));
    assert!(kept.len() > 100 && kept.iter().all(|(key, walk)| all[key].starts_with(walk)));
    in_shell("/dev/full", r#""$@""#, "long").says("No space left");
    in_shell("absent/trace", r#""$@""#, "long").says("cannot write the trace");
    // Nothing reads this pipe.
    in_shell(
        "/dev/fd/3",
        r#"exec 3> >(exec sleep 20 >&- 2>&-); DEVSHADOW_TIMEOUT=1 "$@"; kill $!"#,
        "long",
    )
    .says("are lost");
    in_shell("/dev/fd/3", r#"exec 3> >(cat >piped); "$@"; exec 3>&-; wait $!"#, "reset");
    assert!(traced(case, "piped", 0) == worked_out(&SHORT));

    let once = worked_out(&SHORT);
    for _ in 0..2 {
        in_shell("shared", r#""$@"; "$@" & "$@"; wait"#, "reset");
        let lengths = traced(case, "shared", 0).into_values().map(|walk| walk.len());
        assert!(lengths.eq(once.values().map(|walk| 3 * walk.len())));
    }
    scenario(case, "reset")
        .env("DEVSHADOW_TRACE", "t")
        .env("DEVSHADOW_BUFFER", "5")
        .run()
        .says("DEVSHADOW_BUFFER");
    case.devshadow("run --buffer 5 true").run().exits(2);
    case.devshadow("show piped").arg(root().join("tests/samples/v1/dump.json")).run().exits(2);
}

fn duckdb_and_numpy_read_a_trace(case: &Case) {
    build(case, "-DNO_TOOL");
    scenario(case, "long").env("DEVSHADOW_TRACE", "trace").run().passed();
    let all = Vec::from_iter(worked_out(&LONG).into_values().flatten());
    let sum: u64 = all.iter().map(|&[_, check]| u64::from(check)).sum();
    let expected = format!("{} {sum} 1\n", all.len());

    case.devshadow("show --parquet trace.parquet trace").succeeds();
    let query = "import duckdb; print(*duckdb.sql('select count(*), sum(\"check\"), max(launch) \
        from \"trace.parquet\"').fetchall()[0])";
    assert_eq!(case.python(query).succeeds().stdout, expected);
    let read = "import devshadow, sys; all = list(devshadow.read_trace(sys.argv[1]))\n\
        print(sum(len(it.records) for it in all), sum(it.records['check'].sum() for it in all), all[0].launch.number)";
    assert_eq!(case.python(read).arg("trace").succeeds().stdout, expected);
    case.write("cut", &case.read("trace")[..3 << 20]);
    case.python(read).arg("cut").run().exits(1).says("CutTraceError");
    case.python(read).arg("app.o").run().exits(1).says("is not a sound trace");

    let line = case.devshadow("show --parquet again.parquet trace").shell_line();
    case.cmd("script")
        .args("-qec")
        .arg(line)
        .arg("/dev/null")
        .env("TERM", "xterm")
        .succeeds()
        .says("left");
    case.devshadow("show --parquet trace trace").run().exits(1).says("it is also an input");
}
