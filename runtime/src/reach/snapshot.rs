//! Reading many variables at once: one kernel gathers them into a buffer, and one copy fetches that.
//!
//! The runtime allocates each variable on its own, and refuses a copy that spans two.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use devshadow_formats::manifest::Kind;

use super::gather::{self, Plan, Span};
use super::range::{Operation, Range};
use super::route::{self, Route};
use crate::gpu::Context;
use crate::lifecycle::Owner;
use crate::state::{self, Located, Shared, Unit};
use crate::sys::error::{Error, Result, Status};
use crate::sys::gpu::Stream;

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
    plan: Option<Plan>,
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
        let runs = variables.chunk_by(|a, b| a.unit.id == b.unit.id);
        let units: BTreeMap<_, _> = runs.map(|run| (run[0].unit.id, run[0].unit.clone())).collect();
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
            plan: None,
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
        if self.plan.as_ref().is_none_or(|plan| plan.buffer.resets != resets) {
            if !gather::can_load_kernel(gpu, stream)? {
                return Ok(false);
            }
            let spans = self.spans(context, stream)?;
            self.plan = Some(Plan::new(gpu, context, &spans, self.gathered_size, stream)?);
        }
        let plan = self.plan.as_ref().expect("it was just made");
        plan.run(route, &mut self.values[..self.gathered_size], stream).map(|()| true)
    }

    fn spans(&self, context: Context, stream: Stream) -> Result<Vec<Span>> {
        let mut spans = Vec::with_capacity(self.gathered.len());
        let unit_of = |index: &usize| &self.variables[*index].0.unit;
        for indices in self.gathered.chunk_by(|a, b| unit_of(a).id == unit_of(b).id) {
            let unit = unit_of(&indices[0]);
            route::with(unit, |route| {
                let known = gather::addresses(unit, route, indices.len(), context, stream)?;
                for (located, offset, _) in indices.iter().map(|&index| &self.variables[index]) {
                    let known = known.get(located.index).copied().filter(|&it| it != 0);
                    let source = known.map_or_else(|| route.address(located.index), Ok)?;
                    spans.push(Span {
                        source,
                        offset: *offset,
                        size: located.variable().size as usize,
                    });
                }
                Ok(())
            })?;
        }
        Ok(spans)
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
