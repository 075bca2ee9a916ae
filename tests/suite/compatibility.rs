//! What earlier releases stored must still open. The files in `tests/samples` never change.

use devshadow_formats::dump::Dump;
use devshadow_formats::manifest::Manifest;
use harness::{Case, Mode, Suite, root};
use serde_json::json;

use crate::runtime::summed;

pub fn add(suite: &mut Suite) {
    suite.without_gpu("compatibility::version_1", Mode::is_main, version_1_opens_whole);
    suite.without_gpu("compatibility::version_2", Mode::is_main, version_2_opens_whole);
    suite.without_gpu("compatibility::version_3", Mode::is_main, version_3_opens_whole);
}

fn copy_samples(case: &Case, version: &str) {
    let folder = root().join("tests/samples").join(version);
    case.cmd("cp").arg("-r").arg(folder.join(".")).arg(".").succeeds();
}

fn version_1_opens_whole(case: &Case) {
    copy_samples(case, "v1");
    // Writing a file back shows that no field of it was passed over.
    let as_json = |file| serde_json::from_slice::<serde_json::Value>(&case.read(file)).unwrap();
    let mut manifest =
        serde_json::to_value(Manifest::from_json(&case.read("manifest.json")).unwrap()).unwrap();
    let mut dump = serde_json::to_value(Dump::from_json(&case.read("dump.json")).unwrap()).unwrap();
    // The profile's two variables are now among the others.
    let moved = manifest["variables"].as_array_mut().unwrap().split_off(5);
    for (variable, role) in moved.iter().zip(["slots", "layout"]) {
        assert_eq!(variable["name"], format!("__devshadow_{role}"));
        manifest["profile"][format!("{role}_symbol")] = variable["symbol"].clone();
    }
    (manifest["version"], dump["version"]) = (json!(1), json!(1));
    assert_eq!([manifest, dump], ["manifest.json", "dump.json"].map(as_json));
    assert_eq!(summed(case, "dump.json", "hits")["values"], json!([30]));

    case.devshadow("inspect unit.o").succeeds().says("hits__static__sample").says("pinned");
    the_object_is_refused(case);
}

/// An object is a build product. It can still be looked at, but not run.
fn the_object_is_refused(case: &Case) {
    case.devshadow("check unit.o").succeeds();
    case.write("main.c", "int main(void) {}\n");
    case.devshadow("cc gcc -c main.c").succeeds();
    case.link_with_library("", "main.o unit.o", "app");
    let said = case.program("app").run().exits(1).stderr;
    let named = said.strip_prefix("devshadow: error: ").and_then(|it| {
        it.strip_suffix(" was compiled by another release of devshadow\n  help: rebuild it\n")
    });
    assert!(named.is_some_and(|source| source.ends_with(".cu")), "{said}");
}

/// A dump of version 2, and the first trace and saved run. The manual's examples wrote them on a GPU.
fn version_2_opens_whole(case: &Case) {
    const READINGS: &str = "\
UNIT    DEVICE  READ AT   KERNEL             TYPE  VARIABLE         LABEL      VALUE
app.cu  0       launch 1  triage(int*, int)  u64   block_counts[0]  app.cu:7     128
                                                   block_counts[1]  app.cu:9     100
                                                   block_counts[2]  app.cu:11     25
                                                   block_counts[3]  app.cu:12    100
                                                   block_counts[4]  app.cu:13    128
app.cu  0       launch 1  triage(int*, int)  u64   count_step                      1
app.cu  0       exit                         u64   block_counts[0]  app.cu:7     128
                                                   block_counts[1]  app.cu:9     100
                                                   block_counts[2]  app.cu:11     25
                                                   block_counts[3]  app.cu:12    100
                                                   block_counts[4]  app.cu:13    128
app.cu  0       exit                         u64   count_step                      1
";
    const RECORDS: &str = "\
STREAM  LAUNCH  KERNEL    THREAD  SQUARE
events       1  kernel()       0       0
events       1  kernel()       1       1
events       1  kernel()       2       4
";
    const COVERAGE: &str = "\
File               Host lines  Device lines  Host branches  Device branches
/project/clamp.cu  8/9  88.8%    5/6  83.3%     1/2  50.0%       1/2  50.0%
Total              8/9  88.8%    5/6  83.3%     1/2  50.0%       1/2  50.0%

9 of 10 lines ran (90.0%); a line of both sides counts as the device's.
";
    copy_samples(case, "v2");
    for (command, shown) in [
        ("show launches.json", READINGS),
        ("show events.trace", RECORDS),
        ("cov --load saved-run", COVERAGE),
    ] {
        let output = case.devshadow(command).succeeds();
        assert_eq!((&*output.stdout, &*output.stderr), (shown, ""));
    }
}

/// A manifest and saved runs of version 2.
fn version_3_opens_whole(case: &Case) {
    const COVERAGE: &str = "\
File                         Host lines  Device lines  Host branches  Device branches    Host MC/DC  Device MC/DC  Missing
/project/like_llvm/app.cu  15/15 100.0%  14/15  93.3%   37/46  80.4%     34/44  77.2%  10/19  52.6%  11/19  57.8%  device 13
/project/lines/app.cu      10/14  71.4%  23/33  69.6%              -                -             -             -  device 12-32, 43; host 23-25, 37
Total                      25/29  86.2%  37/48  77.0%   37/46  80.4%     34/44  77.2%  10/19  52.6%  11/19  57.8%

47 of 62 lines ran (75.8%); a line of both sides counts as the device's.
Left out as dependencies: 2 files of library. To count them, add `--include '*'`.
";
    copy_samples(case, "v3");
    let manifest = Manifest::from_json(&case.read("manifest.json")).unwrap();
    assert_eq!(manifest.to_json().as_bytes(), case.read("manifest.json"));
    the_object_is_refused(case);
    let report =
        case.devshadow("cov --load templates-run --load decisions-run --show-missing").succeeds();
    assert_eq!((&*report.stdout, &*report.stderr), (COVERAGE, ""));
}
