//! A call of one of UBSan's handlers, less the values of its operands.

use super::checks::{Check, handlers};
use crate::Name;
use crate::cursor::Cursor;
use crate::finding::{OPERAND_WORDS, Site};

/// The [`Site::tool`] of such a call.
pub const TOOL: &str = "ubsan";

pub const HANDLER_PREFIX: &str = "__ubsan_handle_";

#[derive(Debug, PartialEq)]
pub struct Call {
    /// Less its prefix.
    pub handler: &'static str,
    pub is_fatal: bool,
    /// What clang gives the handler first. It starts with a location: a file, then a line and a column.
    pub record: Vec<Word>,
    pub operands: Vec<Operand>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Word {
    Plain(u64),
    /// To a file's name or a type's description.
    Pointer(Vec<u8>),
}

/// How a handler takes one of its other arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Word,
    /// The address of two words.
    Wide,
    /// The address of a location. The operand is its line and column, and its file ends the record.
    Location,
}

impl Operand {
    pub fn words(self) -> usize {
        if self == Self::Wide { 2 } else { 1 }
    }
}

impl Call {
    /// The first detail has the operands' kinds and the record's plain words. The others are what it points to.
    pub fn site(&self, function: Name, folder: &Name) -> Site {
        let mut details = vec![vec![self.operands.len() as u8]];
        details[0].extend(self.operands.iter().map(|&operand| operand as u8));
        for word in &self.record {
            details[0].push(matches!(word, Word::Pointer(_)).into());
            match word {
                Word::Plain(word) => details[0].extend(word.to_le_bytes()),
                Word::Pointer(text) => details.push(text.clone()),
            }
        }
        let (file, (line, column)) = (self.file().unwrap_or_default(), self.line_and_column(0));
        let folder = if file.starts_with(b"/") { Name::default() } else { folder.clone() };
        let (tool, check, is_fatal) = (TOOL.into(), self.handler.into(), self.is_fatal);
        Site {
            tool,
            check,
            is_fatal,
            function,
            file: file.into(),
            folder,
            line,
            column,
            details,
            ..Site::default()
        }
    }

    /// Nothing unless [`Self::site`] has made it.
    pub fn of(site: &Site) -> Option<Self> {
        let mut details = site.details.iter();
        let mut own = Cursor::new("finding", details.next()?);
        let count = own.take(1).ok()?[0];
        let operand = |&kind: &u8| {
            [Operand::Word, Operand::Wide, Operand::Location].get(usize::from(kind)).copied()
        };
        let operands: Vec<_> =
            own.take(count.into()).ok()?.iter().map(operand).collect::<Option<_>>()?;
        let mut record = Vec::new();
        while let Ok(is_pointer) = own.take(1) {
            record.push(match is_pointer {
                [0] => Word::Plain(own.u64().ok()?),
                _ => Word::Pointer(details.next()?.clone()),
            });
        }
        let handler = handlers().find(|known| known.as_bytes() == site.check.as_bytes())?;
        let fits = operands.iter().map(|it| it.words()).sum::<usize>() <= OPERAND_WORDS;
        (fits && record.len() >= 2).then_some(Self {
            handler,
            is_fatal: site.is_fatal,
            record,
            operands,
        })
    }

    /// Some checks have theirs in the first operand.
    pub fn line_and_column(&self, first_operand: u64) -> (u32, u32) {
        let both = match self.record[1] {
            Word::Plain(both) if self.operands != [Operand::Location] => both,
            _ => first_operand,
        };
        (both as u32, (both >> 32) as u32)
    }

    /// The file in which the code is, if clang knows.
    pub fn file(&self) -> Option<&[u8]> {
        let at = if self.operands == [Operand::Location] { self.record.len() - 1 } else { 0 };
        let Word::Pointer(file) = &self.record[at] else { return None };
        file.split(|&byte| byte == 0).next()
    }

    /// The checks that have failed with these operands. Only a conversion can fail two at once.
    pub fn failed(&self, operands: &[u64; OPERAND_WORDS]) -> Vec<Check> {
        /// The kind of type check that clang makes for a store to a `_Nonnull` pointer.
        const NONNULL_ASSIGN: u8 = 10;
        // A type is a `u16` for its kind, one for its size and sign, and its name.
        let ty = match self.record.get(2) {
            Some(Word::Pointer(ty)) if ty.len() > 4 => ty,
            _ => &[0; 4][..],
        };
        let (is_float, is_signed, bits) = (ty[0] == 1, ty[2] & 1 == 1, 1 << (ty[2] >> 1).min(7));
        let byte = |word: usize, index: u32| match self.record.get(word) {
            Some(Word::Plain(word)) => (word >> (8 * index)) as u8,
            _ => 0,
        };
        let is_signed_at = |word| matches!(self.record.get(word), Some(Word::Pointer(ty)) if ty.get(2).is_some_and(|it| it & 1 == 1));
        let right = operands[self.operands.first().map_or(0, |left| left.words())];
        vec![match self.handler {
            "divrem_overflow" if is_float => Check::FloatDivision,
            "divrem_overflow" if right == 0 => Check::IntegerDivision,
            "divrem_overflow" => Check::SignedOverflow,
            "add_overflow" | "sub_overflow" | "mul_overflow" | "negate_overflow" if !is_signed => {
                Check::UnsignedOverflow
            }
            "shift_out_of_bounds" if right >= bits => Check::ShiftExponent,
            "load_invalid_value"
                if ![&b"'bool'\0"[..], b"'BOOL'"].iter().any(|it| ty[4..].starts_with(it)) =>
            {
                Check::Enum
            }
            "implicit_conversion" => match byte(4, 0) {
                1 => Check::UnsignedTruncation,
                3 => Check::SignChange,
                4 => return vec![Check::SignedTruncation, Check::SignChange],
                0 if !is_signed && !is_signed_at(3) => Check::UnsignedTruncation,
                _ => Check::SignedTruncation,
            },
            "type_mismatch_v1" if operands[0] == 0 && byte(3, 1) == NONNULL_ASSIGN => {
                Check::NullabilityAssignment
            }
            "type_mismatch_v1" if operands[0] == 0 => Check::Null,
            "type_mismatch_v1" if operands[0].trailing_zeros() >= byte(3, 0).into() => {
                Check::ObjectSize
            }
            handler => Check::of_handler(handler).expect("each handler is a check's"),
        }]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_comes_back_from_its_site() {
        let record = vec![
            Word::Pointer(b"a.cu\0".into()),
            Word::Plain(3 << 32 | 7),
            Word::Pointer(vec![0; 9]),
        ];
        let operands = vec![Operand::Wide, Operand::Word];
        let call = Call { handler: "mul_overflow", is_fatal: true, record, operands };
        let site = call.site("f".into(), &"/build".into());
        assert_eq!((site.place(), Call::of(&site)), ("a.cu:7:3".into(), Some(call)));
    }
}
