//! Device coverage and profiles, read by the stock LLVM tools.

use std::collections::BTreeMap;
use std::path::PathBuf;

use harness::{Case, Cmd, Cuda, Mode, Suite, Tested};

pub fn add(suite: &mut Suite) {
    let supported = |mode: Mode| mode.llvm >= 19;
    let plain = move |mode: Mode| supported(mode) && mode.is_plain();
    suite.anywhere(
        "coverage::counts",
        move |mode| supported(mode) && mode.is_distinct(),
        |case| counts_are_exact(case, "-O2"),
    );
    suite.anywhere("coverage::unoptimised", plain, |case| counts_are_exact(case, "-O0 -g"));
    suite.anywhere("coverage::architectures", plain, each_architecture_has_its_own_layout);
    suite.anywhere("coverage::library", plain, a_shared_library_has_its_counts);
    suite.anywhere("coverage::like_host", plain, |case| equals_the_same_code_on_the_host(case, ""));
    suite.anywhere("coverage::profile_use", plain, a_generated_profile_is_accepted);
    suite.anywhere("coverage::marker", Mode::is_plain, |case| {
        case.compile("batched.cu", "app.o", "");
        case.link_and_pass("app.o")
    });
    suite.anywhere("coverage::atomic_form", plain, |case| {
        counts_are_exact(case, "-fplugin-arg-devshadow-counters=atomic")
    });
    suite.anywhere(
        "coverage::tail_call",
        move |mode| plain(mode) && mode.language == Cuda,
        |case| {
            compile(case, "tail_call.cu", "app.o", "-fverify-intermediate-code");
            case.link_with_library("--coverage", "app.o", "app");
            let [app] = case.run([profiled(case, "app", "app")])?;
            app.passed();
            check_comments(case, "app", "app", &["tail_call.cu"]);
            Ok(())
        },
    );
    suite.without_gpu("coverage::files", plain, cover_picks_files);
    suite.without_gpu("coverage::names", plain, a_file_has_one_name);
    suite.anywhere("coverage::mcdc", plain, decisions_are_as_on_the_host);
    suite.without_gpu("coverage::refusals", plain, other_profiles_are_refused);
    suite.without_gpu(
        "coverage::old_clang",
        move |mode| !supported(mode) && mode.is_plain(),
        |case| {
            let compile = case.cc_own("--coverage", "app.cu", "__global__ void k() {}");
            compile.arg("-c").run().exits(1).says("need clang 19 or later");
        },
    );
    suite.on_gpu("coverage::older_gpus", Mode::is_main, |case| {
        equals_the_same_code_on_the_host(
            case,
            "--no-offload-arch=sm_90 --offload-arch=sm_70 --cuda-include-ptx=all",
        )
    });
    suite.on_gpu("coverage::past_32_bits", Mode::is_main, counts_past_32_bits);
    suite.on_gpu(
        "coverage::thrust",
        move |mode| plain(mode) && mode.language == Cuda,
        reports_on_thrust,
    );
}

pub fn compile(case: &Case, source: &str, object: &str, flags: &str) {
    case.build(
        case.cc("--coverage").args(flags).arg(case.source(source)).args("-c -o").arg(object),
    );
}

pub fn profiled(case: &Case, program: &str, profile: &str) -> Cmd {
    case.program(program).env("LLVM_PROFILE_FILE", format!("{profile}-%p-%m.profraw"))
}

fn merge(case: &Case, profile: &str) {
    let line = format!("llvm-profdata merge {profile}-*.profraw -o {profile}.profdata");
    case.cmd("sh").arg("-c").arg(line).succeeds().never_says("warning:");
}

/// The `DA` and `BRDA` counts of an lcov report, by path and line.
type Counts = BTreeMap<(PathBuf, usize), Vec<u64>>;

pub fn report(case: &Case, objects: &str, profile: &str) -> (Counts, Counts) {
    merge(case, profile);
    let export = case
        .llvm("llvm-cov")
        .args(&format!("export -format=lcov {objects} -instr-profile {profile}.profdata"));
    let (mut lines, mut branches, mut file) = (Counts::new(), Counts::new(), "");
    let output = export.succeeds();
    // With host code alone, too, it warns of an inline function that only one of two objects uses.
    let text = if objects.contains("-object") {
        output.stdout
    } else {
        output.never_says("warning:").stdout
    };
    for (kind, rest) in text.lines().filter_map(|line| line.split_once(':')) {
        let counts = match kind {
            "SF" => {
                file = rest;
                continue;
            }
            "DA" => &mut lines,
            "BRDA" => &mut branches,
            _ => continue,
        };
        let fields: Vec<_> = rest.split(',').collect();
        counts
            .entry((PathBuf::from(file), fields[0].parse().unwrap()))
            .or_default()
            .push(fields.last().unwrap().parse().unwrap_or(0));
    }
    (lines, branches)
}

/// Compares with the `// count: N` and `// branch: TRUE FALSE` comments of the sources.
fn check_comments(case: &Case, objects: &str, profile: &str, sources: &[&str]) {
    let (lines, branches) = report(case, objects, profile);
    let (mut expected, mut found) = (Vec::new(), Vec::new());
    for source in sources {
        for (index, text) in
            std::fs::read_to_string(case.source(source)).unwrap().lines().enumerate()
        {
            for (mark, counts) in [("// count: ", &lines), ("// branch: ", &branches)] {
                let Some((_, numbers)) = text.split_once(mark) else { continue };
                let place = (case.source(source), index + 1);
                // Each form of a function lists its branches again.
                let numbers: Vec<u64> =
                    numbers.split(' ').map(|number| number.parse().unwrap()).collect();
                let mut sums = vec![0; numbers.len()];
                counts
                    .get(&place)
                    .into_iter()
                    .flatten()
                    .enumerate()
                    .for_each(|(at, count)| sums[at % numbers.len()] += count);
                found.push((place.clone(), counts.contains_key(&place).then_some(sums)));
                expected.push((place, Some(numbers)));
            }
        }
    }
    let wrong: Vec<_> =
        found.iter().zip(&expected).filter(|(found, expected)| found != expected).collect();
    assert!(
        wrong.is_empty() && !expected.is_empty(),
        "in {}, found and expected: {wrong:?}",
        case.folder.display()
    );
}

const COVERED: [&str; 3] = ["covered.cu", "covered_other.cu", "covered.h"];

fn build_covered(case: &Case, flags: &str) {
    compile(case, "covered.cu", "a.o", flags);
    compile(case, "covered_other.cu", "b.o", flags);
    case.link_with_library("--coverage", &format!("a.o b.o {flags}"), "app");
}

pub fn counts_are_exact(case: &Case, flags: &str) -> Tested {
    build_covered(case, flags);
    let [app] = case.run([profiled(case, "app", "app")])?;
    app.passed();
    check_comments(case, "app", "app", &COVERED);
    case.llvm("llvm-cov")
        .args("show app -instr-profile app.profdata -format=html -o html")
        .succeeds();
    assert!(String::from_utf8_lossy(&case.read("html/index.html")).contains("covered_other.cu"));
    Ok(())
}

fn each_architecture_has_its_own_layout(case: &Case) -> Tested {
    build_covered(case, &format!("--offload-arch={}", case.mode.second_arch()));
    let archs = [case.mode.arch(), case.mode.second_arch()];
    let outputs =
        case.run(archs.map(|arch| profiled(case, "app", arch).env("STAND_IN_ARCH", arch)))?;
    for (arch, output) in archs.into_iter().zip(outputs) {
        output.passed();
        check_comments(case, "app", arch, &COVERED);
    }
    Ok(())
}

fn a_shared_library_has_its_counts(case: &Case) -> Tested {
    compile(case, "covered.cu", "a.o", "");
    compile(case, "covered_other.cu", "b.o", "");
    case.link_with_library("--coverage", "b.o -shared", "libother.so");
    case.link_with_library("--coverage", "a.o -L. -lother", "app");
    let [app] = case.run([profiled(case, "app", "app")])?;
    app.passed();
    check_comments(case, "app -object libother.so", "app", &COVERED);
    Ok(())
}

fn equals_the_same_code_on_the_host(case: &Case, flags: &str) -> Tested {
    compile(case, "same_on_host.cu", "app.o", flags);
    case.link_with_library("--coverage", "app.o", "app");
    let outputs =
        case.run([profiled(case, "app", "device"), profiled(case, "app host", "host")])?;
    outputs.into_iter().for_each(|output| _ = output.passed());
    let [device, host] = ["device", "host"].map(|profile| {
        let (mut lines, mut branches) = report(case, "app", profile);
        for counts in [&mut lines, &mut branches] {
            counts.retain(|(file, line), _| {
                *file == case.source("same_on_host.cu") && (4..=27).contains(line)
            });
            // The side that did not run lists its branches too, all at zero.
            counts.values_mut().for_each(|counts| counts.retain(|&count| count > 0));
        }
        (lines, branches)
    });
    assert_eq!(host.0[&(case.source("same_on_host.cu"), 5)], [5003]);
    assert!(host.1.len() >= 7);
    assert_eq!(device, host);
    Ok(())
}

fn a_generated_profile_is_accepted(case: &Case) -> Tested {
    // The copy of unknown length is a value-profile site.
    let source = format!(
        "#include {:?}\n{}",
        case.source("same_on_host.cu"),
        "__global__ void copy(char *a, char *b, int n) { __builtin_memcpy(a, b, n); }\n"
    );
    case.write("app.cu", source);
    case.build(case.cc("--profile-generate").args("app.cu -c -o app.o"));
    case.link_with_library("--profile-generate", "app.o", "app");
    let [app] = case.run([profiled(case, "app", "app")])?;
    app.passed();
    merge(case, "app");
    let optimised = case
        .cc("--profile-use app.profdata")
        .args("app.cu -Werror -Wno-unused-command-line-argument -c -o used.o");
    optimised.succeeds().never_says("warning:");
    let device = optimised.args("--cuda-device-only -S -emit-llvm -o -").succeeds();
    device.says(r#"!"function_entry_count", i64 5056"#).says("branch_weights");
    Ok(())
}

fn cover_picks_files(case: &Case) {
    case.write("system/library.h", "inline __device__ int library(int i) {\n  return i + 1;\n}\n");
    case.write("app.cu", "#include \"gpu.h\"\n#include <library.h>\n__global__ void k() {\n  library(1);\n}\nint main() { k<<<1, 5>>>(); }\n");
    let counted = |words: &str, profile: &str| {
        case.cc(words)
            .arg("-I")
            .arg(case.source(""))
            .args("-isystem system app.cu -c -o app.o")
            .succeeds();
        case.link_with_library("--coverage", "app.o", "app");
        profiled(case, "app", profile).succeeds();
        let (lines, _) = report(case, "app", profile);
        [("app.cu", 4), ("system/library.h", 2)]
            .map(|(file, line)| lines.get(&(case.folder.join(file), line)).map(|counts| counts[0]))
    };
    assert_eq!(counted("--coverage", "all"), [Some(5), Some(5)]);
    assert_eq!(counted("--coverage --cover app.cu", "own"), [Some(5), None]);
    assert_eq!(counted("--coverage --cover system/*", "library"), [None, Some(5)]);
}

fn a_file_has_one_name(case: &Case) {
    let here = case.folder.display().to_string();
    case.write("src/only_kernels.cu", "#include \"gpu.h\"\n__global__ void other() {}\n");
    case.write("src/app.cu", std::fs::read(case.source("both_sides.cu")).unwrap());
    for (path, flags, folder) in [
        ("src", String::new(), format!("{here}/src")),
        ("./src/../src", String::new(), format!("{here}/src")),
        ("src", "-ffile-compilation-dir=.".into(), "src".into()),
        ("src", format!("-ffile-prefix-map={here}=/new"), "/new/src".into()),
        (&format!("{here}/src"), format!("-fcoverage-prefix-map={here}=/new"), "/new/src".into()),
    ] {
        let sources = format!("{flags} -c {path}/app.cu {path}/only_kernels.cu");
        case.cc("--coverage").arg("-I").arg(case.source("")).args(&sources).succeeds();
        case.link_with_library("--coverage", "app.o only_kernels.o", "app");
        case.program("app").succeeds();
        case.llvm("llvm-profdata").args("merge default.profraw -o app.profdata").succeeds();
        let export =
            case.llvm("llvm-cov").args("export app -summary-only -instr-profile app.profdata");
        let json = export.args("-ignore-filename-regex [.]h$").succeeds().json();
        let files = json["data"][0]["files"].as_array().unwrap();
        let names: Vec<_> = files.iter().map(|file| file["filename"].as_str().unwrap()).collect();
        assert_eq!(names, ["app.cu", "only_kernels.cu"].map(|name| format!("{folder}/{name}")));
        // The host's `sign` and `main` have run, and the device's `sign` and the kernel have not.
        let functions = &files[0]["summary"]["functions"];
        assert_eq!((&functions["covered"], &functions["count"]), (&2.into(), &4.into()));
    }
}

fn decisions_are_as_on_the_host(case: &Case) -> Tested {
    compile(case, "decisions.cu", "app.o", "-fcoverage-mcdc");
    case.link_with_library("--coverage", "app.o", "app");
    let outputs =
        case.run([profiled(case, "app", "device"), profiled(case, "app host", "host")])?;
    outputs.into_iter().for_each(|output| _ = output.passed());
    let [device, host] =
        [("device", "decide.device"), ("host", "decide")].map(|(profile, name)| {
            merge(case, profile);
            let show = format!(
                "show app -instr-profile {profile}.profdata -show-mcdc -name-regex ^{name}$"
            );
            let text = case.llvm("llvm-cov").args(&show).succeeds().stdout;
            text.strip_prefix(name).unwrap().to_owned()
        });
    assert_eq!(device, host);
    for share in ["66.67%", "100.00%", "0.00%"] {
        assert!(device.contains(&format!("MC/DC Coverage for Decision: {share}")), "{device}");
    }
    Ok(())
}

fn other_profiles_are_refused(case: &Case) {
    let compile = |words, source| case.cc_own(words, "app.cu", source).arg("-c");
    let indirect = "__global__ void k(void (*f)()) { f(); }\nint main() {}\n";
    let values =
        compile("--coverage", indirect).args("-Xclang -mllvm -Xclang -enable-value-profiling");
    values.run().exits(1).says("value profiling is not supported");

    let on_host = |option: &str| format!("-Xarch_host -mllvm={option}");
    let bytes = compile("--coverage", indirect).args(&on_host("-enable-single-byte-coverage"));
    bytes.run().exits(1).says("single-byte coverage of host code cannot share a profile");
    let times =
        compile("--profile-generate", indirect).args(&on_host("-pgo-temporal-instrumentation"));
    times.run().exits(1).says("temporal profiling of host code cannot share a profile");

    let pairs: String = (0..11).map(|pair| format!("(p[{pair}] || p[{pair} + 20]) && ")).collect();
    let large = format!("__global__ void k(int *p) {{ *p = {pairs} p[50]; }}\n");
    let large = case.cc_own("--coverage", "large.cu", &large).args("-c -fcoverage-mcdc");
    large.run().exits(1).says("past the limit of 1024");
    large
        .args("-Xclang -fmcdc-max-test-vectors=1024")
        .succeeds()
        .says("warning: unsupported MC/DC");

    if case.mode.language == Cuda {
        let flags = case.devshadow("flags --coverage").succeeds().stdout;
        let by_flags = case.bare_clang().args(&flags).arg("-I").arg(case.source(""));
        by_flags
            .args("-fcoverage-mcdc -c app.cu")
            .run()
            .exits(1)
            .says("add `-Xclang -fcoverage-mcdc`");
    }
    case.write("host.cpp", "int f() { return 1; }\n");
    case.devshadow("cc --coverage g++ -c host.cpp")
        .succeeds()
        .says("left out of the coverage report");
}

fn counts_past_32_bits(case: &Case) -> Tested {
    compile(case, "many_hits.cu", "app.o", "");
    case.link_with_library("--coverage", "app.o", "app");
    // On a GPU that other tests share, the kernel outlasts the usual wait at exit.
    let [app] = case.run([profiled(case, "app", "app").env("DEVSHADOW_TIMEOUT", "inf")])?;
    app.passed();
    check_comments(case, "app", "app", &["many_hits.cu"]);
    Ok(())
}

fn reports_on_thrust(case: &Case) -> Tested {
    for (program, words, counters) in
        [("own", "", "batched"), ("all", "--cover *", "batched"), ("atomic", "--cover *", "atomic")]
    {
        let cc = case
            .devshadow("cc --coverage")
            .args(words)
            .env("DEVSHADOW_OPTIONS", format!("counters={counters}"));
        case.build(
            case.stock_clang().through(cc).arg(case.source("thrust.cu")).args("-c -o app.o"),
        );
        case.link_with_library("--coverage", "app.o", program);
    }
    let programs = ["own", "all", "atomic"];
    let outputs = case.run(programs.map(|program| profiled(case, program, program)))?;
    outputs.into_iter().for_each(|output| _ = output.passed());
    let [own, all, atomic] = programs.map(|program| {
        check_comments(case, program, program, &["thrust.cu"]);
        let (mut lines, _) = report(case, program, program);
        // Elsewhere blocks spin until others are done, or the grid's size follows register use.
        lines.retain(|(file, _), _| {
            ["radix_rank", "agent_reduce", "block_scan", "block_exchange", "block_load"]
                .iter()
                .any(|part| file.to_string_lossy().contains(part))
        });
        lines
    });
    assert!(own.is_empty() && all.values().filter(|counts| counts[0] > 0).count() > 200);
    assert!(all == atomic, "{:?}", all.iter().zip(&atomic).find(|(one, other)| one != other));
    Ok(())
}
