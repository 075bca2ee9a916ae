//! What a sheet is made of.

use std::io;

use devshadow_formats::Name;
use serde::Serialize;

use super::rows::Total;

pub struct Column {
    pub name: String,
    pub holds: Holds,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holds {
    Text,
    Unsigned,
    Signed,
    Real,
}

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Cell<'a> {
    Empty,
    Text(&'a str),
    Number(Total),
}

pub trait Format {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()>;
    fn finish(self: Box<Self>) -> io::Result<()>;
}

impl<'a> Cell<'a> {
    pub fn text(text: &'a str) -> Self {
        if text.is_empty() { Self::Empty } else { Self::Text(text) }
    }

    pub fn count(count: Option<u64>) -> Self {
        count.map_or(Self::Empty, |count| Self::Number(Total::Integer(count.into())))
    }

    pub fn spelled(self) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Text(text) => text.into(),
            Self::Number(number) => number.to_string(),
        }
    }
}

/// Bytes that are a C string of two characters or more, followed only by zeros.
pub fn quoted_text(mut bytes: impl Iterator<Item = u8>) -> Option<String> {
    let is_text = |byte: u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    let mut text = Vec::new();
    while let byte @ 1.. = bytes.next()? {
        text.push(is_text(byte).then_some(byte)?);
    }
    let text =
        String::from_utf8(text).ok().filter(|it| it.len() > 1 && bytes.all(|byte| byte == 0))?;
    Some(format!("\"{}\"", Name::from(text)))
}
