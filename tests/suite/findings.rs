//! A finding fails the run, and nothing hides it.

use harness::{Case, Mode, Suite, Tested};
use serde_json::json;

pub fn add(suite: &mut Suite) {
    let plain = |mode: Mode| mode.llvm >= 19 && mode.is_plain() && mode.is_newest();
    let main = move |mode: Mode| plain(mode) && mode.is_main();
    suite.anywhere("findings::status", plain, a_process_with_a_finding_fails);
    suite.anywhere("findings::gathered", main, run_and_cov_gather_what_a_runner_hides);
    suite.anywhere("findings::suppressions", main, only_the_programs_names_are_matched);
    suite.anywhere("findings::names", plain, each_check_has_its_name);
    suite.anywhere("findings::outlined", plain, a_large_kernel_says_the_same);
    suite.without_gpu("findings::sarif", main, sarif_keeps_names_as_text);
    suite.without_gpu("findings::headers", main, only_the_toolchains_headers_are_skipped);
}

const APP: &str = r#"#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
__device__ int sink;
__global__ void grow(int by) { sink = by * by; }
int main(int count, char **arguments) {
  auto is = [&](const char *name) { return count > 1 && !strcmp(arguments[1], name); };
  int kept = dup(2), status;
  if (is("captured"))
    dup2(open("/dev/null", O_WRONLY), 2);
  grow<<<1, 1>>>(is("clean") ? 3 : 65536);
  EXPECT_OK(GPU(DeviceSynchronize)());
  dup2(kept, 2);
  if (is("host"))
    kept = count + 0x7fffffff;
  if (is("fork")) {
    if (fork() == 0)
      _exit(0);
    wait(&status);
    EXPECT_EQ(status, 0);
  }
  passed(), fflush(stdout);
  if (is("_exit"))
    _exit(0);
  return is("own") ? 5 : 0;
}
"#;
const MESSAGE: &str = "signed integer overflow: 65536 * 65536 cannot be represented in type 'int'";
const WHERE: &str = "  in kernel grow(int), block (0,0,0), thread (0,0,0)";

fn build(case: &Case, options: &str, file: &str, source: &str) {
    case.build(case.cc_own(options, file, source).args("-w -c -o app.o"));
    case.link_with_library(options, "app.o", "app");
}

fn a_process_with_a_finding_fails(case: &Case) -> Tested {
    build(case, "--sanitize", "app.cu", APP);
    let with = |options, words| case.program(words).env("UBSAN_OPTIONS", options);
    let [clean, allowed, chosen, own, captured, others @ ..] = case.run([
        case.program("app clean"),
        with("exitcode=0", "app"),
        with("print_summary=0, exitcode='9'", "app"),
        case.program("app own"),
        case.program("app captured"),
        case.program("app"),
        case.program("app _exit"),
        case.program("app fork"),
    ])?;
    assert_eq!(clean.passed().stderr, "");
    allowed.passed().says(MESSAGE);
    chosen.exits(9).says("passed");
    own.exits(5).says("passed");
    let first_lines = format!("app.cu:8:42: runtime error: {MESSAGE}\n{WHERE}\n");
    assert_eq!(captured.passed_with_findings().stderr, first_lines);
    let summary = "SUMMARY: UndefinedBehaviorSanitizer: undefined-behavior app.cu:8:42 \n";
    for output in others {
        assert_eq!(output.passed_with_findings().stderr, format!("{first_lines}{summary}"));
    }
    Ok(())
}

fn run_and_cov_gather_what_a_runner_hides(case: &Case) -> Tested {
    build(case, "--sanitize --coverage", "app.cu", APP);
    // Only programs and scripts go to another machine, so this one makes the source there.
    let source = String::from_utf8(case.read("app.cu")).unwrap();
    let hidden = "{ ./app one; ./app two; ./app host; } >/dev/null 2>&1; true";
    case.script(
        "tests.sh",
        &format!("[ -e app.cu ] || cat >app.cu <<'END'\n{source}END\n{hidden}"),
    );
    let with = |options, command| case.under(command, "tests.sh").env("UBSAN_OPTIONS", options);
    let [run, cov, halted, allowed, clean] = case.run([
        case.under_run("", "tests.sh"),
        case.under("cov --save run --sarif cov.sarif", "tests.sh"),
        with("halt_on_error=1:exitcode=3", "run"),
        with("exitcode=0", "run"),
        case.under_run("--sarif clean.sarif", "app clean"),
    ])?;
    let in_kernel = format!(
        "
app.cu:8:42: error: {MESSAGE}
     8 | __global__ void grow(int by) {{ sink = by * by; }}
       |                                          ^
{WHERE}
  hit by ./app one (and 2 more)
"
    );
    let on_host = "
app.cu:18:18: error: signed integer overflow: 2 + 2147483647 cannot be represented in type 'int'
    18 |     kept = count + 0x7fffffff;
       |                  ^
  hit by ./app host
";
    let verdict = "
devshadow: error: the run has undefined behaviour in 2 places
  help: fix each, or list it in the file of `UBSAN_OPTIONS=suppressions=FILE`
";
    for output in [run, cov] {
        assert_eq!(output.exits(1).stderr, format!("{in_kernel}{on_host}{verdict}"));
    }
    halted.exits(3).says(&in_kernel);
    allowed.exits(0).says(MESSAGE);
    assert_eq!(clean.passed().stderr, "");
    let results = |file| {
        let log: serde_json::Value = serde_json::from_slice(&case.read(file)).unwrap();
        log["runs"][0]["results"].as_array().unwrap().len()
    };
    assert_eq!(["cov.sarif", "clean.sarif"].map(results), [2, 0]);
    Ok(())
}

fn sarif_keeps_names_as_text(case: &Case) {
    build(case, "--sanitize", "a <b> #é.cu", APP);
    case.under_run("--sarif out.sarif", "app").run().exits(1);
    let log: serde_json::Value = serde_json::from_slice(&case.read("out.sarif")).unwrap();
    let result = &log["runs"][0]["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        json!([log["version"], result["ruleId"], place["region"]["startLine"]]),
        json!(["2.1.0", "signed-integer-overflow", 8])
    );
    // It starts at the root of the repository, if there is one.
    let path = place["artifactLocation"]["uri"].as_str().unwrap();
    assert_eq!(path.rsplit('/').next(), Some("a%20%3Cb%3E%20%23%C3%A9.cu"));
    case.under_run("--sarif absent/out.sarif", "app")
        .run()
        .exits(1)
        .says("absent/out.sarif: error")
        .never_says("passed");
}

fn only_the_programs_names_are_matched(case: &Case) -> Tested {
    build(case, "--sanitize", "app.cu", APP);
    // These are in the names of the library's own functions.
    let ours = ["time", "thread", "read", "shadow", "sys"];
    case.write(
        "ours.sh",
        ours.map(|it| format!("signed-integer-overflow:^*{it}*::\nsigned-integer-overflow:{it}\n"))
            .concat(),
    );
    case.write("a list.sh", "# A comment.\r\nsigned-integer-overflow:grow\r\n");
    case.write("options.sh", "suppressions='a list.sh'\n");
    let with = |options| case.program("app").env("UBSAN_OPTIONS", options);
    let [shown, hidden @ ..] = case.run([
        with("suppressions=ours.sh"),
        with("suppressions=\"a list.sh\":print_suppressions=0"),
        with("suppressions=ours.sh include=options.sh"),
    ])?;
    shown.passed_with_findings().says(MESSAGE);
    hidden.into_iter().for_each(|output| assert_eq!(output.passed().stderr, ""));
    Ok(())
}

fn each_check_has_its_name(case: &Case) -> Tested {
    let source = "__device__ volatile short narrow; __device__ volatile signed char tiny;
        __global__ void k(_Float16 half, unsigned large, int *none) {
          narrow = (short)half;
          int *_Nonnull some = none;
          tiny = large;
        }
        int main() { k<<<1, 1>>>(40000, 0xffffff01u - 0x100, nullptr); return GPU(DeviceSynchronize)() || passed(); }";
    build(case, "--sanitize=float-cast-overflow,nullability,implicit-conversion", "app.cu", source);
    let names = [
        "float-cast-overflow",
        "nullability-assign",
        "implicit-signed-integer-truncation,implicit-integer-sign-change",
    ];
    case.write("all.sh", names.map(|it| format!("{it}:^k(\n")).concat());
    let [named, suppressed] = case.run(
        ["report_error_type=1", "suppressions=all.sh"]
            .map(|it| case.program("app").env("UBSAN_OPTIONS", it)),
    )?;
    let named =
        named.passed_with_findings().says("app.cu:5:27: runtime error: 40000 is outside the range");
    assert_eq!(named.stderr.matches("runtime error").count(), 3);
    assert_eq!(suppressed.passed().stderr, "");
    Ok(())
}

/// Above some number of checks, a function's are made in functions of their own.
fn a_large_kernel_says_the_same(case: &Case) -> Tested {
    const BRANCHES: i64 = 90;
    let branch = |it: i64| {
        let (factor, shift) = (i64::from(i32::MAX) / 40 + it, it % 34);
        format!(
            "if (cells[j + {it}] > -{it}) cells[j * {it} % 64 + 128] = j % 2 ? j * {factor} : 1u << ({shift} + j / 41);\n"
        )
    };
    let source = format!(
        "__host__ __device__ void all(volatile int *cells, int n) {{ for (int j = 40; j < n; ++j) {{\n{}}} }}
        __device__ int table[256];
        __global__ void check(int n) {{ all(table, n); }}
        int main(int count, char **) {{
          static int own[256];
          if (count > 1) all(own, 41 + count); else check<<<1, 1>>>(43);
          return GPU(DeviceSynchronize)() || passed();
        }}",
        String::from_iter((1..=BRANCHES).map(branch))
    );
    build(case, "--sanitize", "app.cu", &source);
    let ir = case
        .cc_own("--sanitize", "app.cu", &source)
        .args("-w --cuda-device-only -S -emit-llvm -o -");
    ir.succeeds().says("call void @__devshadow_outlined_");
    let [host, device] = case.run(["app host", "app"].map(|it| case.program(it)))?.map(|output| {
        let stderr = output.passed_with_findings().stderr;
        Vec::from_iter(stderr.lines().filter(|it| it.contains("runtime error")).map(str::to_owned))
    });
    assert!(host.len() > BRANCHES as usize, "{host:?}");
    assert_eq!(device, host);
    Ok(())
}

fn only_the_toolchains_headers_are_skipped(case: &Case) {
    case.write("vendored/twice.h", "__device__ inline int twice(int x) { return x * 2; }\n");
    let source = "#include <functional>\n#include <twice.h>\n__device__ int sink;
        __global__ void k(int x) { sink = std::plus<int>()(x, x); sink = twice(x); }
        int main() { k<<<1, 1>>>(0x7fffffff); return GPU(DeviceSynchronize)() || passed(); }";
    let options = "--sanitize --coverage";
    case.cc_own(options, "app.cu", source).args("-isystem vendored -c").succeeds();
    case.link_with_library(options, "app.o", "app");
    let report = case.under("cov", "app").run().exits(1);
    report
        .says("twice.h:1:47: error")
        .says("in 1 place")
        .says("\nvendored/twice.h ")
        .never_says("c++");
}
