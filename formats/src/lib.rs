//! Everything that devshadow reads or stores, with no dependency on LLVM.
//!
//! The plugin, the command and the run-time library share these definitions,
//! and every reader here takes untrusted bytes.

pub mod abi;
pub mod addresses;
pub mod annotation;
pub mod architecture;
pub mod bounds;
pub mod channel;
pub mod container;
pub mod dump;
pub mod element;
pub mod environment;
pub mod feedback;
pub mod finding;
pub mod host;
pub mod image;
pub mod limits;
pub mod loaded;
pub mod manifest;
pub mod mapping;
pub mod message;
pub mod name;
pub mod nvrtc;
pub mod outline;
pub mod process;
pub mod profile;
pub mod raw_profile;
pub mod record;
pub mod saved_run;
pub mod trace;
pub mod ubsan;

mod compression;
mod cursor;
mod digest;
mod json;
mod packed_json;

pub use cursor::little_endian;
pub use digest::hash;
pub use name::Name;

/// Why some bytes could not be read. Callers add which file they came from.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the {0} is truncated")]
    Truncated(&'static str),
    #[error("the {what} is corrupt: {why}")]
    Corrupt { what: &'static str, why: String },
    /// It is sound, but of a kind that devshadow does not read.
    #[error("{0}")]
    Unsupported(String),
    #[error("the {what} has version {found}, newer than this devshadow reads ({newest})")]
    Newer { what: &'static str, found: u64, newest: u32 },
    #[error("{what} is {found}, past the limit of {limit}")]
    PastLimit { what: &'static str, found: u64, limit: u64 },
}

const NO_SECTIONS: &str = "its section table was stripped, so what it holds cannot be found";

impl Error {
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::Unsupported(_))
    }

    fn unsupported(why: impl ToString) -> Self {
        Self::Unsupported(why.to_string())
    }

    fn corrupt(what: &'static str, why: impl ToString) -> Self {
        let why = why.to_string();
        Self::Corrupt { what, why }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Text less the byte order mark that some editors put first.
pub fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
