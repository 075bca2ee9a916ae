//! A tool's device library: bitcode that is linked into each unit, with variables of its own.

use devshadow_formats::manifest::Language;
use harness::{Case, Cmd, Cuda, Hip, Mode, Suite, Tested};

type Link = fn(Cmd) -> Cmd;

/// Each way to get `tool.bc` into the device module, and the language that it is for.
const WAYS: [(&str, Link, Option<Language>); 3] = [
    ("pass", |clang| clang.env("INJECT_LIBRARY", "tool.bc"), None),
    ("builtin", link_as_builtin, Some(Cuda)),
    (
        "hip_device_lib",
        |clang| clang.without("-nogpulib").args("--hip-device-lib=tool.bc --hip-device-lib-path=."),
        Some(Hip),
    ),
];

/// The flag reaches the host job too, where clang cannot link AMDGPU bitcode.
fn link_as_builtin(clang: Cmd) -> Cmd {
    clang.args("-Xclang -mlink-builtin-bitcode -Xclang tool.bc -Wno-linker-warnings")
}

pub fn add(suite: &mut Suite) {
    for (way, link, language) in WAYS {
        for (maker, by_devshadow) in [("clang", false), ("devshadow", true)] {
            let applies = move |mode: Mode| {
                (mode.is_plain() || mode.is_usual() && mode.is_newest())
                    && language.is_none_or(|language| language == mode.language)
            };
            suite.anywhere(&format!("libraries::{way}-made-by-{maker}"), applies, move |case| {
                keeps_its_kinds(case, by_devshadow, link)
            });
        }
    }
    suite.without_gpu("libraries::refused", Mode::is_main, what_cannot_work_is_refused);
}

fn make_library(case: &Case, clang: Cmd) {
    let only_bitcode =
        "-fgpu-rdc --cuda-device-only --no-gpu-bundle-output -emit-llvm -c -o tool.bc";
    case.build(clang.arg(case.source("device_library.cu")).args(only_bitcode));
}

fn user(case: &Case) -> Cmd {
    case.cc("").arg(case.source("device_library_user.cu")).args("-c -o app.o")
}

fn keeps_its_kinds(case: &Case, by_devshadow: bool, link: Link) -> Tested {
    let clang = case.bare_clang();
    make_library(case, if by_devshadow { clang.through(case.devshadow("cc")) } else { clang });
    case.build(link(user(case)));
    case.link_with_library("", "app.o", "app");
    let [app] = case.run([case.program("app").env("DEVSHADOW_DUMP", "dump.json")])?;
    app.passed();
    let shown = case.devshadow("show --json dump.json").succeeds().json();
    let describe =
        |row: &serde_json::Value| format!("{} {} {}", row["name"], row["kind"], row["values"]);
    let mut rows: Vec<_> = shown["variables"].as_array().unwrap().iter().map(describe).collect();
    rows.sort();
    assert_eq!(
        rows,
        [
            r#""marked" "device" [56]"#,
            r#""native" "managed" [67]"#,
            r#""own" "device" [45]"#,
            r#""plain" "device" [34]"#,
            r#""progress" "pinned" [11]"#,
            r#""total" "managed" [22]"#,
        ]
    );
    case.devshadow("check app").succeeds();
    Ok(())
}

fn what_cannot_work_is_refused(case: &Case) {
    let builtin = || link_as_builtin(user(case));
    make_library(case, case.bare_clang().through(case.devshadow("cc --coverage")));
    builtin().run().exits(1).says("device_library.cu` has coverage counters");
    make_library(case, case.bare_clang());
    if case.mode.llvm >= 19 {
        let late = builtin().args("-Xclang -mlink-builtin-bitcode-postopt").run();
        late.exits(1).says("clang links `tool.bc` after every pass");
    }
}
