//! What a pass says of a variable beyond its type: labels, field names, and that it is a stream.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::element::Element;
use crate::json::is_default;
use crate::{Name, channel, limits};

/// By the variable's symbol.
pub type Annotations = BTreeMap<String, Annotation>;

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

impl Annotation {
    /// Whether it can describe a variable of this element and size.
    pub(crate) fn fits(&self, element: &Element, size: u64) -> bool {
        let is_control = size == size_of::<channel::Control>() as u64;
        fit(&self.fields, &self.labels, element, size)
            && self.stream.as_ref().is_none_or(|stream| is_control && stream.is_sound())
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
