//! Handing a context's profile counts on: to the host's counters, or for an image that has no host
//! code, to `devshadow cov`.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use devshadow_formats::environment::{ImageCounts, Note};
use devshadow_formats::manifest::Manifest;
use devshadow_formats::profile::{LAYOUT_ROLE, Profile, SLOTS_ROLE};
use devshadow_formats::record;

use super::{host_counters, notes};
use crate::gpu::{self, Context};
use crate::lifecycle::UnitId;
use crate::reach::route;
use crate::state::{self, Unit};
use crate::sys::error::{Error, Result, Status};
use crate::sys::gpu::Stream;
use crate::sys::host_table::HostTable;

/// The counts that have been handed on.
#[derive(Default)]
struct Given(BTreeMap<UnitId, BTreeMap<Context, Counted>>);

#[derive(Clone)]
struct Counted {
    /// The context's life that they are from.
    life: u32,
    /// Which of the profile's layouts the context has loaded.
    layout: usize,
    /// By function and counter.
    counts: Arc<[Vec<u64>]>,
}

pub fn forget(unit: &Unit) {
    state::with_own(|Given(all)| all.remove(&unit.id));
}

/// Hands on what was counted since the last time, unless `is_sound` says after the read that a
/// kernel may have run during it. Zeroing the slots instead would lose what a later kernel adds
/// in between. The caller has a claim on the context.
pub fn run(unit: &Unit, context: Context, life: u32, is_sound: fn() -> bool) -> Result {
    let (Some(profile), Some(slots), Some(layout_id)) =
        (&unit.manifest.profile, unit.with_role(SLOTS_ROLE), unit.with_role(LAYOUT_ROLE))
    else {
        return Ok(());
    };
    let key = (unit.id, context);
    let before = state::with_own(|Given(all)| all.get(&unit.id)?.get(&context).cloned());
    let before = before.filter(|before| before.life == life);
    route::with(unit, |route| {
        let (layout, bytes) = route.in_stream(context, Stream::DEFAULT, |stream| {
            let read = |variable, size| {
                let (from, mut bytes) = (route.address(variable)?, vec![0; size]);
                gpu::read(route.gpu(), from, &mut bytes, stream).map(|()| bytes)
            };
            let layout = match &before {
                Some(before) => before.layout,
                None => layout_named(profile, &read(layout_id, 8)?)?,
            };
            Ok((layout, read(slots, profile.layouts[layout].size() as usize)?))
        })?;
        if !is_sound() {
            return Ok(());
        }
        let counts = profile.layouts[layout].counts(&profile.functions, &bytes);
        match unit.table() {
            Some(table) => add_to_host(table, slots, &counts, before.as_ref()),
            None if before.as_ref().is_some_and(|it| *it.counts == *counts) => {}
            None => {
                // The counts are those of the context's whole life, so each file replaces the last.
                let name =
                    BuildHasherDefault::<DefaultHasher>::new().hash_one((key, life)).to_string();
                let counted =
                    ImageCounts { layout: profile.layouts[layout].id, counts: counts.clone() };
                describe_image(&unit.manifest)?;
                notes::leave_file(&ImageCounts::file_name(&name), &counted.encode())?;
            }
        }
        let now = Counted { life, layout, counts: counts.into() };
        state::with_own(|Given(all)| all.entry(unit.id).or_default().insert(context, now));
        Ok(())
    })
}

fn add_to_host(table: &HostTable, slots: usize, counts: &[Vec<u64>], before: Option<&Counted>) {
    for (function, counts) in counts.iter().enumerate() {
        for (counter, count) in counts.iter().enumerate() {
            let given = before.map_or(0, |before| before.counts[function][counter]);
            if *count != given {
                host_counters::add(table, slots, function, counter, count.wrapping_sub(given));
            }
        }
    }
}

/// Leaves the manifest of an image that has no host code, unless a process has done so.
pub fn describe_image(manifest: &Manifest) -> Result {
    let layouts = manifest.profile.iter().flat_map(|profile| &profile.layouts);
    for name in layouts.map(|layout| ImageCounts::manifest_name(layout.id)) {
        if !notes::has_file(&name) {
            let unwritable =
                |error: devshadow_formats::Error| Error::new(Status::Internal, error.to_string());
            notes::leave_file(&name, &record::encode(manifest).map_err(unwritable)?)?;
        }
    }
    Ok(())
}

fn layout_named(profile: &Profile, id: &[u8]) -> Result<usize> {
    let Some(index) = profile.layouts.iter().position(|layout| layout.id.to_ne_bytes() == id)
    else {
        let why = "the image is not the one that the host code was compiled with";
        return Err(Error::new(Status::Internal, why));
    };
    notes::leave(Note::Layout, profile.layouts[index].id.to_string());
    Ok(index)
}
