//! The modules of the plugin and of the run-time library import one way: each only those that
//! `lib.rs` lists before it.

use std::fs;
use std::path::Path;

use harness::{Mode, Suite, root};

pub fn add(suite: &mut Suite) {
    suite.without_gpu("layering::plugin", Mode::is_main, |_| imports_go_one_way("pass/src"));
    suite.without_gpu("layering::runtime", Mode::is_main, |_| imports_go_one_way("runtime/src"));
}

fn imports_go_one_way(source: &str) {
    let source = root().join(source);
    let lib = fs::read_to_string(source.join("lib.rs")).unwrap();
    let module =
        |line| str::trim_start_matches(line, "pub ").strip_prefix("mod ")?.strip_suffix(';');
    let layers: Vec<_> = lib.lines().filter_map(module).collect();
    assert!(layers.len() > 5);
    for (index, layer) in layers.iter().enumerate() {
        imports_none_of(&source.join(layer), &layers[index + 1..]);
    }
}

fn imports_none_of(path: &Path, later: &[&str]) {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .for_each(|it| imports_none_of(&it.unwrap().path(), later));
    }
    for import in fs::read_to_string(path).unwrap().split("crate::").skip(1) {
        let import = import.split(';').next().unwrap();
        let words = import.split(|it: char| !it.is_alphanumeric());
        let roots: Vec<_> =
            words.take(if import.starts_with('{') { usize::MAX } else { 1 }).collect();
        let found = later.iter().find(|later| roots.contains(later));
        assert_eq!(found, None, "{} imports a later layer", path.display());
    }
}
