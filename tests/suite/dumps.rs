//! Dump files: who shares one, what writing it may cost, and `show`.

use harness::{Case, Mode, Suite, root};
use serde_json::json;

use crate::runtime::{build_scenarios, scenario, summed, total};

pub fn add(suite: &mut Suite) {
    suite.without_gpu("dumps::paths", Mode::is_main, dump_paths_are_expanded_or_warned_of);
    suite.without_gpu("dumps::show", Mode::is_main, show_prints_and_adds_up);
    suite.without_gpu("dumps::shared", Mode::is_main, the_processes_of_a_run_share_a_file);
    suite.without_gpu("dumps::harmless", Mode::is_main, a_dump_harms_no_status_and_no_log);
    suite.without_gpu("dumps::flushes", Mode::is_main, replaced_readings_do_not_pile_up);
    suite.thorough(|suite| {
        suite.without_gpu("dumps::large", Mode::is_main, a_large_variable_streams)
    });
}

fn dump_paths_are_expanded_or_warned_of(case: &Case) {
    build_scenarios(case, "", "");
    for rank in ["0", "1"] {
        scenario(case, "resets")
            .env("RANK", rank)
            .env("DEVSHADOW_DUMP", "rank %q{RANK} é.json")
            .run()
            .passed();
    }
    assert_eq!(total(case, "rank*"), 60);
    // A second run replaces the first's dump.
    (0..2).for_each(|_| _ = scenario(case, "resets").run().passed());
    assert_eq!(total(case, "resets"), 30);
    scenario(case, "exit")
        .env("DEVSHADOW_DUMP", "absent/dump.json")
        .run()
        .exits(3)
        .says("warning: cannot write the dump to");
    case.cmd("ls").arg("-A").succeeds().never_says(".tmp");
}

fn show_prints_and_adds_up(case: &Case) {
    let sample =
        String::from_utf8(std::fs::read(root().join("tests/samples/v1/dump.json")).unwrap())
            .unwrap();
    case.write("a.json", sample.replace("\"hits\"", "\"=hits,\\\"x\\\"\""));
    case.write("b.json", format!("\u{feff}{}", sample.replace('\n', "\r\n")));
    case.devshadow("show b.json").succeeds().says("bins[1]").says("reset").never_says("█");
    let line = case.devshadow("show b.json").shell_line();
    case.cmd("script").args("-qec").arg(line).arg("/dev/null").succeeds().says("█");
    case.devshadow("show --csv a.json").succeeds().says(r#""'=hits,""x""",u64,,0,10"#);
    assert_eq!(summed(case, "b.json b.json", "hits")["values"], json!([60]));

    case.write("newer.json", sample.replace("\"version\":1", "\"version\":3"));
    case.write("cut.json", &sample[..sample.len() / 2]);
    case.devshadow("show newer.json").run().exits(1).says("newer.json: error").says("version 3");
    case.devshadow("show cut.json").run().exits(1).says("cut.json: error").says("corrupt");
    case.devshadow("show --json --csv a.json").run().exits(2);
}

/// Runs `script`, in which `"$@"` is the scenario's program.
fn in_shell(case: &Case, dump: &str, script: &str, name: &str) -> harness::Cmd {
    let shell = case.cmd("bash").arg("-c").arg(script).arg("bash").env("DEVSHADOW_DUMP", dump);
    case.program("app").arg(name).through(shell)
}

fn the_processes_of_a_run_share_a_file(case: &Case) {
    build_scenarios(case, "", "");
    for _ in 0..2 {
        in_shell(case, "run.json", r#""$@"; for i in 1 2 3 4; do "$@" & done; wait"#, "resets")
            .succeeds();
        assert_eq!(total(case, "run"), 5 * 30);
    }
    case.devshadow("show run.json").succeeds().says("PROCESS");
    serde_json::from_slice::<serde_json::Value>(&case.read("run.json"))
        .expect("it is one document");

    // A writer that is killed takes only its own reading with it.
    let cut = r#""$@"; truncate -s -20 cut.json; cp cut.json copy.json; "$@"; :"#;
    in_shell(case, "cut.json", cut, "resets").succeeds().says("that reading is lost");
    assert_eq!(total(case, "cut"), 10 + 30);
    case.devshadow("show --csv copy.json")
        .run()
        .exits(1)
        .says("in the middle")
        .says("hits,u64,,0,10");
}

fn a_dump_harms_no_status_and_no_log(case: &Case) {
    build_scenarios(case, "-DMORE", "");
    scenario(case, "exit").run().exits(3);
    for dump in ["/dev/stdout", "log"] {
        in_shell(case, dump, r#"echo earlier >log; "$@" >>log; echo later >>log"#, "resets")
            .succeeds();
        let log = String::from_utf8(case.read("log")).unwrap();
        let documents =
            log.strip_prefix("earlier\n").and_then(|log| log.strip_suffix("passed\nlater\n"));
        case.write("piped.json", documents.expect(&log[..100]));
        assert_eq!(total(case, "piped"), 30);
    }
    let closed_pipe = r#"exec 3> >(:); wait $!; "$@" 2>&3"#;
    in_shell(case, "/dev/stderr", closed_pipe, "exit").run().exits(3);
    in_shell(case, "fifo", r#"mkfifo fifo; "$@""#, "exit")
        .run()
        .exits(3)
        .says("cannot write the dump");

    // There is room for the stand-in's files and two readings, but not for 40.
    let limited = in_shell(case, "limited.json", r#"ulimit -f 400; "$@""#, "many-resets");
    limited.succeeds().says("cannot write the dump").says("too large");
    assert_eq!(total(case, "limited"), 2);
}

fn replaced_readings_do_not_pile_up(case: &Case) {
    case.compile("counted.cu", "counted.o", "-DLIBRARY -DMORE");
    case.compile("flushes.c", "main.o", "");
    case.link_with_library("", "main.o counted.o", "app");
    case.program("app").env("DEVSHADOW_DUMP", "dump.json").run().passed();
    let hits = summed(case, "dump.json", "hits");
    assert_eq!(json!([hits["copies"], hits["values"]]), json!([1, [125]]));
    // Each of the 61 readings takes 140 kB.
    assert!(case.read("dump.json").len() < 3 << 20);
}

fn a_large_variable_streams(case: &Case) {
    let source = "DEVSHADOW_DEVICE unsigned char bytes[8 << 20];\n\
        __global__ void kernel() { bytes[5] = 7; }\nint main() { kernel<<<1, 1>>>(); }";
    case.cc_own("", "large.cu", source).args("-c -o app.o").succeeds();
    case.link_with_library("", "app.o", "app");
    // The first run has the stand-in compile its part.
    case.program("app").succeeds();
    in_shell(case, "dump.json", r#"ulimit -d 100000; "$@""#, "").succeeds().never_says("devshadow");
    for (format, line) in [("", "bytes[5] "), ("--csv", "bytes,u8,,5,7"), ("--sum --json", " 7,")] {
        let script = format!(r#"ulimit -d 20000; "$0" show {format} dump.json | grep -F '{line}'"#);
        case.cmd("bash")
            .args("-o pipefail -c")
            .arg(script)
            .arg(case.product("devshadow"))
            .succeeds()
            .says("7");
    }
}
