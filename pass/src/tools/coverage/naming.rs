//! Making the device's functions and files known by the right names in a profile.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::ffi::OsStrExt;

use devshadow_formats::outline::Entry;
use devshadow_formats::profile::Profile;
use devshadow_formats::{Name, Result};

use super::intrinsics::intrinsic_calls;
use super::records;
use super::sources::{self, path_of};
use crate::ir::names;
use crate::job::Context;
use crate::llvm::Module;

/// Makes the profile's relative paths start from this job's folder. Clang's driver tells a device
/// job of none, so this is for the host job, or for a device job that has none after it.
pub fn start_paths_here(cx: &Context, profile: &mut Profile) -> Result<()> {
    let folder = sources::folder(cx)?;
    for entry in profile.layouts.iter_mut().flat_map(|layout| &mut layout.outlines) {
        match entry {
            Entry::File(outline) if path_of(&outline.name).is_relative() => {
                outline.folder.clone_from(&folder)
            }
            Entry::Toolchain { folder: start, .. } => start.clone_from(&folder),
            _ => {}
        }
    }
    let mut new_hashes = HashMap::new();
    for table in &mut profile.file_tables {
        let (old_hash, mut files) = (table.hash()?, table.names()?);
        files.iter_mut().take(1).for_each(|first| first.clone_from(&folder));
        *table = table.with_names(&files);
        new_hashes.insert(old_hash, table.hash()?);
    }
    for regions in profile.functions.iter_mut().flat_map(|function| &mut function.regions) {
        regions.file_table =
            new_hashes.get(&regions.file_table).copied().unwrap_or(regions.file_table);
    }
    Ok(())
}

/// A profile knows a function by its name and the shape of its branches alone. Two files that each
/// have a `kernel(int *)` would share its counts, so the file's path is mixed into the shape's hash.
pub fn tell_namesakes_apart(profile: &mut Profile) -> Result<()> {
    let tables = profile.file_tables.iter().map(|it| Ok((it.hash()?, salts(&it.names()?))));
    let tables = tables.collect::<Result<HashMap<_, _>>>()?;
    for function in profile.functions.iter_mut().filter(|function| function.counters > 0) {
        let Some(regions) = &function.regions else { continue };
        let index = regions.file()?;
        function.hash ^= tables.get(&regions.file_table).and_then(|it| it.get(index)).unwrap_or(&0);
    }
    Ok(())
}

/// Clang names a static function after its unit's file, without the folder. If two units share that
/// name, the linker would keep one record for both.
pub fn tell_host_statics_apart(module: Module) -> Result<()> {
    let Some(table) = records::file_table(module) else { return Ok(()) };
    let (salts, mut calls) = (salts(&table.names()?), BTreeMap::<_, Vec<_>>::new());
    for call in intrinsic_calls(module, "llvm.instrprof.") {
        let name = call.operands()[0].pointed_text();
        if let Some(name) = name.filter(|name| name.as_bytes().iter().any(|it| b":;".contains(it)))
        {
            calls.entry(names::hash(name)).or_default().push(call);
        }
    }
    for (name_hash, calls) in calls {
        let global = module.variable(records::clangs_name(name_hash));
        let Some((global, mut record)) = global.zip(global.and_then(records::decode)) else {
            continue;
        };
        record.function_hash ^= salts.get(record.regions.file()?).unwrap_or(&0);
        calls.iter().for_each(|call| call.set_operand(1, module.i64(record.function_hash)));
        let global = global.rebuild(module.bytes(&record.encode()), 0);
        global.set_name(records::own_name(&record));
        global.share_within_binary();
    }
    Ok(())
}

/// For each name of a file table. A header that two units reach by different links has one.
fn salts(names: &[Name]) -> Vec<u64> {
    let salt = |name| {
        let path = devshadow_common::paths::tidy(&path_of(&names[0]).join(path_of(name)));
        let real = path.is_absolute().then(|| path.canonicalize().ok()).flatten();
        // The top bits of a hash are flags.
        names::hash(real.unwrap_or(path).as_os_str().as_bytes()) >> 8
    };
    names.iter().map(salt).collect()
}
