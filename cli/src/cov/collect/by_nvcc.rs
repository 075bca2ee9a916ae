//! What the units that the real nvcc has built add to a run.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use devshadow_formats::manifest::Manifest;
use devshadow_formats::record;
use devshadow_formats::saved_run::{File, Function, Kind, Macro, Run, Side, Span};
use object::{Object, ObjectSection};

use super::counters::Counters;
use crate::report::{InFile, Result};
use crate::{files, sys};

/// The units of a binary that no process has loaded. The others come with their counts.
pub fn unloaded(path: &Path, loaded: &BTreeSet<u64>) -> Result<Vec<Run>> {
    let mapped = sys::map_file(path)?;
    let file = object::File::parse((*mapped).as_ref()).ok();
    let records =
        file.as_ref().and_then(|it| it.section_by_name(record::NVCC_SECTION)?.data().ok());
    let manifests = record::decode_all(records.unwrap_or_default()).in_file(&files::label(path))?;
    let has_run = |it: &&Manifest| {
        it.profile.iter().flat_map(|it| &it.layouts).any(|it| loaded.contains(&it.id))
    };
    let ran = HashSet::<_>::from_iter(manifests.iter().filter(has_run).map(|it| &it.cuid));
    Ok(manifests.iter().filter(|it| !ran.contains(&it.cuid)).map(|it| unit(it, &[])).collect())
}

/// `counts` are by function.
pub fn unit(manifest: &Manifest, counts: &[Counters]) -> Run {
    let mut run = Run::default();
    if let Some((profile, flags)) =
        manifest.profile.as_ref().and_then(|it| Some((it, it.line_flags.as_ref()?)))
    {
        let flagged = flags.functions.iter().flat_map(|it| &it.lines);
        let with_flags = HashSet::<_>::from_iter(flagged.map(|it| it.0));
        run.files.extend(flags.files.iter().zip(0..).map(|((name, digest), number)| File {
            name: name.clone(),
            digest: *digest,
            is_left_out: !with_flags.contains(&number),
            ..File::default()
        }));
        for (number, (function, flagged)) in
            profile.functions.iter().zip(&flags.functions).enumerate()
        {
            let ran = |counter| {
                counts
                    .get(number)
                    .and_then(|it| it.values.get(counter))
                    .map_or(0, |&it: &u64| it.min(1))
            };
            let span =
                |file, [first, last]: [u32; 2]| Span { file, start: (first, 0), end: (last, 0) };
            let mut own = Function::new(
                Side::Device,
                Kind::Emitted,
                function.name.clone(),
                span(flagged.file, flagged.span),
            );
            // The lines of an inlined function stand elsewhere, as those of a macro do.
            let mut inlined = BTreeMap::<_, Vec<_>>::new();
            for (counter, &(file, line)) in flagged.lines.iter().enumerate() {
                let is_own =
                    file == flagged.file && (flagged.span[0]..=flagged.span[1]).contains(&line);
                (if is_own { &mut own.lines } else { inlined.entry(file).or_default() })
                    .push((line, ran(counter)));
                own.count = own.count.max(ran(counter));
            }
            let as_macro = |(file, lines): (usize, Vec<(u32, u64)>)| Macro {
                span: span(file, [lines[0].0, lines[lines.len() - 1].0]),
                lines,
            };
            run.functions.push(Function {
                has_only_flags: true,
                macros: inlined.into_iter().map(as_macro).collect(),
                ..own
            });
        }
    }
    let digest = run.files.iter().find(|it| it.name == manifest.source).and_then(|it| it.digest);
    run.files.push(File {
        name: manifest.source.clone(),
        digest,
        is_unit: true,
        is_by_nvcc: true,
        ..File::default()
    });
    run
}
