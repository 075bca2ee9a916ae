//! Imports go one way: no ring among the modules of any folder, and no way from the core to a tool.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use harness::{Mode, Suite, root};

/// A module's path from its crate's root.
type Module = Vec<String>;

pub fn add(suite: &mut Suite) {
    suite.without_gpu("layering::rings", Mode::is_main, |_| {
        let crates = ["cli", "common", "formats", "pass", "runtime"];
        let found = crates
            .map(|name| rings(&imports(name)).into_iter().map(move |it| format!("{name}: {it}")));
        assert_eq!(Vec::from_iter(found.into_iter().flatten()), [""; 0]);
    });
    suite.without_gpu("layering::layers", Mode::is_main, |_| {
        ["pass", "runtime"].into_iter().for_each(layers_hold)
    });
    suite.without_gpu("layering::finds_rings", Mode::is_main, |_| {
        let module = |path: &str| Vec::from_iter(path.split("::").map(String::from));
        let mut found = BTreeSet::new();
        add_imports(&module("a::b"), "use super::{c::{X, Y}, d};", &mut found);
        add_imports(&module("a::c::e"), "fn f() { crate::a::b::g() }", &mut found);
        add_imports(&module("a::d"), "// crate::a::b", &mut found);
        assert_eq!(rings(&found), ["a::b", "a::c"]);
    });
}

/// Each module imports only those that `lib.rs` lists before it, and a tool imports no other.
fn layers_hold(name: &str) {
    let lib = fs::read_to_string(root().join(name).join("src/lib.rs")).unwrap();
    let layers =
        Vec::from_iter(lib.lines().filter_map(|it| {
            it.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';')
        }));
    let rank = |module: &Module| {
        layers.iter().position(|layer| module.first().is_some_and(|it| it == layer))
    };
    assert!(layers.contains(&"tools"));
    for (from, to) in imports(name).iter().filter(|(from, _)| !from.is_empty()) {
        assert!(rank(to) <= rank(from), "{name}: {from:?} imports {to:?}");
        if let [tools, tool, ..] = &to[..]
            && tools == "tools"
            && from.len() > 1
        {
            assert_eq!(from[..2], [&**tools, tool], "{name}: {from:?} names another's tool");
        }
    }
}

/// Each module of the crate with each path that it names.
fn imports(name: &str) -> BTreeSet<(Module, Module)> {
    fn visit(path: &Path, module: Module, found: &mut BTreeSet<(Module, Module)>) {
        for entry in fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
            let stem = entry.file_stem().unwrap().to_str().unwrap();
            let own = Vec::from_iter(
                module
                    .iter()
                    .cloned()
                    .chain((!["mod", "lib", "main"].contains(&stem)).then(|| stem.into())),
            );
            if entry.is_dir() {
                visit(&entry, own, found);
            } else if entry.extension().is_some_and(|it| it == "rs") {
                add_imports(&own, &fs::read_to_string(&entry).unwrap(), found);
            }
        }
    }
    let mut found = BTreeSet::new();
    visit(&root().join(name).join("src"), Vec::new(), &mut found);
    assert!(found.len() > 5);
    found
}

fn add_imports(module: &Module, source: &str, found: &mut BTreeSet<(Module, Module)>) {
    let source = source.split("#[cfg(test)]\nmod tests").next().unwrap();
    let code = String::from_iter(
        source.lines().map(|line| line.split("//").next().unwrap().to_owned() + " "),
    );
    for (start, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
        if !code[..start].ends_with("::") {
            read_tree(&mut &code[start..], module.clone(), &mut |path| {
                _ = found.insert((module.clone(), path))
            });
        }
    }
}

/// Reads `a::b` or `a::{b, c::d}` from the start of `text`.
fn read_tree(text: &mut &str, mut path: Module, found: &mut dyn FnMut(Module)) {
    loop {
        *text = text.trim_start();
        if let Some(rest) = text.strip_prefix('{') {
            *text = rest;
            while !text.starts_with('}') {
                read_tree(text, path.clone(), found);
                *text = text[text.find([',', '}']).unwrap()..].trim_start_matches([',', ' ']);
            }
            return *text = &text[1..];
        }
        let (word, rest) =
            text.split_at(text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap());
        match word {
            "crate" => path.clear(),
            "super" => _ = path.pop(),
            _ => path.push(word.into()),
        }
        *text = rest.strip_prefix("::").unwrap_or(rest);
        if text.len() == rest.len() {
            return found(path);
        }
    }
}

/// The modules that import themselves by way of their siblings. A module counts with all that is in it.
fn rings(imports: &BTreeSet<(Module, Module)>) -> Vec<String> {
    let mut edges = BTreeMap::<&[String], BTreeSet<&[String]>>::new();
    for (from, to) in imports {
        if let Some(parting) = from.iter().zip(to).position(|(one, other)| one != other) {
            edges.entry(&from[..=parting]).or_default().insert(&to[..=parting]);
        }
    }
    let is_in_ring = |start: &&[String]| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![*start]);
        while let Some(next) = pending.pop() {
            pending.extend(
                edges.get(next).into_iter().flatten().copied().filter(|&it| reached.insert(it)),
            );
        }
        reached.contains(start)
    };
    edges.keys().copied().filter(is_in_ring).map(|module| module.join("::")).collect()
}
