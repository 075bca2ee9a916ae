//! `--sanitize`. The reference is what stock UBSan says of the same functions on the host.

use std::path::Path;

use fastrand::Rng;
use harness::{Case, Cmd, Cuda, Mode, Output, Suite, Tested};

const ALL: &str =
    "--sanitize=undefined,integer,implicit-conversion,nullability,float-divide-by-zero";
const WHERE: &str = "  in kernel check(int, int), block (1,0,0), thread (5,0,0)";

pub fn add(suite: &mut Suite) {
    let plain = |mode: Mode| mode.llvm >= 19 && mode.is_plain();
    let newest = |mode: Mode| mode.llvm >= 19 && mode.is_plain() && mode.is_newest();
    let main = move |mode: Mode| newest(mode) && mode.language == Cuda;
    suite.anywhere("sanitizer::messages", plain, |case| messages_are_the_hosts(case, "-O2"));
    // With `-g`, `ptxas` 12.6 fills a jump table wrongly, in any program.
    let debug = "-O0 -g -fno-jump-tables";
    suite.anywhere("sanitizer::messages-O0", newest, move |case| {
        messages_are_the_hosts(case, debug)
    });
    suite.anywhere(
        "sanitizer::loops",
        |mode| mode.llvm >= 19 && mode.is_plain() && mode.language == Cuda,
        loops_hide_no_finding,
    );
    suite.anywhere("sanitizer::options", main, ubsans_options_apply);
    suite.anywhere("sanitizer::flags", main, clangs_flags_apply);
    suite.anywhere("sanitizer::survival", newest, a_finding_survives_what_follows);
    suite.anywhere(
        "sanitizer::units",
        |mode| mode.llvm >= 19 && mode.is_distinct() && mode.is_newest(),
        units_and_libraries_report,
    );
    suite.anywhere("sanitizer::coverage", main, it_combines_with_coverage);
    suite.anywhere("sanitizer::shared_runtime", main, a_library_can_bring_ubsan);
    suite.without_gpu("sanitizer::refusals", main, mistakes_are_named);
    suite.without_gpu(
        "sanitizer::old_clang",
        |mode| mode.llvm < 19 && mode.is_plain(),
        |case| {
            case.devshadow("cc --sanitize clang++ a.cu")
                .run()
                .exits(2)
                .says("need clang 19 or later");
        },
    );
}

fn build(case: &Case, options: &str, flags: &str, source: &str, output: &str) {
    let (object, folder) = (format!("{output}.o"), case.source("system"));
    let compile = case.cc(options).args(flags).arg("-w").arg("-isystem").arg(folder);
    case.build(compile.arg("-c").arg(case.source(source)).arg("-o").arg(&object));
    case.link_with_library(options, &object, output);
}

/// With UBSan on the host, and nothing of ours.
fn build_stock(case: &Case, options: &str, flags: &str, source: &Path) {
    let checks = options.replace("--", "-f");
    let compile = case
        .bare_clang()
        .args(flags)
        .args("-w -Xarch_host")
        .arg(&checks)
        .arg("-I")
        .arg(case.source(""));
    case.build(compile.arg(source).args("-c -o stock.o"));
    case.link(&format!("stock.o {checks}"), "stock");
}

fn findings(output: &Output) -> Vec<&str> {
    output.stderr.lines().filter_map(|line| Some(line.split_once(": runtime error: ")?.1)).collect()
}

/// What the host has said, with the line that a kernel adds to each finding.
fn as_in_kernel(host: &Output) -> String {
    let line = |line: &str| match line.contains(": runtime error: ") {
        true => format!("{line}\n{WHERE}\n"),
        false => format!("{line}\n"),
    };
    host.stderr.lines().map(line).collect()
}

fn messages_are_the_hosts(case: &Case, level: &str) -> Tested {
    build(case, ALL, level, "undefined.cu", "app");
    build_stock(case, ALL, level, &case.source("undefined.cu"));

    // After a division that the host cannot do, a GPU goes on.
    let pair = |cases: &str, halts: u8| {
        ["stock host", "app device"].map(|program| {
            case.program(program).args(cases).env("UBSAN_OPTIONS", format!("halt_on_error={halts}"))
        })
    };
    let pairs = [
        pair("0 38", 0),
        pair("39 39", 1),
        pair("40 40", 1),
        pair("41 41", 0),
        pair("42 42", 0),
        pair("0 42 clean", 0),
    ];
    let programs: [Cmd; 12] = Vec::from_iter(pairs.into_iter().flatten()).try_into().ok().unwrap();
    let outputs = case.run(programs)?;
    for [host, device] in outputs.as_chunks().0 {
        let status = host.status.max((!findings(host).is_empty()).into());
        assert_eq!((&device.stderr, device.status), (&as_in_kernel(host), status));
    }
    let silent =
        outputs[1].stderr.split("after ").skip(1).filter(|it| !it.contains("runtime error"));
    // After 27 comes the exempt function, and after 38 the end.
    assert_eq!(Vec::from_iter(silent), ["27\n", "38\n"]);
    assert_eq!(
        Vec::from_iter(outputs[2..].iter().map(|it| findings(it).len())),
        [1, 1, 1, 1, 1, 1, 1, 1, 0, 0]
    );
    Ok(())
}

/// A function with one loop, and a call of it. Most go wrong in few of their trips, or just do not.
fn random_loop(rng: &mut Rng, number: usize) -> (String, String) {
    let ty = rng.choice(["int", "int", "int", "unsigned", "long"]).unwrap();
    let (most, trips, stride) =
        (i64::from(i32::MAX), rng.i64(1..20), rng.choice([1, 1, 3]).unwrap());
    let (test, sign) =
        rng.choice([("<", 1), ("<=", 1), ("!=", 1), (">", -1), (">=", -1), ("!=", -1)]).unwrap();
    let span = trips * stride;
    let high = most - span - rng.i64(0..3);
    let low = rng.choice([0, 0, 1, -span / 2, high, -most]).unwrap();
    let (first, bound) = if sign > 0 { (low, low + span) } else { (low + span, low) };
    let (edge, miss) = (low + span - stride, rng.i64(-2..3) * stride);
    let (work, x) = match rng.u8(0..8) {
        0 => ("i + x", most - edge + miss),
        1 => ("x - i", -most + edge + miss),
        2 => ("i * x + 1", most / (edge + miss).abs().max(1)),
        3 => ("(i - x) * (i + x)", 46340 + miss),
        4 => ("(long)&table[i + x]", 63 - edge + miss),
        5 => ("(long)&table[(int)i * 2 - x]", 2 * low + miss),
        6 => ("(1ul << (i + x)) & 0", 63 - edge + miss),
        _ => ("(long)(far + ((long)i + x) * 1024)", miss - low - (1 << 30)),
    };
    let step = if rng.bool() { "step".into() } else { (sign * stride).to_string() };
    let function = format!(
        "__host__ __device__ __attribute__((noinline)) void loop{number}({ty} first, {ty} bound, int step, int x, int *far) {{
          volatile int trips = 0;
          for ({ty} i = first; i {test} bound; i += {step}) {{
            if ((trips = trips + 1) > 50) break;
            sink = {work};
          }}
        }}\n"
    );
    let arguments = [first, bound, sign * stride, x].map(|it| format!("{it}L + zero")).join(", ");
    (function, format!("loop{number}({arguments}, (int *)((1L << 42) + zero));\n"))
}

/// A loop's checks are judged in front of it, which must come to the same as making each.
fn loops_hide_no_finding(case: &Case) -> Tested {
    const LOOPS: usize = 100;
    let mut rng = Rng::with_seed(16);
    let (functions, calls): (String, String) =
        (0..LOOPS).map(|it| random_loop(&mut rng, it)).unzip();
    let source = format!(
        "#ifdef __CUDA_ARCH__
        #define SPACE __device__
        #else
        #define SPACE
        #endif
        SPACE volatile long sink;
        SPACE int table[64];
        {functions}
        __host__ __device__ void all(long zero) {{ {calls} }}
        __global__ void check(int which, int bad) {{ if (THREAD_INDEX == BLOCK + 5) all(which); }}
        int main(int count, char **) {{
          if (count > 1) all(count - 2); else check<<<2, BLOCK>>>(0, 1);
          EXPECT_OK(GPU(DeviceSynchronize)());
          return passed();
        }}"
    );
    let checks = "--sanitize=undefined,unsigned-integer-overflow";
    case.build(case.cc_own(checks, "loops.cu", &source).args("-w -c"));
    case.link_with_library(checks, "loops.o", "app");
    build_stock(case, checks, "", "loops.cu".as_ref());
    let [host, device] = case.run(["stock host", "app"].map(|it| case.program(it)))?;
    let (host, device) = (host.passed(), device.passed_with_findings());
    assert!((LOOPS / 4..LOOPS).contains(&findings(&host).len()), "{}", host.stderr);
    assert_eq!(device.stderr, as_in_kernel(&host));
    Ok(())
}

fn ubsans_options_apply(case: &Case) -> Tested {
    build(case, ALL, "", "undefined.cu", "app");
    let kinds = "signed-integer-overflow shift-base bounds float-cast-overflow bool null alignment \
        pointer-overflow invalid-builtin-use implicit-signed-integer-truncation float-divide-by-zero";
    let by_function: String = kinds.split(' ').map(|kind| format!("{kind}:^run(\n")).collect();
    // Scripts are the only files besides programs that go to another machine.
    case.write("functions.sh", format!("# Half of the checks.\n{by_function}"));
    case.write("file.sh", "signed-integer-overflow:undefined.cu\n");
    case.script("logged.sh", "./app device 0 0; status=$?; cat log.*; exit $status");
    let with = |options: &str, words: &str| case.program(words).env("UBSAN_OPTIONS", options);
    let [halted, logged, by_file, by_function, in_host] = case.run([
        with("halt_on_error=1:exitcode=42", "app device 0 5"),
        with("log_path=log", "logged.sh"),
        with("suppressions=file.sh", "app device 0 6"),
        with("suppressions=functions.sh", "app device 0 38"),
        with("", "app host 0 0"),
    ])?;
    let product = "signed integer overflow: 65536 * 65537 cannot be represented in type 'int'";
    assert_eq!(findings(&halted.exits(42).never_says("after 0")), [product]);
    assert_eq!(logged.stderr, "after 0\n");
    logged.passed_with_findings().says(&format!("{product}\n{WHERE}\n"));
    assert_eq!(
        findings(&by_file.passed_with_findings()),
        ["shift exponent 33 is too large for 32-bit type 'int'"]
    );
    let by_function = by_function.passed_with_findings();
    let left = by_function.stderr.split("after ").filter(|it| it.contains("runtime error"));
    let left =
        Vec::from_iter(left.map(|it| it.lines().next().unwrap().parse::<u32>().unwrap() + 1));
    // Other checks, and other functions.
    assert_eq!(left, [6, 7, 13, 14, 25, 26, 29, 30, 32, 34, 35, 37, 38]);
    assert_eq!(findings(&in_host.passed_with_findings().never_says("in kernel")), [product]);
    Ok(())
}

fn clangs_flags_apply(case: &Case) -> Tested {
    case.write("ignored.txt", "[signed-integer-overflow]\nfun:*listed*\n");
    let tuned = "-fno-sanitize=shift -fno-sanitize-recover=bool -fsanitize-ignorelist=ignored.txt";
    build(case, "--sanitize", tuned, "undefined.cu", "tuned");
    build(case, "--sanitize=shift-exponent", "", "undefined.cu", "narrow");
    build(case, "--sanitize", "-fwrapv", "undefined.cu", "wrapping");
    let [without_shifts, fatal, listed, narrow, wrapping] = case.run([
        case.program("tuned device 5 9"),
        case.program("tuned device 12 14"),
        case.program("tuned device 28 38"),
        case.program("narrow device 0 12"),
        case.program("wrapping device 0 2"),
    ])?;
    assert_eq!(findings(&without_shifts.passed_with_findings()).len(), 1);
    assert_eq!(findings(&fatal.exits(1).says("after 12").never_says("after 13")).len(), 2);
    assert_eq!(findings(&narrow.passed_with_findings().says("exponent -1 is negative")).len(), 2);
    [listed, wrapping].into_iter().for_each(|it| _ = it.passed().never_says("runtime error"));
    Ok(())
}

fn a_finding_survives_what_follows(case: &Case) -> Tested {
    build(case, "--sanitize", "", "findings.cu", "app");
    build(case, "--sanitize --sanitize-in *system_folder.h", "", "findings.cu", "other");
    let [crash, endless, crowd, unwaited, callees, large, header, asked, unasked] = case.run([
        case.program("app crash"),
        case.program("app endless"),
        case.program("app crowd"),
        case.program("app unwaited"),
        case.program("app callees"),
        case.program("app large"),
        case.program("app header"),
        case.program("other header"),
        case.program("other callees"),
    ])?;
    let first = |kernel| format!("'int'\n  in kernel {kernel}, block (0,0,0), thread (0,0,0)\n");
    assert_ne!(crash.says("65536 * 98304").says(&first("put(char*, int, int)")).status, 0);
    endless.says(&first("linger(int, long)"));
    unwaited.passed_with_findings().says(&first("crowd(int)"));
    callees.passed_with_findings().says(&first("direct(int)")).says(&first("indirect(int)"));
    assert_eq!(
        findings(
            &asked
                .passed_with_findings()
                .says("in_system_folder.h:2:")
                .says(&first("library(int)"))
        )
        .len(),
        2
    );
    assert_eq!(findings(&header.passed_with_findings().says("in_system_folder.h:2:")).len(), 2);
    [large, unasked].into_iter().for_each(|it| _ = it.passed().never_says("runtime error"));

    // One report for two million threads, and its operand is that of the thread that it names.
    let crowd = crowd.passed_with_findings();
    let [finding] = findings(&crowd)[..] else { panic!("{}", crowd.stderr) };
    let index = |of: &str| {
        crowd.stderr.split(of).nth(1).unwrap().split(',').next().unwrap().parse::<u32>().unwrap()
    };
    let factor = 64 * index("block (") + index("thread (") + 2;
    assert!(finding.contains(&format!(": {factor} * 2147483647 ")), "{}", crowd.stderr);
    Ok(())
}

fn units_and_libraries_report(case: &Case) -> Tested {
    let unit = |name: &str, rest: &str| {
        let source = format!(
            "__device__ inline __attribute__((noinline)) int shared_square(int a) {{ return a * a; }}
            static __device__ volatile int sink;
            __global__ void in_{name}(int a) {{ sink = a + 1; sink = shared_square(a); }}
            extern \"C\" int run_{name}() {{ in_{name}<<<1, 1>>>(0x7fffffff); return GPU(DeviceSynchronize)(); }}
            {rest}"
        );
        let second = format!("--offload-arch={} -c", case.mode.second_arch());
        case.build(case.cc_own("--sanitize", &format!("{name}.cu"), &source).args(&second));
    };
    unit("first", "");
    unit("library", "");
    unit(
        "second",
        r#"#include <dlfcn.h>
        extern "C" int run_first();
        int main() {
          EXPECT_OK(run_first() + run_second());
          for (int round = 0; round < 2; ++round) {
            void *library = dlopen("./library.so", RTLD_NOW);
            EXPECT_OK(((int (*)())dlsym(library, "run_library"))());
            dlclose(library);
          }
          return passed();
        }"#,
    );
    case.link_with_library("--sanitize", "library.o -shared", "library.so");
    case.link_with_library("--sanitize", "first.o second.o", "app");
    for output in case.run([case.program("app"), case.under_run("--dump dump.json", "app")])? {
        let output = output.passed_with_findings();
        let reports = output.stderr.split("runtime error").skip(1);
        let kernels =
            reports.filter_map(|it| it.split_once("  in kernel in_")?.1.split('(').next());
        // HIP's `-fgpu-rdc` keeps one copy of the inline function. With CUDA each unit calls its own.
        let of_second = &["second"; 2][usize::from(case.mode.rdc && case.mode.language != Cuda)..];
        assert_eq!(
            Vec::from_iter(kernels),
            [&["first"; 2], of_second, &["library"; 2]].concat(),
            "{}",
            output.stderr
        );
    }
    Ok(())
}

/// As for a Python extension: the program has neither devshadow nor UBSan.
fn a_library_can_bring_ubsan(case: &Case) -> Tested {
    let source = r#"__device__ int sink;
        __global__ void k(int a) { sink = a + 1; }
        extern "C" int run() { k<<<1, 1>>>(0x7fffffff); return GPU(DeviceSynchronize)(); }"#;
    case.build(case.cc_own("--sanitize", "library.cu", source).args("-c -save-temps"));
    case.link_with_library("--sanitize", "library.o -shared", "library.so");
    let needed = case.cmd("readelf").args("-d library.so").succeeds();
    needed.never_says("clang").never_says("ubsan");
    case.write(
        "main.c",
        r#"#include <dlfcn.h>
        int main(void) { return ((int (*)(void))dlsym(dlopen("./library.so", RTLD_NOW), "run"))(); }"#,
    );
    case.build(case.host_compiler("gcc").args("main.c -ldl -o app"));
    // These start with the library, and have a sanitizer's runtime of their own.
    case.write("user.c", "int run(void); int main(void) { return run(); }");
    for checks in ["undefined", "address"] {
        let words = format!("-fsanitize={checks} user.c library.so -Wl,-rpath,$ORIGIN -o {checks}");
        case.build(case.llvm("clang").args(&words));
    }
    let under_run = case.under_run("--dump dump.json", "app");
    for output in case.run([
        case.program("app"),
        under_run,
        case.program("undefined"),
        case.program("address"),
    ])? {
        output
            .exits(1)
            .says("2147483647 + 1")
            .says("\n  in kernel k(int), block (0,0,0)")
            .never_says("warning");
    }
    Ok(())
}

fn it_combines_with_coverage(case: &Case) -> Tested {
    build(case, "--sanitize --coverage", "", "findings.cu", "both");
    build(case, "--coverage", "", "findings.cu", "covered");
    let [both, covered] = case.run(["both", "covered"].map(|it| {
        case.program(it).arg("callees").env("LLVM_PROFILE_FILE", format!("{it}.profraw"))
    }))?;
    assert_eq!(
        (findings(&both.passed_with_findings()).len(), findings(&covered.passed()).len()),
        (2, 0)
    );
    let counts = |name: &str| {
        case.llvm("llvm-profdata")
            .args(&format!("merge {name}.profraw -o {name}.profdata"))
            .succeeds();
        case.llvm("llvm-cov")
            .args(&format!("show {name} -instr-profile {name}.profdata"))
            .succeeds()
            .stdout
    };
    assert!(counts("both").contains(" 1|__global__ void direct("));
    assert_eq!(counts("both"), counts("covered"));
    Ok(())
}

fn mistakes_are_named(case: &Case) {
    let refused = |check: &str| {
        case.devshadow(&format!("cc --sanitize=shift,{check} clang++ a.cu"))
            .run()
            .exits(2)
            .says(&format!("'{check}'"))
    };
    refused("vptr").says("type information");
    refused("thread").says("compute-sanitizer");
    refused("overflow").says("no check for device code");

    // GCC lacks some of the checks, and gets the rest.
    case.write(
        "host.c",
        "int main(int count, char **_) { volatile int sum = count + 0x7fffffff; }",
    );
    case.devshadow("cc --sanitize=integer gcc host.c -o host").succeeds();
    case.program("host").run().exits(1).says("1 + 2147483647");

    let source = "__device__ int sink; __global__ void k(int a) { sink = a + 1; }
        int main() { k<<<1, 1>>>(0x7fffffff); return GPU(DeviceSynchronize)(); }";
    case.cc_own("--sanitize", "a.cu", source)
        .args("-c -fsanitize-minimal-runtime")
        .run()
        .exits(2)
        .says("full runtime");
    // `flags` cannot see the command that its flags go into.
    let by_flags = || {
        case.clang_without_devshadow()
            .args(&case.devshadow("flags --sanitize").succeeds().stdout)
            .arg("-I")
            .arg(case.source(""))
            .args("-c a.cu")
    };
    by_flags()
        .arg("-fno-sanitize-recover=all")
        .run()
        .exits(1)
        .says("without regard to `-fno-sanitize-recover=all`");
    by_flags().succeeds();
    case.linker("a.o -fsanitize=undefined", "app").run().exits(1).says("link_with_devshadow");
    case.link(
        &format!("a.o {}", case.devshadow("flags --link --sanitize").succeeds().stdout),
        "app",
    );
    case.program("app").run().exits(1).says("2147483647 + 1").says("in kernel k(int)");
    // With no UBSan runtime, a finding is still told.
    case.link_with_library("", "a.o", "bare");
    let bare = case.program("bare").run().exits(1).says("UBSan's runtime is not loaded");
    bare.says("a.cu:3:58: runtime error: signed-integer-overflow\n  in kernel k(int)");
}
