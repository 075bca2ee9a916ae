//! Finds an LLVM, compiles the C++ shim against its headers, and adds its C API to the plugin.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, fs};

const SUPPORTED: RangeInclusive<u32> = 16..=23;
/// What reading and rewriting IR needs of an LLVM that has only static libraries.
const COMPONENTS: &str = "all-targets asmparser bitreader bitwriter linker passes";
const SHIM: [&str; 5] = [
    "src/llvm/shim/ir.cpp",
    "src/llvm/shim/flow.cpp",
    "src/llvm/shim/memory.cpp",
    "src/llvm/shim/io.cpp",
    "src/llvm/shim/plugin.cpp",
];

fn main() {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    println!("cargo::rerun-if-changed=src/llvm/shim");
    let (config, major) = find_llvm().unwrap_or_else(|problem| {
        let (oldest, newest) = SUPPORTED.into_inner();
        eprintln!("error: {problem}");
        eprintln!("help: install llvm-N-dev for N from {oldest} to {newest}, or set LLVM_CONFIG");
        exit(1)
    });
    let ask = |flags: &str| {
        ask(&config, flags).unwrap_or_else(|| panic!("`{} {flags}` failed", config.display()))
    };

    compile_shim(&ask("--includedir"));
    carry_c_api(Path::new(&ask("--libdir")));
    // Another major lacks some of our symbols; binding lazily lets the version check speak first.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,lazy");
    println!("cargo::rustc-env=DEVSHADOW_LLVM_MAJOR={major}");

    // For the build scripts of crates that use this one as a library.
    let is_static = ask(&format!("--shared-mode {COMPONENTS}")) == "static";
    let libs = match is_static {
        true => format!("{} {}", ask(&format!("--libs {COMPONENTS}")), ask("--system-libs")),
        false => ask("--libs"),
    };
    println!("cargo::metadata=major={major}");
    println!("cargo::metadata=config={}/llvm-config", ask("--bindir"));
    println!("cargo::metadata=libdir={}", ask("--libdir"));
    println!("cargo::metadata=libs={libs}");
    println!("cargo::metadata=static={is_static}");
    println!("cargo::metadata=shim={}", out_dir().display());
}

fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("cargo sets it").into()
}

/// A statically linked clang holds only the object files that it calls, and LLVM's C API is not
/// among them. That API is a thin layer over the C++ one, so the plugin carries a hidden copy.
fn carry_c_api(libdir: &Path) {
    let archive = libdir.join("libLLVMCore.a");
    if !archive.exists() {
        println!(
            "cargo::warning={} is missing, so the plugin will not load in a statically linked clang",
            archive.display()
        );
        return;
    }
    let member = cc::Build::new().get_archiver().arg("p").arg(&archive).arg("Core.cpp.o").output();
    let member = member.ok().filter(|output| output.status.success() && !output.stdout.is_empty());
    let member = member.unwrap_or_else(|| panic!("no Core.cpp.o in {}", archive.display()));
    let object = out_dir().join("Core.cpp.o");
    fs::write(&object, member.stdout).expect("the output folder is writable");
    // Data is bound at load time, so in another LLVM a missing variable would preempt the version check.
    // So are calls under `-fno-plt`, and a symbol is weak only if the shim's uses of it are too.
    let used = out_dir().join("used-by-core");
    let listing = binutil("nm", &["-uP".as_ref(), &object]);
    let names = Vec::from_iter(listing.lines().filter_map(|line| line.split(' ').next()));
    fs::write(&used, names.join("\n")).expect("the output folder is writable");
    binutil("objcopy", &["--weaken".as_ref(), &object]);
    let shim = out_dir().join("libdevshadow_shim.a");
    binutil("objcopy", &["--weaken-symbols".as_ref(), &used, &shim]);
    println!("cargo::rustc-link-arg-cdylib={}", object.display());
}

fn binutil(name: &str, arguments: &[&Path]) -> String {
    let program = env::var_os(name.to_uppercase()).unwrap_or(name.into());
    let output = Command::new(program).args(arguments).output().ok();
    let output = output.filter(|output| output.status.success());
    let output = output.unwrap_or_else(|| panic!("{name} failed; it comes with binutils"));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn compile_shim(headers: &str) {
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .files(SHIM)
        .flags(["-isystem", headers, "-fno-exceptions", "-fno-rtti"])
        .define("NDEBUG", None)
        // `devshadow_abi_checks_differ` makes this check, with a message.
        .define("LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING", "1")
        .opt_level(1)
        .debug(false)
        .compile("devshadow_shim");
}

fn find_llvm() -> Result<(PathBuf, u32), String> {
    let supported = |config: PathBuf| {
        let version = ask(&config, "--version");
        let version = version.ok_or(format!("cannot run {}", config.display()))?;
        match version.split('.').next().and_then(|major| major.parse().ok()) {
            Some(major) if SUPPORTED.contains(&major) => Ok((config, major)),
            _ => Err(format!("{} is for LLVM {version}", config.display())),
        }
    };
    if let Some(config) = env::var_os("LLVM_CONFIG") {
        return supported(config.into());
    }
    let versioned = SUPPORTED.map(|major| format!("llvm-config-{major}"));
    let names = versioned.chain(["llvm-config".into()]);
    let found = names.filter_map(|name| supported(name.into()).ok());
    let newest = found.max_by_key(|(_, major)| *major);
    newest.ok_or("no supported llvm-config is on the PATH".into())
}

fn ask(config: &Path, flags: &str) -> Option<String> {
    let output = Command::new(config).args(flags.split(' ')).output().ok()?;
    let answer = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| answer.trim().to_owned())
}
