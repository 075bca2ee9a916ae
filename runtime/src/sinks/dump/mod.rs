//! `DEVSHADOW_DUMP`: writing every variable at each last read.

pub mod each_launch;
mod file;

use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use devshadow_formats::dump::lines::MISSING_SUFFIX;
use devshadow_formats::dump::stream::{self, Bytes, Moment, Reading};
use devshadow_formats::manifest::Kind;
use devshadow_formats::process::Process;

use super::{path, run};
use crate::gpu::Context;
use crate::state::{self, DumpNotes, Located, Unit, settings};
use crate::sys::error::{Error, Result, Status};
use crate::sys::signals;

/// About this much is in memory at a time, or one variable if that is larger.
const BATCH_BYTES: u64 = 16 << 20;

/// A variable's bytes, or why there are none.
pub type Value = std::result::Result<Vec<u8>, String>;

pub struct Occasion<'a> {
    pub moment: Moment,
    pub context: Context,
    pub life: u32,
    /// Why the values may not be the last.
    pub doubt: Option<&'a str>,
}

/// Some of one unit's variables. A unit is always cut in the same places.
struct Part {
    number: usize,
    variables: Vec<Located>,
}

/// Does nothing unless a dump is asked for.
pub fn write(
    units: &[Arc<Unit>],
    occasion: &Occasion,
    mut read: impl FnMut(Vec<Located>) -> Vec<Value>,
) -> Result {
    let Some(mut dump) = Dump::asked_for() else { return Ok(()) };
    let parts = units.iter().flat_map(|unit| {
        let parts = batches(unit.variables(), |located| located.variable().size);
        parts.into_iter().enumerate().map(|(number, variables)| Part { number, variables })
    });
    let size = |part: &Part| part.variables.iter().map(|it| it.variable().size).sum();
    for batch in batches(parts, size) {
        let mut values =
            read(batch.iter().flat_map(|part| part.variables.clone()).collect()).into_iter();
        let mut value = |_: &Located| values.next().expect("there is a value for each variable");
        let readings: Vec<_> = batch
            .iter()
            .flat_map(|part| part.readings(&dump.prefix, occasion, &mut value))
            .collect();
        dump.add(&readings)?;
    }
    Ok(())
}

struct Dump {
    path: PathBuf,
    process: Process,
    notes: DumpNotes,
    /// Starts the id of each reading from this copy of the library.
    prefix: String,
}

impl Dump {
    fn asked_for() -> Option<Self> {
        let (pattern, notes) =
            settings::dump_pattern().zip(state::with(|state| state.notes.dump.clone()))?;
        let process = run::this_process();
        let path = notes.folder.join(path::expand(&pattern, &process, |name| env::var_os(name)));
        let copy = notes.loaded_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        Some(Self { path, prefix: format!("{}-{copy:x}", process.pid), process, notes })
    }

    fn add(&mut self, readings: &[Reading<Bytes>]) -> Result {
        let Self { path, process, notes, .. } = self;
        signals::quietly(|| file::add(path, process, notes, readings)).map_err(|error| {
            Error::new(
                Status::Internal,
                format!("cannot write the dump to `{}`: {error}", path.display()),
            )
        })?;
        state::with(|state| state.notes.dump = Some(notes.clone()));
        Ok(())
    }
}

fn batches<T>(items: impl IntoIterator<Item = T>, size: impl Fn(&T) -> u64) -> Vec<Vec<T>> {
    let (mut batches, mut filled) = (Vec::<Vec<T>>::new(), 0);
    for item in items {
        filled += size(&item);
        match batches.last_mut() {
            Some(batch) if filled <= BATCH_BYTES => batch.push(item),
            _ => {
                filled = size(&item);
                batches.push(vec![item]);
            }
        }
    }
    batches
}

impl Part {
    fn readings(
        &self,
        prefix: &str,
        occasion: &Occasion,
        value: &mut impl FnMut(&Located) -> Value,
    ) -> Vec<Reading<Bytes<'_>>> {
        let Occasion { moment, context, life, doubt } = *occasion;
        let all = self
            .variables
            .iter()
            .map(|located| describe(&located.unit, located.index, value(located), doubt, true));
        let (in_context, shared): (Vec<_>, Vec<_>) = all.partition(|it| it.kind == Kind::Device);
        // Managed and pinned variables outlive resets, so their later reading replaces the earlier.
        let copy = copy_id(context, life);
        let (unit, mut readings) = (&self.variables[0].unit, Vec::new());
        for (variables, device, copy) in
            [(in_context, Some(context.device), &*copy), (shared, None, "shared")]
        {
            let (read, lost): (Vec<_>, Vec<_>) =
                variables.into_iter().partition(|it| it.values.is_some());
            for (variables, suffix) in [(read, ""), (lost, MISSING_SUFFIX)] {
                readings.extend((!variables.is_empty()).then(|| Reading {
                    id: format!("{prefix}-{}.{}-{copy}{suffix}", unit.id, self.number),
                    pid: Some(std::process::id()),
                    point: moment,
                    unit: unit.manifest.source.clone(),
                    cuid: unit.manifest.cuid.clone(),
                    device,
                    launch: None,
                    variables,
                }));
            }
        }
        readings
    }
}

fn describe<'a>(
    unit: &'a Unit,
    index: usize,
    value: Value,
    doubt: Option<&str>,
    with_labels: bool,
) -> stream::Variable<Bytes<'a>> {
    let variable = &unit.manifest.variables[index];
    let annotation = unit.manifest.annotations.get(&variable.symbol).filter(|_| with_labels);
    let annotation = annotation.cloned().unwrap_or_default();
    stream::Variable {
        fields: annotation.fields,
        labels: annotation.labels,
        name: variable.name.clone(),
        symbol: variable.symbol.clone(),
        kind: variable.kind,
        element: variable.element.clone(),
        size: variable.size,
        missing: value.as_ref().err().cloned().or(doubt.map(String::from)),
        values: value.ok().map(|bytes| Bytes(&variable.element, bytes)),
    }
}

/// Tells a context's copy of a variable from those of other contexts, and from those before a reset.
fn copy_id(context: Context, life: u32) -> String {
    format!("{}-{}-{life}", context.device, context.own.map_or(0, |(id, _)| id))
}
