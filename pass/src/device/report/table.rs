//! The words from which `report.ll` writes a finding. Each reference is a word's index.
//!
//! | Part  | Words                                                                     |
//! |-------|---------------------------------------------------------------------------|
//! | Entry | How far its report has got, its kernel's name or zero, its list, and in   |
//! |       | an image with no host code a message for `print.ll`                       |
//! | List  | The size of a site's texts, each of them, and zero                        |
//! | Row   | What an outlined function needs; see `outline.rs`                         |
//! | Text  | As [`finding::framed`] makes it. The one at zero is empty                 |

use std::collections::HashMap;

use devshadow_formats::Name;
use devshadow_formats::finding::{self, Site};

pub struct Table<'a> {
    pub words: Vec<u32>,
    texts: HashMap<Vec<u8>, u32>,
    lists: HashMap<&'a Site, u32>,
    entries: HashMap<[u32; 2], u32>,
}

impl<'a> Table<'a> {
    pub fn new() -> Self {
        // An empty text of a site gets another index, since zero ends a list.
        let (texts, lists, entries) = Default::default();
        Self { words: finding::framed(b""), texts, lists, entries }
    }

    pub fn append(&mut self, words: &[u32]) -> u32 {
        self.words.extend(words);
        (self.words.len() - words.len()) as u32
    }

    pub fn text(&mut self, text: &[u8]) -> u32 {
        self.texts.get(text).copied().unwrap_or_else(|| {
            let index = self.append(&finding::framed(text));
            *self.texts.entry(text.to_vec()).or_insert(index)
        })
    }

    /// `kernel` is where the check has ended up, unless that is another function.
    pub fn entry(&mut self, site: &'a Site, kernel: Option<&Name>, with_message: bool) -> u32 {
        let key = [kernel.map_or(0, |name| self.text(name.as_bytes())), self.list(site)];
        self.entries.get(&key).copied().unwrap_or_else(|| {
            let message = with_message.then(|| {
                let check = site.check.to_string().replace('_', " ");
                self.text(format!("{}: runtime error: {check}\0", site.place()).as_bytes())
            });
            let index =
                self.append(&Vec::from_iter([0, key[0], key[1]].into_iter().chain(message)));
            *self.entries.entry(key).or_insert(index)
        })
    }

    fn list(&mut self, site: &'a Site) -> u32 {
        self.lists.get(site).copied().unwrap_or_else(|| {
            let texts = Vec::from_iter(site.texts().iter().map(|text| self.text(text)));
            let size = texts.iter().map(|&text| self.words[text as usize]).sum();
            let index = self.append(&[&[size], &texts[..], &[0]].concat());
            *self.lists.entry(site).or_insert(index)
        })
    }
}
