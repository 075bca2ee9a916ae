//! Handing a context's profile counts on: to the host's counters, or for an image that has no host
//! code, to `devshadow cov`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use devshadow_formats::annotation::Annotated;
use devshadow_formats::environment::{ImageCounts, Note};
use devshadow_formats::profile::Profile;
use devshadow_formats::record;

use super::notes;
use crate::gpu::{self, Context};
use crate::reach::route;
use crate::state::{self, Counted, Unit};
use crate::sys::error::{Error, Result, Status};
use crate::sys::gpu::Stream;
use crate::sys::host_table::HostTable;

/// Hands on what was counted since the last time, unless `is_sound` says after the read that a
/// kernel may have run during it. Zeroing the slots instead would lose what a later kernel adds
/// in between. The caller has a claim on the context.
pub fn collect(unit: &Unit, context: Context, life: u32, is_sound: fn() -> bool) -> Result {
    let Some(profile) = &unit.manifest.profile else { return Ok(()) };
    let (slots_row, key) = (unit.manifest.variables.len(), (unit.id, context));
    let before = state::with(|state| state.notes.counted.get(&key).cloned());
    let before = before.filter(|before| before.life == life);
    route::with(unit, |route| {
        let (layout, bytes) = route.in_stream(context, Stream::DEFAULT, |stream| {
            let read = |row, symbol, size| {
                let (from, mut bytes) = (route.row_address(row, symbol, false)?, vec![0; size]);
                gpu::read(route.gpu(), from, &mut bytes, stream).map(|()| bytes)
            };
            let layout = match &before {
                Some(before) => before.layout,
                None => layout_named(profile, &read(slots_row + 1, &profile.layout_symbol, 8)?)?,
            };
            let size = profile.layouts[layout].size() as usize;
            Ok((layout, read(slots_row, &profile.slots_symbol, size)?))
        })?;
        if !is_sound() {
            return Ok(());
        }
        let counts = profile.layouts[layout].counts(&profile.functions, &bytes);
        match unit.table() {
            Some(table) => add_to_host(table, &counts, before.as_ref()),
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
        state::with(|state| state.notes.counted.insert(key, now));
        Ok(())
    })
}

fn add_to_host(table: &HostTable, counts: &[Vec<u64>], before: Option<&Counted>) {
    for (function, counts) in counts.iter().enumerate() {
        for (counter, count) in counts.iter().enumerate() {
            let given = before.map_or(0, |before| before.counts[function][counter]);
            if *count != given {
                table.add_to_counter(function, counter, count.wrapping_sub(given));
            }
        }
    }
}

/// Leaves the manifest of an image that has no host code, unless a process has done so.
pub fn describe_image(manifest: &Annotated) -> Result {
    let layouts = manifest.profile.iter().flat_map(|profile| &profile.layouts);
    for name in layouts.map(|layout| ImageCounts::manifest_name(layout.id)) {
        if !notes::has_file(&name) {
            let unwritable =
                |error: devshadow_formats::Error| Error::new(Status::Internal, error.to_string());
            notes::leave_file(&name, &record::encode_annotated(manifest).map_err(unwritable)?)?;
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
