//! Giving the lines of PTX other places in the source.

use std::collections::HashMap;
use std::path::PathBuf;

use super::ptx;

/// `place` is given a file's name as the PTX has it, and a line.
pub fn move_lines(text: &str, place: impl Fn(&str, u32) -> (PathBuf, u32)) -> String {
    let (names, mut numbers) =
        (HashMap::<_, _>::from_iter(text.lines().filter_map(ptx::file)), HashMap::new());
    let mut moved = |row: &str| {
        let mut words =
            row.trim_start().strip_prefix(".loc")?.split_whitespace().map(|it| it.parse().ok());
        let (file, line) = (words.next()??, words.next()??);
        let (path, new_line) = place(names.get(&file)?, line);
        let next = numbers.len() + 1;
        Some(format!(
            "\t.loc {} {} 0",
            numbers.entry(path).or_insert(next),
            if line == 0 { 0 } else { new_line }
        ))
    };
    let rows = text.lines().filter(|it| ptx::file(it).is_none());
    let mut text =
        String::from_iter(rows.map(|row| moved(row).unwrap_or_else(|| row.into()) + "\n"));
    let mut files = Vec::from_iter(numbers);
    files.sort();
    text.extend(
        files.iter().map(|(path, number)| format!(".file {number} \"{}\"\n", path.display())),
    );
    text
}
