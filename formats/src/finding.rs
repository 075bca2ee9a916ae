//! A finding: how a kernel tells the host that a check has failed.
//!
//! Each context has a *mailbox* in host memory, which outlives a crash of the context. The first
//! thread to fail at a *site* takes a ticket, copies the site's description from the image into
//! the mailbox, and waits until the host has reported it. So the host needs no table of sites.
//!
//! The device variable that holds the mailbox's address is a small mailbox itself, the *backlog*. It
//! takes the findings of launches that come before the host has written that address.
//!
//! A finding is the block's and the thread's index, four words of operands, and then *texts*: the
//! kernel's name, and those of [`Site::texts`].

use crate::cursor::{Cursor, little_endian};
use crate::{Name, Result};

/// The role of the backlog.
pub const MAILBOX_ROLE: &str = "mailbox";

/// Offsets in a mailbox.
pub mod mailbox {
    /// A `u64` that only the device writes: tickets taken in the high half, bytes in the low.
    pub const TAKEN: usize = 0;
    /// In the backlog, a `u64`: the device's address of the mailbox, or zero.
    pub const ADDRESS: usize = 8;
    /// A `u32` that a thread sets when it has waited in vain, so that others do not wait.
    pub const IS_UNATTENDED: usize = 128;
    /// A `u32` that the host sets when it reports a site that [halts](super::Site::halts).
    pub const MUST_HALT: usize = 132;
    /// A `u32` for each ticket: zero, then the offset of its finding, then [`REPORTED`].
    pub const SLOTS: usize = 256;
    pub const TICKETS: usize = 8192;
    pub const REPORTED: u32 = 1;
    pub const FINDINGS: usize = SLOTS + 4 * TICKETS;
    pub const SIZE: usize = 4 << 20;
    pub const BACKLOG_SIZE: usize = FINDINGS + (64 << 10);
}

pub const OPERAND_WORDS: usize = 4;

/// The bytes of a finding before its texts.
pub const HEADER_SIZE: usize = 2 * 3 * 4 + OPERAND_WORDS * 8;

const WHAT: &str = "finding";

/// One check in the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    /// The built-in tool that words its findings. If none does, the one detail is a [message](crate::message).
    pub tool: Name,
    pub check: Name,
    /// The program does not go on after it.
    pub is_fatal: bool,
    /// The kernel traps after it, unless the host finds it suppressed or false.
    pub halts: bool,
    /// Where it was before inlining.
    pub function: Name,
    /// Empty if the place is not known.
    pub file: Name,
    /// Where a relative `file` starts.
    pub folder: Name,
    pub line: u32,
    /// Zero if it is not known.
    pub column: u32,
    pub details: Vec<Vec<u8>>,
    /// The inlined calls that lead to it, the innermost first. Each is a function, a NUL and a place.
    pub frames: Vec<Vec<u8>>,
}

#[derive(Debug, PartialEq)]
pub struct Finding {
    pub site: Site,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub operands: [u64; OPERAND_WORDS],
    /// Empty if it is not known.
    pub kernel: Name,
}

/// A text as it lies in an image and in a mailbox: its size with this header, its length, and its bytes.
pub fn framed(text: &[u8]) -> Vec<u32> {
    let words = text.chunks(4).map(|bytes| little_endian(bytes) as u32);
    [8 + 4 * words.len() as u32, text.len() as u32].into_iter().chain(words).collect()
}

fn take_text<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [u8]> {
    let (size, length) = (cursor.u32()?, cursor.u32()?);
    Cursor::new(WHAT, cursor.take(size.saturating_sub(8))?).take(length)
}

impl Site {
    /// Its own numbers, and then its names, details and frames, which sites can share.
    pub fn texts(&self) -> Vec<Vec<u8>> {
        let [details, frames] = [&self.details, &self.frames].map(|it| it.len() as u32);
        let numbers =
            [self.is_fatal.into(), self.halts.into(), self.line, self.column, details, frames];
        let names = [&self.tool, &self.check, &self.function, &self.file, &self.folder];
        let own = numbers.map(u32::to_le_bytes).concat();
        [own]
            .into_iter()
            .chain(names.map(|it| it.as_bytes().to_vec()))
            .chain(self.details.clone())
            .chain(self.frames.clone())
            .collect()
    }

    fn read(texts: &mut Cursor) -> Result<Self> {
        let mut own = Cursor::new(WHAT, take_text(texts)?);
        let mut name = || take_text(texts).map(Name::from);
        let (tool, check, function, file, folder) = (name()?, name()?, name()?, name()?, name()?);
        let (is_fatal, halts) = (own.u32()? != 0, own.u32()? != 0);
        let (line, column) = (own.u32()? as u32, own.u32()? as u32);
        let mut list = || -> Result<_> {
            (0..own.u32()?).map(|_| take_text(texts).map(<[u8]>::to_vec)).collect()
        };
        let (details, frames) = (list()?, list()?);
        Ok(Self {
            tool,
            check,
            is_fatal,
            halts,
            function,
            file,
            folder,
            line,
            column,
            details,
            frames,
        })
    }

    /// Each frame's function and place.
    pub fn calls(&self) -> impl Iterator<Item = [Name; 2]> {
        self.frames.iter().map(|frame| {
            let mut parts = frame.splitn(2, |&byte| byte == 0);
            [(); 2].map(|()| parts.next().unwrap_or_default().into())
        })
    }

    pub fn place(&self) -> String {
        match self {
            Self { file, .. } if file.as_bytes().is_empty() => "<unknown>".into(),
            Self { file, line, column: 0, .. } => format!("{file}:{line}"),
            Self { file, line, column, .. } => format!("{file}:{line}:{column}"),
        }
    }
}

impl Finding {
    /// `bytes` may go on after it.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new(WHAT, bytes);
        let (mut block, mut thread, mut operands) = ([0; 3], [0; 3], [0; OPERAND_WORDS]);
        for index in block.iter_mut().chain(&mut thread) {
            *index = cursor.u32()? as u32;
        }
        for word in &mut operands {
            *word = cursor.u64()?;
        }
        let kernel = take_text(&mut cursor)?.into();
        Ok(Self { site: Site::read(&mut cursor)?, block, thread, operands, kernel })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn as_the_device_writes(site: &Site) -> Vec<u8> {
        let texts = [b"kernel".to_vec()].into_iter().chain(site.texts());
        let words = (1..=HEADER_SIZE as u32 / 4).chain(texts.flat_map(|text| framed(&text)));
        words.flat_map(u32::to_le_bytes).collect()
    }

    #[test]
    fn a_site_comes_back_and_no_part_of_one_is_taken_for_it() {
        let site = Site {
            check: "nan".into(),
            is_fatal: true,
            file: "a.cu".into(),
            line: 7,
            details: vec![b"%g".into(), vec![0; 9]],
            frames: vec![b"inner\0a.h:3:1".into()],
            ..Site::default()
        };
        let bytes = as_the_device_writes(&site);
        let finding = Finding::read(&bytes).unwrap();
        assert_eq!((&finding.site, finding.thread), (&site, [4, 5, 6]));
        assert_eq!((&*site.place(), finding.kernel.as_bytes()), ("a.cu:7", &b"kernel"[..]));
        assert!((0..bytes.len()).all(|cut| Finding::read(&bytes[..cut]).is_err()));
    }
}
