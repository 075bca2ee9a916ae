//! Reading clang's messages.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex_lite::Regex;

pub struct Place {
    pub file: PathBuf,
    pub line: usize,
    /// In bytes, from 1.
    pub column: usize,
}

pub struct Message {
    pub place: Place,
    pub text: String,
}

pub struct Error {
    pub own: Message,
    pub notes: Vec<Message>,
    /// Text that clang proposes to insert.
    pub insertions: Vec<Message>,
}

pub fn parse(messages: &[u8]) -> Vec<Error> {
    static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(\S.*?):(\d+):(\d+): (error|note|warning): (.*)").expect("it is valid")
    });
    static FIX: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^fix-it:"(.*)":\{(\d+):(\d+)-(\d+:\d+)\}:"(.*)""#).expect("it is valid")
    });
    let (mut errors, mut is_in_error) = (Vec::<Error>::new(), false);
    for line in String::from_utf8_lossy(messages).lines() {
        let Some(found) = MESSAGE.captures(line).or_else(|| FIX.captures(line)) else { continue };
        let (_, [file, row, column, kind, text]) = found.extract();
        let number = |digits: &str| digits.parse().unwrap_or(0);
        let place = Place { file: file.into(), line: number(row), column: number(column) };
        let message = Message { place, text: text.into() };
        is_in_error = kind == "error" || is_in_error && kind != "warning";
        match (kind, errors.last_mut().filter(|_| is_in_error)) {
            ("error", _) => {
                errors.push(Error { own: message, notes: Vec::new(), insertions: Vec::new() })
            }
            ("note", Some(error)) => error.notes.push(message),
            (end, Some(error)) if end == format!("{row}:{column}") => {
                error.insertions.push(message)
            }
            _ => {}
        }
    }
    errors
}

impl Error {
    /// Where its text is written: its own place, and then the macros that it comes from.
    pub fn spellings(&self) -> impl Iterator<Item = &Place> {
        let macros = self.notes.iter().take_while(|it| it.text.starts_with("expanded from"));
        [&self.own].into_iter().chain(macros).map(|it| &it.place)
    }

    pub fn note(&self, part: &str) -> Option<&Place> {
        self.notes.iter().find(|it| it.text.contains(part)).map(|it| &it.place)
    }
}
