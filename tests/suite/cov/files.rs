//! Which files a report is about.

use harness::{Case, Cmd, Mode, Suite};

use super::{cov, is_plain, make_repository, read};

pub fn add(suite: &mut Suite) {
    suite.without_gpu("cov::dependencies", Mode::is_main, dependencies_are_left_out);
    suite.without_gpu("cov::links", is_plain, a_file_is_one_through_a_link);
    suite.without_gpu("cov::prefix_maps", is_plain, a_file_is_one_through_a_prefix_map);
    suite.without_gpu("cov::host_files", Mode::is_main, host_files_count_their_own_headers);
    suite.without_gpu("cov::toolchain", Mode::is_main, the_toolchains_macros_are_left_out);
}

fn from(case: &Case, folder: &str, command: Cmd) -> Cmd {
    command.through(case.cmd("env").arg("-C").arg(folder))
}

fn dependencies_are_left_out(case: &Case) {
    let own = ["project/include/own.h", "project/python/copied.h"];
    let others = [
        "project/build/_deps/fetched-src/a.h",
        "project/.venv/lib/site-packages/torch/include/b.h",
        "project/lib/submodule/c.h",
        "project/lib/licensed/d.h",
        "project/test/gtest/gtest/e.h",
        "project/test/catch.hpp",
        "elsewhere/include/f.h",
    ];
    ["project", "project/lib/submodule", "elsewhere"]
        .iter()
        .for_each(|it| make_repository(case, it));
    for (folder, text) in
        [("project", "Ours"), ("project/python", "Ours"), ("project/lib/licensed", "Theirs")]
    {
        case.write(&format!("{folder}/LICENSE"), text);
    }
    let mut source = String::from(
        "__global__ void k() { f0(); CHECK(THREAD_INDEX < 9); }\nint main() { k<<<1, 1>>>(); }\n",
    );
    for (number, header) in own.iter().chain(&others).enumerate() {
        let check = if number == 2 { "#define CHECK(x) if (!(x)) return\n" } else { "" };
        case.write(header, format!("{check}__device__ inline void f{number}() {{}}\n"));
        source.insert_str(0, &format!("#include {:?}\n", case.folder.join(header)));
    }
    case.cc_own("--coverage", "project/src/app.cu", &source).arg("-c").succeeds();
    // A fetched library's own sources are compiled with the project's flags.
    case.write("project/build/_deps/fetched-src/a.cpp", "int fetched() { return 0; }\n");
    case.devshadow("cc --coverage clang++ -c project/build/_deps/fetched-src/a.cpp").succeeds();
    case.link_with_library("--coverage", "app.o a.o", "project/build/app");

    let run = |folder: &str, options: &str| {
        let mut command = case.under(&format!("cov {options}"), "app").without("./app");
        command = command.arg(case.folder.join("project/build/app"));
        from(case, folder, command).succeeds()
    };
    // These two have as many files, so they come in the order of their names. One is the checkout.
    let root = harness::root();
    let mut largest = ["fetched-src", root.file_name().unwrap().to_str().unwrap()];
    largest.sort_unstable();
    assert_eq!(
        run("project", "").stdout,
        "\
File             Host lines  Device lines  Host branches  Device branches
include/own.h             -    1/1 100.0%              -                -
python/copied.h           -    0/1   0.0%              -                -
src/app.cu       1/1 100.0%    1/1 100.0%              -                -
Total            1/1 100.0%    2/3  66.6%              -                -

3 of 4 lines ran (75.0%).
Left out as dependencies: 10 files of LARGEST, catch.hpp, elsewhere, gtest, and 3 more. To count them, add `--include '*'`.
".replace("LARGEST", &largest.join(", "))
    );
    for folder in ["project/build", "/"] {
        let xml = case.folder.join("coverage.xml");
        run(folder, &format!("--cobertura {xml:?}")).says("3 of 4 lines ran");
        let xml = read::text(case, "coverage.xml");
        assert_eq!(
            read::between(&xml, "filename=\"", "\""),
            ["include/own.h", "python/copied.h", "src/app.cu"]
        );
        assert_eq!(
            read::between(&xml, "<source>", "<"),
            [case.folder.join("project").to_str().unwrap()]
        );
    }
    let all = run("project", "--json --include * --exclude gpu.h --exclude runtime_api.h").json();
    assert_eq!(all["files"].as_array().unwrap().len(), 11);
    assert_eq!(all["total"]["device"]["branches"]["count"], 2);
    assert_eq!(read::device_lines(&run("project/build", "--json --include lib/*").json()).len(), 2);
}

const SIGN: &str =
    "template <class T> __device__ T sign(T x) {\nif (x < 0)\nreturn -1;\nreturn 1;\n}\n";

/// Two units reach `src/sign.h`, and each takes one way through it.
fn build_pair(case: &Case, options: &str, [low_flags, high_flags]: [&str; 2], header: &str) {
    case.write("src/sign.h", SIGN);
    let low = "#include \"sign.h\"\n__global__ void low(int x) { sign(x); }\nvoid run() { low<<<1, 1>>>(-3); }\n";
    case.cc_own(options, "src/low.cu", low).args(low_flags).arg("-c").succeeds();
    let high = format!(
        "#include \"{header}\"\n__global__ void high(long x) {{ sign(x); }}\nvoid run();\nint main() {{ run(); high<<<1, 1>>>(3); }}\n"
    );
    case.cc_own(options, "high.cu", &high).args(high_flags).arg("-c").succeeds();
    case.link_with_library("--coverage", "low.o high.o", "app");
}

const PAIR: [&str; 3] = ["high.cu 1/1", "src/low.cu 1/1", "src/sign.h 5/5"];

fn a_file_is_one_through_a_link(case: &Case) {
    std::os::unix::fs::symlink("src", case.folder.join("linked")).unwrap();
    build_pair(case, "--coverage", ["", ""], "linked/sign.h");
    assert_eq!(read::device_lines(&cov(case, "--json", "app").succeeds().json()), PAIR);
    assert_eq!(
        read::device_lines(&cov(case, "--json --include linked/*", "app").succeeds().json()),
        PAIR[2..]
    );
}

fn a_file_is_one_through_a_prefix_map(case: &Case) {
    let folder = case.folder.display();
    let map =
        |to: &str| format!("'-ffile-prefix-map={folder}={to}' -ffile-prefix-map=src/=renamed/src/");
    build_pair(
        case,
        &format!("--coverage --cover '{folder}/*'"),
        [&map("/project"), &map(".")],
        "src/sign.h",
    );
    let output = cov(case, "--json", "app").succeeds();
    assert_eq!(
        (read::device_lines(&output.json()), &*output.stderr),
        (PAIR.map(String::from).to_vec(), "")
    );
    let elsewhere = case.under("cov", "app").without("./app").arg(case.folder.join("app"));
    from(case, "/", elsewhere).succeeds().says(&format!("{folder}/src/sign.h")[1..]).says("7/7");

    build_pair(case, "--coverage --cover *.h --cover kernels/*", ["", ""], "src/sign.h");
    cov(case, "", "app").run().exits(1).says("`--cover kernels/*` matches no file of the build");
    build_pair(case, "--coverage --cover none", ["", ""], "src/sign.h");
    cov(case, "", "app").run().exits(1).says("`--cover none` matches no file of the build");
}

fn host_files_count_their_own_headers(case: &Case) {
    case.write("own/idle.h", "template <class T> T idle(T x) {\nreturn x;\n}\n");
    case.write(
        "main.cpp",
        "#include <idle.h>\n#include <vector>\nint main() { return std::vector<int>().size(); }\n",
    );
    for flag in ["-I", "-isystem"] {
        case.devshadow("cc --coverage clang++ -c main.cpp").args(&format!("{flag} own")).succeeds();
        case.devshadow("cc --coverage clang++ main.o -o app").succeeds();
        assert_eq!(
            case.under("cov --show-missing", "app").succeeds().stdout,
            "\
File        Host lines  Device lines  Host branches  Device branches  Missing
main.cpp    1/1 100.0%             -              -                -
own/idle.h  0/3   0.0%             -              -                -  host 1-3
Total       1/4  25.0%             -              -                -

1 of 4 lines ran (25.0%).
"
        );
    }
}

/// A project from an archive has no repository to mark its end.
fn the_toolchains_macros_are_left_out(case: &Case) {
    let outside = tempfile::tempdir().unwrap();
    let folder = outside.path().to_str().unwrap();
    case.write(&format!("{folder}/kit/hip/hip_runtime.h"), "");
    case.write(
        &format!("{folder}/kit/least.h"),
        "#define LEAST(a, b) \\\n((a) < (b) ? (a) : (b))\n",
    );
    case.write(&format!("{folder}/project/own/one.h"), "inline int one() { return 1; }\n");
    case.write(
        &format!("{folder}/project/main.cpp"),
        "#include <least.h>\n#include <one.h>\n#include <stddef.h>\nint main(int n, char **words) { return LEAST(n, one()) - (*words != NULL); }\n",
    );
    let devshadow = |words| from(case, &format!("{folder}/project"), case.devshadow(words));
    devshadow("cc --coverage clang++ -isystem own -isystem ../kit -c main.cpp").succeeds();
    devshadow("cc --coverage clang++ main.o -o app").succeeds();
    let names = || {
        let report = devshadow("cov --cobertura - -- ./app").succeeds().stdout;
        let names = report.split("filename=\"").skip(1).filter_map(|it| it.split('"').next());
        Vec::from_iter(names.map(String::from))
    };
    assert_eq!(names(), ["main.cpp", "own/one.h"]);

    // The PTX of nvcc names files that get no flags.
    case.write(&format!("{folder}/kit/two.h"), "__device__ inline int two() { return 2; }\n");
    case.write(
        &format!("{folder}/project/main.cu"),
        "#include <two.h>\n__global__ void k(int *p) { *p = two(); }\nint main() {}\n",
    );
    devshadow("build --coverage --cover main.cu -- nvcc -keep -I../kit main.cu -o app").succeeds();
    assert_eq!(names(), ["main.cu"]);
}
