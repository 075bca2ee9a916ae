//! Where the text of a program that NVRTC compiles is written in the project.
//!
//! It may be a whole file, a string in another language's source, or several of those joined, with
//! some words filled in. So its lines are looked for by their letters and digits alone.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;

use crate::files;

const EXTENSIONS: [&str; 19] = [
    "cu", "cuh", "c", "cc", "cpp", "cxx", "h", "hh", "hpp", "inl", "inc", "in", "py", "pyx", "rs",
    "jl", "j2", "jinja", "txt",
];
const LARGEST_FILE: u64 = 2 << 20;
/// A run that was started in a home folder must not read all of it.
const MOST_ENTRIES: usize = 500_000;

/// A shorter line stands in too many places to be looked for.
const SHORTEST: usize = 12;
/// Lines with so many characters in a row are no coincidence.
const DISTINCTIVE: usize = 100;

/// Each of the project's sources, with its lines' letters and digits.
pub struct Sources(Vec<(PathBuf, Vec<String>)>);

pub struct Origins {
    /// For each line, from the first.
    pub places: Vec<Option<(PathBuf, u32)>>,
    /// Much of it is written in the project, even if it is put together from pieces.
    pub is_own: bool,
}

fn keys(text: &str) -> Vec<String> {
    let key = |line: &str| {
        line.replace("\\n", "")
            .replace("\\t", "")
            .chars()
            .filter(|it| it.is_alphanumeric())
            .collect()
    };
    text.lines().map(key).collect()
}

impl Sources {
    pub fn read(root: &Path, mut is_own: impl FnMut(&Path) -> bool) -> Self {
        let is_wanted = |it: &walkdir::DirEntry| {
            it.depth() == 0
                || !it.file_name().as_encoded_bytes().starts_with(b".") && is_own(it.path())
        };
        let entries =
            walkdir::WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_wanted);
        let is_source = |it: &walkdir::DirEntry| {
            files::has_extension(it.path(), &EXTENSIONS)
                && it.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_FILE)
        };
        let read = |it: walkdir::DirEntry| {
            Some((keys(&String::from_utf8_lossy(&fs::read(it.path()).ok()?)), it.into_path()))
        };
        Self(
            entries
                .take(MOST_ENTRIES)
                .flatten()
                .filter(is_source)
                .filter_map(read)
                .map(|(keys, path)| (path, keys))
                .collect(),
        )
    }

    /// `name` is what the program calls the text, which settles between copies.
    pub fn find(&self, name: &Path, text: &str) -> Origins {
        let lines = keys(text);
        let weight =
            |line: usize| Some(lines[line].len()).filter(|&it| it >= SHORTEST).unwrap_or(0);
        let sought = Vec::from_iter((0..lines.len()).filter(|&it| weight(it) > 0));
        let searcher =
            AhoCorasick::new(sought.iter().map(|&it| &lines[it])).expect("the lines fit in memory");
        // By a file, and by how much further down it has them.
        let (mut alignments, mut is_found) =
            (BTreeMap::<_, Vec<_>>::new(), vec![false; lines.len()]);
        for (file, (_, own)) in self.0.iter().enumerate() {
            for (at, key) in own.iter().enumerate() {
                for line in searcher.find_overlapping_iter(key).map(|it| sought[it.pattern()]) {
                    alignments.entry((file, at as isize - line as isize)).or_default().push(line);
                    is_found[line] = true;
                }
            }
        }
        let sum = |lines: &mut dyn Iterator<Item = usize>| lines.map(weight).sum::<usize>();
        let total = sum(&mut (0..lines.len()));
        let mut alignments = Vec::from_iter(alignments);
        alignments.iter_mut().for_each(|(_, matched)| matched.dedup());
        alignments.sort_by_cached_key(|((file, _), matched)| {
            std::cmp::Reverse((sum(&mut matched.iter().copied()), self.0[*file].0.ends_with(name)))
        });

        let mut places = vec![None; lines.len()];
        for ((file, shift), mut matched) in alignments {
            matched.retain(|&it| places[it].is_none());
            let (Some(&first), Some(&last)) = (matched.first(), matched.last()) else { continue };
            let found = sum(&mut matched.iter().copied());
            if found < DISTINCTIVE.min(total.div_ceil(2)) || 2 * found < sum(&mut (first..=last)) {
                continue;
            }
            let (path, own) = &self.0[file];
            let fits = |&line: &usize| {
                line.checked_add_signed(shift)
                    .and_then(|it| own.get(it))
                    .is_some_and(|it| it.contains(&lines[line]))
            };
            let around =
                (0..first).rev().take_while(fits).chain((last + 1..lines.len()).take_while(fits));
            for line in around.chain(first..=last) {
                places[line].get_or_insert((path.clone(), (line as isize + shift + 1) as u32));
            }
        }
        Origins {
            places,
            is_own: total > 0 && 4 * sum(&mut (0..lines.len()).filter(|&it| is_found[it])) >= total,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KERNEL: &str = "extern \"C\" __global__ void scale(TYPE *cells, int count, int factor) {
        int at = blockIdx.x * blockDim.x + threadIdx.x;
        if (at >= count)
          return;
        cells[at] = (TYPE) factor * cells[at];
        cells[at] += previous_correction(at, count);
      }";

    fn lines(files: &[(&str, &str)], text: &str) -> (String, bool) {
        let sources =
            Sources(files.iter().map(|&(name, text)| (name.into(), keys(text))).collect());
        let Origins { places, is_own } = sources.find("hash.cu".as_ref(), text);
        let place = |it: &Option<(PathBuf, u32)>| {
            it.as_ref().map_or("-".into(), |(path, line)| format!("{}{line}", path.display()))
        };
        (Vec::from_iter(places.iter().map(place)).join(" "), is_own)
    }

    #[test]
    fn a_text_is_found_however_it_is_written() {
        let in_python = format!("import cupy\r\nSOURCE = r'''{KERNEL}'''");
        let in_c = String::from_iter(KERNEL.lines().map(|it| format!("{:?}\n", format!("{it}\n"))));
        let other = "int at = blockIdx.x * blockDim.x + threadIdx.x;";
        assert_eq!(
            lines(&[("o", other), ("p", &in_python)], KERNEL),
            ("p2 p3 p4 p5 p6 p7 p8".into(), true)
        );
        assert_eq!(
            lines(&[("c", &in_c)], &format!("#define TYPE int\n{KERNEL}")),
            ("- c1 c2 c3 c4 c5 c6 c7".into(), true)
        );
        let filled = KERNEL.replacen("(TYPE) ", "(float) ", 1);
        assert_eq!(lines(&[("k", KERNEL)], &filled), ("k1 k2 k3 k4 k5 k6 k7".into(), true));
        assert_eq!(lines(&[("o", other)], KERNEL), ("- - - - - - -".into(), false));
    }
}
