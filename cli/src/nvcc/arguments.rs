//! Splitting nvcc's command line into options and inputs.

use std::collections::VecDeque;
use std::fs;

use devshadow_common::command_line::split_words;

use super::options::{Meaning, OPTIONS, Spec, Takes};

/// A file that names itself must come to an end.
const MOST_FILES: usize = 100;

/// The one-letter options whose value may follow with no gap.
const JOINED: [&str; 6] = ["I", "D", "U", "L", "l", "O"];

#[derive(Clone)]
pub enum Argument {
    Input(String),
    Known(Given),
    Unknown(String),
}

#[derive(Clone)]
pub struct Given {
    pub spec: &'static Spec,
    /// Empty if it takes none.
    pub value: String,
    /// As they were written.
    pub words: Vec<String>,
}

impl Argument {
    pub fn words(&self) -> &[String] {
        match self {
            Self::Input(word) | Self::Unknown(word) => std::slice::from_ref(word),
            Self::Known(given) => &given.words,
        }
    }
}

impl Given {
    /// Takes the option that starts with `word`, and its value from `rest` if it stands there.
    pub fn read(word: &str, rest: &mut impl Iterator<Item = String>) -> Option<Self> {
        let (spec, joined) = find(word)?;
        let mut words = vec![word.to_owned()];
        let value = match (spec.takes, joined) {
            (Takes::Nothing, None) => String::new(),
            (Takes::Nothing, Some(_)) => return None,
            (_, Some(value)) => value.into(),
            (_, None) => words.push_mut(rest.next()?).clone(),
        };
        Some(Self { spec, value, words })
    }

    /// A comma inside double quotes, or after a backslash, separates nothing.
    pub fn values(&self) -> Vec<String> {
        if self.spec.takes != Takes::List {
            return vec![self.value.clone()];
        }
        let (mut values, mut is_quoted) = (vec![String::new()], false);
        let mut characters = self.value.chars().peekable();
        while let Some(character) = characters.next() {
            let last = values.last_mut().expect("it starts with one");
            match character {
                '\\' => last.push(characters.next_if(|it| ",\\\"".contains(*it)).unwrap_or('\\')),
                ',' if !is_quoted => values.push(String::new()),
                _ => {
                    is_quoted ^= character == '"';
                    last.push(character);
                }
            }
        }
        values.retain(|it| !it.is_empty());
        values
    }
}

fn find(word: &str) -> Option<(&'static Spec, Option<&str>)> {
    let flag = word.strip_prefix('-')?;
    let (name, value) = flag.split_once('=').map_or((flag, None), |(name, it)| (name, Some(it)));
    let is_it =
        |spec: &&Spec| name.strip_prefix('-').map_or(spec.short == name, |it| spec.long == it);
    let whole = OPTIONS.iter().find(is_it).map(|spec| (spec, value));
    whole.or_else(|| {
        let (letter, value) = flag.split_at_checked(1)?;
        let is_joined = JOINED.contains(&letter) || letter == "t" && value.parse::<u32>().is_ok();
        Some((OPTIONS.iter().find(|it| is_joined && it.short == letter)?, Some(value)))
    })
}

/// The words of each options file take its place. One that cannot be read stays, for nvcc to refuse.
pub fn parse(words: impl IntoIterator<Item = String>) -> Vec<Argument> {
    let (mut words, mut arguments, mut files) = (VecDeque::from_iter(words), Vec::new(), 0);
    while let Some(word) = words.pop_front() {
        match Given::read(&word, &mut std::iter::from_fn(|| words.pop_front())) {
            Some(given) if given.spec.meaning == Meaning::OptionsFile => {
                files += 1;
                match words_in(&given.values()).filter(|_| files <= MOST_FILES) {
                    Some(read) => read.into_iter().rev().for_each(|it| words.push_front(it)),
                    None => arguments.push(Argument::Known(given)),
                }
            }
            Some(given) => arguments.push(Argument::Known(given)),
            None if word.starts_with(['-', '@']) => arguments.push(Argument::Unknown(word)),
            None => arguments.push(Argument::Input(word)),
        }
    }
    arguments
}

fn words_in(files: &[String]) -> Option<Vec<String>> {
    let texts = files.iter().map(|path| fs::read(path).ok()).collect::<Option<Vec<_>>>()?;
    let words = texts.iter().flat_map(|text| split_words(devshadow_formats::without_bom(text)));
    words.map(|word| String::from_utf8(word).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Vec<String> {
        let describe = |argument| match argument {
            Argument::Input(word) => format!("input {word}"),
            Argument::Unknown(word) => format!("unknown {word}"),
            Argument::Known(it) => format!("{} {}", it.spec.long, it.values().join("|")),
        };
        parse(line.split(' ').map(Into::into)).into_iter().map(describe).collect()
    }

    #[test]
    fn a_value_is_joined_or_follows() {
        assert_eq!(
            read("-lineinfo -lm -t0 -O 2 --std=c++17 -DA=1 -march=native -o -c a.cu"),
            [
                "generate-line-info ",
                "library m",
                "threads 0",
                "optimize 2",
                "std c++17",
                "define-macro A=1",
                "unknown -march=native",
                "output-file -c",
                "input a.cu"
            ]
        );
    }

    #[test]
    fn commas_separate_unless_quoted_or_escaped() {
        assert_eq!(read(r#"-DA="x,y",B=a\,b,C"#), [r#"define-macro A="x,y"|B=a,b|C"#]);
    }
}
