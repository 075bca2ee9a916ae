//! Making the device's functions and files known by the right names in a profile.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use devshadow_formats::Result;
use devshadow_formats::profile::Profile;

use super::records;
use crate::invocation::Context;
use crate::ir::names;

/// Clang's driver tells only the host job which folder relative paths start from.
pub fn follow_host_folder(cx: &Context, profile: &mut Profile) -> Result<()> {
    let on_host = records::file_table(cx.module).map(|table| table.names()).transpose()?;
    let folder = on_host.and_then(|names| names.into_iter().next());
    let Some(folder) = folder.or_else(|| cx.job.coverage_folder()) else { return Ok(()) };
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

/// A merged profile knows a function by its name and the shape of its branches alone. Two test
/// programs that each have a `kernel(int *)` would share its counts, so the file's name is mixed in.
pub fn tell_namesakes_apart(profile: &mut Profile) -> Result<()> {
    let tables = profile.file_tables.iter().map(|it| Ok((it.hash()?, it.names()?)));
    let tables = tables.collect::<Result<HashMap<_, _>>>()?;
    for function in profile.functions.iter_mut().filter(|function| function.counters > 0) {
        let Some(regions) = &function.regions else { continue };
        let index = regions.file()?;
        if let Some(file) = tables.get(&regions.file_table).and_then(|files| files.get(index)) {
            let name =
                Path::new(OsStr::from_bytes(file.as_bytes())).file_name().unwrap_or_default();
            // The top bits of a hash are flags.
            function.hash ^= names::hash(name.as_bytes()) >> 8;
        }
    }
    Ok(())
}
