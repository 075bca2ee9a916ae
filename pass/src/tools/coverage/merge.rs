//! One profile from those of all architectures.

use std::collections::{HashMap, HashSet};

use devshadow_common::diagnostic::{Result, fail};
use devshadow_formats::Name;
use devshadow_formats::profile::{DEVICE_SUFFIX, Function, Profile, host_name};

use crate::tool::Architectures;

/// A function whose code depends on `__CUDA_ARCH__` gets a record for each form.
pub fn profiles(architectures: &mut Architectures) -> Result<Option<Profile>> {
    let mut profiles = Vec::new();
    for (arch, manifests) in architectures.iter_mut() {
        let own = manifests.iter_mut().filter_map(|it| Some((it.profile.take()?, &it.cuid)));
        profiles.extend(own.map(|(profile, cuid)| (arch.clone(), cuid.clone(), profile)));
    }
    let Some((first_arch, cuid, _)) = profiles.first() else {
        return Ok(None);
    };
    if profiles.len() != architectures.len() || profiles.iter().any(|(_, other, _)| other != cuid) {
        fail!("the profile counters for {first_arch} have no match in every other architecture"; "compile all architectures of a file in one command, with `cover=` globs that hold for all");
    }
    let mut merged = Profile::default();
    let mut numbers: HashMap<Function, u32> = HashMap::new();
    let mut taken: HashSet<Name> = HashSet::new();
    for (arch, _, profile) in profiles {
        let mut renumber = |function: Function| {
            *numbers.entry(function).or_insert_with_key(|function| {
                let mut function = function.clone();
                // `llvm-cov` keeps one mapping for a name. `-fprofile-use` tells forms apart by hash.
                if !taken.insert(function.name.clone()) && function.regions.is_some() {
                    let arch = arch.replace([':', '+', '-'], "_");
                    function.name =
                        host_name(&function.name).with_suffix(&format!("{DEVICE_SUFFIX}.{arch}"));
                }
                merged.functions.push(function);
                merged.functions.len() as u32 - 1
            })
        };
        let renumbered: Vec<_> = profile.functions.into_iter().map(&mut renumber).collect();
        for mut layout in profile.layouts {
            layout
                .slots
                .iter_mut()
                .flatten()
                .for_each(|share| share.function = renumbered[share.function as usize]);
            merged.layouts.push(layout);
        }
        for table in profile.file_tables {
            if !merged.file_tables.contains(&table) {
                merged.file_tables.push(table);
            }
        }
    }
    Ok(Some(merged))
}
