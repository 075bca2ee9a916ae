//! `devshadow inspect` and `devshadow check`.

use harness::{Case, Cuda, Hip, Mode, Suite};
use serde_json::{Value, json};

pub fn add(suite: &mut Suite) {
    suite.without_gpu(
        "inspection::every_file",
        Mode::is_representative,
        every_kind_of_file_is_read,
    );
    suite.without_gpu(
        "inspection::stock",
        |mode| mode.language == Cuda && mode.is_distinct() && mode.is_newest(),
        stock_output_gives_no_finding,
    );
    let newest = |mode: Mode| mode.is_newest() && mode.is_distinct() && mode.cuda == "12.6";
    suite.without_gpu(
        "inspection::unregistered",
        newest,
        a_variable_that_nobody_registers_is_found,
    );
    suite.without_gpu("inspection::architectures", newest, architectures_that_disagree_are_found);
    suite.without_gpu(
        "inspection::hidden",
        |mode| mode.is_newest() && mode.is_plain() && mode.language == Hip,
        a_hidden_symbol_is_found,
    );
    suite.without_gpu(
        "inspection::kinds",
        |mode| mode.is_newest() && mode.is_plain(),
        kinds_and_device_files_are_listed,
    );
    suite.without_gpu(
        "inspection::host_only",
        Mode::is_representative,
        a_variable_that_only_the_host_has_is_found,
    );
    suite.without_gpu(
        "inspection::one_architecture",
        |mode| mode.is_main() && mode.llvm >= 18,
        code_for_one_gpu_runs_on_no_other,
    );
    suite.without_gpu("inspection::status", Mode::is_main, the_status_reflects_the_findings);
    suite.without_gpu("inspection::bad_input", Mode::is_main, bad_input_is_named);
}

pub fn row(case: &Case, file: &str, name: &str) -> Value {
    let listing = case.devshadow("inspect --json").arg(file).succeeds().json();
    let mut rows = listing["variables"].as_array().unwrap().iter();
    rows.find(|row| row["name"] == name)
        .unwrap_or_else(|| panic!("no `{name}` in {listing:#}"))
        .clone()
}

pub fn problems(case: &Case, words: &str) -> Vec<String> {
    let output = case.devshadow("check --json").args(words).run();
    let report = output.json();
    let findings = report["findings"].as_array().unwrap();
    output.exits((!findings.is_empty()).into());
    findings
        .iter()
        .map(|finding| format!("{} {}", finding["problem"], finding["symbol"]).replace('"', ""))
        .collect()
}

fn every_kind_of_file_is_read(case: &Case) {
    let second = format!("--offload-arch={}", case.mode.second_arch());
    case.compile("round_trip.cu", "app.o", &second);
    case.cmd("ar").args("rc lib.a app.o").succeeds();
    case.cmd("ar").args("rcT thin.a app.o").succeeds();
    case.link(&format!("app.o {second} -s"), "app");
    case.link(&format!("app.o {second} -shared"), "lib.so");
    for file in ["app.o", "lib.a", "thin.a", "app", "lib.so"] {
        let hits = row(case, file, "hits");
        assert!(
            hits["symbol"].as_str().unwrap().contains("static")
                && hits["unit"].as_str().unwrap().ends_with(".cu"),
            "{hits}"
        );
        assert_eq!(
            json!([hits["size"], hits["kind"], hits["shadow"]]),
            json!([8, "device", "yes"])
        );
        assert!(
            hits["architectures"].as_array().unwrap().contains(&case.mode.arch().into()),
            "{hits}"
        );
        assert_eq!(
            problems(case, &format!("{file} --arch {}", case.mode.arch())),
            [""; 0],
            "{file}"
        );
    }
    assert_eq!(problems(case, "app --arch sm_75 --arch gfx908"), ["no-image null"; 2]);
}

fn stock_output_gives_no_finding(case: &Case) {
    case.stock_clang().arg(case.source("stock.cu")).args("-c -o app.o").succeeds();
    case.link("app.o", "app");
    case.devshadow("check app.o app")
        .succeeds()
        .says("no problem found in 2 files")
        .says("cannot be seen");
    assert_eq!(row(case, "app", "weights")["kind"], "constant");
    assert_eq!(row(case, "app.o", "device_only")["shadow"], "no");
}

fn a_variable_that_nobody_registers_is_found(case: &Case) {
    let compile = |flags: &str| {
        case.clang_without_devshadow()
            .args(flags)
            .arg(case.source("own_counter.cu"))
            .args("-DSTART=3 -DLINKAGE=protected -c -o app.o")
            .succeeds();
        assert_eq!(problems(case, "app.o"), ["not-registered hits"]);
    };
    compile("");
    compile(&format!("-Xarch_device {}", case.plugin_flag("libdevshadow.so")));
    case.devshadow("check app.o")
        .run()
        .says("app.o: error: `hits`")
        .says("help: compile both sides with devshadow");
}

fn architectures_that_disagree_are_found(case: &Case) {
    case.write(
        "app.cu",
        r#"#include "gpu.h"
#if __CUDA_ARCH__ == 800 || defined(__gfx1030__)
__device__ int sized[3];
#else
__device__ int sized[2], sometimes;
#endif
__device__ int fine;
__global__ void k() { sized[0] = fine; }
int main() { return from_symbol<int>(&sized); }
"#,
    );
    let second = format!("--offload-arch={}", case.mode.second_arch());
    case.bare_clang().arg("-I").arg(case.source("")).arg(&second).args("app.cu -c").succeeds();
    let mut found = problems(case, "app.o");
    found.sort();
    assert_eq!(found, ["missing sometimes", "size-differs sized"]);
    // The harness gives NVIDIA's device link one architecture.
    if !(case.mode.language == Cuda && case.mode.rdc && !case.mode.new_driver) {
        case.link(&format!("app.o {second}"), "app");
        assert!(problems(case, "app").contains(&"size-differs sized".into()));
    }
}

fn a_hidden_symbol_is_found(case: &Case) {
    case.write(
        "app.cu",
        "#include \"gpu.h\"\n__device__ int hits;\n__global__ void k() { ADD(hits, 1); }\n",
    );
    let clang = case.bare_clang().arg("-I").arg(case.source(""));
    let device =
        clang.clone().args("app.cu --cuda-device-only -S -emit-llvm -o -").succeeds().stdout;
    for linkage in ["hidden", "internal"] {
        case.write("device.ll", device.replace("@hits = protected", &format!("@hits = {linkage}")));
        case.assemble("device.ll", "code");
        case.pack("code", "image");
        clang
            .clone()
            .args("app.cu --cuda-host-only -c -Xclang -fcuda-include-gpubinary -Xclang image")
            .succeeds();
        assert_eq!(problems(case, "app.o"), ["not-exported hits"]);
    }
}

fn kinds_and_device_files_are_listed(case: &Case) {
    let outputs = [
        ("-c", "host.o"),
        ("-flto -c", "host.bc"),
        ("--cuda-device-only -c", "image"),
        ("--cuda-device-only -S -emit-llvm", "device.ll"),
    ];
    let ptx = (case.mode.language == Cuda).then_some(("--cuda-device-only -S", "device.ptx"));
    for (flags, file) in outputs.into_iter().chain(ptx) {
        case.clang()
            .arg(case.source("kinds_linked.cu"))
            .args("-DPART=1")
            .args(flags)
            .arg("-o")
            .arg(file)
            .succeeds();
        let facts = |name| {
            let row = row(case, file, name);
            assert_eq!(
                row["architectures"][0].as_str().unwrap().replace("compute", "sm"),
                case.mode.arch()
            );
            json!([row["kind"], row["size"], row["shadow"]])
        };
        let shadow = if file.starts_with("host") { "yes" } else { "unknown" };
        assert_eq!(
            [facts("own"), facts("watched")],
            [json!(["managed", 4, shadow]), json!(["pinned", 8, shadow])],
            "{file}"
        );
    }
    case.write("notes.txt", "not for us");
    case.devshadow("inspect .").succeeds().says("./host.o:").says("_ZL3own");
    assert_eq!(problems(case, "."), [""; 0]);
}

fn bad_input_is_named(case: &Case) {
    case.compile("round_trip.cu", "good.o", "");
    let object = case.read("good.o");
    case.write("cut.o", &object[..object.len() / 2]);
    case.write("notes.txt", "not for us");
    for (command, of_the_good_file) in
        [("inspect", "good.o:"), ("check", "no problem found in 1 file")]
    {
        let output = case.devshadow(command).args("cut.o notes.txt absent good.o").run().exits(1);
        output
            .says("cut.o: error")
            .says("notes.txt: error: this is not IR")
            .says("absent: error")
            .says(of_the_good_file);
    }
    case.cmd("ar").args("rcS both.a cut.o good.o").succeeds();
    case.devshadow("inspect both.a")
        .run()
        .exits(1)
        .says("both.a(cut.o): error")
        .says("both.a(good.o):");
    case.devshadow("check good.o --arch 90").run().exits(2).says("sm_90");
}

fn a_variable_that_only_the_host_has_is_found(case: &Case) {
    case.write(
        "app.cu",
        r#"#include "gpu.h"
template <class T> __device__ T typed;
__device__ int fine;
__global__ void k() { ++fine; }
#if !defined(__CUDA_ARCH__) && !defined(__HIP_DEVICE_COMPILE__)
int main() { return from_symbol<int>(&fine) + from_symbol<int>(&typed<int>); }
#endif
"#,
    );
    let compile = |flags: &str| {
        case.bare_clang().arg("-I").arg(case.source("")).args(flags).args("app.cu -c").succeeds()
    };
    let is_found = |file| assert_eq!(problems(case, file), ["missing _Z5typedIiE"], "{file}");
    for (compiling, linking) in [("-O0", ""), ("-O2", "-s"), ("-O2 -fno-PIC", "-s -no-pie")] {
        compile(compiling);
        is_found("app.o");
        if !case.mode.rdc {
            case.link(&format!("app.o {linking}"), "app");
            is_found("app");
        }
    }
    if !case.mode.rdc {
        compile("-flto");
        is_found("app.o");
    }
}

fn code_for_one_gpu_runs_on_no_other(case: &Case) {
    let flags = "--no-offload-arch=sm_90 --offload-arch=sm_90a --cuda-include-ptx=all --cuda-feature=+ptx80";
    case.compile("round_trip.cu", "app.o", flags);
    case.compile("round_trip.cu", "cubin", &format!("{flags} --cuda-device-only"));
    case.compile("round_trip.cu", "ptx", &format!("{flags} --cuda-device-only -S"));
    for (file, has) in
        [("app.o", "sm_90a, compute_90a"), ("cubin", "sm_90a"), ("ptx", "compute_90a")]
    {
        assert_eq!(problems(case, &format!("{file} --arch sm_90")), [""; 0]);
        case.devshadow("check --arch sm_100")
            .arg(file)
            .run()
            .exits(1)
            .says(&format!("only for {has}\n"));
    }
}

fn the_status_reflects_the_findings(case: &Case) {
    case.compile("round_trip.cu", "app.o", "");
    // The reader of the pipe is gone before the command starts.
    let into_closed_pipe = |words: &str| {
        let line = format!("mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; rm pipe; $0 {words} >&4");
        case.cmd("sh").arg("-c").arg(line).arg(case.product("devshadow")).run()
    };
    into_closed_pipe("check app.o").exits(0);
    into_closed_pipe("check app.o --arch sm_80").exits(1);
    into_closed_pipe("check --json app.o --arch sm_80").exits(1);
    into_closed_pipe("inspect app.o absent").exits(1);

    assert_eq!(problems(case, "/bin/sh --arch sm_90"), ["no-image null"]);
    case.cmd("ar").args("rc inner.a app.o").succeeds();
    case.cmd("ar").args("rcS outer.a inner.a").succeeds();
    case.devshadow("check outer.a --arch sm_80")
        .run()
        .exits(1)
        .says("outer.a(inner.a)(app.o): error");
}
