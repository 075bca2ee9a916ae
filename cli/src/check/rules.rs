//! The reasons why a symbol copy would fail.

use std::collections::{BTreeMap, HashMap, HashSet};

use devshadow_common::reserved::{LEFT_ALONE_PREFIX, is_compilers_name};
use devshadow_formats::image::Symbol;
use devshadow_formats::manifest::{Manifest, ROLE_PREFIX};
use devshadow_formats::{Name, architecture};

use super::{Finding, Note, Problem, Report};
use crate::binary::{Binary, Call, Host, Image};

/// An image's symbols by name, for each architecture.
struct Indexed<'a> {
    image: &'a Image,
    archs: Vec<(&'a str, HashMap<&'a Name, &'a Symbol>)>,
}

struct Checker<'a> {
    binary: &'a Binary,
    report: &'a mut Report,
    images: &'a [Indexed<'a>],
    /// The images that define each name.
    homes: HashMap<&'a Name, Vec<usize>>,
    /// Names that have been judged, with their image.
    judged: HashSet<(Option<usize>, Name)>,
}

pub fn check(binary: &Binary, gpus: &[String], report: &mut Report) {
    let registers = binary
        .host
        .as_ref()
        .is_some_and(|host| !host.records.is_empty() || !host.entries.is_empty());
    if binary.images.is_empty() && !registers {
        return;
    }
    let is_whole = binary.images.iter().all(|image| image.unread.is_empty());
    report.checked += usize::from(is_whole);
    let images: Vec<_> = binary.images.iter().map(Indexed::new).collect();
    let mut homes: HashMap<_, Vec<_>> = HashMap::new();
    for (index, image) in images.iter().enumerate() {
        for symbol in image.symbols() {
            let known = homes.entry(&symbol.name).or_default();
            known.extend((known.last() != Some(&index)).then_some(index));
        }
    }
    let mut checker = Checker { binary, report, images: &images, homes, judged: HashSet::new() };
    gpus.iter().for_each(|gpu| checker.check_runs_on(gpu));
    match &binary.host {
        // What seems to be missing could be in the code that was not read.
        _ if binary.images.iter().any(|image| image.code.is_empty()) => {}
        Some(_) if images.is_empty() => {
            checker.note("its device image comes at link time, so check the linked file".into())
        }
        Some(host) => checker.check_host(host),
        None => {
            for (index, indexed) in images.iter().enumerate() {
                indexed
                    .image
                    .manifests()
                    .for_each(|manifest| checker.check_manifest(Some(index), manifest));
            }
            checker.note(
                "this is device code alone, so what the host registers cannot be seen".into(),
            );
        }
    }
}

impl<'a> Indexed<'a> {
    fn new(image: &'a Image) -> Self {
        let archs = image.code.iter().map(|(arch, contents)| {
            (
                arch.as_str(),
                contents.variables.iter().map(|symbol| (&symbol.name, symbol)).collect(),
            )
        });
        Self { image, archs: archs.collect() }
    }

    fn symbols(&self) -> impl Iterator<Item = &'a Symbol> + use<'a> {
        self.image.code.iter().flat_map(|(_, contents)| &contents.variables)
    }
}

impl Checker<'_> {
    fn find(&mut self, problem: Problem, symbol: Option<&Name>, message: String) {
        let (file, symbol) = (self.binary.label.clone(), symbol.cloned());
        self.report.findings.push(Finding { file, problem, symbol, message, fix: problem.fix() });
    }

    fn note(&mut self, message: String) {
        self.report.notes.push(Note { file: self.binary.label.clone(), message });
    }

    fn check_runs_on(&mut self, gpu: &str) {
        let runs = |image: &&Image| {
            image.language == architecture::language_of(gpu)
                && image.targets.iter().any(|code| architecture::runs_on(code, gpu))
        };
        let lacking: Vec<_> = self.binary.images.iter().filter(|image| !runs(image)).collect();
        if let Some(first) = lacking.first() {
            let (count, total, has) = (lacking.len(), self.images.len(), first.targets.join(", "));
            let which = if total == 1 {
                "its image".into()
            } else {
                format!("{count} of its {total} images")
            };
            self.find(
                Problem::NoImage,
                None,
                format!("there is no code for {gpu} in {which}, only for {has}"),
            );
        }
    }

    fn check_host(&mut self, host: &Host) {
        let images = self.images;
        let manifests = || {
            images.iter().enumerate().flat_map(|(index, indexed)| {
                indexed.image.manifests().map(move |manifest| (index, manifest))
            })
        };
        let by_cuid: HashMap<_, _> =
            manifests().map(|(index, manifest)| (&manifest.cuid, index)).collect();
        for record in &host.records {
            self.check_manifest(by_cuid.get(&record.cuid).copied(), record);
        }
        for entry in &host.entries {
            self.check_registered(None, &entry.name, Some(entry.size));
        }
        for (index, manifest) in manifests() {
            for variable in manifest.variables.iter().filter(|variable| !variable.maybe_source) {
                let symbol = variable.symbol.as_str().into();
                if !host.names.holds_whole(&symbol)
                    && self.judged.insert((Some(index), symbol.clone()))
                {
                    let message = format!(
                        "`{}` of {} is exposed in the image, but the host does not register it",
                        variable.name.readable(),
                        manifest.source
                    );
                    self.find(Problem::NotRegistered, Some(&symbol), message);
                }
            }
        }
        self.check_calls(&host.calls);
        let unseen: usize = (0..images.len()).map(|index| self.check_by_names(index, host)).sum();
        if unseen > 0 {
            self.note(format!(
                "{unseen} of its variables did not go through devshadow, so they were looked for by name; \
                 a pass's weak variables, and registrations in unusual machine code, cannot be seen"
            ));
        }
    }

    /// A call does not show which image it is for, so a name that several define is left to the other rules.
    fn check_calls(&mut self, calls: &[Call]) {
        for Call { name, size, is_used } in calls {
            match self.homes.get(name).map(Vec::as_slice) {
                Some(&[home]) => self.check_registered(Some(home), name, Some(*size)),
                Some(_) => {}
                None if *is_used => self.check_registered(None, name, Some(*size)),
                // NVIDIA's device link drops variables that neither side uses.
                None => {}
            }
        }
    }

    fn check_manifest(&mut self, image: Option<usize>, manifest: &Manifest) {
        for variable in manifest.variables.iter().filter(|variable| !variable.maybe_source) {
            let size = Some(variable.image_size());
            self.check_registered(image, &variable.symbol.as_str().into(), size);
        }
    }

    fn check_registered(&mut self, image: Option<usize>, name: &Name, size: Option<u64>) {
        let image = image.or_else(|| self.homes.get(name).map(|homes| homes[0]));
        if !self.judged.insert((image, name.clone())) {
            return;
        }
        let shown = name.readable();
        let Some(indexed) = image.map(|index| &self.images[index]) else {
            return self.find(
                Problem::Missing,
                Some(name),
                format!("`{shown}` is registered, but no image defines it"),
            );
        };
        let mut expected = size.map(|size| (size, "on the host".to_owned()));
        for (arch, symbols) in &indexed.archs {
            // HIP registers a managed variable under its pointer's name, with its value's size.
            let Some(symbol) = symbols.get(&name.managed_value()).or(symbols.get(name)) else {
                self.find(
                    Problem::Missing,
                    Some(name),
                    format!("`{shown}` is registered, but the image for {arch} lacks it"),
                );
                continue;
            };
            if !symbol.reachable {
                let why = if symbol.local { "internal or hidden" } else { "hidden" };
                self.find(
                    Problem::NotExported,
                    Some(name),
                    format!("`{shown}` is {why} in the image for {arch}, so HIP cannot find it"),
                );
            }
            let (size, place) =
                expected.get_or_insert_with(|| (symbol.size, format!("for {arch}")));
            if *size != symbol.size && !name.starts_with(ROLE_PREFIX) {
                let message =
                    format!("`{shown}` has {size} bytes {place}, but {} for {arch}", symbol.size);
                self.find(Problem::SizeDiffers, Some(name), message);
            }
        }
    }

    /// Returns how many variables were judged by their names alone.
    fn check_by_names(&mut self, image: usize, host: &Host) -> usize {
        let is_new = |symbol: &&Symbol| {
            !self.judged.contains(&(Some(image), symbol.name.clone()))
                && !is_compilers_name(&symbol.name)
        };
        let symbols: BTreeMap<_, _> = self.images[image]
            .symbols()
            .filter(is_new)
            .map(|symbol| (&symbol.name, symbol))
            .collect();
        for (name, symbol) in &symbols {
            if host.names.holds_whole(name) {
                self.check_registered(Some(image), name, None);
            } else if !host.names.may_hold(name)
                && needs_registering(symbol)
                && !self.homes.contains_key(&name.with_prefix(LEFT_ALONE_PREFIX))
            {
                let message = format!(
                    "`{}` is in the image, but the host never names it, so nothing registers it",
                    name.readable()
                );
                self.find(Problem::NotRegistered, Some(name), message);
            }
        }
        symbols.len()
    }
}

/// Whether a pass has made it, or source that only the device compile sees. Clang leaves others
/// unregistered too: statics, inline variables and its own data.
fn needs_registering(symbol: &Symbol) -> bool {
    let name = symbol.name.to_string();
    let stem = name.split(['.', '$']).next().unwrap_or_default().trim_end_matches('_');
    let is_static = symbol.name.split_cuid().is_some_and(|(own, _)| own.demangled().is_some())
        || symbol.local && (symbol.constant || Name::from(stem).demangled().is_some());
    let is_compilers = stem.is_empty()
        || name.starts_with("__") && (symbol.local || symbol.constant)
        || symbol.name.managed_pointer().is_some()
        || name.starts_with("constinit");
    !(symbol.weak || is_static || is_compilers)
}
