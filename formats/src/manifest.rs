//! The manifest: all that the host compile needs to know of the device compile.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::annotation::{Annotations, Stream};
use crate::element::Element;
use crate::json::{self, is_default};
use crate::profile::{LAYOUT_ROLE, Layout, Profile, SLOTS_ROLE};
use crate::{Error, Name, Result, limits, name};

pub const VERSION: u32 = 2;

pub const ROLE_PREFIX: &str = "__devshadow_";

const WHAT: &str = "manifest";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    pub language: Language,
    /// The unit's source file, as the compiler was given it.
    pub source: Name,
    pub cuid: String,
    pub variables: Vec<Variable>,
    /// A kernel that packs variables into one buffer, so that one copy reads them all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gather: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub profile: Option<Profile>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stack: Option<StackGrowth>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: Annotations,
}

/// The stack with which a unit's code recurses as deeply as its plain build does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StackGrowth {
    /// Of the program's own limit.
    pub percent: u32,
    /// On top of that.
    pub bytes: u32,
}

impl StackGrowth {
    /// Enough for each of them.
    pub fn most(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().reduce(|one, other| Self {
            percent: one.percent.max(other.percent),
            bytes: one.bytes.max(other.bytes),
        })
    }

    pub fn of(self, limit: usize) -> usize {
        limit.saturating_mul(self.percent as usize).div_ceil(100) + self.bytes as usize
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    /// What its maker called it, and so what the host calls it.
    pub name: Name,
    /// Its name in the device image.
    pub symbol: String,
    pub size: u64,
    pub align: u32,
    pub kind: Kind,
    pub scope: Scope,
    #[serde(default, rename = "type")]
    pub element: Element,
    /// It lives in `__constant__` memory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub constant: bool,
    /// No device code of this unit refers to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unused: bool,
    /// Nothing tells it from a source variable; it is one if clang registered it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub maybe_source: bool,
    /// It is marked as a counter, so a dump keeps its value at each checkpoint.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counter: bool,
    /// Given only where the host has to supply the first value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub initial: Initial,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Cuda,
    Hip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// In device memory; the host reaches it by symbol copies.
    Device,
    /// Allocated by the GPU runtime; both sides use it directly.
    Managed,
    /// In host memory; the image holds only a pointer to it.
    Pinned,
}

/// What there is one copy of the variable for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Unit,
    Image,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Initial {
    #[default]
    Zero,
    Bytes(#[serde(with = "hex")] Vec<u8>),
    /// It holds device addresses, which mean nothing to the host.
    Addresses,
}

impl Manifest {
    pub fn new(language: Language, source: Name, cuid: String) -> Self {
        Self {
            version: VERSION,
            language,
            source,
            cuid,
            variables: Vec::new(),
            gather: None,
            profile: None,
            stack: None,
            annotations: Annotations::new(),
        }
    }

    /// The index of the variable that has this [role](Variable::role).
    pub fn with_role(&self, role: &str) -> Option<usize> {
        self.variables.iter().rposition(|variable| variable.has_role(role))
    }

    /// The stream that a variable controls.
    pub fn stream(&self, variable: &Variable) -> Option<&Stream> {
        self.annotations.get(&variable.symbol)?.stream.as_ref()
    }

    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        let mut manifest: Self = json::parse(WHAT, VERSION, bytes)?;
        if manifest.version == 1 {
            manifest.migrate_from_version_1(bytes)?;
        }
        manifest.validate()?;
        Ok(manifest)
    }

    /// In version 1 the profile named its two variables itself.
    fn migrate_from_version_1(&mut self, bytes: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Old {
            profile: Symbols,
        }
        #[derive(Deserialize)]
        struct Symbols {
            slots_symbol: String,
            layout_symbol: String,
        }
        self.version = VERSION;
        let Some(profile) = &self.profile else { return Ok(()) };
        profile.validate()?;
        let Old { profile: symbols } = json::parse(WHAT, VERSION, bytes)?;
        let slots_size = profile.layouts.iter().map(Layout::size).max().unwrap_or(8);
        let both = [
            (SLOTS_ROLE, symbols.slots_symbol, slots_size),
            (LAYOUT_ROLE, symbols.layout_symbol, 8),
        ];
        self.variables
            .extend(both.map(|(role, symbol, size)| Variable::of_role(role, symbol, size)));
        Ok(())
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a manifest has only string keys") + "\n"
    }

    pub fn validate(&self) -> Result<()> {
        limits::VARIABLES.check(self.variables.len() as u64)?;
        if !name::is_cuid(&self.cuid) || !self.gather.as_deref().is_none_or(is_symbol) {
            return Err(Error::corrupt(WHAT, "its CUID or kernel name has odd characters"));
        }
        let mut symbols = HashSet::new();
        for variable in &self.variables {
            limits::VARIABLE_BYTES.check(variable.size)?;
            let repeated = !symbols.insert(&variable.symbol);
            if let Some(flaw) = variable.flaw().or(repeated.then_some("is listed twice")) {
                return Err(Error::corrupt(WHAT, format!("`{}` {flaw}", variable.name)));
            }
            let annotation = self.annotations.get(&variable.symbol);
            if annotation.is_some_and(|it| !it.fits(&variable.element, variable.size)) {
                let why = format!("the labels or fields of `{}` do not fit it", variable.name);
                return Err(Error::corrupt(WHAT, why));
            }
        }
        self.profile.as_ref().map_or(Ok(()), Profile::validate)
    }
}

impl Variable {
    /// A unit's own array of `u64` in device memory, which has this [role](Self::role).
    pub fn of_role(role: &str, symbol: String, size: u64) -> Self {
        Self {
            name: format!("{ROLE_PREFIX}{role}").into(),
            symbol,
            size,
            align: 8,
            kind: Kind::Device,
            scope: Scope::Unit,
            element: Element::default(),
            constant: false,
            unused: false,
            maybe_source: false,
            counter: false,
            initial: Initial::Zero,
        }
    }

    /// What devshadow or one of its tools keeps in the variable: its name after [`ROLE_PREFIX`].
    /// Nothing for a user's variable. The C API and dumps show only those.
    ///
    /// Each architecture may give it another size. The host's manifest has the largest.
    pub fn role(&self) -> Option<&[u8]> {
        self.name.as_bytes().strip_prefix(ROLE_PREFIX.as_bytes())
    }

    pub fn has_role(&self, role: &str) -> bool {
        self.role() == Some(role.as_bytes())
    }

    /// The size of its symbol in the image.
    pub fn image_size(&self) -> u64 {
        match self.kind {
            Kind::Pinned => 8,
            // Neither PTX nor an offload entry can describe an empty variable.
            Kind::Device | Kind::Managed => self.size.max(1),
        }
    }

    fn flaw(&self) -> Option<&'static str> {
        if self.name.as_bytes().is_empty() || self.name.as_bytes().contains(&0) {
            Some("is not a name that LLVM allows")
        } else if !is_symbol(&self.symbol) {
            Some("has a symbol that no image can hold")
        } else if !self.align.is_power_of_two() {
            Some("has an alignment that is not a power of two")
        } else if !self.element.tiles(self.size) {
            Some("has a type that does not fit its size")
        } else if matches!(&self.initial, Initial::Bytes(bytes) if bytes.len() as u64 != self.size)
        {
            Some("has an initial value that does not fit its size")
        } else {
            None
        }
    }
}

fn is_symbol(text: &str) -> bool {
    !text.is_empty() && !text.contains(char::is_control)
}

impl fmt::Display for Language {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Cuda => "CUDA",
            Self::Hip => "HIP",
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = r#"{"version": 1, "language": "cuda", "source": "a.cu", "cuid": "c",
        "variables": [{"name": "n", "symbol": "n", "size": 8, "align": 8, "kind": "device",
        "scope": "image", "type": "u64"}]}"#;

    fn complaint(from: &str, to: &str) -> String {
        let json = GOOD.replace(from, to);
        Manifest::from_json(json.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn a_bom_and_crlf_change_nothing() {
        let saved = format!("\u{feff}{}\r\n\r\n", GOOD.replace('\n', "\r\n"));
        let read = |text: &str| Manifest::from_json(text.as_bytes()).unwrap();
        assert_eq!(read(&saved), read(GOOD));
    }

    #[test]
    fn a_newer_version_is_named_before_its_new_fields() {
        let newer = r#""version": 3, "gather": 7"#;
        assert!(complaint(r#""version": 1"#, newer).contains("version 3, newer"));
    }

    #[test]
    fn labels_come_back_unless_they_do_not_fit() {
        let labels = r#"}], "annotations": {"n": {"labels": [{"file": "a.cu", "line": 3}]}}}"#;
        let json = GOOD.replace("}]}", labels);
        let read = Manifest::from_json(json.as_bytes()).unwrap();
        assert_eq!(read.annotations["n"].labels[0].to_string(), "a.cu:3");
        assert_eq!(Manifest::from_json(read.to_json().as_bytes()).unwrap(), read);
        let longer = json.replace(r#""size": 8"#, r#""size": 16"#);
        assert!(
            Manifest::from_json(longer.as_bytes()).unwrap_err().to_string().contains("do not fit")
        );
    }

    #[test]
    fn impossible_variables_are_refused() {
        assert!(complaint(r#""align": 8"#, r#""align": 3"#).contains("power of two"));
        assert!(complaint(r#""size": 8"#, r#""size": 12"#).contains("does not fit"));
        assert!(complaint(r#""symbol": "n""#, r#""symbol": "a\u0000""#).contains("no image"));
        assert!(complaint(r#""size": 8"#, r#""size": 8000000000000"#).contains("limit"));
    }
}
