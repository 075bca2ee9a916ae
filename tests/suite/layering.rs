//! The plugin's folders import one way: each only those that `lib.rs` lists before it.

use std::fs;

use harness::{Mode, Suite, root};

pub fn add(suite: &mut Suite) {
    suite.without_gpu("layering::plugin", Mode::is_main, |_| {
        let source = root().join("pass/src");
        let lib = fs::read_to_string(source.join("lib.rs")).unwrap();
        let layers: Vec<_> =
            lib.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
        assert!(layers.len() > 5);
        for (index, layer) in layers.iter().enumerate() {
            for file in fs::read_dir(source.join(layer)).unwrap() {
                let path = file.unwrap().path();
                let text = fs::read_to_string(&path).unwrap_or_default();
                for import in text.split("crate::").skip(1) {
                    let import = import.split(';').next().unwrap();
                    let words = import.split(|it: char| !it.is_alphanumeric());
                    let roots: Vec<_> =
                        words.take(if import.starts_with('{') { usize::MAX } else { 1 }).collect();
                    let later = layers[index + 1..].iter().find(|later| roots.contains(later));
                    assert_eq!(later, None, "{} imports a later layer", path.display());
                }
            }
        }
    });
}
