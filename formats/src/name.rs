//! Symbol names and paths: any bytes, not always UTF-8.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize, Serializer};

/// In JSON this is a string, or an array of bytes when it is not UTF-8.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(from = "Spelling")]
pub struct Name(Vec<u8>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a name: a string or an array of bytes")]
enum Spelling {
    Text(String),
    Bytes(Vec<u8>),
}

/// Longer manglings than this are shown as they are: expanding their
/// back-references can take exponential time.
const LONGEST_DEMANGLED: usize = 1 << 14;

const MANAGED_SUFFIX: &str = ".managed";

impl Name {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn starts_with(&self, prefix: &str) -> bool {
        self.0.starts_with(prefix.as_bytes())
    }

    pub fn with_prefix(&self, prefix: &str) -> Self {
        Self([prefix.as_bytes(), &self.0].concat())
    }

    pub fn with_suffix(&self, suffix: &str) -> Self {
        Self([&self.0, suffix.as_bytes()].concat())
    }

    /// Splits `NAME.static.CUID` or `NAME__static__CUID` into its two parts.
    pub fn split_cuid(&self) -> Option<(Self, &str)> {
        let text = str::from_utf8(&self.0).ok()?;
        let (name, cuid) =
            text.rsplit_once(".static.").or_else(|| text.rsplit_once("__static__"))?;
        is_cuid(cuid).then(|| (name.into(), cuid))
    }

    pub fn without_cuid(&self) -> Self {
        self.split_cuid().map_or_else(|| self.clone(), |(name, _)| name)
    }

    /// A HIP managed variable is a pointer `x` and its first value, `x.managed`. This names the value.
    pub fn managed_value(&self) -> Self {
        self.with_suffix(MANAGED_SUFFIX)
    }

    /// The pointer's name, if this is such a value's.
    pub fn managed_pointer(&self) -> Option<Self> {
        self.0.strip_suffix(MANAGED_SUFFIX.as_bytes()).map(Self::from)
    }

    /// The name as C++ source spells it, if all of it is a mangled name.
    pub fn demangled(&self) -> Option<String> {
        if !self.starts_with("_Z") {
            return None;
        }
        let mut text = Bounded(String::new());
        let symbol = cpp_demangle::Symbol::new(self.as_bytes()).ok()?;
        symbol.structured_demangle(&mut text, &Default::default()).ok()?;
        Some(text.0)
    }

    /// The name to show a person.
    pub fn readable(&self) -> String {
        self.demangled().unwrap_or_else(|| self.to_string())
    }
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > LONGEST_DEMANGLED {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

pub fn is_cuid(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

/// Control characters and stray bytes are escaped, so a name cannot forge a line of output.
impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                if character.is_control() {
                    write!(out, "{}", character.escape_default())?;
                } else {
                    out.write_char(character)?;
                }
            }
            write!(out, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "`{self}`")
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(&self.0) {
            Ok(text) => text.serialize(serializer),
            Err(_) => self.0.serialize(serializer),
        }
    }
}

impl From<Spelling> for Name {
    fn from(spelling: Spelling) -> Self {
        match spelling {
            Spelling::Text(text) => text.into(),
            Spelling::Bytes(bytes) => Self(bytes),
        }
    }
}

impl From<&[u8]> for Name {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self(text.into_bytes())
    }
}

impl AsRef<[u8]> for Name {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_json() {
        for bytes in [&b"hits"[..], b"a\"b\n", b"\xff\xfe", b""] {
            let json = serde_json::to_string(&Name::from(bytes)).unwrap();
            assert_eq!(serde_json::from_str::<Name>(&json).unwrap().as_bytes(), bytes);
        }
    }

    #[test]
    fn display_stays_on_one_line() {
        assert_eq!(Name::from(&b"a\n\xffb\xc3\xa9"[..]).to_string(), r"a\n\xffbé");
    }

    #[test]
    fn a_mangled_prefix_is_not_a_mangled_name() {
        assert_eq!(Name::from("_ZN2nsL1sE").demangled().unwrap(), "ns::s");
        assert_eq!(Name::from("_Z1kPi_hits").demangled(), None);
    }

    #[test]
    fn both_cuid_suffixes_split_off() {
        for name in ["_ZL1s.static.1f", "_ZL1s__static__1f"] {
            assert_eq!(Name::from(name).split_cuid(), Some(("_ZL1s".into(), "1f")));
        }
        assert_eq!(Name::from("s.static.1f.managed").split_cuid(), None);
    }
}
