//! A dump or a trace is this run's, and whole.

use harness::{Case, Mode, Suite, Tested};
use serde_json::json;

use crate::runtime::{summed, total};

pub fn add(suite: &mut Suite) {
    let each_language = |mode: Mode| mode.is_newest() && mode.is_plain();
    suite.anywhere("values::signals", each_language, a_signal_keeps_what_was_counted);
    suite.without_gpu("values::stale", Mode::is_main, an_earlier_runs_files_go);
    suite.anywhere("values::slow_reader", Mode::is_main, a_slow_pipe_loses_nothing);
    suite.anywhere("values::types", each_language, signed_and_large_variables_are_read);
    let relocatable = |mode: Mode| mode.is_newest() && mode.is_usual() && mode.rdc;
    suite.anywhere("values::labels", relocatable, each_unit_labels_its_own_records);
    suite.anywhere("values::damaged", Mode::is_main, a_damaged_record_holds_up_no_other);
    suite.without_gpu("values::green", Mode::is_main, a_green_contexts_launch_is_read);
    suite.without_gpu("values::fork", Mode::is_main, a_forked_child_can_call_the_api);
}

fn build(case: &Case, source: &str) {
    case.build(case.cc_own("", "app.cu", source).args("-w -c"));
    case.link_with_library("", "app.o", "app");
}

const ENDINGS: &str = r#"#include <assert.h>
    #include <signal.h>
    #include <string.h>
    #include <unistd.h>
    DEVSHADOW_STREAM unsigned threads;
    __global__ void count() {
      ADD(PASS_MADE(u64, "@hits = internal addrspace(1) global i64 0"), 1);
      devshadow_append(threads, THREAD_INDEX);
    }
    int main(int, char **arguments) {
      auto is = [&](const char *name) { return !strcmp(arguments[1], name); };
      void *stream;
      if (is("idle")) return 0;
      if (is("handled")) signal(SIGTERM, [](int) { _exit(write(1, "own\n", 4)); });
      if (is("ignored")) signal(SIGTERM, SIG_IGN);
      EXPECT_OK(GPU(StreamCreateWithFlags)(&stream, 1));
      count<<<1, atoi(arguments[2]), 0, stream>>>();
      assert(!is("assert"));
      if (is("abort")) abort();
      if (is("segv")) *(volatile int *)8 = 0;
      if (is("kill")) raise(SIGKILL);
      if (is("term") || is("handled") || is("ignored")) kill(getpid(), SIGTERM), sleep(is("ignored") ? 0 : 20);
    }"#;

fn a_signal_keeps_what_was_counted(case: &Case) -> Tested {
    build(case, ENDINGS);
    let endings = [
        ("abort", 134),
        ("assert", 134),
        ("segv", 139),
        ("term", 143),
        ("handled", 4),
        ("ignored", 0),
    ];
    let outputs = case.run::<12>(std::array::from_fn(|index| {
        let words = format!("app {} {}", endings[index / 2].0, index + 1);
        let program =
            if index % 2 == 0 { case.program(&words) } else { case.under_run("", &words) };
        program
            .env("DEVSHADOW_DUMP", format!("{index}.json"))
            .env("DEVSHADOW_TRACE", format!("{index}.trace"))
    }))?;
    for (index, output) in outputs.into_iter().enumerate() {
        output.exits(endings[index / 2].1).never_says("devshadow");
        assert_eq!(total(case, &index.to_string()), index as u64 + 1);
        assert_eq!(
            summed(case, &format!("{index}.trace"), "threads")["values"],
            json!([index + 1])
        );
    }
    Ok(())
}

fn an_earlier_runs_files_go(case: &Case) {
    build(case, ENDINGS);
    let files = |program: harness::Cmd| {
        program.env("DEVSHADOW_DUMP", "dump.json").env("DEVSHADOW_TRACE", "trace")
    };
    for later in
        [case.program("app idle"), case.program("app kill 3"), case.under_run("", "app idle")]
    {
        files(case.program("app exit 32")).succeeds();
        assert_eq!(total(case, "dump"), 32);
        files(later).run().never_says("warning: cannot");
        case.devshadow("show dump.json").run().exits(1).never_says("hits");
        case.devshadow("show --sum trace").run().exits(1).never_says(" 32");
    }
    // A path that was mistyped costs no file of another kind, unless there is something to write.
    case.write("dump.json", "notes");
    files(case.program("app idle")).succeeds();
    assert_eq!(case.read("dump.json"), b"notes");
}

fn a_slow_pipe_loses_nothing(case: &Case) -> Tested {
    let source = "DEVSHADOW_STREAM u64 steps;
        __global__ void walk() { for (u64 step = 0; step < 200; ++step) devshadow_append(steps, step); }
        int main() { walk<<<40, BLOCK>>>(); return GPU(DeviceSynchronize)(); }";
    build(case, source);
    // Longer than the ten seconds for which a last read waits.
    case.script("pipe.sh", "./app | { sleep 13; cat >trace; }");
    let piped = case
        .program("pipe.sh")
        .env("DEVSHADOW_TRACE", "/dev/stdout")
        .env("DEVSHADOW_BUFFER", "64K");
    let [output] = case.run([piped])?;
    assert_eq!(output.exits(0).stderr, "");
    assert_eq!(summed(case, "trace", "steps")["values"], json!([40 * 64 * 200]));
    Ok(())
}

fn signed_and_large_variables_are_read(case: &Case) -> Tested {
    let source = r#"struct Range { short low; unsigned short high; };
        DEVSHADOW_DEVICE int balance;
        DEVSHADOW_DEVICE unsigned flags;
        DEVSHADOW_DEVICE DEVSHADOW_FIELDS("low, high") Range range;
        DEVSHADOW_DEVICE u64 large[(8 << 20) + 2];
        DEVSHADOW_STREAM long long deltas;
        __global__ void k() {
          balance = -3, flags = -3, range = {-2, 65534}, large[8 << 20] = 9;
          PASS_MADE(char, "@drift = addrspace(1) global i8 0, !devshadow.signed !{}") = -100;
          devshadow_append(deltas, -5ll);
        }
        int main() { k<<<1, 1>>>(); }"#;
    build(case, source);
    let [app] = case.run([case
        .program("app")
        .env("DEVSHADOW_DUMP", "dump.json")
        .env("DEVSHADOW_TRACE", "trace")])?;
    assert_eq!(app.exits(0).stderr, "");
    let table = "\
COPIES  TYPE       VARIABLE             VALUE
     1  i32        balance                 -3
     1  u32        flags           4294967293
     1  {i16 u16}  range.low               -2
                   range.high           65534
     1  u64        large[8388608]           9
     1  i8         drift                 -100
";
    assert_eq!(case.devshadow("show --sum --nonzero dump.json").succeeds().stdout, table);
    case.devshadow("show trace").succeeds().says(" -5\n");
    let python =
        "import devshadow; print(next(iter(devshadow.read_trace('trace'))).records.tolist())";
    case.python(python).succeeds().says("-5");
    Ok(())
}

fn each_unit_labels_its_own_records(case: &Case) -> Tested {
    for (unit, rest) in
        [("left", ""), ("right", "void go_left(); int main() { go_left(); go_right(); }")]
    {
        let source = format!(
            r#"__global__ void {unit}() {{
              *(volatile int *)pass_variable("@sites = weak_odr addrspace(1) global i32 0, !devshadow !{{!\"stream\"}}, !devshadow.labels !{{!\"in {unit}\"}}") = 0;
            }}
            void go_{unit}() {{ {unit}<<<1, 1>>>(); }}
            {rest}"#
        );
        case.build(case.cc_own("", &format!("{unit}.cu"), &source).arg("-c"));
    }
    case.link_with_library("", "left.o right.o", "app");
    let [app] = case.run([case.program("app").env("DEVSHADOW_TRACE", "trace")])?;
    assert_eq!(app.exits(0).stderr, "");
    let csv = case.devshadow("show --csv trace").succeeds();
    csv.says("left(),0,in left\n").says("right(),0,in right\n");
    Ok(())
}

fn a_damaged_record_holds_up_no_other(case: &Case) -> Tested {
    let source = r#"DEVSHADOW_STREAM u64 steps;
        extern "C" u64 __devshadow_stream_steps[3];
        __global__ void walk(u64 count) { while (count--) devshadow_append(steps, count); }
        static void flip_stream_number() {
          EXPECT_OK(GPU(DeviceSynchronize)());
          u64 descriptor = from_symbol<u64>(__devshadow_stream_steps, 8) ^ 1ull << 35;
          EXPECT_OK(GPU(MemcpyToSymbol)(__devshadow_stream_steps, &descriptor, 8, 8, GPU(MemcpyHostToDevice)));
        }
        int main() {
          walk<<<1, 1>>>(5), flip_stream_number();
          walk<<<1, 1>>>(3), flip_stream_number();
          walk<<<1, 1>>>(40000);
        }"#;
    build(case, source);
    let traced = case.program("app").env("DEVSHADOW_TRACE", "trace").env("DEVSHADOW_BUFFER", "64K");
    let [output] = case.run([traced])?;
    output.exits(0).says("which does not exist");
    case.devshadow("show --sum trace").run().exits(1).says(" 40005\n").says("may be lost");
    Ok(())
}

fn a_green_contexts_launch_is_read(case: &Case) {
    build(case, ENDINGS);
    for program in [case.program("app exit 5"), case.under_run("", "app exit 5")] {
        let green = program.env("STAND_IN_GREEN", "1").env("DEVSHADOW_DUMP", "dump.json");
        assert_eq!(green.succeeds().stderr, "");
        assert_eq!(total(case, "dump"), 5);
    }
}

fn a_forked_child_can_call_the_api(case: &Case) {
    let source = "#include <pthread.h>
        #include <sys/wait.h>
        #include <unistd.h>
        DEVSHADOW_DEVICE int only;
        static size_t listed() { size_t count; EXPECT_OK(devshadow_list(nullptr, 0, &count)); return count; }
        int main() {
          pthread_t busy;
          pthread_create(&busy, nullptr, [](void *) -> void * { while (listed()) {} return nullptr; }, nullptr);
          for (int child = 0, status; child < 200; ++child) {
            if (fork() == 0)
              _exit(listed());
            wait(&status);
            EXPECT_EQ(status, 1 << 8);
          }
          passed(), fflush(stdout), _exit(0);
        }";
    build(case, source);
    case.program("app").run().passed();
}
