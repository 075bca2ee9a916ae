//! What our own tools use is open to any pass and to source code: counters, checkpoints and reports.

use harness::{Case, Mode, Suite, Tested, root};
use serde_json::json;

use crate::runtime::summed;

pub fn add(suite: &mut Suite) {
    let plain = |mode: Mode| mode.is_plain();
    let usual = |mode: Mode| mode.is_plain() || mode.is_newest() && mode.is_usual();
    suite.anywhere("services::counters", usual, counters_are_exact_and_survive_a_fault);
    suite.anywhere("services::report", usual, source_code_can_report);
    suite.anywhere("services::first_nan", plain, the_example_finds_the_first_nan);
    suite.anywhere("services::log", Mode::is_main, each_part_says_what_it_decides);
    suite.without_gpu(
        "services::bad_reports",
        Mode::is_main,
        a_report_that_does_not_fit_is_an_error,
    );
}

fn build(case: &Case, source: &str, flags: &str) {
    case.build(case.cc_own("", "app.cu", source).args(flags).args("-c -o app.o"));
    case.link_with_library("", "app.o", "app");
}

const COUNTED: &str = r#"DEVSHADOW_COUNTER __device__ u64 hits[3];
static __attribute__((noinline)) __device__ void odd(int index) { devshadow_count(hits[2], index); }
__global__ void count(int trips) {
  devshadow_count(hits[0], 1);
  for (int trip = 0; trip < trips + THREAD_INDEX % 3; ++trip)
    devshadow_count(hits[1], 2);
  if (THREAD_INDEX % 2)
    odd(THREAD_INDEX);
#ifdef __CUDA_ARCH__
  if (THREAD_INDEX % 5 == 0)
    asm volatile("exit;");
#endif
}
__global__ void fault() { __builtin_trap(); }
static void at_checkpoint(int device, void *) {
  devshadow_variable found;
  size_t count;
  u64 first;
  EXPECT_OK(devshadow_find("hits", &found, 1, &count));
  EXPECT_OK(devshadow_read(found.handle, 0, sizeof first, &first, device, 0));
  printf("checkpoint %llu\n", first);
}
int main(int faults, char **) {
  EXPECT_OK(devshadow_add_checkpoint(at_checkpoint, 0));
  for (int round = 0; round < 2; ++round) {
    count<<<75, BLOCK>>>(10);
    EXPECT_OK(GPU(DeviceSynchronize)());
  }
  EXPECT_OK(devshadow_remove_checkpoint(at_checkpoint, 0));
  EXPECT_EQ(from_symbol<u64>(hits, 8), 2 * 4800 * 11 * 2);
  if (faults > 1)
    fault<<<1, 1>>>(), (void)GPU(DeviceSynchronize)();
  return passed();
}
"#;

fn counters_are_exact_and_survive_a_fault(case: &Case) -> Tested {
    build(case, COUNTED, "");
    let dumped = |words, dump| {
        case.program(words).env("DEVSHADOW_DUMP", dump).env("DEVSHADOW_CHECKPOINTS", "100")
    };
    let [clean, faulted] =
        case.run([dumped("app", "clean.json"), dumped("app fault", "faulted.json")])?;
    for (output, dump) in [(clean, "clean.json"), (faulted, "faulted.json")] {
        assert_eq!(output.exits(0).stdout, "checkpoint 4800\ncheckpoint 9600\npassed\n");
        assert_eq!(
            summed(case, dump, "hits")["values"],
            json!([9600, 211_200, 2 * 2400 * 2400]),
            "{dump}"
        );
    }
    Ok(())
}

const REPORTING: &str = r#"__global__ void check(int size, float scale) {
  for (int trip = 0; trip < 3; ++trip)
    devshadow_report(THREAD_INDEX == 69 && size < 0, "negative-size", "row %u has size %d at %g%%", THREAD_INDEX, size, scale);
}
int main(int count, char **) {
  check<<<2, BLOCK>>>(count > 1 ? -3 : 3, 0.5);
  check<<<2, BLOCK>>>(count > 1 ? -4 : 4, 0.5);
  EXPECT_OK(GPU(DeviceSynchronize)());
  return passed();
}
"#;

fn source_code_can_report(case: &Case) -> Tested {
    const MESSAGE: &str = "row 69 has size -3 at 0.5% [negative-size]";
    const WHERE: &str = "  in kernel check(int, float), block (1,0,0), thread (5,0,0)";
    build(case, REPORTING, "");
    let [clean, failing, gathered] = case.run([
        case.program("app"),
        case.program("app negative"),
        case.under_run("--sarif found.sarif", "app negative"),
    ])?;
    assert_eq!(clean.passed().stderr, "");
    assert_eq!(
        failing.passed_with_findings().stderr,
        format!("app.cu:5: runtime error: {MESSAGE}\n{WHERE}\n")
    );
    gathered
        .exits(1)
        .says(&format!("app.cu:5: error: {MESSAGE}"))
        .says("the run has findings in 1 place");
    let sarif: serde_json::Value = serde_json::from_slice(&case.read("found.sarif")).unwrap();
    assert_eq!(sarif["runs"][0]["results"][0]["ruleId"], "negative-size");
    Ok(())
}

fn the_example_finds_the_first_nan(case: &Case) -> Tested {
    const APP: &str = r#"__device__ float result;
__global__ void mean(float sum, float count) {
  float each = sum / count;
  float twice = each * 2 + 1;
  result = twice;
}
int main(int count, char **) {
  mean<<<1, 1>>>(0, count > 1 ? 0 : 1);
  EXPECT_OK(GPU(DeviceSynchronize)());
  return passed();
}
"#;
    let example = std::fs::read_to_string(root().join("examples/first-nan/FirstNaN.cpp")).unwrap();
    assert!(example.lines().count() < 100);
    build(case, APP, &format!("-gline-tables-only {}", case.plugin_flag("first-nan.so")));
    let [clean, failing] = case.run([case.program("app"), case.program("app empty")])?;
    assert_eq!(clean.passed().stderr, "");
    assert_eq!(
        failing.passed_with_findings().stderr,
        "app.cu:5:20: runtime error: `fdiv` of 0.0 and 0.0 is NaN [nan]\n  in kernel mean(float, float), block (0,0,0), thread (0,0,0)\n"
    );
    Ok(())
}

fn each_part_says_what_it_decides(case: &Case) -> Tested {
    let compile = case
        .cc_own("--coverage", "app.cu", COUNTED)
        .args("-c -o app.o")
        .env("DEVSHADOW_LOG", "debug");
    compile
        .succeeds()
        .says("devshadow: debug: command: running [")
        .says("devshadow: debug: plugin: app.cu: the tool `coverage` instruments device code");
    case.link_with_library("--coverage", "app.o", "app");
    let logged = |level| case.program("app").env("DEVSHADOW_LOG", level);
    let [debug, off, misspelt] = case.run(["debug", "off", "yes"].map(logged))?;
    debug.passed().says("devshadow: debug: library: loaded app.cu, with 1 variables, 0 streams and the tools [\"coverage\"]");
    assert_eq!(off.passed().stderr, "");
    assert_eq!(
        misspelt.exits(0).stderr,
        "devshadow: warning: DEVSHADOW_LOG is `yes`, not `debug` or `off`\n"
    );
    Ok(())
}

fn a_report_that_does_not_fit_is_an_error(case: &Case) {
    for arguments in [r#""%d""#, r#""%d", 1.5"#, r#""%s", p"#, r#""%d%d%d%d%d", 1, 2, 3, 4, 5"#] {
        let source =
            format!("__global__ void k(int *p) {{ devshadow_report(*p, \"c\", {arguments}); }}\n");
        let compile = case.cc_own("", "app.cu", &source).arg("-c");
        compile.run().exits(1).says("the values of a report in `k(int*)` do not fit its message");
    }
}
