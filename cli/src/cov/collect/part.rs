//! What one program, library or device image adds to a run.

use std::collections::{BTreeSet, HashMap, HashSet};

use devshadow_formats::hash;
use devshadow_formats::mapping::Mapping;
use devshadow_formats::outline::{self, Entry};
use devshadow_formats::profile::{self, FileTable, Profile, Record, Regions, host_name};
use devshadow_formats::saved_run::{Architecture, File, Function, Kind, Run, Side, Span};
use devshadow_formats::{Error, Name, Result, raw_profile};
use rayon::prelude::*;

use super::binary::Binary;
use super::counters::{Counters, OfBinary};
use super::function;
use crate::files::{self, has_extension, path_of};

const UNIT_EXTENSIONS: [&str; 7] = ["cu", "hip", "c", "cc", "cpp", "cxx", "C"];
const CUDA_EXTENSIONS: [&str; 2] = ["cu", "cuh"];

type Outlined<'a> = (&'a outline::Function, Architecture);

#[derive(Default)]
struct Part<'a> {
    run: Run,
    /// Each file's place in the run, by its name.
    numbers: HashMap<Name, usize>,
    /// The same for the files of each table, by the table's hash.
    tables: HashMap<u64, Vec<usize>>,
    /// By side, file and last line.
    outlined: HashMap<(Side, usize, u32), Vec<Outlined<'a>>>,
}

/// `loaded` are the ids of the layouts that ran.
pub fn of_binary(binary: &Binary, counters: &OfBinary, loaded: &BTreeSet<u64>) -> Result<Run> {
    let mut part = Part::default();
    part.add_tables(&binary.file_tables)?;
    part.add_outlines(Side::Host, &binary.outlines, Architecture::Ran);
    let mut on_device = HashMap::new();
    for profile in &binary.profiles {
        for (function, architecture) in part.add_device(profile, loaded) {
            let known = on_device.entry(hash(&function.name)).or_insert(architecture);
            *known = architecture.max(*known);
        }
    }
    let names = raw_profile::names(&binary.names)?;
    let names: HashMap<_, _> = names.iter().map(|name| (hash(name), name)).collect();
    let none = Counters::default();
    let evaluate = |record: &Record| {
        let name = names.get(&record.name_hash).map_or_else(Name::default, |&name| name.clone());
        let counters = counters.get(&(record.name_hash, record.function_hash)).unwrap_or(&none);
        let counters = (!record.is_unused()).then_some(counters);
        match on_device.get(&record.name_hash) {
            Some(&it) => {
                part.evaluate(Side::Device, it, host_name(&name), &record.regions, counters)
            }
            None => part.evaluate(Side::Host, Architecture::Ran, name, &record.regions, counters),
        }
    };
    let functions = binary.records.par_iter().map(evaluate).collect::<Result<Vec<_>>>()?;
    part.run.functions.extend(functions.into_iter().flatten());
    for file in part.run.files.iter_mut().filter(|_| binary.counts_only_cuda_files) {
        file.has_uncounted_users =
            !file.is_unit && !has_extension(path_of(&file.name), &CUDA_EXTENSIONS);
    }
    Ok(part.run)
}

/// For an image with no host code. `counts` are by function and counter.
pub fn of_image(profile: &Profile, counts: &[Counters], loaded: &BTreeSet<u64>) -> Result<Run> {
    let mut part = Part::default();
    part.add_tables(&profile.file_tables)?;
    for (number, (function, architecture)) in part.add_device(profile, loaded).enumerate() {
        let Some(regions) = &function.regions else { continue };
        let mut counters = counts.get(number).cloned().unwrap_or_default();
        // On the device each test vector has a counter, after the function's own.
        let vectors = Mapping::decode(&regions.encoded)?.test_vectors() as usize;
        let vectors = counters.values.split_off(counters.values.len().saturating_sub(vectors));
        let byte =
            |counts: &[u64]| counts.iter().rev().fold(0, |bits, &it| bits << 1 | u8::from(it > 0));
        counters.bitmap = vectors.chunks(8).map(byte).collect();
        let counters = (function.counters > 0).then_some(&counters);
        let name = host_name(&function.name);
        let evaluated = part.evaluate(Side::Device, architecture, name, regions, counters)?;
        part.run.functions.extend(evaluated);
    }
    Ok(part.run)
}

impl<'a> Part<'a> {
    fn number(&mut self, name: Name) -> usize {
        *self.numbers.entry(name).or_insert_with_key(|name| {
            // An outline knows better, where there is one.
            let is_unit = has_extension(path_of(name), &UNIT_EXTENSIONS);
            self.run.files.push(File { name: name.clone(), is_unit, ..File::default() });
            self.run.files.len() - 1
        })
    }

    fn add_tables(&mut self, tables: &[FileTable]) -> Result<()> {
        for table in tables {
            let names = table.names()?;
            let files = names.iter().skip(1).map(|name| files::in_folder(&names[0], name));
            let numbers = files.map(|name| self.number(name)).collect();
            self.tables.insert(table.hash()?, numbers);
        }
        Ok(())
    }

    /// Takes in a unit's outlines. Returns its functions, each with whether an architecture that has it ran.
    fn add_device(
        &mut self,
        profile: &'a Profile,
        loaded: &BTreeSet<u64>,
    ) -> impl Iterator<Item = (&'a profile::Function, Architecture)> + use<'a> {
        let has_run = profile.layouts.iter().any(|layout| loaded.contains(&layout.id));
        let (mut in_some, mut in_loaded) = (HashSet::new(), HashSet::new());
        let architecture = move |is_loaded| match (has_run, is_loaded) {
            (false, _) => Architecture::Unknown,
            (true, false) => Architecture::Other,
            (true, true) => Architecture::Ran,
        };
        for layout in &profile.layouts {
            let is_loaded = loaded.contains(&layout.id);
            let numbers = || layout.slots.iter().flatten().map(|share| share.function);
            in_some.extend(numbers());
            in_loaded.extend(numbers().filter(|_| is_loaded));
            self.add_outlines(Side::Device, &layout.outlines, architecture(is_loaded));
        }
        (0..).zip(&profile.functions).map(move |(number, function)| {
            (function, architecture(in_loaded.contains(&number) || !in_some.contains(&number)))
        })
    }

    fn add_outlines(&mut self, side: Side, entries: &'a [Entry], architecture: Architecture) {
        for entry in entries {
            let outline = match entry {
                Entry::File(outline) => outline,
                Entry::Cover(glob, has_match) => {
                    *self.run.cover.entry(glob.clone()).or_default() |= has_match;
                    continue;
                }
                Entry::Toolchain { folder, names } => {
                    for name in names {
                        let number = self.number(files::in_folder(folder, name));
                        self.run.files[number].is_left_out = true;
                    }
                    continue;
                }
            };
            let number = self.number(files::in_folder(&outline.folder, &outline.name));
            let file = &mut self.run.files[number];
            file.is_unit = outline.is_unit || file.is_unit && file.digest.is_some();
            (file.digest, file.is_named) =
                (Some(outline.digest), file.is_named || outline.is_named);
            for function in &outline.functions {
                let key = (side, number, function.span[1]);
                self.outlined.entry(key).or_default().push((function, architecture));
                self.add_outlined(side, architecture, number, function);
            }
        }
    }

    fn add_outlined(
        &mut self,
        side: Side,
        architecture: Architecture,
        file: usize,
        it: &outline::Function,
    ) {
        let kind = match it.kind {
            outline::Kind::Template => Some(Kind::Absent),
            outline::Kind::Constexpr if side == Side::Host => Some(Kind::Constexpr),
            outline::Kind::Lambda if it.span[0] != it.span[1] => Some(Kind::Lambda),
            _ => None,
        };
        let conditional =
            (!it.statements.is_empty()).then_some((Kind::Conditional, &it.statements));
        for (kind, lines) in kind.map(|kind| (kind, &it.lines)).into_iter().chain(conditional) {
            let span = Span { file, start: (it.span[0], 0), end: (it.span[1], 0) };
            let function = Function::new(side, kind, it.name.as_str().into(), span);
            self.run.functions.push(Function { architecture, lines: missed(lines), ..function });
        }
    }

    /// `counters` are nothing for a function that is mapped but not emitted.
    fn evaluate(
        &self,
        side: Side,
        architecture: Architecture,
        name: Name,
        regions: &Regions,
        counters: Option<&Counters>,
    ) -> Result<Vec<Function>> {
        let mapping = Mapping::decode(&regions.encoded)?;
        let table = self.tables.get(&regions.file_table);
        let files =
            mapping.bodies.iter().map(|body| table?.get(body.file.checked_sub(1)?).copied());
        let files = files.collect::<Option<_>>().ok_or_else(|| Error::Corrupt {
            what: "coverage mapping",
            why: "it names a file that is in no table".into(),
        })?;
        let none = Counters::default();
        let function = function::evaluate(side, name, &mapping, files, counters.unwrap_or(&none));
        Ok(match (function.map(|it| Function { architecture, ..it }), counters) {
            (Some(function), None) => self.as_outlined(Function { kind: Kind::Absent, ..function }),
            (function, _) => Vec::from_iter(function),
        })
    }

    /// Clang maps an unused function as one region, blank lines and all, whatever its kind.
    fn as_outlined(&self, function: Function) -> Vec<Function> {
        let key = (function.side, function.span.file, function.span.end.0);
        let Some(outlined) = self.outlined.get(&key) else { return vec![function] };
        let form = |&(outlined, architecture): &Outlined| Function {
            architecture,
            lines: missed(&outlined.lines),
            ..function.clone()
        };
        outlined.iter().filter(|it| it.0.kind == outline::Kind::Plain).map(form).collect()
    }
}

fn missed(runs: &[[u32; 2]]) -> Vec<(u32, u64)> {
    runs.iter().flat_map(|&[first, last]| first..=last).map(|line| (line, 0)).collect()
}
