//! Random modules, from fixed seeds, through the plugin and the real backends.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use devshadow_formats::image;
use devshadow_formats::manifest::{Kind, Manifest, Scope};
use fastrand::Rng;
use harness::{Case, Cuda, Mode, Suite};

pub fn add(suite: &mut Suite) {
    let rounds = std::env::var("DEVSHADOW_TEST_SEEDS").map_or(4, |count| count.parse().unwrap());
    suite.without_gpu("properties::any_module", Mode::is_plain, move |case| {
        (0..rounds).for_each(|seed| holds_for(case, seed + u64::from(case.mode.llvm) * 1000));
    });
}

const LINKAGES: [&str; 9] = [
    "",
    "hidden",
    "internal",
    "private unnamed_addr",
    "weak",
    "weak_odr",
    "linkonce",
    "linkonce_odr hidden",
    "common",
];

/// Each with a value that is not zero.
const TYPES: [(&str, &str); 16] = [
    ("i1", "true"),
    ("i8", "7"),
    ("i24", "70000"),
    ("i64", "-2"),
    ("i128", "18446744073709551617"),
    ("half", "1.0"),
    ("double", "0.5"),
    ("fp128", "0xL00000000000000003FFF000000000000"),
    ("ptr", "inttoptr (i64 8 to ptr)"),
    ("[0 x i32]", "undef"),
    ("{}", "undef"),
    ("[3 x i16]", "[i16 1, i16 2, i16 3]"),
    ("<3 x float>", "<float 1.0, float 2.0, float 4.0>"),
    ("<4 x i1>", "<i1 true, i1 false, i1 true, i1 true>"),
    ("{ i8, [2 x i64] }", "{ i8 1, [2 x i64] [i64 2, i64 3] }"),
    ("<{ i8, i32 }>", "<{ i8 1, i32 2 }>"),
];

/// Few and alike, so that names nearly collide.
const NAME_PARTS: [&[u8]; 18] = [
    b"a",
    b"b",
    b"_",
    b".",
    b"-",
    b"$",
    b"1",
    b" ",
    b"\"",
    b"@",
    b"\\",
    b"\n",
    b"\x01",
    b"\xff",
    "é".as_bytes(),
    b".L",
    b".kd",
    b"__static__u",
];

struct Generated {
    text: String,
    /// The name of each variable that must be exposed, and whether it is local.
    expected: HashMap<Vec<u8>, bool>,
}

fn generate(case: &Case, dice: &mut Rng) -> Generated {
    let triple =
        if case.mode.language == Cuda { "nvptx64-nvidia-cuda" } else { "amdgcn-amd-amdhsa" };
    let (mut text, mut body) =
        (format!("target triple = \"{triple}\"\n$group = comdat any\n"), String::new());
    let (mut expected, mut unnamed) = (HashMap::new(), 0..);
    for index in 0..60 {
        let name: Vec<u8> =
            (0..dice.usize(..4)).flat_map(|_| dice.choice(NAME_PARTS).unwrap()).copied().collect();
        if name.is_empty() {
            writeln!(text, "@{} = internal addrspace(1) global i32 0", unnamed.next().unwrap())
                .unwrap();
            continue;
        }
        // The one name that a local `NAME` needs; that clash is an error, which lit/errors checks.
        let clashes = |other: &Vec<u8>| {
            [other, &b"__static__u"[..]].concat() == name
                || [&name, &b"__static__u"[..]].concat() == *other
        };
        if expected.contains_key(&name) || expected.keys().any(clashes) {
            continue;
        }
        let spelled =
            format!("@\"{}\"", name.iter().map(|byte| format!("\\{byte:02X}")).collect::<String>());
        let (linkage, space, (ty, value)) = (
            dice.choice(LINKAGES).unwrap(),
            dice.choice([0, 1, 1, 4]).unwrap(),
            dice.choice(TYPES).unwrap(),
        );
        let value = if linkage == "common" || dice.bool() { "zeroinitializer" } else { value };
        let comdat = if linkage != "common" && dice.u8(..5) == 0 { ", comdat($group)" } else { "" };
        let align = dice.choice(["", "", ", align 1", ", align 256"]).unwrap();
        let kind = if space == 4 {
            "device"
        } else {
            dice.choice(["device", "device", "device", "managed", "pinned"]).unwrap()
        };
        // PTX has no aliases of variables, and only a device variable has an address to alias.
        let is_aliased = case.mode.language != Cuda
            && kind == "device"
            && linkage == "internal"
            && comdat.is_empty();
        let marker = if value.contains("inttoptr") || kind == "device" {
            String::new()
        } else {
            format!(", !devshadow !{{!\"{kind}\"}}")
        };
        writeln!(
            text,
            "{spelled} = {linkage} addrspace({space}) global {ty} {value}{comdat}{align}{marker}"
        )
        .unwrap();
        if is_aliased {
            writeln!(
                text,
                "@__alias{index} = internal alias {ty}, ptr addrspace({space}) {spelled}"
            )
            .unwrap();
        }
        if dice.bool() {
            writeln!(body, "  load volatile i8, ptr addrspace({space}) {spelled}").unwrap();
        }
        expected.insert(name, linkage.starts_with("internal") || linkage.starts_with("private"));
    }
    let convention = if case.mode.language == Cuda { "ptx_kernel" } else { "amdgpu_kernel" };
    writeln!(text, "define {convention} void @kernel() {{\n{body}  ret void\n}}").unwrap();
    Generated { text, expected }
}

fn holds_for(case: &Case, seed: u64) {
    let Generated { text, expected } = generate(case, &mut Rng::with_seed(seed));
    case.write("in.ll", text);
    let opt =
        case.llvm("opt").arg("-load-pass-plugin").arg(case.product("libdevshadow.so")).arg("-S");
    // opt verifies what it writes.
    let twice = |file: &str, options: &str| {
        let once =
            opt.clone().arg(format!("-passes=devshadow<{options}>")).arg(file).args("-o once.ll");
        once.succeeds();
        let again = opt
            .clone()
            .arg(format!("-passes=devshadow<{options}>"))
            .arg("once.ll")
            .succeeds()
            .stdout;
        let first = String::from_utf8(case.read("once.ll")).unwrap();
        assert!(
            first.lines().skip(1).eq(again.lines().skip(1)),
            "seed {seed}: a second run changes {file}"
        );
    };
    twice("in.ll", "cuid=u;emit-manifest=m.json");
    case.assemble("once.ll", "image");
    case.pack("image", "fat");

    let manifest = Manifest::from_json(&case.read("m.json")).unwrap();
    let listed = manifest
        .variables
        .iter()
        .map(|variable| (variable.name.as_bytes().to_vec(), variable.scope == Scope::Unit));
    assert_eq!(listed.collect::<HashMap<_, _>>(), expected, "seed {seed}");
    let symbols: HashSet<_> = manifest.variables.iter().map(|variable| &variable.symbol).collect();
    assert_eq!(symbols.len(), expected.len(), "seed {seed}: final names collide");
    assert_eq!(
        image::read(&case.read("image")).unwrap().manifests,
        std::slice::from_ref(&manifest),
        "seed {seed}"
    );

    // The host declares each, and learns the rest from the image.
    let declare = |variable: &devshadow_formats::manifest::Variable| {
        let name: String =
            variable.name.as_bytes().iter().map(|byte| format!("\\{byte:02X}")).collect();
        format!("@\"{name}\" = external global [{} x i8]\n", variable.size)
    };
    let declarations: String = manifest.variables.iter().map(declare).collect();
    case.write("host.ll", format!("target triple = \"x86_64-unknown-linux-gnu\"\n{declarations}define i32 @main() {{\n  ret i32 0\n}}\n"));
    case.devshadow("rewrite host.ll -o host.ll --image fat").succeeds();
    twice("host.ll", "");
    case.llvm("llc").args("-relocation-model=pic -filetype=obj host.ll -o host.o").succeeds();
    case.link_with_library("", "host.o", "app");
    case.devshadow("check app").succeeds();
    let trace = case.program("app").env("STAND_IN_TRACE", "1").succeeds().stderr;
    for variable in &manifest.variables {
        let how = if variable.kind == Kind::Managed { "managed" } else { "variable" };
        let line = trace
            .lines()
            .find(|line| line.contains(&format!("{how} {} image=1 ", variable.symbol)));
        assert!(
            line.is_some_and(|line| line.contains(&format!("size={}", variable.image_size()))),
            "seed {seed}: {variable:?}\n{trace}"
        );
    }
}
