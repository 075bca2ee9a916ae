//! Inline assembly that names a variable. LLVM sees only text there, and does not follow a rename.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::Name;
use devshadow_formats::manifest::{Language, Variable};

use super::indirect;
use crate::llvm::{Module, Value};

/// All the assembly of a module, and the symbols that it refers to.
pub struct Assembly {
    module: Module,
    language: Language,
    pieces: Vec<Piece>,
    mentioned: HashSet<Name>,
}

struct Piece {
    /// Nothing for the text outside any function.
    call: Option<Value>,
    text: Vec<u8>,
    symbols: Vec<(Range<usize>, Name)>,
}

impl Assembly {
    pub fn of(module: Module, language: Language) -> Self {
        let instructions =
            module.functions().into_iter().flat_map(|function| function.instructions());
        let inline = instructions.filter_map(|call| Some((Some(call), call.assembly_text()?)));
        let texts: Vec<_> = inline.chain([(None, module.assembly_text())]).collect();
        let declared: HashSet<_> =
            texts.iter().flat_map(|(_, text)| declared_in_ptx(text)).collect();
        let read = |(call, text): &(Option<Value>, Vec<u8>)| {
            let is_symbol = |word: &Range<usize>| match language {
                Language::Cuda => {
                    is_ptx_operand(text, word) && !declared.contains(&text[word.clone()])
                }
                // A reference carries its relocation, as in `hits@rel32@lo`.
                Language::Hip => text.get(word.end) == Some(&b'@'),
            };
            let named = |word: Range<usize>| {
                let name = String::from_utf8_lossy(&text[word.clone()]).into_owned();
                (word, Name::from(if call.is_some() { name.replace("$$", "$") } else { name }))
            };
            let symbols = words(text).filter(is_symbol).map(named).collect();
            Piece { call: *call, text: text.clone(), symbols }
        };
        let pieces: Vec<_> = texts.iter().map(read).collect();
        let mentioned =
            pieces.iter().flat_map(|piece| &piece.symbols).map(|(_, name)| name.clone());
        Self { module, language, mentioned: mentioned.collect(), pieces }
    }

    pub fn mentions(&self, name: &Name) -> bool {
        self.mentioned.contains(name)
    }

    /// Takes each variable's name so far, and what it is about to become.
    pub fn follow<'a>(self, variables: impl Iterator<Item = (Name, &'a Variable)>) -> Result<()> {
        let mut symbols = HashMap::new();
        for (name, variable) in variables.filter(|(name, _)| self.mentions(name)) {
            if indirect::is_behind_pointer(variable.kind, self.language) {
                fail!(
                    "inline assembly names {} variable `{}`, whose address is not known until run time", variable.kind, name.readable();
                    "pass its address to the assembly as an operand"
                );
            }
            symbols.insert(name, &variable.symbol);
        }
        for Piece { call, mut text, symbols: found } in self.pieces {
            let before = text.clone();
            for (place, name) in found.into_iter().rev() {
                let Some(symbol) = symbols.get(&name) else { continue };
                let dollar = if call.is_some() { "$$" } else { "$" };
                text.splice(place, symbol.replace('$', dollar).into_bytes());
            }
            match call {
                _ if text == before => {}
                Some(call) => call.set_assembly_text(&text),
                None => self.module.set_assembly_text(&text),
            }
        }
        Ok(())
    }
}

/// An opcode with its suffixes, such as `ld.global.u32`, is one word.
fn words(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$%.".contains(byte);
    let mut start = 0;
    text.split(move |byte| !is_in_word(byte)).filter_map(move |word| {
        let place = start..start + word.len();
        start = place.end + 1;
        (!word.is_empty()).then_some(place)
    })
}

/// A variable is never an opcode, and never the first operand except in brackets.
fn is_ptx_operand(text: &[u8], word: &Range<usize>) -> bool {
    text[..word.start].trim_ascii_end().last().is_some_and(|before| b",[(=+".contains(before))
}

/// The registers and other names that assembly declares for itself, which hide a variable's.
fn declared_in_ptx(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    const SPACES: [&[u8]; 4] = [b".reg", b".param", b".local", b".shared"];
    text.split(|&byte| byte == b';').flat_map(|statement| {
        let words = words(statement).map(|place| &statement[place]);
        words.skip_while(|word| !SPACES.iter().any(|space| word.starts_with(space)))
    })
}
