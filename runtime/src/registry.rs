//! The loaded units and their variables.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use devshadow_formats::manifest::{Language, Manifest, Scope, Variable};
use devshadow_formats::{Name, abi, record};

use crate::error::{Error, Result, Status, warn};
use crate::sys::{Dso, Gpu, Lock, RawUnit};
use crate::{dump, last_read, launch};

/// Held only for moments, and never across a call into the GPU runtime.
static REGISTRY: Lock<Registry> =
    Lock::new(Registry { units: BTreeMap::new(), linked: BTreeSet::new() });

/// Ids are never reused, so a stale handle finds nothing.
static NEXT_ID: AtomicU32 = AtomicU32::new(1);

struct Registry {
    units: BTreeMap<u32, Arc<Unit>>,
    /// The symbols that relocatable units share; the first unit to bring one lists it.
    linked: BTreeSet<(Dso, String)>,
}

pub struct Unit {
    pub id: u32,
    pub manifest: Manifest,
    pub dso: Dso,
    /// Emptied when the unit's library goes, which waits for those who are reading it.
    raw: Lock<Option<RawUnit>>,
    listed: Vec<usize>,
    /// Indices by name and by demangled name.
    by_name: BTreeSet<(Name, usize)>,
    c_source: CString,
    c_names: Vec<[CString; 2]>,
}

/// One copy of a variable.
#[derive(Clone)]
pub struct Located {
    pub unit: Arc<Unit>,
    pub index: usize,
}

pub fn load(raw: RawUnit) {
    if raw.version() > abi::VERSION {
        return warn(
            "an object was compiled with a newer devshadow than was linked; its variables are left out",
        );
    }
    let manifest = match record::decode_all(raw.record()).map(|mut manifests| manifests.pop()) {
        Ok(Some(manifest)) => manifest,
        Ok(None) => return,
        Err(error) => return warn(format_args!("an object's variables are left out: {error}")),
    };
    dump::read_settings();
    let (id, dso) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), raw.dso());
    let mut registry = REGISTRY.write();
    let mut is_listed = |&index: &usize| {
        let variable = &manifest.variables[index];
        !raw.is_relocatable()
            || variable.scope == Scope::Unit
            || registry.linked.insert((dso, variable.symbol.clone()))
    };
    let listed: Vec<_> = (0..manifest.variables.len()).filter(&mut is_listed).collect();
    let spellings = |&index: &usize| {
        let name = &manifest.variables[index].name;
        name.demangled()
            .map(Name::from)
            .into_iter()
            .chain([name.clone()])
            .map(move |name| (name, index))
    };
    let c_text = |text: &[u8]| CString::new(text).unwrap_or_default();
    let unit = Unit {
        id,
        dso,
        by_name: listed.iter().flat_map(spellings).collect(),
        listed,
        c_source: c_text(manifest.source.as_bytes()),
        c_names: manifest
            .variables
            .iter()
            .map(|variable| [variable.name.as_bytes(), variable.symbol.as_bytes()].map(c_text))
            .collect(),
        manifest,
        raw: Lock::new(Some(raw)),
    };
    registry.units.insert(id, Arc::new(unit));
    drop(registry);
    launch::units_changed();
    dso.at_close(move || unload(id));
}

fn unload(id: u32) {
    if launch::is_forked_child() {
        return;
    }
    let mut registry = REGISTRY.write();
    let Some(unit) = registry.units.remove(&id) else { return };
    for &index in &unit.listed {
        registry.linked.remove(&(unit.dso, unit.manifest.variables[index].symbol.clone()));
    }
    let was_last = registry.units.is_empty();
    if was_last {
        // This copy of the library may go with it, and an emptied tree keeps its root.
        *registry = Registry { units: BTreeMap::new(), linked: BTreeSet::new() };
    }
    drop(registry);
    *unit.raw.write() = None;
    let library_goes = was_last && unit.dso == Dso::own();
    launch::forget(&unit, library_goes);
    if library_goes {
        dump::forget_settings();
        last_read::forget_callbacks();
    }
}

pub fn units() -> Vec<Arc<Unit>> {
    REGISTRY.read().units.values().cloned().collect()
}

pub fn variables() -> Vec<Located> {
    units().iter().flat_map(Unit::variables).collect()
}

pub fn find(name: &Name) -> Vec<Located> {
    let in_unit = |unit: &Arc<Unit>| {
        let matches = unit.by_name.range((name.clone(), 0)..=(name.clone(), usize::MAX));
        matches.map(|&(_, index)| Located { unit: unit.clone(), index }).collect::<Vec<_>>()
    };
    units().iter().flat_map(in_unit).collect()
}

pub fn locate(handle: u64) -> Result<Located> {
    let (id, index) = ((handle >> 32) as u32, handle as u32 as usize);
    let unit = REGISTRY
        .read()
        .units
        .get(&id)
        .filter(|unit| index < unit.manifest.variables.len())
        .cloned();
    let missing = || {
        Error::new(
            Status::NotFound,
            "this handle names no variable; its library may have been unloaded",
        )
    };
    Ok(Located { unit: unit.ok_or_else(missing)?, index })
}

impl Unit {
    pub fn language(&self) -> Language {
        self.manifest.language
    }

    pub fn variables(self: &Arc<Self>) -> Vec<Located> {
        self.listed.iter().map(|&index| Located { unit: self.clone(), index }).collect()
    }

    /// Runs `work` while the unit's library cannot be unloaded.
    pub fn with<T>(&self, work: impl FnOnce(&RawUnit, Gpu) -> Result<T>) -> Result<T> {
        match &*self.raw.read() {
            Some(raw) => work(raw, raw.gpu(self.language())),
            None => Err(Error::new(
                Status::NotFound,
                format!("the library that held {} was unloaded", self.manifest.source),
            )),
        }
    }
}

impl Located {
    pub fn variable(&self) -> &Variable {
        &self.unit.manifest.variables[self.index]
    }

    pub fn handle(&self) -> u64 {
        u64::from(self.unit.id) << 32 | self.index as u64
    }

    /// The name, the symbol and the unit.
    pub fn c_names(&self) -> [&CStr; 3] {
        let [name, symbol] = &self.unit.c_names[self.index];
        [name, symbol, &self.unit.c_source]
    }
}
