//! What a pass says of a variable beyond its type: labels, field names, and that it is a stream.
//!
//! These stand beside a manifest's variables, so a reader that knows nothing of them still works.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

use crate::element::Element;
use crate::json::{self, is_default};
use crate::manifest::{self, Manifest};
use crate::{Error, Name, Result, channel, limits};

/// By the variable's symbol.
pub type Annotations = BTreeMap<String, Annotation>;

/// A manifest as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Annotated {
    #[serde(flatten)]
    pub manifest: Manifest,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: Annotations,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    /// Empty, or the members of its element.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: Vec<Member>,
    /// Empty, or one for each element.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Vec<Label>,
    /// The variable is this stream's [`channel::Control`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub stream: Option<Stream>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stream {
    pub name: Name,
    /// One record.
    #[serde(rename = "type")]
    pub element: Element,
    pub fields: Vec<Member>,
}

/// A member of a structure: the next `count` of its element's scalars.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: Name,
    pub count: usize,
    /// Empty, or what the member's value is an index into.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Vec<Label>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "a label: a text, or a file and a line")]
pub enum Label {
    /// Empty for an element that has no label.
    Text(Name),
    Location {
        file: Name,
        line: u32,
        /// Where a relative `file` starts.
        #[serde(default, skip_serializing_if = "is_default")]
        folder: Name,
    },
}

impl Annotated {
    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Rest {
            #[serde(default)]
            annotations: Annotations,
        }
        let mut annotated = Self::from(Manifest::from_json(bytes)?);
        // Most have none, and are spared a second parse.
        if memchr::memmem::find(bytes, b"\"annotations\"").is_some() {
            let rest: Rest = json::parse("manifest", manifest::VERSION, bytes)?;
            annotated.annotations = rest.annotations;
            annotated.check_annotations()?;
        }
        Ok(annotated)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a manifest has only string keys") + "\n"
    }

    /// The stream that a variable controls.
    pub fn stream(&self, variable: &manifest::Variable) -> Option<&Stream> {
        self.annotations.get(&variable.symbol)?.stream.as_ref()
    }

    fn check_annotations(&self) -> Result<()> {
        for variable in &self.variables {
            let Some(annotation) = self.annotations.get(&variable.symbol) else { continue };
            let is_control = variable.size == size_of::<channel::Control>() as u64;
            if !fit(&annotation.fields, &annotation.labels, &variable.element, variable.size)
                || annotation.stream.as_ref().is_some_and(|it| !is_control || !it.is_sound())
            {
                let why = format!("the labels or fields of `{}` do not fit it", variable.name);
                return Err(Error::corrupt("manifest", why));
            }
        }
        Ok(())
    }
}

/// Whether they can describe a variable of this element and size.
pub fn fit(fields: &[Member], labels: &[Label], element: &Element, size: u64) -> bool {
    let counted = fields.iter().try_fold(0, |sum: usize, it| sum.checked_add(it.count));
    (fields.is_empty() || counted == Some(element.fields().len()))
        && fields.iter().all(|member| member.count > 0)
        && (labels.is_empty() || size.checked_div(element.size()) == Some(labels.len() as u64))
}

/// A name for each scalar: `name`, or `name[2]` in a member that has several.
pub fn scalar_names(fields: &[Member]) -> Vec<String> {
    let names = fields.iter().flat_map(|Member { name, count, .. }| {
        (0..*count)
            .map(move |at| if *count == 1 { name.to_string() } else { format!("{name}[{at}]") })
    });
    names.collect()
}

impl Stream {
    pub fn record_size(&self) -> usize {
        self.element.size() as usize
    }

    pub(crate) fn is_sound(&self) -> bool {
        let (size, scalars) = (self.element.size(), self.element.fields());
        let mut first = 0;
        let can_index = |member: &Member| {
            let scalar = scalars[first].scalar;
            first += member.count;
            member.labels.is_empty() || member.count == 1 && scalar.is_integer()
        };
        limits::RECORD_BYTES.check(size.max(scalars.len() as u64)).is_ok()
            && self.element.tiles(size)
            && !self.fields.is_empty()
            && fit(&self.fields, &[], &self.element, size)
            && self.fields.iter().all(can_index)
    }
}

impl Label {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Text(text) if text.as_bytes().is_empty())
    }
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(out),
            Self::Location { file, line, .. } => write!(out, "{file}:{line}"),
        }
    }
}

impl From<Manifest> for Annotated {
    fn from(manifest: Manifest) -> Self {
        Self { manifest, annotations: Annotations::new() }
    }
}

impl Deref for Annotated {
    type Target = Manifest;

    fn deref(&self) -> &Manifest {
        &self.manifest
    }
}

impl DerefMut for Annotated {
    fn deref_mut(&mut self) -> &mut Manifest {
        &mut self.manifest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = r#"{"version": 1, "language": "cuda", "source": "a.cu", "cuid": "c",
        "variables": [{"name": "n", "symbol": "n", "size": 16, "align": 8, "kind": "device",
        "scope": "image", "type": "u64"}],
        "annotations": {"n": {"labels": ["first", {"file": "a.cu", "line": 3}]}}}"#;

    #[test]
    fn labels_come_back_and_do_not_disturb_a_plain_reader() {
        let read = Annotated::from_json(GOOD.as_bytes()).unwrap();
        let shown = Vec::from_iter(read.annotations["n"].labels.iter().map(Label::to_string));
        assert_eq!(shown, ["first", "a.cu:3"]);
        assert_eq!(Annotated::from_json(read.to_json().as_bytes()).unwrap(), read);
        assert_eq!(Manifest::from_json(GOOD.as_bytes()).unwrap(), read.manifest);
    }

    #[test]
    fn labels_that_do_not_fit_are_refused() {
        let error = Annotated::from_json(GOOD.replace("16", "24").as_bytes()).unwrap_err();
        assert!(error.to_string().contains("do not fit"));
    }
}
