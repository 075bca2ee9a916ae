//! The program that stands for nvcc, beside the real one.

use std::collections::BTreeSet;
use std::fs;

use harness::{Backend, Case, Cmd, Cuda, Mode, Suite, Tested, backend, root};

pub fn add(suite: &mut Suite) {
    let toolkits = |mode: Mode| {
        mode.is_newest() && mode.language == Cuda && Mode { cuda: "12.6", ..mode }.is_plain()
    };
    suite.without_gpu("our_nvcc::table", toolkits, every_documented_option_is_known);
    suite.without_gpu("our_nvcc::meaning", toolkits, options_mean_the_same);
    suite.without_gpu("our_nvcc::commands", Mode::is_main, commands_write_the_same_files);
    suite.without_gpu("our_nvcc::errors", Mode::is_main, an_error_is_nvccs);
    suite.without_gpu("our_nvcc::registers", Mode::is_main, kernels_keep_nvccs_largest_block);
    suite.without_gpu(
        "our_nvcc::newest_gpus",
        move |mode| toolkits(mode) && mode.cuda == "13.0",
        |case| {
            case.write("empty.cu", "__global__ void kernel() {}");
            let build = case.devshadow("build --coverage -- nvcc -arch=sm_110 -c empty.cu");
            assert_eq!(build.succeeds().stderr, "devshadow: instrumented 1 CUDA file\n");
        },
    );
    suite.without_gpu("our_nvcc::launch_across_files", toolkits, |case| {
        case.write("child.cu", "__global__ void child(int) {}");
        case.write("parent.cu", "__global__ void child(int);\n__global__ void parent() { child<<<1, 1>>>(1); }\nint main() { parent<<<1, 1>>>(); }");
        let build = case.devshadow("build --coverage -- nvcc -arch=sm_90 -rdc=true parent.cu child.cu");
        assert_eq!(build.succeeds().stderr, "devshadow: instrumented 2 CUDA files\n");
    });
    suite.anywhere("our_nvcc::dialect", toolkits, its_dialect_is_instrumented);
    suite.anywhere("our_nvcc::by_nvcc", toolkits, what_clang_refuses_has_line_flags);
}

fn ours(case: &Case, options: &str) -> Cmd {
    let path = case.devshadow("flags --nvcc").args(options).succeeds().stdout;
    case.cmd(path.trim_end()).arg("-arch=sm_90")
}

fn every_documented_option_is_known(case: &Case) {
    let table = fs::read_to_string(root().join("cli/src/nvcc/options.rs")).unwrap();
    let help = case.nvcc().arg("--help").succeeds().stdout;
    let names = |line: &'_ str| {
        let short = line.rsplit_once("(-")?.1.trim_end().strip_suffix(')')?;
        Some(format!("\"{}\", \"{short}\"", line.strip_prefix("--")?.split(' ').next()?))
    };
    let documented = Vec::from_iter(help.lines().filter_map(names));
    assert!(documented.len() > 100);
    assert_eq!(Vec::from_iter(documented.iter().filter(|it| !table.contains(*it))), [""; 0]);
}

fn options_mean_the_same(case: &Case) {
    let source = case.source("nvcc_meaning.cu");
    let meaning = |nvcc: Cmd| {
        nvcc.arg(&source).args("-ptx -o out.ptx").succeeds();
        let ptx = String::from_utf8(case.read("out.ptx")).unwrap();
        let kernel = |name| {
            ptx.split(&format!(".entry {name}(")).nth(1).unwrap().split(".entry").next().unwrap()
        };
        let operations = |name| kernel(name).lines().filter_map(|it| it.split_whitespace().next());
        let is_arithmetic =
            |it: &&str| ["div.", "sqrt.", "fma."].iter().any(|start| it.starts_with(start));
        let mut facts =
            BTreeSet::from_iter(operations("arithmetic").filter(is_arithmetic).map(String::from));
        facts.insert(format!(
            "tests for NaN: {}",
            operations("arithmetic").any(|it| it.starts_with("setp."))
        ));
        facts.insert(format!("exact functions: {}", operations("functions").count() > 100));
        facts.extend(
            kernel("macros")
                .lines()
                .filter(|it| it.contains("// shown"))
                .map(|it| it.trim().to_owned()),
        );
        assert!(facts.len() > 15, "{facts:?}");
        facts
    };
    for options in [
        "",
        "--use_fast_math -std=c++20 -DFIRST=1,SECOND=2 -arch=sm_90a",
        "-ftz=true -prec-div=false -prec-sqrt=false -fmad=false --extended-lambda --expt-relaxed-constexpr",
        r#"-Xcompiler ',"-ffast-math","-DFIRST=1"' -rdc=true -default-stream per-thread -O0"#,
    ] {
        assert_eq!(
            meaning(ours(case, "").args(options)),
            meaning(case.nvcc().args(options)),
            "{options}"
        );
    }
    let compile = ours(case, "").args("-default-stream=per-thread -c").arg(source);
    compile.env("DEVSHADOW_LOG", "debug").succeeds().never_says("the real nvcc builds");
    case.cmd("nm")
        .args("-u nvcc_meaning.o")
        .succeeds()
        .says("cudaLaunchKernel_ptsz")
        .says("cudaMemset_ptds");
}

fn commands_write_the_same_files(case: &Case) {
    let commands = [
        "-forward-unknown-to-host-compiler --options-file ../flags.rsp -fPIC -MD -MT k.o -MF k.o.d -x cu -c ../k.c -o k.o",
        r#"-MMD -c -c ../k.cu ../host.cpp --compiler-options "'-fPIC'" -Xcompiler -fopenmp --threads 4 -I.."#,
        r#"-gencode 'arch=compute_80,code="compute_80,sm_80"' -t0 -fatbin -I.. ../k.cu"#,
        "-cubin -I.. ../k.cu -odir .",
        "-G -g -dc -I.. ../k.cu -o debug.o",
        "-dc -dlto -I.. ../k.cu -o one.o",
        "-dc -dlto -I.. ../k.cu -Dk=other -o two.o",
        "-dlto one.o two.o ../host.cpp -o app",
        "-lib -I.. ../k.cu -o libk.a",
    ];
    ["k.cu", "k.c"]
        .iter()
        .for_each(|it| case.write(it, "#include <k.h>\n__global__ void k(int *p) { *p = ONE; }\n"));
    case.write("k.h", "#define ONE 1\n");
    case.write("host.cpp", "int main() {}\n");
    case.write("flags.rsp", "-I\"..\"\r\n-O3\r\n");
    let files = |folder: &str, nvcc: Cmd| {
        case.write(&format!("{folder}/.keep"), "");
        for command in commands {
            let inside = nvcc.clone().args(command).through(case.cmd("env").arg("-C").arg(folder));
            inside.env("DEVSHADOW_LOG", "debug").succeeds().never_says("the real nvcc builds");
        }
        case.cmd("ls").arg(folder).succeeds().stdout
    };
    assert_eq!(files("ours", ours(case, "--coverage")), files("nvccs", case.nvcc()));
    case.cmd("cat").arg("ours/k.o.d").succeeds().says("k.o:").says("../k.h");
    case.cmd("cuobjdump")
        .args("-lelf -lptx ours/k.fatbin")
        .succeeds()
        .says("sm_80.cubin")
        .says("sm_80.ptx")
        .says("sm_90.cubin");
    for file in ["ours/k.fatbin", "ours/k.cubin", "ours/app", "ours/libk.a"] {
        case.cmd("cuobjdump").arg("-symbols").arg(file).succeeds().says("__devshadow_slots");
    }
}

fn an_error_is_nvccs(case: &Case) {
    case.write("wrong.cu", "__global__ void k() { missing(); }\n");
    for command in
        ["-c wrong.cu", "--no-such-option -c wrong.cu", "-arch=sm_1 -c wrong.cu", "-c gone.cu"]
    {
        let [ours, nvccs] =
            [ours(case, "--coverage"), case.nvcc()].map(|it| it.args(command).run());
        assert_ne!(nvccs.status, 0);
        assert_eq!((ours.status, ours.stderr), (nvccs.status, nvccs.stderr));
        assert!(!case.has("wrong.o"));
    }
}

fn kernels_keep_nvccs_largest_block(case: &Case) {
    let usage_of = |nvcc: Cmd| {
        nvcc.args("--extended-lambda -cubin -o out.cubin")
            .arg(case.source("many_registers.cu"))
            .succeeds();
        case.cmd("cuobjdump").args("-res-usage out.cubin").succeeds().stdout
    };
    let registers = |usage: &str, kernel: &str| {
        let after = usage
            .split("Function ")
            .find(|it| it.lines().next().unwrap().contains(kernel))
            .unwrap();
        after.split_once("REG:").unwrap().1.split(' ').next().unwrap().parse::<u32>().unwrap()
    };
    let ours = ours(case, "--coverage");
    let plain = usage_of(case.nvcc());
    assert!(registers(&plain, "light_for_nvcc") <= 64 && registers(&plain, "heavy") > 128);
    let usage = usage_of(ours.clone());
    assert!(registers(&usage, "light_for_nvcc") <= 64 && registers(&usage, "heavy") > 128);
    assert!(
        usage.split_once("accumulate").unwrap().1.lines().nth(1).unwrap().contains(" STACK:0 "),
        "{usage}"
    );
    // An option that only nvcc has sends the file there.
    let by_nvcc = usage_of(ours.arg("-keep"));
    case.cmd("cuobjdump").args("-symbols out.cubin").succeeds().says("__devshadow_layout_");
    assert!(registers(&by_nvcc, "light_if_optimised") <= 64 && registers(&by_nvcc, "heavy") > 128);
}

fn device_lines_missed(report: &serde_json::Value, file: &str) -> String {
    let is_it = |it: &&serde_json::Value| it["file"].as_str().unwrap().ends_with(file);
    report["files"].as_array().unwrap().iter().find(is_it).unwrap()["device"]["missed_lines"]
        .to_string()
}

fn its_dialect_is_instrumented(case: &Case) -> Tested {
    let source = case.source("dialect.cu");
    let built =
        case.devshadow("build --coverage --sanitize -- nvcc -arch=sm_90 -MD -o app").arg(&source);
    if backend() == Backend::StandIn {
        // It has no twin for these barriers.
        built.succeeds().says("instrumented 1 CUDA file\n");
        let abstract_class =
            "struct Shape { __device__ virtual ~Shape() {} __device__ virtual int sides() = 0; };
            struct Square : Shape { __device__ int sides() override { return 4; } };
            __global__ void make(Shape **shape) { delete *shape; *shape = new Square; }";
        case.write("shapes.cu", abstract_class);
        for flags in ["", "--extended-lambda"] {
            let build =
                case.devshadow("build --coverage --sanitize -- nvcc -arch=sm_90 -c shapes.cu");
            build
                .args(flags)
                .succeeds()
                .says("instrumented 1 CUDA file")
                .never_says("through nvcc");
        }
        case.stock_clang()
            .arg(format!("-I{}/include/cccl", case.cuda().display()))
            .arg(&source)
            .arg("-c")
            .run()
            .exits(1)
            .says("invalid % escape");
        case.stock_clang()
            .arg(&source)
            .arg("-c")
            .through(case.devshadow("cc --coverage --nvcc-compat"))
            .succeeds();
        let report = case
            .devshadow("cov --json --object app -- true")
            .succeeds()
            .never_says("warning")
            .json();
        assert_eq!(device_lines_missed(&report, "tests/programs/dialect.h"), "[5,6,7,8,9,10]");
        return Ok(());
    }
    case.build(built);
    let [covered, overflows] =
        case.run([case.under("cov --json", "app"), case.under_run("", "app large")])?;
    assert_eq!(
        device_lines_missed(&covered.exits(0).says("30 31\n").json(), "dialect.cu"),
        "[8,23,45,58,60]"
    );
    overflows.exits(1).says("dialect.cu:46:").says("signed integer overflow");
    Ok(())
}

fn what_clang_refuses_has_line_flags(case: &Case) -> Tested {
    let source = case.source("only_nvcc.cu");
    let text = fs::read_to_string(&source).unwrap();
    let never = Vec::from_iter(
        (1..).zip(text.lines()).filter(|it| it.1.ends_with("// NEVER")).map(|it| it.0),
    );
    let build =
        |options| case.devshadow("build --coverage --sanitize -- nvcc").args(options).arg(&source);
    let [whole, linked] = [
        "-arch=sm_90 -o app",
        "-rdc=true -arch=sm_90 -gencode arch=compute_80,code=sm_80 -o linked",
    ]
    .map(build);
    if backend() == Backend::StandIn {
        whole
            .succeeds()
            .says("instrumented 1 CUDA file, 1 of them through nvcc\n")
            .says("error: \"not with clang\"");
        linked.succeeds();
        case.cmd("cuobjdump")
            .args("-symbols linked")
            .succeeds()
            .says("__devshadow_manifest_")
            .says("__devshadow_layout_");
        build("-MD -MF deps -c").succeeds();
        case.cmd("cat").arg("deps").succeeds().says("only_nvcc.o").says("cstdio");
        let report = case.devshadow("cov --json --object app -- true").succeeds().json();
        let missed: Vec<u32> =
            serde_json::from_str(&device_lines_missed(&report, "only_nvcc.cu")).unwrap();
        assert!(never.iter().all(|line| missed.contains(line)), "{missed:?}");
        case.devshadow("cov --object app -- true")
            .succeeds()
            .says("the sanitizers did not check them")
            .says("only_nvcc.cu\n");
        case.devshadow("run -- true")
            .succeeds()
            .says("warning: the sanitizers did not check what nvcc has built");
        return Ok(());
    }
    case.build(whole);
    case.build(linked);
    for run in case.run([case.under("cov --json", "app"), case.under("cov --json", "linked")])? {
        let report = run.exits(0).says("6 8\n").json();
        assert_eq!(
            device_lines_missed(&report, "only_nvcc.cu"),
            serde_json::to_string(&never).unwrap()
        );
    }
    Ok(())
}
