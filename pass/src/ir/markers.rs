//! Markers: `!devshadow` on a global in IR, and the macros of `devshadow.h` in source.

use std::collections::HashMap;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::Name;
use devshadow_formats::manifest::Kind;

use crate::ir::special_arrays;
use crate::llvm::{Global, Module};

const METADATA: &str = "devshadow";
pub const LABELS: &str = "devshadow.labels";
pub const FIELDS: &str = "devshadow.fields";
pub const SIGNED: &str = "devshadow.signed";
const SOURCE_PREFIX: &[u8] = b"devshadow.";
const ANNOTATIONS: &str = "llvm.global.annotations";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    Expose(Kind),
    /// A device variable whose atomic adds may be batched.
    Counter,
    /// Each volatile store to it appends a record.
    Stream,
    Ignore,
}

impl Marker {
    pub fn of(global: Global) -> Result<Option<Self>> {
        let nodes = global.metadata(METADATA);
        if nodes.is_empty() {
            return Ok(None);
        }
        let name = global.name().readable();
        let known = r#"a marker is `!devshadow !{!"device"}`, or "managed", "pinned", "counter", "stream" or "ignore""#;
        let words: Option<Vec<_>> = nodes.into_iter().flatten().collect();
        let Some([word, others @ ..]) = words.as_deref() else {
            fail!("the marker on `{name}` is not a string"; "{known}");
        };
        if let Some(other) = others.iter().find(|other| *other != word) {
            fail!("`{name}` is marked both `{word}` and `{other}`"; "a variable has one kind, the same in all its declarations");
        }
        let marker = match word.as_bytes() {
            b"device" => Self::Expose(Kind::Device),
            b"managed" => Self::Expose(Kind::Managed),
            b"pinned" => Self::Expose(Kind::Pinned),
            b"counter" => Self::Counter,
            b"stream" => Self::Stream,
            b"ignore" => Self::Ignore,
            _ => fail!("unknown marker `{word}` on `{name}`"; "{known}"),
        };
        if marker != Self::Ignore && global.is_function() {
            fail!("`{name}` is a kernel or function, and cannot be marked `{word}`"; "put the marker on a variable at namespace scope");
        }
        if marker != Self::Ignore && global.is_thread_local() {
            fail!("`{name}` is thread-local, and cannot be marked `{word}`"; "the host can reach only one copy per device: make it an ordinary global, or remove the marker");
        }
        Ok(Some(marker))
    }

    pub fn erase(global: Global) {
        global.erase_metadata(METADATA);
    }

    pub fn set_ignore(global: Global) {
        global.set_metadata(METADATA, &[b"ignore"]);
    }

    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Expose(kind) => Some(kind),
            Self::Counter | Self::Stream => Some(Kind::Device),
            Self::Ignore => None,
        }
    }
}

/// Turns the source macros' traces into `!devshadow`, so that there is one form.
///
/// The macros leave two. A section survives on a declaration, where clang drops
/// annotations; annotations add up, where a second section hides the first.
pub fn adopt_source_markers(module: Module) -> Result<()> {
    let word = |text: Name| Some(Name::from(text.as_bytes().strip_prefix(SOURCE_PREFIX)?));
    let mut words: HashMap<Global, Vec<Name>> = HashMap::new();

    let mut annotations = special_arrays::elements(module, ANNOTATIONS);
    annotations.retain(|annotation| {
        let global = annotation.element(0).and_then(|subject| subject.without_casts().as_global());
        let ours = global.zip(annotation.element(1).and_then(|text| word(text.pointed_text()?)));
        ours.map(|(global, word)| words.entry(global).or_default().push(word)).is_none()
    });
    if !words.is_empty() {
        special_arrays::set_elements(module, ANNOTATIONS, &annotations);
    }

    for global in module.variables().into_iter().chain(module.functions()) {
        if let Some(word) = word(global.section()) {
            global.set_section("");
            words.entry(global).or_default().push(word);
        }
        let Some(words) = words.get_mut(&global) else { continue };
        for list in words.extract_if(.., |word| word.starts_with("fields=")) {
            let names = list.as_bytes()["fields=".len()..].split(|&byte| byte == b',');
            global.set_metadata(FIELDS, &Vec::from_iter(names.map(<[u8]>::trim_ascii)));
        }
        if !words.is_empty() {
            words.dedup();
            global.set_metadata(METADATA, &words.iter().map(Name::as_bytes).collect::<Vec<_>>());
            Marker::of(global)?;
        }
    }
    Ok(())
}

/// A variable that a marker asks to expose, if there is any.
pub fn first_exposing(module: Module) -> Option<Global> {
    let asks = |variable: &Global| {
        Marker::of(*variable).is_ok_and(|it| it.and_then(Marker::kind).is_some())
    };
    module.variables().into_iter().find(asks)
}
