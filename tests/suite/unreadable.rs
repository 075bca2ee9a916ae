//! What devshadow cannot read is refused by name, and never taken for nothing.

use harness::{Case, Cuda, Mode, Suite, toolchain};

use crate::inspection::{problems, row};

pub fn add(suite: &mut Suite) {
    suite.thorough(|suite| {
        // Older clangs pass flags that CUDA 13's `fatbinary` has dropped.
        let applies = |mode: Mode| mode.llvm >= 22 && mode.is_plain() && mode.language == Cuda;
        suite.without_gpu("unreadable::concatenated", applies, a_concatenated_fat_binary_is_read);
    });
    suite.without_gpu("unreadable::entry", Mode::is_main, an_unknown_entry_is_refused);
    suite.without_gpu(
        "unreadable::containers",
        Mode::is_main,
        newer_containers_are_read_or_refused,
    );
    let newest = |mode: Mode| mode.is_newest() && mode.is_plain();
    suite.without_gpu("unreadable::stripped", newest, a_file_without_its_sections_is_refused);
}

/// CUDA 13.5 can compress the images of several architectures as one entry.
fn a_concatenated_fat_binary_is_read(case: &Case) {
    let tools = toolchain().join("other/cuda-13.5/nvidia/cu13/bin");
    let only_fatbinary =
        case.script("tools/fatbinary", &format!("exec {}/fatbinary \"$@\"", tools.display()));
    let folder = only_fatbinary.parent().unwrap().display();
    let flags = "--offload-arch=sm_80 --offload-arch=sm_90a --cuda-include-ptx=all -Xcuda-fatbinary --ident=odd.name -Xcuda-fatbinary --concat -Xcuda-fatbinary --compress-all";
    case.compile("round_trip.cu", "app.o", &format!("-B{folder} {flags} --cuda-feature=+ptx80"));
    let group = [0x00, 0x01, 0x01, 0x01];
    let object = case.read("app.o");
    assert!(
        object
            .windows(20)
            .any(|it| it.starts_with(&[0x50, 0xED, 0x55, 0xBA]) && it.ends_with(&group))
    );
    assert_eq!(
        row(case, "app.o", "hits")["architectures"],
        serde_json::json!(["sm_80", "sm_90", "sm_90a"])
    );
    assert_eq!(problems(case, "app.o --arch sm_90"), [""; 0]);
    assert!(case.link_and_pass("app.o").is_ok());
}

fn an_unknown_entry_is_refused(case: &Case) {
    case.clang().arg(case.source("round_trip.cu")).args("--cuda-device-only -c -o code").succeeds();
    case.pack("code", "image");
    let host = case.clang().arg(case.source("round_trip.cu"));
    let host = host.args("--cuda-host-only -c -o app.o -Xclang -fcuda-include-gpubinary -Xclang");

    let mut image = case.read("image");
    image[16] = 0x77;
    case.write("odd", image);
    const WHY: &str = "the image for unknown_90: it is a fat binary entry of the unknown kind 0x77";
    host.clone().arg("odd").run().exits(1).says(WHY);
    for command in ["inspect odd", "check odd"] {
        case.devshadow(command).run().exits(1).says(WHY).never_says("no problem");
    }
    // What can be read is still listed.
    case.write("both", [case.read("odd"), case.read("image")].concat());
    case.devshadow("inspect both").run().exits(1).says(WHY).says("weak_hits");

    case.write("other", b"\x01\x02\0a container of the future");
    host.clone().arg("other").run().exits(1).says("it is not a fat binary, an offload bundle");
    // The runtime loads a bare cubin too.
    host.arg("code").succeeds();
    case.llvm("llvm-objdump").args("-h app.o").succeeds().says(".devshadow");
}

fn words(numbers: &[usize]) -> Vec<u8> {
    numbers.iter().flat_map(|&number| (number as u64).to_le_bytes()).collect()
}

/// An offload binary of version 2, with an entry of each of these offload kinds.
fn offload_binary(entries: &[(usize, &[u8])]) -> Vec<u8> {
    let strings = 32 + 40 * entries.len();
    let text = strings + 2 * 24;
    let (mut table, mut data) = (Vec::new(), b"triple\0arch\0sm_90_and_more".to_vec());
    for (kind, image) in entries {
        table.extend(words(&[kind << 16 | 1, strings, 2, text + data.len(), image.len()]));
        data.extend(*image);
    }
    let header = words(&[2 << 32 | 0xAD10_FF10, text + data.len(), 32, entries.len()]);
    [header, table, words(&[text, text, 0, text + 7, text + 12, 5]), data].concat()
}

fn bundle(id: &str, image: &[u8]) -> Vec<u8> {
    let table = words(&[1, 56 + id.len(), image.len(), id.len()]);
    [b"__CLANG_OFFLOAD_BUNDLE__", &table[..], id.as_bytes(), image].concat()
}

fn newer_containers_are_read_or_refused(case: &Case) {
    let ptx = |name| format!(".version 8.0\n.target sm_90\n.global .u32 {name};\n").into_bytes();
    const CUDA: usize = 2;
    case.write("two", offload_binary(&[(CUDA, &ptx("first")), (CUDA, &ptx("second"))]));
    for name in ["first", "second"] {
        assert_eq!(row(case, "two", name)["architectures"][0], "sm_90");
    }
    case.write("kind", offload_binary(&[(64, &ptx("x"))]));
    case.devshadow("check kind").run().exits(1).says("unknown offload kind 64");

    for id in ["hipv4-amdgcn-amd-amdhsa-unknown-gfx90a", "hipv4-amdgpu9.0a-amd-amdhsa--gfx90a"] {
        case.write("known", bundle(id, &ptx("x")));
        assert_eq!(row(case, "known", "x")["architectures"][0], "gfx90a");
    }
    case.write("triple", bundle("hip-newgpu-acme-os--x1", b"\0\x01"));
    case.devshadow("check triple").run().exits(1).says("the image for hip-newgpu-acme-os--x1");
    case.write("vulkan.ll", "target triple = \"spirv-unknown-vulkan\"\n");
    case.devshadow("check vulkan.ll").run().exits(1).says("neither CUDA nor HIP");
}

fn a_file_without_its_sections_is_refused(case: &Case) {
    case.compile("round_trip.cu", "app.o", "");
    case.link("app.o", "app");
    let objcopy = |words: &str| case.llvm("llvm-objcopy").args(words).succeeds();
    objcopy("--strip-sections app stripped");
    objcopy("--only-keep-debug app debug");
    objcopy("--rename-section .nv_fatbin=.moved --rename-section .hip_fatbin=.moved app renamed");
    for command in ["check", "inspect"] {
        let refuses =
            |file, why| case.devshadow(command).arg(file).run().exits(1).says(why).says("help:");
        refuses("stripped", "its section table was stripped");
        refuses("debug", "no section holds any");
        refuses("renamed", "no section holds any");
    }
}
