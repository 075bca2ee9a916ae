//! Callbacks around each launch, and a reading after each.

use harness::{Case, Mode, Suite, Tested};
use serde_json::json;

pub fn add(suite: &mut Suite) {
    let each_runtime = |mode: Mode| mode.is_newest() && mode.is_distinct() && !mode.rdc;
    suite.anywhere("launches::all", each_runtime, each_launch_is_told_and_read);
}

fn each_launch_is_told_and_read(case: &Case) -> Tested {
    for (program, flags) in [("tool", ""), ("app", "-DNO_TOOL")] {
        case.compile("launches.cu", "app.o", flags);
        case.link_with_library("", "app.o", program);
    }
    let [linked, preloaded, by_variable, by_flag] = case.run([
        case.program("tool"),
        case.under_run("", "tool"),
        case.program("app").env("DEVSHADOW_DUMP", "0.json").env("DEVSHADOW_EACH_LAUNCH", "1"),
        case.under_run("--each-launch --dump 1.json", "app"),
    ])?;
    let told = "1 first 2x1 by 5: status 0, hits 10\n\
        2 second 1x1 by 3 own: status 0, hits 60\n\
        3 first 1x1 by 7 own captured: status 0, hits 0\n\
        4 - 0x0 by 0 own replay: status 0, hits 28\npassed\n";
    assert_eq!([linked, preloaded].map(|it| it.passed().stdout), [told; 2]);
    for (output, dump) in [(by_variable, "0.json"), (by_flag, "1.json")] {
        output.passed();
        let values = |flags: &str, name: &str| {
            let shown = case.devshadow("show --json").args(flags).arg(dump).succeeds().json();
            let rows = shown["variables"].as_array().unwrap().iter();
            let rows = rows.filter(|row| row["name"] == name && row["kernel"].is_string());
            json!(Vec::from_iter(rows.map(|it| [&it["launch"], &it["kernel"], &it["values"][0]])))
        };
        let after = |[a, b, c, d]: [u64; 4]| {
            json!([[1, "first", a], [2, "second", b], [4, "(graph)", c], [5, "first", d]])
        };
        assert_eq!(values("--changes", "hits"), after([10, 30, 7, 4]));
        assert_eq!(values("", "latest"), after([1, 2, 1, 1]));
        let by_kernel = json!([[null, "first", 14], [null, "second", 30], [null, "(graph)", 7]]);
        assert_eq!(values("--changes --sum", "hits"), by_kernel);
        assert_eq!(crate::runtime::summed(case, dump, "hits")["values"], json!([51]));
    }
    Ok(())
}
