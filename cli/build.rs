//! Builds the run-time library for the command to carry, and says how to reach LLVM.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn main() {
    provide_llvm();
    carry_runtime();
}

/// A shared LLVM is loaded only when there is IR to read. A static one has to be linked in.
fn provide_llvm() {
    let libdir = variable("DEP_DEVSHADOW_LLVM_LIBDIR");
    let libs = variable("DEP_DEVSHADOW_LLVM_LIBS");
    println!("cargo::rustc-env=DEVSHADOW_LLVM_MAJOR={}", variable("DEP_DEVSHADOW_LLVM_MAJOR"));
    println!("cargo::rustc-env=DEVSHADOW_LLVM_LIBDIR={libdir}");
    println!("cargo::rustc-check-cfg=cfg(static_llvm)");
    if variable("DEP_DEVSHADOW_LLVM_STATIC") == "true" {
        println!("cargo::rustc-cfg=static_llvm");
        println!("cargo::rustc-link-search=native={libdir}");
        for library in libs.split_whitespace().chain(["-lstdc++", "-lc"]) {
            println!("cargo::rustc-link-arg={library}");
        }
        return;
    }
    // `libLLVM-22.so` is a link that only the development package has; its target is what runs.
    let real_path = |flag: &str| {
        let link = Path::new(&libdir).join(format!("lib{}.so", flag.trim_start_matches("-l")));
        let path = fs::canonicalize(&link).unwrap_or(link);
        path.to_str().expect("LLVM's path is UTF-8").to_owned()
    };
    let paths: Vec<_> = libs.split_whitespace().map(real_path).collect();
    let list = PathBuf::from(variable("OUT_DIR")).join("llvm_libraries.rs");
    fs::write(list, format!("&{paths:?}")).expect("the output folder is writable");
}

/// It has a profile of its own, and Cargo cannot hand one crate's object file to another,
/// so this runs Cargo again.
fn carry_runtime() {
    let sources =
        ["../common", "../formats", "../preload", "../runtime", "../include", "../Cargo.toml"];
    sources.iter().for_each(|path| println!("cargo::rerun-if-changed={path}"));
    // Builds that set this share one folder, rather than each profile filling its own.
    println!("cargo::rerun-if-env-changed=DEVSHADOW_INNER_TARGET_DIR");
    let out = PathBuf::from(variable("OUT_DIR"));
    let target =
        env::var_os("DEVSHADOW_INNER_TARGET_DIR").map_or_else(|| out.join("target"), PathBuf::from);

    // Just the object: the archive that rustc makes adds megabytes that are never used.
    let object = target.join("devshadow_runtime.o");
    assert!(
        !object.to_string_lossy().contains(','),
        "rustc cannot write {object:?}, since it has a comma; set CARGO_TARGET_DIR"
    );
    let emit = format!("--emit=obj={}", object.display());
    cargo(&target, "devshadow-runtime-object", &emit);
    let sealed = out.join("devshadow_runtime.o");
    seal(&object, &sealed);
    list_wrapped(&sealed, &out.join("wrapped.rs"));
    cc::Build::new().cargo_metadata(false).object(sealed).compile("devshadow_runtime");

    // Its hooks must call each other, and not a program's functions of the same names.
    cargo(&target, "devshadow-preload", "-Clink-arg=-Wl,-Bsymbolic-functions,-s");
    let preloaded = out.join("libdevshadow_run.so");
    fs::copy(target.join("runtime/libdevshadow_run.so"), &preloaded).expect("it was built");

    let mut digest = md5::Context::new();
    let headers = ["", "_managed", "_nvcc"]
        .map(|name| PathBuf::from(format!("../include/devshadow{name}.h")));
    for file in [out.join("libdevshadow_runtime.a"), preloaded].iter().chain(&headers) {
        digest.consume(fs::read(file).expect("it was built"));
    }
    println!("cargo::rustc-env=DEVSHADOW_ASSETS_DIGEST={:x}", digest.finalize());
}

/// Hides the standard library's symbols, which would clash with a program's own Rust code.
fn seal(object: &Path, sealed: &Path) {
    let status = Command::new(env::var_os("OBJCOPY").unwrap_or("objcopy".into()))
        .args([
            "--strip-debug",
            "--remove-section=.llvmbc",
            "--remove-section=.llvmcmd",
            "--wildcard",
        ])
        .arg("--redefine-sym=DW.ref.rust_eh_personality=__devshadow_personality")
        .args(
            ["devshadow_*", "__devshadow_*", "__wrap_*"]
                .map(|names| format!("--keep-global-symbol={names}")),
        )
        .args([object, sealed])
        .status();
    assert!(status.is_ok_and(|status| status.success()), "objcopy failed; it comes with binutils");
}

/// Writes the names that the object has a `__wrap_` function for, as a Rust slice.
fn list_wrapped(object: &Path, list: &Path) {
    let mut nm = Command::new(env::var_os("NM").unwrap_or("nm".into()));
    let output = nm.args(["--defined-only", "-P"]).arg(object).output().ok();
    let output =
        output.filter(|it| it.status.success()).expect("nm failed; it comes with binutils");
    let symbols = String::from_utf8_lossy(&output.stdout);
    let names = symbols.lines().filter_map(|line| line.strip_prefix("__wrap_")?.split(' ').next());
    fs::write(list, format!("&{:?}", Vec::from_iter(names)))
        .expect("the output folder is writable");
}

fn cargo(target: &Path, package: &str, for_rustc: &str) {
    let status = Command::new(variable("CARGO"))
        .args(["rustc", "--profile", "runtime", "--package", package, "--", for_rustc])
        .current_dir("..")
        .env("CARGO_TARGET_DIR", target)
        // These are meant for the outer build: clippy, or a build for another folder or target.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_BUILD_DIR")
        .env_remove("CARGO_BUILD_TARGET")
        .stdout(std::io::stderr())
        .status();
    assert!(status.is_ok_and(|status| status.success()), "cannot build {package}");
}
