//! What `devshadow cov` finds, and how it ends.

use harness::{Case, Mode, Suite};
use serde_json::json;

use super::{build, cov, is_plain, make_repository, read};

pub fn add(suite: &mut Suite) {
    suite.without_gpu("cov::gates", Mode::is_main, gates_and_failures_set_the_status);
    suite.without_gpu("cov::odd_names", Mode::is_main, names_stay_text_in_every_format);
    suite.without_gpu("cov::programs", Mode::is_main, programs_and_libraries_are_found);
    suite.without_gpu("cov::architectures", is_plain, other_architectures_are_left_out);
    suite.without_gpu("cov::mistakes", Mode::is_main, mistakes_are_named);
    let is_old = |mode: Mode| mode.llvm < 19 && mode.is_plain() && mode.language == harness::Cuda;
    suite.without_gpu("cov::old_clang", is_old, |case| {
        case.write("main.c", "int main(int count, char **words) {\nif (count > 1)\nreturn 1;\n}\n");
        case.devshadow("cc --coverage clang main.c -o main").succeeds();
        cov(case, "", "main").succeeds().says("3 of 4 lines ran");
    });
}

pub const HOST_ONLY: &str = "\
File         Host lines  Device lines  Host branches  Device branches
src/app.cu  9/10  90.0%    0/9   0.0%     3/4  75.0%       0/2   0.0%
Total       9/10  90.0%    0/9   0.0%     3/4  75.0%       0/2   0.0%

7 of 17 lines ran (41.1%); a line of both sides counts as the device's.
";

pub const BOTH: &str = "\
File          Host lines  Device lines  Host branches  Device branches
src/app.cu  10/10 100.0%    8/9  88.8%     4/4 100.0%       1/2  50.0%
Total       10/10 100.0%    8/9  88.8%     4/4 100.0%       1/2  50.0%

16 of 17 lines ran (94.1%); a line of both sides counts as the device's.
";

fn gates_and_failures_set_the_status(case: &Case) {
    build(case, "both_sides.cu", "src/app.cu", "");
    assert_eq!(cov(case, "", "app").succeeds().stdout, HOST_ONLY);
    cov(case, "--fail-under-device-lines 88.8", "app 1").succeeds();
    cov(case, "--fail-under-device-lines 89", "app 1")
        .run()
        .exits(1)
        .says("88.8% of the device lines ran");
    cov(case, "--fail-under-lines 50", "app")
        .run()
        .exits(1)
        .says("41.1% of the lines ran, and 50% must");

    case.script("tests", "./app; ./app 1; echo noise; exit 7");
    assert_eq!(cov(case, "", "tests").run().exits(7).stdout, format!("noise\n{BOTH}"));
    let json = cov(case, "--json", "tests").run().exits(7).says("noise").json();
    let tally = |covered, count| json!({"covered": covered, "count": count});
    let device = json!({
        "lines": tally(8, 9), "branches": tally(1, 2), "functions": tally(2, 2), "mcdc": tally(0, 0), "missed_lines": [7]
    });
    assert_eq!(
        (&json["files"][0]["file"], &json["files"][0]["device"]),
        (&json!("src/app.cu"), &device)
    );

    // A test runner hides what its tests print.
    case.cc("--coverage").arg(case.source("endings.cu")).args("-c -o app.o").succeeds();
    case.link_with_library("--coverage", "app.o", "app");
    case.script(
        "tests",
        "for it in kill abort fault write exit; do SCENARIO=$it ./app; done 2>/dev/null",
    );
    let lost = cov(case, "", "tests").succeeds().says("since the last checkpoint are lost");
    lost.says(&format!("1 run of {}/app ended without writing a profile", case.folder.display()));
    cov(case, "", "app").env("SCENARIO", "kill").run().exits(137).says("0.0%");
}

fn names_stay_text_in_every_format(case: &Case) {
    let name =
        "a b/<i>&\"é\" #%+(`|@漢字/a name that is long enough to pass any usual width/app.cu";
    make_repository(case, ".");
    build(case, "both_sides.cu", name, "");
    let check = r#"
import html.parser, markdown_it, sys, xml.etree.ElementTree as xml
name = sys.argv[1]
[file] = xml.parse("cobertura.xml").iter("class")
assert file.get("filename") == name
lines = {line.get("number"): line for line in file.iter("line")}
assert (lines["8"].get("hits"), lines["6"].get("condition-coverage")) == ("7", "50% (1/2)")
class Text(html.parser.HTMLParser):
    text = ""
    def handle_data(self, text): self.text += text
    def handle_starttag(self, tag, attributes):
        if tag == "a": open("html/" + attributes[0][1])
for page in open("html/index.html").read(), markdown_it.MarkdownIt().enable("table").render(open("summary.md").read()):
    reader = Text()
    reader.feed(page)
    assert name in reader.text and "88.8%" in reader.text, page
"#;
    let options = "--json --html html --cobertura cobertura.xml --markdown summary.md";
    assert_eq!(cov(case, options, "app 1").succeeds().json()["files"][0]["file"], name);
    case.python(check).arg(name).succeeds();
    case.cmd("find").arg("html").succeeds().never_says("gpu.h");
    let table = cov(case, "", "app 1").succeeds().stdout;
    let width = |line: &str| line.chars().count() + line.matches(['漢', '字']).count();
    let widths = Vec::from_iter(table.lines().take(3).map(width));
    assert_eq!(widths, [widths[0]; 3], "{table}");
}

fn programs_and_libraries_are_found(case: &Case) {
    // The kernels differ only in their files, and one never runs.
    for (name, threads) in [("used", 3), ("idle", 0), ("absent", 0)] {
        let source = format!(
            "__global__ void kernel() {{\n}}\nextern \"C\" void run() {{ if ({threads}) kernel<<<1, {threads}>>>(); }}\n"
        );
        case.cc_own("--coverage", &format!("{name}.cu"), &source).arg("-c").succeeds();
        case.link_with_library(
            "--coverage",
            &format!("{name}.o -shared"),
            &format!("lib{name}.so"),
        );
    }
    case.write(
        "main.c",
        "#include <dlfcn.h>\nint cudaDeviceReset(void);\nint main(int count, char **words) {\n\
         void *library = dlopen(words[1], RTLD_NOW);\n((void (*)(void))dlsym(library, \"run\"))();\n\
         cudaDeviceReset();\nreturn dlclose(library);\n}\n",
    );
    // It has clang's own coverage, and none of devshadow's flags.
    let stock =
        case.llvm("clang").args("-fprofile-instr-generate -fcoverage-mapping main.c -o main");
    stock.args(&case.runtime_flags(false)).succeeds();
    case.script("tests", "./main ./libused.so && ./main ./libidle.so");
    let output = cov(case, "--json --object libabsent.so", "tests").succeeds();
    assert_eq!(output.stderr, "");
    assert_eq!(
        read::device_lines(&output.json()),
        ["absent.cu 0/2", "idle.cu 0/2", "main.c 0/0", "used.cu 2/2"]
    );
}

fn other_architectures_are_left_out(case: &Case) {
    let source = "__global__ void kernel(int *p) {\n#if __CUDA_ARCH__ == 800 || defined(__gfx1030__)\n\
                  if (p)\n*p = 1;\n#else\n(void)p;\n#endif\n}\nint main() { kernel<<<1, 1>>>(0); }\n\
                  #if __CUDA_ARCH__ == 800 || defined(__gfx1030__)\n\
                  template <class T> __device__ void idle() {}\n__device__ inline void unused() {}\n#endif\n";
    let second = case.mode.second_arch();
    case.cc_own("--coverage", "app.cu", source)
        .arg(format!("--offload-arch={second}"))
        .arg("-c")
        .succeeds();
    case.link_with_library("--coverage", "app.o", "app");
    for (arch, covered, count) in [(case.mode.arch(), 5, 5), (second, 4, 7)] {
        let lines = cov(case, "--json", "app").env("STAND_IN_ARCH", arch).succeeds().json();
        assert_eq!(
            lines["total"]["device"]["lines"],
            json!({"covered": covered, "count": count}),
            "{arch}"
        );
    }
    cov(case, "", "app")
        .succeeds()
        .says("Code for GPU architectures that did not run is left out, in: kernel(int*)");
    case.script(
        "tests",
        &format!("STAND_IN_ARCH={} ./app; STAND_IN_ARCH={second} ./app", case.mode.arch()),
    );
    cov(case, "", "tests").succeeds().says("7/10").never_says("left out");
}

fn mistakes_are_named(case: &Case) {
    let fails =
        |words: &str, text: &str| _ = case.devshadow("cov").args(words).run().exits(1).says(text);
    fails("-- true", "nothing that ran was built for coverage");
    fails("-- ./missing", "./missing: error: cannot run it");
    fails("--lcov no/such/file -- touch ran", "no/such/file: error: cannot write it");
    fails("--include [ -- touch ran", "not a valid glob");
    fails("--load . -- touch ran", "give a folder that `devshadow cov --save` made");
    case.write("new/run.json", r#"{"version": 3}"#);
    fails("--load new", "newer than this devshadow reads");
    fails("--save new -- touch ran", "this folder is not empty");
    assert!(!case.has("ran"));
    case.devshadow("cov --fail-under-lines 101 -- true").run().exits(2);

    build(case, "both_sides.cu", "app.cu", "");
    let unmatched = cov(case, "--include *.cu --include *.hip", "app").run();
    unmatched.exits(1).says("`--include *.hip` matches no file");
    cov(case, "--exclude *.cu", "app").run().exits(1).says("leave no file");
    case.write("main.c", "int main() {}\n");
    case.devshadow("cc --coverage clang main.c -o main").succeeds();
    cov(case, "--fail-under-device-lines 0", "main")
        .run()
        .exits(1)
        .says("the report has no device lines");
}
