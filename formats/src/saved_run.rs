//! What a run of tests has counted, in terms of source files alone. It needs no LLVM to read.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::json::{self, is_default};
use crate::mapping::Position;
use crate::{Error, Name, Result, limits};

const WHAT: &str = "saved run";
pub const VERSION: u32 = 2;

/// Written last, so a folder that has it is whole.
pub const INDEX_FILE: &str = "run.json";
pub const COUNTS_FILE: &str = "counts.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Run {
    pub files: Vec<File>,
    pub functions: Vec<Function>,
    /// Each glob of `--cover`, and whether it has matched a file.
    pub cover: BTreeMap<String, bool>,
    /// What is known to be missing.
    pub warnings: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct File {
    /// As the build has named it.
    pub name: Name,
    /// The [digest](crate::outline::digest) of the text that was compiled.
    #[serde(skip_serializing_if = "is_default")]
    pub digest: Option<u64>,
    /// It was compiled, and is no header.
    #[serde(skip_serializing_if = "is_default")]
    pub is_unit: bool,
    /// `--cover` has asked for it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_named: bool,
    /// Some compile has left it out, as each does the toolchain's headers.
    #[serde(skip_serializing_if = "is_default")]
    pub is_left_out: bool,
    /// The real nvcc has compiled it, so it has flags at most, and no sanitizer's checks.
    #[serde(skip_serializing_if = "is_default")]
    pub is_by_nvcc: bool,
    /// It is a header that C and C++ files may include, in a build that does not count those.
    #[serde(skip_serializing_if = "is_default")]
    pub has_uncounted_users: bool,
    /// The rest is known if the machine that ran the tests had the file.
    #[serde(skip_serializing_if = "is_default")]
    pub real_path: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub package: Option<Package>,
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<Name>,
}

/// The folder of the project or library that a file belongs to.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Package {
    pub root: Name,
    pub sign: Sign,
}

/// What shows that a folder is a package's.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    /// It lies where other people's code is kept, as in `site-packages` or `third_party`.
    Place,
    Repository,
    /// It has a licence of its own.
    Licence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Host,
    Device,
}

/// One function on one side. Each instance of a template is one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Function {
    pub side: Side,
    pub kind: Kind,
    pub name: Name,
    pub span: Span,
    #[serde(default, skip_serializing_if = "is_default")]
    pub architecture: Architecture,
    /// Its counts only tell whether code ran: each is 0 or 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_only_flags: bool,
    /// How often it was entered.
    pub count: u64,
    /// Each line with its count, in order.
    pub lines: Vec<(u32, u64)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub macros: Vec<Macro>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<Branch>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<Decision>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// It is in a program.
    Emitted,
    /// It is unused or never instantiated. Its lines are missed, unless another unit emits it.
    Absent,
    /// The statements of a template with `if constexpr`. Those that no instance has are missed.
    Conditional,
    /// It counts only where it is emitted, even if another unit has it as absent.
    Constexpr,
    /// It counts only where it is emitted, and its lines are not those of the function around it.
    Lambda,
}

/// Whether the GPU architecture that has this form of a function ran. The greatest of several holds.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Architecture {
    /// None of its unit's has.
    Unknown,
    /// Another has.
    Other,
    /// Also for host code.
    #[default]
    Ran,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    /// An index into the run's files.
    pub file: usize,
    pub start: Position,
    pub end: Position,
}

/// The lines of a macro's definition, for one use of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Macro {
    pub span: Span,
    pub lines: Vec<(u32, u64)>,
}

/// A span in a function's own text. If that is a macro's name, the span in the macro follows, and so on.
pub type Place = Vec<Span>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Branch {
    pub place: Place,
    /// How often it was true and false. A `case` may have only the first.
    pub counts: Vec<u64>,
}

/// For MC/DC.
#[derive(Clone, Serialize, Deserialize)]
pub struct Decision {
    pub place: Place,
    /// Nothing for a constant.
    pub conditions: Vec<Option<Place>>,
    /// The ways through it that were taken: `T`, `F` or `-` for each condition, and then the outcome.
    pub vectors: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Index {
    pub version: u32,
    /// The MD5 of the counts file, in hexadecimal.
    #[serde(default)]
    pub checksum: String,
}

impl Index {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        json::parse(WHAT, VERSION, bytes)
    }
}

impl Function {
    /// With no counts yet.
    pub fn new(side: Side, kind: Kind, name: Name, span: Span) -> Self {
        Self {
            side,
            kind,
            name,
            span,
            architecture: Architecture::Ran,
            has_only_flags: false,
            count: 0,
            lines: Vec::new(),
            macros: Vec::new(),
            branches: Vec::new(),
            decisions: Vec::new(),
        }
    }

    pub fn spans_mut(&mut self) -> impl Iterator<Item = &mut Span> {
        let of_decisions = self.decisions.iter_mut().flat_map(|decision| {
            decision.conditions.iter_mut().flatten().flatten().chain(&mut decision.place)
        });
        (self.macros.iter_mut().map(|it| &mut it.span).chain([&mut self.span]))
            .chain(self.branches.iter_mut().flat_map(|it| &mut it.place))
            .chain(of_decisions)
    }

    fn is_sound(&mut self, files: usize) -> bool {
        let has_places = self.decisions.iter().all(|decision| {
            decision.conditions.iter().flatten().chain([&decision.place]).all(|it| !it.is_empty())
                && decision.vectors.iter().all(|it| it.len() == decision.conditions.len() + 1)
        });
        let is_short = |line: u32| u64::from(line) <= limits::SOURCE_LINES.most;
        let mut lines = self.macros.iter().flat_map(|it| &it.lines).chain(&self.lines);
        has_places
            && lines.all(|&(line, _)| is_short(line))
            && self
                .branches
                .iter()
                .all(|it| !it.place.is_empty() && matches!(it.counts.len(), 1 | 2))
            && self
                .spans_mut()
                .all(|it| it.file < files && it.start <= it.end && is_short(it.end.0))
    }
}

impl Run {
    /// The counts file, and then the index.
    pub fn encode(&self) -> [Vec<u8>; 2] {
        let counts = serde_json::to_vec(self).expect("its keys are text");
        let index = Index { version: VERSION, checksum: checksum(&counts) };
        [counts, serde_json::to_vec_pretty(&index).expect("its keys are text")]
    }

    pub fn decode(index: &Index, counts: &[u8]) -> Result<Self> {
        if checksum(counts) != index.checksum {
            return Err(Error::corrupt(
                WHAT,
                format!("it lacks the checksum that {INDEX_FILE} states"),
            ));
        }
        let mut run: Self =
            serde_json::from_slice(counts).map_err(|error| Error::corrupt(WHAT, error))?;
        match run.functions.iter_mut().all(|function| function.is_sound(run.files.len())) {
            true => Ok(run),
            false => Err(Error::corrupt(WHAT, "a function has an impossible place")),
        }
    }
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:x}", md5::compute(bytes))
}
