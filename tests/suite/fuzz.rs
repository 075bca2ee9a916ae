//! A fuzzer sees the edges and comparisons of kernels, and what goes wrong in one is a crash.

use harness::{Backend, Case, Mode, Suite, Tested, backend};

pub fn add(suite: &mut Suite) {
    let plain = |mode: Mode| mode.llvm >= 19 && mode.is_plain();
    suite.anywhere(
        "fuzz::crashes",
        move |it| plain(it) || it.is_newest() && it.is_usual(),
        bugs_are_found,
    );
    suite.anywhere("fuzz::host_only", Mode::is_main, the_host_alone_finds_nothing);
    suite.anywhere("fuzz::hooks", plain, the_hosts_hooks_see_the_devices_edges);
    suite.without_gpu("fuzz::warnings", Mode::is_main, flags_for_the_host_alone_are_warned_of);
}

const MAGIC: &[u8] = &0x5a17_c0de_fee1_dead_u64.to_le_bytes();
const RUNS: u32 = 400_000;

fn build(case: &Case, flags: &str) {
    let compile = case.cc("--sanitize").args(flags).arg(case.unit("fuzzed.cu", "app.o"));
    case.build(compile.args("-c -o app.o"));
    case.link_with_library("--sanitize", "app.o -fsanitize=fuzzer", "app");
}

fn fuzzer(case: &Case, mode: &str, words: &str) -> harness::Cmd {
    let options = format!("-seed=1 -max_len=16 -len_control=0 -exact_artifact_path={mode}.input");
    case.program(&format!("app {options} {words}")).env("MODE", mode)
}

fn bugs_are_found(case: &Case) -> Tested {
    const FAULT: &str = "devshadow: error: a kernel on device 0 has faulted";
    const FINDING: &str = "runtime error: signed integer overflow: 2147483647 + ";
    build(case, "-fsanitize=fuzzer");
    let search = |mode| fuzzer(case, mode, &format!("-runs={RUNS}"));
    let [overflow, trap, unwaited, spelled, replayed, overflow_again, trap_again, resets] = case
        .run([
            search("overflow"),
            search("trap"),
            search("unwaited-trap"),
            search("spell").arg("-max_len=4"),
            search("graph").arg("-max_len=4"),
            fuzzer(case, "overflow", "overflow.input"),
            fuzzer(case, "trap", "trap.input"),
            fuzzer(
                case,
                "reset",
                if backend() == Backend::StandIn { "-runs=50" } else { "-runs=3" },
            ),
        ])?;
    let crashes = [
        (overflow, FINDING),
        (overflow_again, FINDING),
        (trap, FAULT),
        (trap_again, FAULT),
        (unwaited, FAULT),
        (spelled, FAULT),
        (replayed, FAULT),
    ];
    for (output, cause) in crashes {
        output
            .exits(77)
            .says(cause)
            .says("libFuzzer: deadly signal")
            .never_says("devshadow: warning");
    }
    for mode in ["overflow", "trap", "unwaited-trap"] {
        assert_eq!(&case.read(&format!("{mode}.input"))[..8], MAGIC, "{mode}");
    }
    assert_eq!(case.read("spell.input"), b"GPU!");
    assert_eq!(case.read("graph.input"), b"GPU!");
    resets.never_says("devshadow:").says("INITED");
    Ok(())
}

fn the_host_alone_finds_nothing(case: &Case) -> Tested {
    build(case, "-Xarch_host -fsanitize=fuzzer");
    let [searched] = case.run([fuzzer(case, "trap", "-runs=100000")])?;
    searched.exits(0).says("Done 100000 runs");
    Ok(())
}

/// Any fuzzer that defines SanitizerCoverage's hooks is served.
fn the_hosts_hooks_see_the_devices_edges(case: &Case) -> Tested {
    const APP: &str = r#"__device__ volatile int sink;
__global__ void kernel(unsigned key) {
  if (key == 0xfeedface)
    sink = 1, sink = 2;
}
static int guards, numbers[100], hits[100];
static unsigned compared[2];
#define HOOK extern "C" __attribute__((no_sanitize("coverage"))) void
HOOK __sanitizer_cov_trace_pc_guard_init(unsigned *first, unsigned *end) {
  for (; first < end && !*first; ++first)
    *first = ++guards;
}
HOOK __sanitizer_cov_trace_pc_guard(unsigned *guard) { ++hits[*guard]; }
HOOK __sanitizer_cov_trace_cmp4(unsigned left, unsigned right) { compared[0] = left, compared[1] = right; }
HOOK __sanitizer_cov_trace_const_cmp4(unsigned, unsigned) {}
__attribute__((no_sanitize("coverage"))) static int new_edges(unsigned key) {
  kernel<<<1, 1>>>(key);
  EXPECT_OK(GPU(DeviceSynchronize)());
  int count = 0;
  for (int guard = 1; guard <= guards; ++guard)
    count += hits[guard] && !numbers[guard]++;
  return count;
}
__attribute__((no_sanitize("coverage"))) int main() {
  new_edges(1);
  EXPECT_EQ(new_edges(7), 0);
  EXPECT_EQ(compared[0], 0xfeedface);
  EXPECT_EQ(compared[1], 7);
  EXPECT_EQ(new_edges(0xfeedface), 1);
  return passed();
}
"#;
    let compile = case
        .cc_own("", "app.cu", APP)
        .args("-fsanitize-coverage=trace-pc-guard,trace-cmp -c -o app.o");
    case.build(compile);
    case.link_with_library("", "app.o", "app");
    let [app] = case.run([case.program("app")])?;
    app.passed();
    Ok(())
}

fn flags_for_the_host_alone_are_warned_of(case: &Case) {
    let said = |flags: &str| {
        let compile = case.cc_own("", "app.cu", "__global__ void k(int *p) { *p = 1; }\n");
        compile.args(flags).args("-c").succeeds().stderr
    };
    let advice = "; for the host alone, write `-Xarch_host` before the flag";
    for (flags, flag, help) in [
        ("-fsanitize=fuzzer,memory", "-fsanitize=memory", "kernels cannot have it"),
        (
            "-fsanitize=address",
            "-fsanitize=address",
            "for the kernels too, put `--sanitize` before the compiler's name",
        ),
        (
            "-fsanitize=shift",
            "-fsanitize=shift",
            "for the kernels too, put `--sanitize` before the compiler's name",
        ),
        (
            "-fsanitize-coverage=func,trace-pc",
            "-fsanitize-coverage=",
            "for the kernels too, ask for `edge` or `bb` in place of `func`",
        ),
        (
            "-fsanitize-coverage=trace-pc,stack-depth",
            "-fsanitize-coverage=stack-depth",
            "kernels cannot have it",
        ),
    ] {
        let expected = format!(
            "devshadow: warning: clang applies `{flag}` to the host code only\n  help: {help}{advice}\n"
        );
        assert_eq!(said(flags), expected);
    }
    for flags in [
        "-fsanitize=fuzzer",
        "-fsanitize-coverage=inline-8bit-counters",
        "-Xarch_host -fsanitize=address",
    ] {
        assert_eq!(said(flags), "", "{flags}");
    }
}
