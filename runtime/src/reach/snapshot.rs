//! Reading many variables at once: one kernel gathers them into a buffer, and one copy fetches that.
//!
//! The runtime allocates each variable on its own, and refuses a copy that spans two.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use devshadow_formats::abi::GATHER_BLOCK;
use devshadow_formats::manifest::{Kind, Language};

use super::range::{Operation, Range};
use super::route::{self, Route};
use crate::gpu::{self, Context};
use crate::lifecycle::Owner;
use crate::state::{self, Buffer, Located, Shared, Unit};
use crate::sys::error::{Error, Result, Status};
use crate::sys::gpu::{Calls, Driver, Launch, Stream};

/// What one thread of the gather copies.
const PIECE_BYTES: usize = 256;

/// A variable past this size is quicker in a copy of its own.
const LARGEST_GATHERED: u64 = 1 << 18;

const ALIGNMENT: usize = 8;

pub struct Snapshot {
    /// Each variable, where its value is in `values`, and the context of its copy.
    variables: Vec<(Located, usize, Context)>,
    units: Vec<Arc<Unit>>,
    /// The indices of those that are gathered. Their values come first, and fill `gathered_size`.
    gathered: Vec<usize>,
    gathered_size: usize,
    separate: Vec<usize>,
    /// The unit whose kernel gathers, for all units.
    gatherer: Option<(Arc<Unit>, Context)>,
    /// The gathered values, then a table of this many pieces.
    buffer: Option<(Buffer, usize)>,
    values: Vec<u8>,
}

/// Zeroed memory, or an error where `vec!` would end the program.
pub fn zeroed(size: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let no_memory = |_| Error::new(Status::Internal, format!("no memory for {size} bytes"));
    bytes.try_reserve_exact(size).map_err(no_memory)?;
    bytes.resize(size, 0);
    Ok(bytes)
}

impl Snapshot {
    /// `context` picks each unit's copy.
    pub fn new(
        variables: Vec<Located>,
        context: impl Fn(&Route) -> Result<Context>,
    ) -> Result<Self> {
        let units: BTreeMap<_, _> =
            variables.iter().map(|it| (it.unit.id, it.unit.clone())).collect();
        let context_of = |(&id, unit): (_, &Arc<Unit>)| Ok((id, route::with(unit, &context)?));
        let contexts = units.iter().map(context_of).collect::<Result<BTreeMap<_, _>>>()?;
        let units: Vec<_> = units.into_values().collect();
        let gatherer = (variables.len() > 1).then(|| gatherer(&units)).flatten();
        let gatherer = gatherer.and_then(|unit| Some((route::with(&unit, &context).ok()?, unit)));
        let mut variables: Vec<_> = variables
            .into_iter()
            .map(|it| (contexts[&it.unit.id], it))
            .map(|(c, it)| (it, 0, c))
            .collect();

        let (gathered, separate): (Vec<_>, Vec<_>) = (0..variables.len()).partition(|&index| {
            let (variable, context) = (variables[index].0.variable(), variables[index].2);
            gatherer.as_ref().is_some_and(|(there, _)| *there == context)
                && variable.kind != Kind::Pinned
                && variable.size <= LARGEST_GATHERED
        });
        let mut lay_out = |indices: &[usize], start: usize| {
            indices.iter().fold(start, |offset, &index| {
                variables[index].1 = offset;
                (offset + variables[index].0.variable().size as usize).next_multiple_of(ALIGNMENT)
            })
        };
        let gathered_size = lay_out(&gathered, 0);
        // The C allocator aligns any block of this size or more well enough.
        let values = zeroed(lay_out(&separate, gathered_size).max(ALIGNMENT))?;
        let gatherer =
            gatherer.filter(|_| gathered_size > 0).map(|(context, unit)| (unit, context));
        Ok(Self {
            variables,
            units,
            gathered,
            gathered_size,
            separate,
            gatherer,
            buffer: None,
            values,
        })
    }

    pub fn len(&self) -> usize {
        self.variables.len()
    }

    pub fn value(&self, index: usize) -> Option<&[u8]> {
        let (located, offset, _) = self.variables.get(index)?;
        Some(&self.values[*offset..][..located.variable().size as usize])
    }

    pub fn take(&mut self, stream: Stream) -> Result {
        // Its addresses would dangle if any unit had gone.
        let gone = Shared.with(|ledger| self.units.iter().find(|it| ledger.unit(it.id).is_none()));
        if let Some(gone) = gone {
            return route::lease(gone, || Ok(()));
        }
        // Some boards refuse the kernel, and the copies below say what else is wrong.
        let was_gathered = self.gatherer.clone().is_some_and(|(unit, context)| {
            let gather = |route: &Route| {
                route.in_stream(context, stream, |stream| self.gather(route, context, stream))
            };
            route::with(&unit, gather).unwrap_or(false)
        });
        let left = if was_gathered { &[][..] } else { &self.gathered };
        for &index in left.iter().chain(&self.separate) {
            let (located, offset, context) = &self.variables[index];
            let out = &mut self.values[*offset..][..located.variable().size as usize];
            Range::whole(located.clone()).apply(Operation::Read(out), |_| Ok(*context), stream)?;
        }
        Ok(())
    }

    /// Returns false if it is better not done now.
    fn gather(&mut self, route: &Route, context: Context, stream: Stream) -> Result<bool> {
        let (gpu, resets) = (route.gpu(), Shared.with(|ledger| ledger.resets(context)));
        let (Buffer { start, .. }, pieces) = match self.buffer {
            Some(prepared @ (buffer, _)) if buffer.resets == resets => prepared,
            _ if !can_load_kernel(gpu, stream)? => return Ok(false),
            _ => {
                let prepared = self.prepare(gpu, context, resets, stream)?;
                *self.buffer.insert(prepared)
            }
        };
        route.gather(&Launch {
            blocks: pieces.div_ceil(GATHER_BLOCK as usize) as u32,
            threads: GATHER_BLOCK,
            arguments: [&(start + self.gathered_size), &pieces, &start],
            stream,
        })?;
        gpu::read(gpu, start, &mut self.values[..self.gathered_size], stream).map(|()| true)
    }

    fn prepare(
        &self,
        gpu: &dyn Calls,
        context: Context,
        resets: u32,
        stream: Stream,
    ) -> Result<(Buffer, usize)> {
        let mut pieces = Vec::new();
        let unit_of = |index: &usize| &self.variables[*index].0.unit;
        for indices in self.gathered.chunk_by(|a, b| unit_of(a).id == unit_of(b).id) {
            route::with(unit_of(&indices[0]), |route| {
                for (located, offset, _) in indices.iter().map(|&index| &self.variables[index]) {
                    let (source, size) =
                        (route.address(located.index)?, located.variable().size as usize);
                    let piece = |done| [source + done, offset + done, PIECE_BYTES.min(size - done)];
                    pieces.extend((0..size).step_by(PIECE_BYTES).map(piece));
                }
                Ok(())
            })?;
        }
        let table: Vec<_> = pieces.iter().flatten().flat_map(|field| field.to_ne_bytes()).collect();
        let buffer = buffer(gpu, context, resets, self.gathered_size + table.len())?;
        gpu::write(gpu, buffer.start + self.gathered_size, &table, stream)
            .inspect_err(|_| keep(buffer))?;
        Ok((buffer, pieces.len()))
    }
}

/// Another unit's kernel will do if it is sure to stay as long as one of these.
fn gatherer(units: &[Arc<Unit>]) -> Option<Arc<Unit>> {
    let owner = |unit: &Unit| (unit.dso(), unit.table().is_none().then(|| unit.image()));
    let owners: BTreeSet<_> = units.iter().map(|unit| owner(unit)).collect();
    let can_gather = |unit: &&Arc<Unit>| unit.manifest.gather.is_some() && route::is_open(unit);
    units.iter().find(can_gather).cloned().or_else(|| {
        state::units().iter().filter(can_gather).find(|unit| owners.contains(&owner(unit))).cloned()
    })
}

/// CUDA loads a kernel at its first launch, and that waits for all other kernels.
fn can_load_kernel(gpu: &dyn Calls, stream: Stream) -> Result<bool> {
    let driver = Driver::known().filter(|it| gpu.language() == Language::Cuda && it.can_mark());
    let Some(driver) = driver else { return Ok(true) };
    gpu.wait_for(stream)?;
    let Some(marker) = Shared.quietly(Duration::ZERO, |is_quiet| is_quiet.then(|| driver.mark()))
    else {
        return Ok(false);
    };
    // Even in an idle context, the marker takes a moment to complete.
    Ok(gpu::wait_for_marker(marker?, Duration::from_millis(2)))
}

fn buffer(gpu: &dyn Calls, context: Context, resets: u32, size: usize) -> Result<Buffer> {
    let fits = |it: &mut Buffer| it.context == context && it.resets == resets && it.size >= size;
    let spare = state::with(|state| state.notes.spare.extract_if(.., fits).next());
    let size = size.next_power_of_two();
    spare.map_or_else(|| Ok(Buffer { context, resets, start: gpu.allocate(size)?, size }), Ok)
}

fn keep(buffer: Buffer) {
    state::with(|state| state.notes.spare.push(buffer));
}

/// For a current context that is idle, so that freeing waits for nothing.
pub fn free_spare_buffers(gpu: &dyn Calls, context: Context) {
    let (resets, spare) = state::with(|state| {
        let spare: Vec<_> = state.notes.spare.extract_if(.., |it| it.context == context).collect();
        (state.ledger.resets(context), spare)
    });
    spare.iter().filter(|it| it.resets == resets).for_each(|buffer| _ = gpu.free(buffer.start));
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        if let Some((buffer, _)) = self.buffer.filter(|_| !state::is_forked_child()) {
            keep(buffer);
        }
    }
}
