//! Finds an LLVM and compiles the C++ shim against its headers.

use std::env;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, exit};

const SUPPORTED: RangeInclusive<u32> = 16..=22;
const SHIM: [&str; 3] =
    ["src/llvm/shim/ir.cpp", "src/llvm/shim/io.cpp", "src/llvm/shim/plugin.cpp"];

fn main() {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    println!("cargo::rerun-if-changed=src/llvm/shim");
    let (config, major) = find_llvm().unwrap_or_else(|problem| {
        let (oldest, newest) = SUPPORTED.into_inner();
        eprintln!("error: {problem}");
        eprintln!("help: install llvm-N-dev for N from {oldest} to {newest}, or set LLVM_CONFIG");
        exit(1)
    });
    let ask = |flag| ask(&config, flag).expect("llvm-config answered before");

    // The command's build script builds this crate again, and the shim is most of the work.
    println!("cargo::rerun-if-env-changed=DEVSHADOW_BUILT_SHIM");
    if let Ok(folder) = env::var("DEVSHADOW_BUILT_SHIM") {
        println!("cargo::rustc-link-search=native={folder}");
        println!("cargo::rustc-link-lib=static=devshadow_shim");
        println!("cargo::rustc-link-lib=stdc++");
    } else {
        compile_shim(&ask("--includedir"));
        println!("cargo::metadata=shim={}", env::var("OUT_DIR").expect("cargo sets it"));
    }

    println!("cargo::rustc-env=DEVSHADOW_LLVM_MAJOR={major}");
    println!("cargo::metadata=config={}/llvm-config", ask("--bindir"));
    println!("cargo::metadata=libdir={}", ask("--libdir"));
    println!("cargo::metadata=libs={}", ask("--libs"));
    // Another major lacks some of our symbols; binding lazily lets the version check speak first.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,lazy");
}

fn compile_shim(headers: &str) {
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .files(SHIM)
        .flags(["-isystem", headers, "-fno-exceptions", "-fno-rtti"])
        .define("NDEBUG", None)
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

fn ask(config: &Path, flag: &str) -> Option<String> {
    let output = Command::new(config).arg(flag).output().ok()?;
    let answer = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| answer.trim().to_owned())
}
