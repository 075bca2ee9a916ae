//! `devshadow rewrite`.

use harness::{Case, Cuda, Mode, Suite, Tested};

pub fn add(suite: &mut Suite) {
    suite.anywhere("rewrite::by_hand", Mode::is_plain, a_chain_of_tools_run_by_hand_works);
    suite.without_gpu("rewrite::like_plugin", Mode::is_plain, equals_the_plugin);
    suite.without_gpu("rewrite::tree", Mode::is_plain, pairs_and_mirrors_a_tree);
    suite.without_gpu("rewrite::outputs", Mode::is_main, an_output_replaces_only_its_own_file);
    suite.without_gpu("rewrite::bad_input", Mode::is_main, bad_input_is_named_and_nothing_is_lost);
    suite.without_gpu(
        "rewrite::bad_pairs",
        Mode::is_main,
        bad_pairs_are_named_and_nothing_is_written,
    );
    suite.without_gpu(
        "rewrite::streams",
        Mode::is_main,
        works_in_pipes_and_on_files_as_people_save_them,
    );
    suite.without_gpu(
        "rewrite::newer_llvm",
        |mode| mode.is_plain() && mode.language == Cuda && mode.llvm <= 19,
        names_bitcode_from_a_newer_llvm,
    );
}

/// Writes `device.ll` and `host.ll`, with the pass's variable and nothing of devshadow's.
fn emit_modules(case: &Case) {
    for side in ["device", "host"] {
        let clang = case
            .bare_clang()
            .arg(case.plugin_flag("test-passes.so"))
            .arg(case.source("by_hand.cu"));
        case.build(clang.args(&format!("-O0 --cuda-{side}-only -S -emit-llvm -o {side}.ll")));
    }
}

fn a_chain_of_tools_run_by_hand_works(case: &Case) -> Tested {
    emit_modules(case);
    case.build(case.devshadow("rewrite device.ll -o device.bc"));
    let opt = case
        .llvm("opt")
        .env("TWIN_DIR", "twins")
        .arg("-load-pass-plugin")
        .arg(case.product("test-passes.so"));
    case.build(opt.args("-passes=twin device.bc -o device.bc"));
    case.assemble("device.bc", "code");
    case.pack("code", "image");
    case.build(case.devshadow("rewrite host.ll --image image -o host.bc"));
    // Replacing the image, as a second round of the chain would, changes nothing else.
    case.build(case.devshadow("rewrite host.bc --image image -o host.bc"));
    case.build(case.llvm("llc").args("-relocation-model=pic -filetype=obj host.bc -o app.o"));
    case.link_and_pass("app.o")
}

fn equals_the_plugin(case: &Case) {
    emit_modules(case);
    let clang = case.clang_without_devshadow().arg(case.source("by_hand.cu"));
    clang.clone().args("--cuda-device-only -c -o stale").succeeds();
    if case.mode.language == Cuda {
        case.pack("stale", "stale");
    }
    clang.args("--cuda-host-only -S -emit-llvm -o host.ll -Xclang -fcuda-include-gpubinary -Xclang stale").succeeds();
    let opt =
        case.llvm("opt").arg("-load-pass-plugin").arg(case.product("libdevshadow.so")).arg("-S");
    for (file, options, flags) in [
        ("device.ll", "cuid=u;emit-manifest=a.json", "--cuid u --emit-manifest b.json"),
        ("host.ll", "manifest=a.json", "--manifest b.json"),
    ] {
        let by_plugin =
            opt.clone().arg(format!("-passes=devshadow<{options}>")).arg(file).succeeds();
        let by_command = case.devshadow("rewrite -S").arg(file).args(flags).succeeds();
        assert!(
            by_plugin.stdout.contains("static") && by_plugin.stdout == by_command.stdout,
            "{file} differs"
        );
        if file == "host.ll" {
            by_command
                .says("host.ll: warning: the embedded image for")
                .says("lacks `hits")
                .says("--image");
        }
    }
    assert_eq!(case.read("a.json"), case.read("b.json"));
}

fn pairs_and_mirrors_a_tree(case: &Case) {
    for (folder, start) in [("in/a", 3), ("in/b/c", 5)] {
        case.write(
            &format!("{folder}/unit.cu"),
            format!("#define START {start}\n#include {:?}\n", case.source("own_counter.cu")),
        );
        let clang = case
            .bare_clang()
            .arg(format!("--offload-arch={}", case.mode.second_arch()))
            .args("-save-temps -c unit.cu -Dpass_variable=made_by_pass");
        // `-save-temps` keeps the modules from before any pass, so the variable is added to them here.
        case.write(&format!("{folder}/made.h"), "__attribute__((device)) inline char made;\nextern \"C\" __attribute__((device)) inline void *made_by_pass(const char *) noexcept { return &made; }\n");
        clang.args("-include made.h").through(case.cmd("env").arg("-C").arg(folder)).succeeds();
    }
    case.write("in/plain.ll", "define void @f() {\n  ret void\n}\n");
    case.devshadow("rewrite in -o in/out -S --include made").succeeds();
    case.devshadow("rewrite in -o in/out -S --include made").succeeds();
    let written = case
        .cmd("find")
        .args("in/out -type f")
        .succeeds()
        .says("in/out/b/c/unit-host-")
        .says("in/out/plain.ll");
    assert_eq!(written.stdout.lines().count(), 7);

    let listing = case.devshadow("inspect --json in/out/a").succeeds().json();
    let exposed = listing["variables"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["name"] == "made" && row["unit"] == "unit.cu");
    assert_eq!(exposed.count(), 2);
    assert_eq!(
        case.cmd("grep").args("-rl @__devshadow_unit in/out").succeeds().stdout.lines().count(),
        2
    );
    let line = case.devshadow("rewrite in/a -o elsewhere").shell_line();
    case.cmd("script")
        .env("TERM", "xterm")
        .args("-qec")
        .arg(line)
        .arg("/dev/null")
        .succeeds()
        .says("rewriting");
}

const DEVICE: &str = "source_filename = \"a.cu\"\ntarget triple = \"nvptx64-nvidia-cuda\"\n@hits = internal addrspace(1) global { i32, i64 } zeroinitializer\n";

fn bad_input_is_named_and_nothing_is_lost(case: &Case) {
    case.write("good.ll", DEVICE);
    case.devshadow("rewrite good.ll -o good.bc").succeeds();
    let bitcode = case.read("good.bc");
    let broken = "define i32 @f() {\n  ret i32 %x\nlater:\n  %x = add i32 1, 1\n  ret i32 0\n}\n";
    let with_debug_info = format!(
        "{broken}!llvm.module.flags = !{{!0}}\n!0 = !{{i32 2, !\"Debug Info Version\", i32 3}}\n"
    );
    let inputs: [(&str, &[u8], &str); 7] = [
        ("text.ll", b"hello", "not valid LLVM IR: line 1:1"),
        ("empty.ll", b"", "empty"),
        ("binary.bc", b"\x7fELF\0\0", "not LLVM IR"),
        ("cut.bc", &bitcode[..bitcode.len() / 8 * 4], "cannot read this bitcode"),
        ("broken.ll", broken.as_bytes(), "fails the verifier"),
        ("debug.ll", with_debug_info.as_bytes(), "fails the verifier"),
        (
            "marker.ll",
            b"target triple = \"amdgcn-amd-amdhsa\"\n@x = global i8 0, !devshadow !{!\"odd\"}",
            "unknown marker",
        ),
    ];
    for (name, bytes, why) in inputs {
        case.write(name, bytes);
        case.devshadow("rewrite")
            .arg(name)
            .arg("-o")
            .arg(name)
            .run()
            .exits(1)
            .says(&format!("devshadow: {name}: error: "))
            .says(why)
            .says("help:");
        assert_eq!(case.read(name), bytes);
    }
    case.devshadow("rewrite absent.ll").run().exits(1).says("absent.ll: error: cannot read it");
    case.devshadow("rewrite good.ll -o absent/out.ll --emit-manifest m.json")
        .run()
        .exits(1)
        .says("absent/out.ll: error: cannot write it");
    case.devshadow("rewrite good.ll -o /dev/full")
        .run()
        .exits(1)
        .says("/dev/full: error: cannot write it");
    // The limit on file size kills it in mid-write.
    case.devshadow("rewrite good.ll -o good.ll")
        .through(case.cmd("prlimit").arg("--fsize=100"))
        .run()
        .exits(128 + 25);
    assert!(case.read("good.ll") == DEVICE.as_bytes() && !case.has("m.json"));
    case.devshadow("rewrite good.ll --cuid a-b").run().exits(2).says("not a valid CUID");
    case.devshadow("rewrite good.ll good.bc").run().exits(2).says("-o FOLDER");
    case.devshadow("rewrit").run().exits(2).says("rewrite");
}

fn bad_pairs_are_named_and_nothing_is_written(case: &Case) {
    emit_modules(case);
    case.write("again.ll", case.read("device.ll"));
    case.write("other.ll", DEVICE);
    let rewrite = |inputs| case.devshadow("rewrite -o out").args(inputs).run().exits(1);
    rewrite("host.ll other.ll").says("host.ll: error: no device module of");
    rewrite("device.ll other.ll").says("error: no host module of");
    rewrite("host.ll device.ll again.ll")
        .says("again.ll: error: it and device.ll could both be the device module for sm_90");
    rewrite("host.ll device.ll")
        .says("host.ll: error: this host module has no registration code")
        .says("--image");
    rewrite("host.ll --image device.ll").says("device.ll: error: the image is not a container");
    case.cmd("find").args(". -type f -path ./out*").succeeds().never_says("out");
}

fn works_in_pipes_and_on_files_as_people_save_them(case: &Case) {
    let shell = |line: &str| {
        case.cmd("bash").args("-o pipefail -c").arg(line).arg(case.product("devshadow")).succeeds()
    };
    case.write("unix.ll", DEVICE);
    case.write("odd name é.ll", format!("\u{feff}\r\n{}", DEVICE.replace('\n', "\r\n")));
    case.write("arguments", "rewrite -S\r\n'-'\r\n");
    let expected =
        shell("$0 rewrite -S --emit-manifest m.json < unix.ll").says("hits__static__").stdout;
    // With no data layout stated, sizes are still the target's.
    assert!(String::from_utf8_lossy(&case.read("m.json")).contains("\"size\": 16"));
    assert_eq!(shell("$0 @arguments < odd*").stdout, expected);
    assert_eq!(shell("$0 rewrite < unix.ll | $0 rewrite -S").stdout, expected);

    case.write("unknown.ll", "@hits = addrspace(1) global i64 0\n");
    shell("$0 rewrite -S unknown.ll").says("warning: no variable of this module is exposed");

    let many: String =
        (0..20_000).map(|index| format!("@v{index} = addrspace(1) global i8 0\n")).collect();
    case.write("large.ll", DEVICE.to_owned() + &many);
    assert_eq!(shell("$0 rewrite -S large.ll | head -1; $0 inspect large.ll | head -1").stderr, "");
    let line = case.devshadow("rewrite unix.ll").shell_line();
    case.cmd("script")
        .args("-qec")
        .arg(line)
        .arg("/dev/null")
        .run()
        .exits(2)
        .says("not writing bitcode to a terminal");
}

fn names_bitcode_from_a_newer_llvm(case: &Case) {
    case.write("new.ll", "define void @f(ptr captures(none) %p) {\n  ret void\n}\n");
    case.cmd(harness::toolchain().join("llvm-22/bin/llvm-as")).arg("new.ll").succeeds();
    for file in ["new.bc", "new.ll"] {
        case.devshadow("rewrite -S")
            .arg(file)
            .run()
            .exits(1)
            .says(&format!("{file}: error"))
            .says(&format!("from LLVM {} or older", case.mode.llvm));
    }
}

fn an_output_replaces_only_its_own_file(case: &Case) {
    case.write("a.ll", DEVICE);
    let module = case.devshadow("rewrite -S a.ll --emit-manifest m.json").succeeds().stdout;
    let manifest = String::from_utf8(case.read("m.json")).unwrap();
    case.cmd("ln").args("-s /dev/stdout link").succeeds();
    for (command, redirection, written) in [
        ("$0 rewrite -S a.ll -o /dev/stdout", ">", &module),
        ("$0 rewrite -S a.ll -o link", ">>", &module),
        ("$0 rewrite -S a.ll -o /dev/fd/3 3>&1", ">", &module),
        ("$0 rewrite a.ll -o /dev/null --emit-manifest /proc/self/fd/1", ">", &manifest),
        (
            "opt -load-pass-plugin $1 -disable-output a.ll -passes='devshadow<emit-manifest=/dev/stdout>'",
            ">",
            &manifest,
        ),
    ] {
        let line =
            format!("rm -f log; {{ echo before; {command}; echo after; }} {redirection} log");
        let shell = case.cmd("sh").arg("-c").arg(line);
        shell.arg(case.product("devshadow")).arg(case.product("libdevshadow.so")).succeeds();
        assert_eq!(
            String::from_utf8(case.read("log")).unwrap(),
            format!("before\n{written}after\n")
        );
    }

    // A link that leads nowhere yet stays a link.
    case.cmd("ln").args("-s target.ll dangling.ll").succeeds();
    case.devshadow("rewrite a.ll -o dangling.ll").succeeds();
    assert_eq!(case.read("target.ll"), module.as_bytes());
}
