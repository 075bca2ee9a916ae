//! Which lines a report counts, and with which counts.

use std::collections::BTreeMap;

use harness::{Case, Mode, Suite, Tested};
use serde_json::json;

use super::{build, cov, is_plain, read};
use crate::run::{build_images, build_loader};

pub fn add(suite: &mut Suite) {
    let usual = |mode: Mode| mode.llvm >= 19 && mode.is_representative();
    suite.anywhere("cov::lines", usual, every_line_has_its_count);
    suite.anywhere("cov::like_llvm", is_plain, decisions_are_as_llvm_has_them);
    suite.anywhere("cov::namesakes", is_plain, namesakes_keep_their_counts);
    suite.anywhere("cov::image", is_plain, an_image_alone_is_reported);
    suite.without_gpu("cov::branches", is_plain, constants_are_no_branches);
    suite.without_gpu("cov::markers", Mode::is_main, markers_leave_lines_out);
    suite.without_gpu("cov::unfinished", is_plain, a_running_kernel_is_not_counted);
    suite.on_gpu("cov::half_way", Mode::is_main, lines_after_a_trap_have_not_run);
}

/// Reports on a run that `--save run` has kept, maybe on another machine.
fn load(case: &Case, options: &str) -> harness::Output {
    case.devshadow("cov --load run --exclude gpu.h --exclude runtime_api.h")
        .args(options)
        .succeeds()
}

fn every_line_has_its_count(case: &Case) -> Tested {
    build(case, "figured.cu", "app.cu", "");
    let [run] = case.run([case.under("cov --save run", "app")])?;
    assert_eq!(run.exits(0).stderr, "");
    let json = load(case, "--json --html html").json();
    let source = read::text(case, "app.cu");
    let comment = |(number, line): (u32, &str)| {
        let (_, comment) = line.rsplit_once("//").or(line.rsplit_once("/*"))?;
        Some((
            number,
            comment
                .trim_start()
                .strip_prefix("= ")?
                .trim_end_matches([' ', '*', '/', '\\'])
                .to_owned(),
        ))
    };
    let expected: BTreeMap<_, _> = (1..).zip(source.lines()).filter_map(comment).collect();
    assert_eq!(read::counts(&read::page(case, "html", "app.cu")), expected);
    let device = &json["total"]["device"];
    assert_eq!(
        [&device["functions"], &device["branches"]],
        [&json!({"covered": 6, "count": 9}), &json!({"covered": 0, "count": 0})]
    );
    Ok(())
}

/// `llvm-cov` is the reference where no template or namesake makes it wrong.
fn decisions_are_as_llvm_has_them(case: &Case) -> Tested {
    let source = "__host__ __device__ int decide(int n) {
          bool a = n & 1, b = n & 2, c = n & 4, d = n & 8;
          int sum = (a && b) || (c && d);
          sum += a || b || c || d;
          sum += (a || b) && (c || d) && n < 100;
          if (a && (b || (c && !d)))
            ++sum;
          switch (n % 3) {
          case 0: ++sum;
          case 1: break;
          default: --sum;
          }
          return sum + (n > 4 && 1 && a);
        }
        __global__ void kernel(int *p) { *p = decide(THREAD_INDEX * 3); }
        int main() { int *p; GPU(Malloc)((void **)&p, 4); kernel<<<1, 4>>>(p); for (int n : (int[]){1, 7, 12, 14, 2}) decide(n); }\n";
    case.build(case.cc_own("--coverage", "app.cu", source).args("-fcoverage-mcdc -c"));
    case.link_with_library("--coverage", "app.o", "app");
    let stock = crate::coverage::profiled(case, "app", "app");
    for output in case.run([case.under("cov --save run", "app"), stock])? {
        output.exits(0);
    }
    let (lines, _) = crate::coverage::report(case, "app", "app");
    let ours = load(case, "--json --html html").json();
    let sum = |counts: &String| counts.split(' ').flat_map(str::parse::<u64>).sum::<u64>();
    let counts = read::counts(&read::page(case, "html", "app.cu"));
    let theirs = lines.iter().filter(|((path, _), _)| path.ends_with("app.cu"));
    assert_eq!(
        Vec::from_iter(counts.iter().map(|(&line, counts)| (line as usize, sum(counts)))),
        Vec::from_iter(theirs.map(|((_, line), counts)| (*line, counts[0])))
    );

    let theirs =
        case.llvm("llvm-cov").args("export app -instr-profile app.profdata").succeeds().json();
    for (side, name) in [("host", "_Z6decidei"), ("device", "_Z6decidei.device")] {
        let mut functions = theirs["data"][0]["functions"].as_array().unwrap().iter();
        let decisions =
            functions.find(|it| it["name"] == name).unwrap()["mcdc_records"].as_array().unwrap();
        let conditions = |it: &serde_json::Value| {
            it.as_array()
                .unwrap()
                .iter()
                .find(|it| it.is_array())
                .unwrap()
                .as_array()
                .unwrap()
                .clone()
        };
        let shown = Vec::from_iter(decisions.iter().flat_map(conditions));
        // One condition is a constant.
        let expected = json!({"covered": shown.iter().filter(|it| **it == true).count(), "count": shown.len() - 1});
        assert_eq!(ours["total"][side]["mcdc"], expected, "{side}");
        assert!(expected["covered"].as_u64() > Some(2));
    }
    Ok(())
}

fn namesakes_keep_their_counts(case: &Case) -> Tested {
    // Two programs that differ in one constant, and a third with two units that differ as little.
    for (folder, threads) in [("a", 3), ("b", 0), ("c", 5), ("d", 0)] {
        let entry = if folder == "d" { "other" } else { "main" };
        let source = format!(
            "static __global__ void kernel() {{\n}}\nstatic void launch(int threads) {{\nif (threads)\nkernel<<<1, threads>>>();\n}}\n\
             int {entry}() {{ launch({threads}); return 0; }}\n"
        );
        let compile = case.cc_own("--coverage", &format!("{folder}/main.cu"), &source);
        case.build(compile.args(&format!("-c -o {folder}.o")));
    }
    for (objects, program) in [("a.o", "one"), ("b.o", "two"), ("d.o c.o", "three")] {
        case.link_with_library("--coverage", objects, program);
    }
    case.script("tests", "./one && ./two && ./three && cp one copy && ./copy");
    let [run] = case.run([case.under("cov --save run", "tests")])?;
    assert_eq!(run.exits(0).stderr, "");
    load(case, "--lcov lcov.info");
    let lcov = read::text(case, "lcov.info");
    let counts = Vec::from_iter(
        lcov.split_inclusive("end_of_record\n").map(|it| read::entries(it, "DA").join(" ")),
    );
    assert_eq!(
        counts,
        [
            "3,6 4,6 5,2 6,2 7,2 8,2 9,2",
            "3,0 4,0 5,1 6,1 7,0 8,1 9,1",
            "3,5 4,5 5,1 6,1 7,1 8,1 9,1",
            "3,0 4,0 5,0 6,0 7,0 8,0 9,0"
        ]
    );
    Ok(())
}

fn an_image_alone_is_reported(case: &Case) -> Tested {
    build_images(case, "--coverage");
    build_loader(case);
    let ways = match case.mode.language {
        harness::Cuda => [
            "module-file module.image exit",
            "module-data ptx.image destroy",
            "library-data fat.image unload",
        ],
        _ => [
            "module-file module.image exit",
            "module-data module.image reset",
            "library-file module.image unload",
        ],
    };
    let lines = ways.map(|way| format!("./loader dlsym {way}"));
    case.script("tests", &lines.join(" && "));
    let [run] = case.run([case.under("cov --save run", "tests")])?;
    run.passed();
    load(case, "--html html");
    let counts = read::counts(&read::page(case, "html", "module.cu"));
    assert_eq!(counts, (4..=10).map(|line| (line, "- 90".into())).collect());
    Ok(())
}

fn constants_are_no_branches(case: &Case) {
    let source = "template <int N> __global__ void k(int *p) {\n\
        do { *p = 0; } while (0);\n\
        while (true) break;\n\
        if (N) *p = 1;\n\
        if (THREAD_INDEX < N) *p = 2;\n\
        }\nint main() { int *p; GPU(Malloc)((void **)&p, 4); k<0><<<1, 3>>>(p); k<9><<<1, 5>>>(p); }\n";
    case.cc_own("--coverage", "app.cu", source).arg("-c").succeeds();
    case.link_with_library("--coverage", "app.o", "app");
    cov(case, "--lcov lcov.info", "app").succeeds();
    assert_eq!(read::entries(&read::text(case, "lcov.info"), "BRDA"), ["7,0,0,5", "7,0,1,3"]);
}

fn markers_leave_lines_out(case: &Case) {
    let source = "\u{feff}#include \"gpu.h\"
        __global__ void k(int *p, int n) {
          if (n < 0) { // LCOV_EXCL_BR_LINE
            // LCOV_EXCL_START
            *p = 1;
          } // LCOV_EXCL_STOP
          // GCOVR_EXCL_BR_START
          if (n > 9)
            *p = 2; /* GCOVR_EXCL_LINE */
          // GCOVR_EXCL_BR_STOP
          if (n == 5) *p = 3;
        }
        __device__ void spare() { // GCOVR_EXCL_FUNCTION
        }
        int main() { k<<<1, 2>>>(0, 1); }\n";
    let report = |source: &str| {
        case.write("app.cu", source.replace('\n', "\r\n"));
        case.cc("--coverage").arg("-I").arg(case.source("")).args("-c app.cu").succeeds();
        case.link_with_library("--coverage", "app.o", "app");
        cov(case, "--lcov lcov.info --fail-under-device-lines 100", "app").run()
    };
    assert_eq!(report(source).exits(0).stderr, "");
    let lcov = read::text(case, "lcov.info");
    assert_eq!(read::entries(&lcov, "DA"), ["2,2", "3,2", "8,2", "11,2", "12,2", "15,1"]);
    assert_eq!(read::entries(&lcov, "BRDA"), ["11,0,0,0", "11,0,1,2"]);
    assert_eq!(read::entries(&lcov, "FNF"), ["2"]);
    report(&source.replace("LCOV_EXCL_STOP", ""))
        .exits(1)
        .says("the exclusion that starts on line 4 has no end");
    case.write("app.cu", "// Edited.\n");
    cov(case, "", "app").succeeds().says("sources have changed since they were compiled");
}

/// The stand-in runs all of an `endless` kernel, and then says that it has not ended.
fn a_running_kernel_is_not_counted(case: &Case) {
    let source = "extern \"C\" int GPU(StreamSynchronize)(void *);
        __global__ void quick() {}
        __global__ void endless() {}
        int main() {
          void *one, *other;
          GPU(StreamCreateWithFlags)(&one, 1), GPU(StreamCreateWithFlags)(&other, 1);
          quick<<<1, 5, 0, other>>>(), GPU(StreamSynchronize)(other);
          endless<<<1, 3, 0, one>>>(), quick<<<1, 1, 0, other>>>(), GPU(StreamSynchronize)(other);
        }";
    case.cc_own("--coverage", "app.cu", source).arg("-c").succeeds();
    case.link_with_library("--coverage", "app.o", "app");
    let run = cov(case, "--lcov lcov.info", "app").env("DEVSHADOW_CHECKPOINTS", "100");
    run.env("DEVSHADOW_TIMEOUT", "0.1")
        .succeeds()
        .says("since the last checkpoint are lost: a kernel has not ended");
    assert_eq!(read::entries(&read::text(case, "lcov.info"), "DA")[..2], ["4,5", "5,0"]);
}

fn lines_after_a_trap_have_not_run(case: &Case) -> Tested {
    let compile = case.stock_clang().through(case.devshadow("cc --coverage"));
    case.build(compile.args("-DVENDOR_HEADERS -c -o app.o").arg(case.source("half_way.cu")));
    case.link_with_library("--coverage", "app.o", "app");
    let [run] =
        case.run([case.under("cov --save run", "app").env("DEVSHADOW_CHECKPOINTS", "100")])?;
    run.exits(0).says("since the last checkpoint are lost");
    load(case, "--html html");
    let counts = read::counts(&read::page(case, "html", "half_way.cu"));
    assert_eq!([&counts[&6], &counts[&14]], ["- 5", "- 0"]);
    Ok(())
}
