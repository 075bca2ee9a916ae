//! A place in the source that has had a finding, in any number of processes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::{env, fmt, fs};

use devshadow_formats::environment::Sighting;
use devshadow_formats::{Name, without_bom};

use crate::files;

pub struct Place {
    /// Absolute if the file was found.
    pub path: PathBuf,
    /// The first, or the first in a kernel.
    pub sighting: Sighting,
    pub source_line: Option<Vec<u8>>,
    /// How many different commands have hit it.
    commands: usize,
}

/// In the order of the source.
pub fn gather(sightings: Vec<Sighting>) -> Vec<Place> {
    let mut by_place = BTreeMap::<_, Vec<Sighting>>::new();
    for sighting in sightings {
        by_place
            .entry((locate(&sighting), sighting.line, sighting.column))
            .or_default()
            .push(sighting);
    }
    let mut texts = HashMap::new();
    let place = |((path, line, _), all): ((PathBuf, u32, u32), Vec<Sighting>)| {
        let lines: &Vec<Vec<u8>> = texts.entry(path.clone()).or_insert_with(|| {
            let text = fs::read(&path).unwrap_or_default();
            without_bom(&text)
                .split(|&byte| byte == b'\n')
                .map(|it| it.trim_ascii_end().into())
                .collect()
        });
        Place {
            source_line: (line as usize)
                .checked_sub(1)
                .and_then(|it| lines.get(it))
                .filter(|it| !it.is_empty())
                .cloned(),
            commands: BTreeSet::from_iter(all.iter().map(|it| &it.command)).len(),
            sighting: all.iter().find(|it| !it.on_device.is_empty()).unwrap_or(&all[0]).clone(),
            path,
        }
    };
    by_place.into_iter().map(place).collect()
}

fn locate(sighting: &Sighting) -> PathBuf {
    let (file, here) = (files::path_of(&sighting.file), env::current_dir().unwrap_or_default());
    let folders = sighting.folders.iter().map(files::path_of).chain([&*here]);
    let mut found = folders.flat_map(|folder| folder.join(file).canonicalize());
    found.find(|path| path.is_file()).unwrap_or_else(|| file.into())
}

impl Place {
    /// As a shell would take it.
    pub fn command(&self) -> String {
        let quote = |word: &Name| {
            let word = word.to_string();
            shlex::try_quote(&word).map_or_else(|_| word.clone(), |quoted| quoted.into_owned())
        };
        Vec::from_iter(self.sighting.command.iter().map(quote)).join(" ")
    }

    /// The part of the source line before the column.
    pub fn text_before(&self) -> Option<String> {
        let before =
            self.source_line.as_ref()?.get(..(self.sighting.column as usize).checked_sub(1)?)?;
        Some(String::from_utf8_lossy(before).into())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Sighting { line, message, on_device, notes, .. } = &self.sighting;
        let here = env::current_dir().unwrap_or_default();
        let file = files::label(self.path.strip_prefix(here).unwrap_or(&self.path));
        // A `Name` shows control characters as escapes, so that source cannot steer the terminal.
        let shown = |text: &str| Name::from(text.replace('\t', "    ")).to_string();
        writeln!(out, "{file}{}: error: {}", self.sighting.position(), shown(message))?;
        if let Some(text) = &self.source_line {
            writeln!(out, "{line:>6} | {}", shown(&String::from_utf8_lossy(text)))?;
        }
        if let Some(before) = self.text_before() {
            writeln!(out, "       | {}^", " ".repeat(shown(&before).chars().count()))?;
        }
        for note in [on_device].into_iter().filter(|it| !it.is_empty()).chain(notes) {
            writeln!(out, "  {}", shown(note))?;
        }
        match self.commands - 1 {
            0 => writeln!(out, "  hit by {}", self.command()),
            others => writeln!(out, "  hit by {} (and {others} more)", self.command()),
        }
    }
}
