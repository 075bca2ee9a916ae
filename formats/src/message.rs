//! The message of a report that a pass or the source asks for: text with conversions like `printf`'s.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conversion {
    Signed,
    Unsigned,
    Hex,
    Pointer,
    Float,
}

enum Part {
    Text(char),
    /// Nothing for a `%` that starts no known conversion.
    Value(Option<Conversion>),
}

fn parts(message: &str) -> impl Iterator<Item = Part> {
    let mut characters = message.chars();
    std::iter::from_fn(move || {
        let conversion = match characters.next()? {
            '%' => characters.next(),
            other => return Some(Part::Text(other)),
        };
        Some(Part::Value(match conversion {
            Some('%') => return Some(Part::Text('%')),
            Some('d') => Some(Conversion::Signed),
            Some('u') => Some(Conversion::Unsigned),
            Some('x') => Some(Conversion::Hex),
            Some('p') => Some(Conversion::Pointer),
            Some('g') => Some(Conversion::Float),
            _ => None,
        }))
    })
}

/// One for each value that the message takes, or nothing where the conversion is unknown.
pub fn conversions(message: &str) -> impl Iterator<Item = Option<Conversion>> {
    parts(message).filter_map(|part| if let Part::Value(it) = part { Some(it) } else { None })
}

/// A signed value has been extended to its word, and a float is a `double`.
pub fn filled(message: &str, words: &[u64]) -> String {
    let mut words = words.iter();
    let text = |part| match part {
        Part::Text(character) => character.to_string(),
        Part::Value(conversion) => match conversion.zip(words.next().copied()) {
            Some((Conversion::Signed, word)) => (word as i64).to_string(),
            Some((Conversion::Unsigned, word)) => word.to_string(),
            Some((Conversion::Hex, word)) => format!("{word:x}"),
            Some((Conversion::Pointer, word)) => format!("{word:#x}"),
            Some((Conversion::Float, word)) => format!("{:?}", f64::from_bits(word)),
            None => "?".into(),
        },
    };
    parts(message).map(text).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_conversion_takes_a_word() {
        let words = [u64::MAX, 255, f64::INFINITY.to_bits(), 16];
        assert_eq!(super::filled("%d, %x, %g%% at %p", &words), "-1, ff, inf% at 0x10");
        assert_eq!(super::conversions("%s %% %u %").flatten().count(), 1);
    }
}
