//! The programs that people read reports with: genhtml, pycobertura, diff-cover and a browser.

use harness::{Case, Cmd, Mode, Suite, toolchain};

use super::{cov, read};

pub fn add(suite: &mut Suite) {
    suite.without_gpu("cov::services", Mode::is_main, other_tools_read_the_same_figures);
    suite.without_gpu("cov::browser", Mode::is_main, the_pages_work_in_a_browser);
}

fn python_tool(case: &Case, name: &str) -> Cmd {
    case.cmd(toolchain().join("python/bin").join(name))
}

fn other_tools_read_the_same_figures(case: &Case) {
    let git = |words: &str| {
        case.cmd("git")
            .args("-c user.name=test -c user.email=test@example.com")
            .args(words)
            .succeeds()
    };
    git("init --initial-branch=main");
    git("commit --allow-empty -m start");
    git("checkout -b change");
    let source = "__host__ __device__ int half(int x) {\nif (x < 0)\nreturn 0;\nreturn x / 2;\n}\n\
        __global__ void k() { half(THREAD_INDEX); }\nint main() { k<<<1, 4>>>(); return half(-1); }\n";
    case.cc_own("--coverage", "src/app.cu", source).arg("-c").succeeds();
    git("add src");
    git("commit -m change");
    std::fs::create_dir(case.folder.join("build")).unwrap();
    case.link_with_library("--coverage", "app.o", "build/app");
    let in_build = |command: Cmd| command.through(case.cmd("env").args("-C build"));
    in_build(case.under("cov --save run", "app")).succeeds();
    multiply_counts(case, "build/run", 1 << 32);
    in_build(case.devshadow("cov --load run --lcov lcov.info --cobertura coverage.xml"))
        .succeeds()
        .says("6 of 7 lines ran (85.7%)");

    let genhtml = case.cmd("genhtml").args("build/lcov.info --branch-coverage -o html").succeeds();
    genhtml
        .says("85.7% (6 of 7 lines)")
        .says("(3 of 3 functions)")
        .says("(1 of 2 branches)")
        .never_says("WARNING");
    let shown = python_tool(case, "pycobertura")
        .args("show --format csv --delimiter , build/coverage.xml")
        .succeeds();
    // It counts a line whose branch is missed as missed.
    shown.says("src/app.cu,7,2,");
    for report in ["build/coverage.xml", "build/lcov.info"] {
        let changed =
            python_tool(case, "diff-cover").args("--compare-branch=main").arg(report).succeeds();
        changed.says("src/app.cu (85.7%): Missing lines 5");
    }
    assert!(read::text(case, "build/coverage.xml").contains(r#"number="4" hits="2147483647""#));
    assert!(read::text(case, "build/lcov.info").contains("BRDA:4,0,1,17179869184\n"));
}

/// Gives a saved run the counts that a GPU reaches in seconds.
fn multiply_counts(case: &Case, folder: &str, factor: u64) {
    use devshadow_formats::saved_run::{COUNTS_FILE, INDEX_FILE, Index, Run};
    let [counts, index] = [COUNTS_FILE, INDEX_FILE].map(|file| format!("{folder}/{file}"));
    let mut run =
        Run::decode(&Index::decode(&case.read(&index)).unwrap(), &case.read(&counts)).unwrap();
    for function in &mut run.functions {
        let of_branches = function.branches.iter_mut().flat_map(|it| &mut it.counts);
        of_branches
            .chain(function.lines.iter_mut().map(|it| &mut it.1))
            .for_each(|it| *it *= factor);
    }
    [counts, index].iter().zip(run.encode()).for_each(|(file, bytes)| case.write(file, bytes));
}

fn the_pages_work_in_a_browser(case: &Case) {
    super::make_repository(case, ".");
    case.write(
        "lib/<b>&amp;.h",
        "// </code><script>document.title = 'ran'</script> &lt;\n__device__ inline void odd() {}\n",
    );
    case.write(
        "lib/clip.h",
        "template <int Limit> __global__ void clip(int *p) {\n  if (THREAD_INDEX < Limit)\n    *p = 1;\n  if (!p)\n    return;\n}\n\
         inline void clips(int *p) { GPU(Malloc)((void **)&p, 4), clip<0><<<1, 3>>>(p), clip<9><<<1, 5>>>(p); }\n",
    );
    let program = std::fs::read_to_string(case.source("both_sides.cu")).unwrap();
    case.write("src/app.cu", program.replace("return sign(-1)", "return clips(0), sign(-1)"));
    let compile = case.cc("--coverage").arg("-I").arg(case.source("")).args("-c src/app.cu");
    compile.args("-include gpu.h -include lib/<b>&amp;.h -include lib/clip.h").succeeds();
    case.link_with_library("--coverage", "app.o", "app");
    cov(case, "--html html", "app 1").succeeds();
    let driven = case.python(include_str!("browse.py")).arg(case.folder.join("html/index.html"));
    driven.succeeds().says("passed");
}
