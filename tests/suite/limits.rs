//! Input past each stated limit is refused by name, under a cap on memory and time.

use std::fs::File;

use devshadow_formats::limits;
use harness::{Case, Mode, Suite};
use serde_json::{Value, json};

pub fn add(suite: &mut Suite) {
    suite.without_gpu("limits::containers", Mode::is_main, containers_are_bounded);
    suite.without_gpu("limits::json", Mode::is_main, json_is_bounded);
}

#[track_caller]
fn refuses(case: &Case, command: &str, why: &str) {
    let caps = case.cmd("prlimit").args("--data=300000000 --cpu=5").env("RAYON_NUM_THREADS", "2");
    case.devshadow(command).through(caps).run().exits(1).says("bad").says(why).says("help:");
}

fn words(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

/// Each entry is a cubin, compressed with zstd, that claims to hold `size` bytes.
fn fat_binary(entries: u64, size: u64) -> Vec<u8> {
    let entry = words(&[64 << 32 | 2, 8, 8, 90 << 32, 0, 0x8000, 0, size, 0]);
    let payload = entry.repeat(entries as usize);
    [words(&[0x0010_0001_BA55_ED50, payload.len() as u64]), payload].concat()
}

fn compressed_bundle(size: u64) -> Vec<u8> {
    [&b"CCOB\x03\0\x01\0"[..], &words(&[40, size, 0, 0])].concat()
}

fn in_offload_binary(image: Vec<u8>) -> Vec<u8> {
    let size = image.len() as u64;
    [words(&[1 << 32 | 0xAD10_FF10, 72 + size, 32, 40, 2 << 16, 0, 0, 72, size]), image].concat()
}

fn containers_are_bounded(case: &Case) {
    let (one, many) = (limits::DECOMPRESSED_BYTES.most, limits::CONTAINER_ENTRIES.most);
    let too_many = limits::ALL_DECOMPRESSED_BYTES.most / one + 1;
    let nested = (0..limits::CONTAINER_DEPTH.most)
        .fold(fat_binary(0, 0), |inner, _| in_offload_binary(inner));
    for (bytes, why) in [
        (fat_binary(1, one + 1), "the decompressed size in bytes"),
        (compressed_bundle(one + 1), "the decompressed size in bytes"),
        (fat_binary(too_many, one), "the decompressed size of all images"),
        (compressed_bundle(one).repeat(too_many as usize), "the decompressed size of all images"),
        (fat_binary(many + 1, 1), "the number of images"),
        ([&b"__CLANG_OFFLOAD_BUNDLE__"[..], &words(&[many + 1])].concat(), "the number of images"),
        (nested, "the nesting of containers"),
        // Under the limit, a claim alone reserves no memory.
        (fat_binary(1, one), "corrupt"),
    ] {
        case.write("bad", bytes);
        refuses(case, "inspect bad", why);
        refuses(case, "check bad", why);
    }
}

fn json_is_bounded(case: &Case) {
    case.write("host.ll", "target triple = \"x86_64-unknown-linux-gnu\"\n");
    let (as_manifest, as_dump) = ("rewrite -S host.ll --manifest bad", "show bad");
    File::create(case.folder.join("bad")).unwrap().set_len(limits::JSON_BYTES.most + 1).unwrap();
    refuses(case, as_manifest, "the JSON size");
    refuses(case, as_dump, "the JSON size");

    let deep = format!(
        r#"{{"version": 1, "source": {0}1{1}, "process": {{"host": {0}1{1}}}}}"#,
        "[".repeat(1 << 20),
        "]".repeat(1 << 20)
    );
    case.write("bad", deep);
    refuses(case, as_manifest, "recursion limit");
    refuses(case, as_dump, "recursion limit");

    let manifest = |variables: Value, profile: Value| json!({"version": 1, "language": "cuda", "source": "a.cu", "cuid": "c", "variables": variables, "profile": profile});
    let huge = json!({"name": "n", "symbol": "n", "size": limits::VARIABLE_BYTES.most + 1, "align": 1, "kind": "device", "scope": "image"});
    case.write("bad", manifest(json!([huge]), Value::Null).to_string());
    refuses(case, as_manifest, "the size of a variable");

    let function = json!({"name": "f", "hash": 0, "counters": limits::COUNTERS.most + 1});
    let profile = json!({"functions": [function], "layouts": []});
    case.write("bad", manifest(json!([]), profile).to_string());
    refuses(case, as_manifest, "the number of profile counters");
}
