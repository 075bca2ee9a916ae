//! Device images that the program loads itself, or that the CUDA runtime loads for it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use devshadow_formats::dump::stream::Moment;
use devshadow_formats::loaded;
use devshadow_formats::manifest::{Initial, Kind, Language, Manifest, Variable};

use super::{dormant, last_read, load, unload};
use crate::gpu::{Context, Place};
use crate::lifecycle::{Owner, Scope};
use crate::state::{self, Origin, Shared, Unit};
use crate::sys::error::{die, warn};
use crate::sys::gpu::{Calls, Driver, Hip, Image, Stream};
use crate::sys::loader::File;
use crate::sys::memory::Allocation;
use crate::sys::thread;
use crate::tool;

pub struct Loaded<'a> {
    pub image: Image,
    pub bytes: devshadow_formats::Result<&'a [u8]>,
    /// The program or library that it lies in.
    pub file: Option<File>,
    /// It came in a compiler's wrapper, as the CUDA runtime's own do.
    pub is_wrapped: bool,
    /// Nothing for CUDA.
    pub hip: Option<Hip>,
}

pub fn load(loaded: Loaded) {
    let Loaded { image, bytes, file, is_wrapped, hip } = loaded;
    // A link-time wrapper and `devshadow run` may both tell of it.
    let is_known = state::with(|state| {
        state.notes.sees_runtime_loads |= is_wrapped;
        state.notes.images.contains_key(&image)
    });
    let Some((context, sm)) = (!is_known).then(|| destination(hip)).flatten() else { return };
    let mut manifests = match bytes.and_then(|bytes| loaded::manifests(bytes, sm)) {
        Ok(manifests) => manifests,
        // Vendors' libraries have formats of their own, in which the plugin puts nothing.
        Err(error) if error.is_unsupported() && is_wrapped => return,
        Err(error) => {
            return warn(format_args!("any variables in a loaded image are left out: {error}"));
        }
    };
    let mut symbols = HashSet::new();
    if !manifests.is_empty() {
        load::start();
        dormant::wake();
    }
    if let (Image::Library(handle), true) = (image, is_wrapped && !manifests.is_empty()) {
        for unit in bind_host_units(handle, file, &manifests) {
            manifests.retain(|manifest| manifest.cuid != unit.manifest.cuid);
            symbols.extend(unit.manifest.variables.iter().map(|it| it.symbol.clone()));
        }
    }
    for mut manifest in manifests {
        // Units that were linked into one image share some variables.
        manifest.variables.retain(|variable| symbols.insert(variable.symbol.clone()));
        tool::all().for_each(|tool| tool.load_image(&mut manifest, is_wrapped));
        if !manifest.variables.is_empty() {
            let home = matches!(image, Image::Module(_)).then_some(context);
            let (hip, pinned) = (hip.map(|hip| hip.table().into()), pinned_storage(&manifest));
            load::add(manifest, Origin::Image { image, home, hip, pinned }, file);
        }
    }
}

/// The current context, and for CUDA its GPU's architecture.
fn destination(hip: Option<Hip>) -> Option<(Context, Option<u32>)> {
    if let Some(hip) = hip {
        let device = hip.device_of(Stream::DEFAULT).or_else(|| hip.get_device().call())?;
        return Some((Context::primary(Language::Hip, device), None));
    }
    let Some(driver) = Driver::find() else {
        warn("any variables in a loaded image are left out: the driver is older than CUDA 12");
        return None;
    };
    let context = Place::of(driver, Stream::DEFAULT).map(|place| place.context);
    let context = context.unwrap_or(Context::primary(driver.language(), 0));
    Some((context, driver.architecture(context.device).ok()))
}

fn bind_host_units(handle: usize, file: Option<File>, manifests: &[Manifest]) -> Vec<Arc<Unit>> {
    let cuids: HashSet<_> = manifests.iter().map(|it| (&it.cuid, &it.source)).collect();
    let is_its_host = |unit: &&Arc<Unit>| {
        unit.file == file
            && unit.image().is_none()
            && cuids.contains(&(&unit.manifest.cuid, &unit.manifest.source))
    };
    state::with(|state| {
        // Sources that were compiled alike have one CUID, and each has an image of its own.
        let mut taken = HashSet::new();
        let hosts = state.ledger.units().filter(is_its_host);
        let units: Vec<_> = hosts.filter(|it| taken.insert(&it.manifest.cuid)).cloned().collect();
        for unit in &units {
            unit.bind(Some(handle));
            state.notes.images.entry(Image::Library(handle)).or_default().push(unit.id);
            state.ledger.prepare_again(unit.id);
        }
        units
    })
}

fn pinned_storage(manifest: &Manifest) -> BTreeMap<usize, Allocation> {
    let pinned = manifest.variables.iter().enumerate().filter(|(_, it)| it.kind == Kind::Pinned);
    let allocate = |(index, variable): (usize, &Variable)| {
        let name = variable.name.readable();
        let Some(storage) = Allocation::new(variable.size as usize, variable.align as usize) else {
            die(format_args!("there is no memory for pinned variable `{name}`"))
        };
        match &variable.initial {
            Initial::Zero => {}
            Initial::Bytes(bytes) => storage.memory().write(0, bytes),
            Initial::Addresses => die(format_args!(
                "pinned variable `{name}` is initialised with an address, which only host code can supply"
            )),
        }
        (index, storage)
    };
    pinned.map(allocate).collect()
}

pub fn unload(image: Image) {
    let Some(ids) = state::with(|state| state.notes.images.remove(&image)) else { return };
    let (units, is_exiting) = state::with(|state| {
        state.ledger.close(&ids, thread::id());
        let units: Vec<_> = ids.iter().filter_map(|&id| state.ledger.unit(id).cloned()).collect();
        (units, state.notes.exit.is_some())
    });
    _ = last_read::run(if is_exiting { Moment::Exit } else { Moment::Unload }, &Scope::Units(ids));
    for unit in &units {
        match unit.table() {
            // The CUDA runtime is shutting down, and the host unit will follow.
            Some(_) => unit.bind(None),
            None if is_exiting => _ = Shared.retire(unit.id, Duration::ZERO),
            None => unload::remove(unit),
        }
    }
}
