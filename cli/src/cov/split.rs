//! Parting the host's functions from the device's, so that `llvm-cov` can report on each side.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use devshadow_common::diagnostic::Diagnostic;
use devshadow_formats::Name;
use devshadow_formats::profile::{Profile, Record, hash, host_name};

use super::binary::Binary;
use super::saved::Run;
use crate::files;
use crate::report::{self, Failure, InFile, Result};

/// Objects for `llvm-cov`.
#[derive(Default)]
pub struct Sides {
    pub host: Vec<PathBuf>,
    pub device: Vec<PathBuf>,
    /// The functions, or forms of functions, that only architectures which did not run have.
    pub left_out: BTreeSet<String>,
}

/// What all binaries together say of their functions, by the hashes of their names.
#[derive(Default)]
struct Functions {
    /// Each one's name less the suffixes of its form.
    on_device: HashMap<u64, Name>,
    /// Those that an architecture which ran has emitted.
    in_play: HashSet<u64>,
    /// The hashes of the names less their suffixes, of the same.
    emitted_on_device: HashSet<u64>,
    /// Host functions among them.
    emitted: HashSet<u64>,
}

pub fn into_sides(runs: &[Run], others: &[PathBuf], scratch: &Path) -> Result<Sides> {
    let paths = Vec::from_iter(runs.iter().flat_map(Run::binaries).chain(others.iter().cloned()));
    if paths.is_empty() {
        let help = "compile and link with `devshadow cc --coverage`, or with CMake's COVERAGE";
        return Err(Diagnostic::error("nothing that ran was built for coverage", help).into());
    }
    let read = |path: &Path| {
        let help = "compile and link it with `devshadow cc --coverage`";
        Binary::read(path)?.ok_or_else(|| Failure::in_file(path, "it has no coverage data", help))
    };
    let layouts: HashSet<_> = runs.iter().flat_map(|run| &run.layouts).copied().collect();
    let (mut functions, mut homes) = (Functions::default(), Homes::default());
    for path in &paths {
        let (binary, label) = (read(path)?, files::label(path));
        binary.profiles().in_file(&label)?.for_each(|profile| functions.add(&profile, &layouts));
        functions
            .emitted
            .extend(binary.records.iter().filter(|it| !it.is_unused()).map(|it| it.name_hash));
        homes.add(&binary).in_file(&label)?;
    }
    homes.check()?;

    let mut sides = Sides::default();
    for (number, path) in paths.iter().enumerate() {
        let mut binary = read(path)?;
        let (mut host, mut device) = (Vec::new(), Vec::new());
        for record in std::mem::take(&mut binary.records) {
            match functions.on_device.get(&record.name_hash) {
                _ if functions.has_better_record_than(&record) => {}
                None => host.push(record),
                Some(_) if record.is_unused() || functions.in_play.contains(&record.name_hash) => {
                    device.push(record)
                }
                Some(name) => _ = sides.left_out.insert(name.readable()),
            }
        }
        for (side, records, list) in
            [("host", host, &mut sides.host), ("device", device, &mut sides.device)]
        {
            binary.records = records;
            if !binary.records.is_empty() {
                let name = format!("{side}/{number}.o");
                files::write(scratch, &name, &binary.encode())?;
                list.push(scratch.join(name));
            }
        }
    }
    Ok(sides)
}

impl Functions {
    /// All architectures of a unit that was never loaded count as having run.
    fn add(&mut self, profile: &Profile, loaded: &HashSet<u64>) {
        let any_ran = profile.layouts.iter().any(|layout| loaded.contains(&layout.id));
        let (mut in_some, mut in_play) = (HashSet::new(), HashSet::new());
        for layout in &profile.layouts {
            let numbers = || layout.slots.iter().flatten().map(|share| share.function);
            in_some.extend(numbers());
            in_play.extend(numbers().filter(|_| !any_ran || loaded.contains(&layout.id)));
        }
        for (number, function) in (0..).zip(&profile.functions) {
            let (name_hash, plain_name) = (hash(&function.name), host_name(&function.name));
            if function.counters > 0 && (in_play.contains(&number) || !in_some.contains(&number)) {
                self.in_play.insert(name_hash);
                self.emitted_on_device.insert(hash(&plain_name));
            }
            self.on_device.insert(name_hash, plain_name);
        }
    }

    /// A unit that does not use an inline function still has a record that says it never ran.
    fn has_better_record_than(&self, record: &Record) -> bool {
        record.is_unused()
            && match self.on_device.get(&record.name_hash) {
                Some(name) => self.emitted_on_device.contains(&hash(name)),
                None => self.emitted.contains(&record.name_hash),
            }
    }
}

/// The files that hold a function of each name and shape.
#[derive(Default)]
struct Homes(HashMap<(u64, u64), BTreeSet<Name>>);

impl Homes {
    fn add(&mut self, binary: &Binary) -> devshadow_formats::Result<()> {
        let tables = binary.file_tables.iter().map(|table| Ok((table.hash()?, table.names()?)));
        let tables = tables.collect::<devshadow_formats::Result<HashMap<_, _>>>()?;
        for record in binary.records.iter().filter(|record| !record.is_unused()) {
            let (names, index) = (tables.get(&record.regions.file_table), record.regions.file()?);
            if let Some((folder, file)) =
                names.and_then(|names| names.first().zip(names.get(index)))
            {
                let key = (record.name_hash, record.function_hash);
                self.0.entry(key).or_default().insert(files::in_folder(folder, file));
            }
        }
        Ok(())
    }

    fn check(&self) -> Result {
        if let Some(file) = self.0.values().flatten().find(|file| file.as_bytes().contains(&b'\n'))
        {
            let message = "LLVM's reports cannot name a file with a line break in its path";
            return Err(Failure::in_file(files::path_of(file), message, "rename it"));
        }
        let shared: BTreeSet<_> = self.0.values().filter(|files| files.len() > 1).collect();
        for files in shared {
            let list = Vec::from_iter(files.iter().map(Name::to_string)).join(", ");
            let message = format!(
                "a function has the same name and branches in {list}, so LLVM gives each the counts of all"
            );
            report::say(
                None,
                &Diagnostic::warning(message, "rename it, or report on each program by itself"),
            );
        }
        Ok(())
    }
}
