//! Builds the run-time library for the command to carry, and says how to reach LLVM.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Where pytest looks for its plugins.
const DISTRIBUTION: &str = "devshadow_hooks-0.dist-info";
/// The name of the package that the inner build makes, and of its folder.
const PACKAGE: &str = "devshadow_run";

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

/// The library is one object that holds all the Rust it needs. That takes a profile of its own, and
/// Cargo cannot hand one crate's object file to another, so this runs Cargo again.
fn carry_runtime() {
    println!("cargo::rerun-if-changed=include");
    // Builds that set this share one folder, rather than each profile filling its own.
    println!("cargo::rerun-if-env-changed=DEVSHADOW_INNER_TARGET_DIR");
    let out = PathBuf::from(variable("OUT_DIR"));
    let target =
        env::var_os("DEVSHADOW_INNER_TARGET_DIR").map_or_else(|| out.join("target"), PathBuf::from);
    write_package(&target.join(PACKAGE));

    // Just the object: the archive that rustc makes adds megabytes that are never used.
    let object = target.join("devshadow_runtime.o");
    assert!(
        !object.to_string_lossy().contains(','),
        "rustc cannot write {object:?}, since it has a comma; set CARGO_TARGET_DIR"
    );
    let emit = format!("--emit=obj={}", object.display());
    cargo(&target, &["--crate-type=staticlib", "--", &emit]);
    let sealed = out.join("devshadow_runtime.o");
    seal(&object, &sealed);
    list_wrapped(&sealed, &out.join("wrapped.rs"));
    cc::Build::new().cargo_metadata(false).object(sealed).compile("devshadow_runtime");

    // Its hooks must call each other, and not a program's functions of the same names.
    let for_linker = "-Clink-arg=-Wl,-Bsymbolic-functions,-s";
    cargo(
        &target,
        &["--crate-type=cdylib", "--features=devshadow-runtime/preload", "--", for_linker],
    );
    let preloaded = out.join("libdevshadow_run.so");
    fs::copy(target.join("release/libdevshadow_run.so"), &preloaded).expect("it was built");

    let mut digest = md5::Context::new();
    let headers = ["", "_managed", "_nvcc", "_torch"]
        .map(|name| PathBuf::from(format!("include/devshadow{name}.h")));
    let python = list_python(&out.join("python.rs"));
    for file in
        [out.join("libdevshadow_runtime.a"), preloaded].iter().chain(&headers).chain(&python)
    {
        digest.consume(fs::read(file).expect("it was built"));
    }
    println!("cargo::rustc-env=DEVSHADOW_ASSETS_DIGEST={:x}", digest.finalize());
}

/// Writes each file's name on PYTHONPATH with its bytes, as a Rust slice. Returns their paths.
fn list_python(list: &Path) -> Vec<PathBuf> {
    let folder = Path::new(&variable("CARGO_MANIFEST_DIR")).join("python");
    let package =
        fs::read_dir(folder.join("devshadow_hooks")).expect("it is in the crate").flatten();
    let names = package.map(|it| format!("devshadow_hooks/{}", it.file_name().display()));
    let mut names =
        Vec::from_iter(names.filter(|it| it.ends_with(".py")).chain(["sitecustomize.py".into()]));
    names.sort();
    let mut files = Vec::from_iter(names.into_iter().map(|it| (folder.join(&it), it)));
    files.push((folder.join("entry_points.txt"), format!("{DISTRIBUTION}/entry_points.txt")));
    let rows = files.iter().map(|(path, name)| format!("({name:?}, include_bytes!({path:?})),"));
    let metadata = r#"b"Metadata-Version: 2.1\nName: devshadow-hooks\nVersion: 0\n""#;
    let text = format!(r#"&[{}("{DISTRIBUTION}/METADATA", {metadata})]"#, String::from_iter(rows));
    fs::write(list, text).expect("the output folder is writable");
    files.iter().for_each(|(path, _)| println!("cargo::rerun-if-changed={}", path.display()));
    files.into_iter().map(|(path, _)| path).collect()
}

/// A package around the run-time library, whose crates may be in a checkout or in Cargo's cache.
fn write_package(folder: &Path) {
    let dependency = |name: &str| {
        let source = variable(&format!("DEP_DEVSHADOW_{}_SOURCE", name.to_uppercase()));
        println!("cargo::rerun-if-changed={source}/src");
        format!("devshadow-{name}.path = \"{}\"", source.replace('\\', "\\\\").replace('"', "\\\""))
    };
    let [runtime, common, formats] = ["runtime", "common", "formats"].map(dependency);
    let manifest = format!(
        r#"package = {{ name = "{PACKAGE}", edition = "2024" }}
lib.path = "lib.rs"
workspace = {{}}
profile.release = {{ opt-level = "s", lto = "fat", codegen-units = 1, strip = "debuginfo" }}
dependencies.{runtime}
patch.crates-io.{common}
patch.crates-io.{formats}
"#
    );
    // With the outer build's versions, nothing needs to be downloaded.
    let versions =
        fs::read_to_string("Cargo.lock").or_else(|_| fs::read_to_string("../Cargo.lock"));
    let files = [
        ("Cargo.toml", manifest),
        ("Cargo.lock", versions.unwrap_or_default()),
        ("lib.rs", "use devshadow_runtime as _;\n".into()),
    ];
    for (name, text) in files {
        if !fs::read_to_string(folder.join(name)).is_ok_and(|old| old == text) {
            let written =
                fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(name), text));
            written.expect("the output folder is writable");
        }
    }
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

fn cargo(target: &Path, arguments: &[&str]) {
    let status = Command::new(variable("CARGO"))
        .args(["rustc", "--release", "--offline", "--manifest-path"])
        .arg(target.join(PACKAGE).join("Cargo.toml"))
        .args(arguments)
        .env("CARGO_TARGET_DIR", target)
        // These are meant for the outer build: clippy, or a build for another folder or target.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_BUILD_DIR")
        .env_remove("CARGO_BUILD_TARGET")
        .stdout(std::io::stderr())
        .status();
    assert!(status.is_ok_and(|status| status.success()), "cannot build the run-time library");
}
