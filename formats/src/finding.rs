//! A finding: how a kernel tells the host that one of UBSan's checks has failed.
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
use crate::manifest::Variable;
use crate::{Error, Name, Result};

/// The backlog. Its number is this format's version.
pub const MAILBOX_VARIABLE: &str = "__devshadow_mailbox_2";

pub fn is_mailbox(variable: &Variable) -> bool {
    variable.name.as_bytes() == MAILBOX_VARIABLE.as_bytes()
}

/// Whether it is that of an object which another release has compiled.
pub fn is_other_mailbox(variable: &Variable) -> bool {
    variable.name.starts_with("__devshadow_mailbox_") && !is_mailbox(variable)
}

/// Offsets in a mailbox.
pub mod mailbox {
    /// A `u64` that only the device writes: tickets taken in the high half, bytes in the low.
    pub const TAKEN: usize = 0;
    /// In the backlog, a `u64`: the device's address of the mailbox, or zero.
    pub const ADDRESS: usize = 8;
    /// A `u32` that a thread sets when it has waited in vain, so that others do not wait.
    pub const IS_UNATTENDED: usize = 128;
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

pub const HANDLER_PREFIX: &str = "__ubsan_handle_";

/// The functions of UBSan's runtime that a finding can be for. Only ever appended to.
pub const HANDLERS: [&str; 21] = [
    "add_overflow",
    "sub_overflow",
    "mul_overflow",
    "negate_overflow",
    "divrem_overflow",
    "shift_out_of_bounds",
    "out_of_bounds",
    "float_cast_overflow",
    "load_invalid_value",
    "implicit_conversion",
    "invalid_builtin",
    "vla_bound_not_positive",
    "type_mismatch_v1",
    "pointer_overflow",
    "alignment_assumption",
    "nonnull_arg",
    "nullability_arg",
    "nonnull_return_v1",
    "nullability_return_v1",
    "builtin_unreachable",
    "missing_return",
];

const WHAT: &str = "finding";

/// One of clang's checks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    /// An index into [`HANDLERS`].
    pub handler: usize,
    /// The program does not go on after it.
    pub is_fatal: bool,
    /// Where it was before inlining.
    pub function: Name,
    /// Where its file was compiled, if that has a relative name.
    pub folder: Name,
    /// What clang gives the handler first. It starts with a location: a file, then a line and a column.
    pub record: Vec<Word>,
    pub operands: Vec<Operand>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Word {
    Plain(u64),
    /// To a file's name or a type's description.
    Pointer(Vec<u8>),
}

/// How a handler takes one of its other arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operand {
    Word,
    /// The address of two words.
    Wide,
    /// The address of a location. The operand is its line and column, and its file ends the record.
    Location,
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
    /// Its own bytes, its function, its folder, and what its record points to. Sites share all but the first.
    pub fn texts(&self) -> Vec<Vec<u8>> {
        let mut own = vec![self.handler as u8, self.is_fatal.into(), self.operands.len() as u8];
        own.extend(self.operands.iter().map(|&operand| operand as u8));
        let mut shared = vec![self.function.as_bytes().to_vec(), self.folder.as_bytes().to_vec()];
        for word in &self.record {
            own.push(matches!(word, Word::Pointer(_)).into());
            match word {
                Word::Plain(word) => own.extend(word.to_le_bytes()),
                Word::Pointer(text) => shared.push(text.clone()),
            }
        }
        [own].into_iter().chain(shared).collect()
    }

    fn read(texts: &mut Cursor) -> Result<Self> {
        let (mut own, function) = (Cursor::new(WHAT, take_text(texts)?), take_text(texts)?.into());
        let (folder, head) = (take_text(texts)?.into(), own.take(3)?);
        let operand = |&kind: &u8| {
            [Operand::Word, Operand::Wide, Operand::Location].get(usize::from(kind)).copied()
        };
        let operands: Option<Vec<_>> = own.take(head[2].into())?.iter().map(operand).collect();
        let mut record = Vec::new();
        while let Ok(is_pointer) = own.take(1) {
            record.push(match is_pointer {
                [0] => Word::Plain(own.u64()?),
                _ => Word::Pointer(take_text(texts)?.to_vec()),
            });
        }
        let (handler, is_fatal) = (head[0].into(), head[1] != 0);
        let fits = |operands: &Vec<Operand>| {
            operands.iter().map(|it| it.words()).sum::<usize>() <= OPERAND_WORDS
        };
        match operands.filter(fits) {
            Some(operands) if handler < HANDLERS.len() && record.len() >= 2 => {
                Ok(Self { handler, is_fatal, function, folder, record, operands })
            }
            _ => Err(Error::corrupt(WHAT, "it describes no known check")),
        }
    }

    pub fn handler_name(&self) -> &'static str {
        HANDLERS[self.handler]
    }

    /// Some checks have theirs in the first operand.
    pub fn line_and_column(&self, first_operand: u64) -> (u32, u32) {
        let both = match self.record[1] {
            Word::Plain(both) if self.operands != [Operand::Location] => both,
            _ => first_operand,
        };
        (both as u32, (both >> 32) as u32)
    }

    pub fn place(&self, first_operand: u64) -> String {
        let (line, column) = self.line_and_column(first_operand);
        self.file()
            .map_or("<unknown>".into(), |file| format!("{}:{line}:{column}", Name::from(file)))
    }

    /// The file in which the code is, if clang knows.
    pub fn file(&self) -> Option<&[u8]> {
        let at = if self.operands == [Operand::Location] { self.record.len() - 1 } else { 0 };
        let Word::Pointer(file) = &self.record[at] else { return None };
        file.split(|&byte| byte == 0).next()
    }
}

impl Operand {
    pub fn words(self) -> usize {
        if self == Self::Wide { 2 } else { 1 }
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

    /// Its name in a suppression file, as in compiler-rt's `ubsan_checks.inc`. One handler can serve several checks.
    pub fn check(&self) -> &'static str {
        /// The kind of type check that clang makes for a store to a `_Nonnull` pointer.
        const NONNULL_ASSIGN: u8 = 10;
        let Self { site, operands, .. } = self;
        // A type is a `u16` for its kind, one for its size and sign, and its name.
        let ty = match site.record.get(2) {
            Some(Word::Pointer(ty)) if ty.len() > 4 => ty,
            _ => &[0; 4][..],
        };
        let (is_float, is_signed, bits) = (ty[0] == 1, ty[2] & 1 == 1, 1 << (ty[2] >> 1).min(7));
        let byte = |word: usize, index: u32| match site.record.get(word) {
            Some(Word::Plain(word)) => (word >> (8 * index)) as u8,
            _ => 0,
        };
        let is_signed_at = |word| matches!(site.record.get(word), Some(Word::Pointer(ty)) if ty.get(2).is_some_and(|it| it & 1 == 1));
        let right = operands[site.operands.first().map_or(0, |left| left.words())];
        match site.handler_name() {
            "add_overflow" | "sub_overflow" | "mul_overflow" | "negate_overflow" if !is_signed => {
                "unsigned-integer-overflow"
            }
            "divrem_overflow" if is_float => "float-divide-by-zero",
            "divrem_overflow" if right == 0 => "integer-divide-by-zero",
            "shift_out_of_bounds" if right >= bits => "shift-exponent",
            "shift_out_of_bounds" => "shift-base",
            "out_of_bounds" => "bounds",
            "float_cast_overflow" => "float-cast-overflow",
            "load_invalid_value"
                if [&b"'bool'\0"[..], b"'BOOL'"].iter().any(|it| ty[4..].starts_with(it)) =>
            {
                "bool"
            }
            "load_invalid_value" => "enum",
            "implicit_conversion" => match byte(4, 0) {
                1 => "implicit-unsigned-integer-truncation",
                3 => "implicit-integer-sign-change",
                4 => "implicit-signed-integer-truncation,implicit-integer-sign-change",
                0 if !is_signed && !is_signed_at(3) => "implicit-unsigned-integer-truncation",
                _ => "implicit-signed-integer-truncation",
            },
            "invalid_builtin" => "invalid-builtin-use",
            "vla_bound_not_positive" => "vla-bound",
            "type_mismatch_v1" if operands[0] == 0 && byte(3, 1) == NONNULL_ASSIGN => {
                "nullability-assign"
            }
            "type_mismatch_v1" if operands[0] == 0 => "null",
            "type_mismatch_v1" if operands[0].trailing_zeros() >= byte(3, 0).into() => {
                "object-size"
            }
            "type_mismatch_v1" | "alignment_assumption" => "alignment",
            "pointer_overflow" => "pointer-overflow",
            "nonnull_arg" => "nonnull-attribute",
            "nullability_arg" => "nullability-arg",
            "nonnull_return_v1" => "returns-nonnull-attribute",
            "nullability_return_v1" => "nullability-return",
            "builtin_unreachable" => "unreachable",
            "missing_return" => "return",
            _ => "signed-integer-overflow",
        }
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
            handler: 2,
            is_fatal: true,
            function: "f".into(),
            folder: "/build".into(),
            record: vec![
                Word::Pointer(b"a.cu\0".into()),
                Word::Plain(7),
                Word::Pointer(vec![0; 9]),
            ],
            operands: vec![Operand::Wide, Operand::Word],
        };
        let bytes = as_the_device_writes(&site);
        let finding = Finding::read(&bytes).unwrap();
        assert_eq!((&finding.site, finding.thread), (&site, [4, 5, 6]));
        assert_eq!((site.file(), finding.kernel.as_bytes()), (Some(&b"a.cu"[..]), &b"kernel"[..]));
        assert!((0..bytes.len()).all(|cut| Finding::read(&bytes[..cut]).is_err()));
    }
}
