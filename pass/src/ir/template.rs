//! Helper functions that are easier to read as IR than as calls to a builder.

use crate::llvm::{Global, Linkage, Module};

/// The text of a `.ll` file that stands beside its user. Its last definition is its entry point.
pub struct Template<'a>(pub &'a str);

impl Template<'_> {
    /// Links it in, once, with each `{key}` filled in. Its functions become internal.
    pub fn instantiate(&self, module: Module, blanks: &[(&str, &str)]) -> Global {
        let fill =
            |text: String, (key, value): &(&str, &str)| text.replace(&format!("{{{key}}}"), value);
        let text = blanks.iter().fold(self.0.to_owned(), fill);
        let defined: Vec<_> = text
            .lines()
            .filter_map(|line| {
                Some(line.strip_prefix("define ")?.split_once('@')?.1.split_once('(')?.0)
            })
            .collect();
        let entry = defined.last().expect("a template defines a function");
        if module.get(entry).is_none() {
            module.link_text(&text);
        }
        let internalize =
            |name| module.function(name).map(|function| function.set_linkage(Linkage::Internal));
        let functions: Vec<_> = defined.iter().map(internalize).collect();
        functions.last().copied().flatten().expect("the template was linked")
    }
}
