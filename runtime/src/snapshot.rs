//! Reading many variables at once: one kernel gathers them into a buffer, and one copy fetches that.
//!
//! The runtime allocates each variable on its own, and refuses a copy that spans two.

use std::collections::BTreeMap;
use std::sync::Arc;

use devshadow_formats::abi::GATHER_BLOCK;
use devshadow_formats::manifest::Kind;

use crate::access::{self, CURRENT_DEVICE, on_device};
use crate::error::{Error, Result, Status};
use crate::launch;
use crate::registry::{self, Located, Unit};
use crate::sys::{Address, Gpu, Stream};

/// What one thread of the gather copies.
const PIECE_BYTES: usize = 256;

/// A variable past this size is quicker in a copy of its own.
const LARGEST_GATHERED: u64 = 1 << 18;

const ALIGNMENT: usize = 8;

pub struct Snapshot {
    device: i32,
    /// Each variable, and where its value is in `values`.
    variables: Vec<(Located, usize)>,
    units: Vec<Arc<Unit>>,
    /// The gathered variables come first, and fill this much of `values`.
    gathered_size: usize,
    /// The indices of the others.
    separate: Vec<usize>,
    /// The unit whose kernel gathers, for all units.
    gatherer: Option<Arc<Unit>>,
    buffers: Option<Buffers>,
    values: Vec<u8>,
}

/// One device allocation: the gathered values, then the table of pieces.
struct Buffers {
    start: Address,
    pieces: usize,
    /// A reset frees the allocation and can move the variables.
    resets: u32,
}

impl Snapshot {
    pub fn new(variables: Vec<Located>, device: i32) -> Result<Self> {
        let units: BTreeMap<_, _> =
            variables.iter().map(|located| (located.unit.id, located.unit.clone())).collect();
        let units: Vec<_> = units.into_values().collect();
        let device = match units.first() {
            Some(unit) if device == CURRENT_DEVICE => unit.with(|_, gpu| gpu.current_device())?,
            _ => device,
        };
        // Another unit's kernel will do if its library is sure to stay.
        let stays = |other: &Arc<Unit>| units.iter().any(|unit| unit.dso == other.dso);
        let can_gather = |unit: &Arc<Unit>| unit.manifest.gather.is_some() && stays(unit);
        let gatherer =
            registry::units().into_iter().find(can_gather).filter(|_| variables.len() > 1);
        let is_gathered = |located: &Located| {
            let variable = located.variable();
            let is_same_gpu =
                gatherer.as_ref().is_some_and(|unit| unit.language() == located.unit.language());
            is_same_gpu && variable.kind != Kind::Pinned && variable.size <= LARGEST_GATHERED
        };
        let (gathered, separate): (Vec<_>, Vec<_>) =
            (0..variables.len()).partition(|&index| is_gathered(&variables[index]));

        let mut variables: Vec<_> = variables.into_iter().map(|located| (located, 0)).collect();
        let mut lay_out = |indices: &[usize], start: usize| {
            indices.iter().fold(start, |offset, &index| {
                variables[index].1 = offset;
                (offset + variables[index].0.variable().size as usize).next_multiple_of(ALIGNMENT)
            })
        };
        let gathered_size = lay_out(&gathered, 0);
        // The C allocator aligns any block of this size or more well enough.
        let size = lay_out(&separate, gathered_size).max(ALIGNMENT);
        let mut values = Vec::new();
        values.try_reserve_exact(size).map_err(|_| {
            Error::new(Status::Internal, format!("no memory for a snapshot of {size} bytes"))
        })?;
        values.resize(size, 0);
        let gatherer = gatherer.filter(|_| gathered_size > 0);
        Ok(Self {
            device,
            variables,
            units,
            gathered_size,
            separate,
            gatherer,
            buffers: None,
            values,
        })
    }

    pub fn len(&self) -> usize {
        self.variables.len()
    }

    pub fn value(&self, index: usize) -> Option<&[u8]> {
        let (located, offset) = self.variables.get(index)?;
        Some(&self.values[*offset..][..located.variable().size as usize])
    }

    pub fn take(&mut self, stream: Stream) -> Result {
        // Its addresses would dangle if any unit had gone.
        self.units.iter().try_for_each(|unit| unit.with(|_, _| Ok(())))?;
        if let Some(gatherer) = self.gatherer.clone() {
            let gathered = gatherer.with(|raw, gpu| {
                let kernel = raw.gather_kernel().expect("the manifest names a kernel");
                on_device(gpu, self.device, stream, || self.gather(gpu, kernel, stream))
            });
            gathered.map_err(|error| error.while_doing(format_args!("take a snapshot")))?;
        }
        for &index in &self.separate {
            let (located, offset) = &self.variables[index];
            let out = &mut self.values[*offset..][..located.variable().size as usize];
            access::Range::whole(located.clone()).apply(
                access::Operation::Read(out),
                self.device,
                stream,
            )?;
        }
        Ok(())
    }

    fn gather(&mut self, gpu: Gpu, kernel: Address, stream: Stream) -> Result {
        let resets = launch::resets(gpu.language(), self.device);
        let buffers = match self.buffers.take() {
            Some(buffers) if buffers.resets == resets => buffers,
            _ => self.prepare(gpu, resets, stream)?,
        };
        let &mut Buffers { start, pieces, .. } = self.buffers.insert(buffers);
        let blocks = pieces.div_ceil(GATHER_BLOCK as usize) as u32;
        launch::unnoticed(|| {
            gpu.launch(
                kernel,
                blocks,
                GATHER_BLOCK,
                [start + self.gathered_size, pieces, start],
                stream,
            )
        })?;
        gpu.read(start, &mut self.values[..self.gathered_size], stream)
    }

    fn prepare(&self, gpu: Gpu, resets: u32, stream: Stream) -> Result<Buffers> {
        let mut pieces = Vec::new();
        for (located, offset) in
            self.variables.iter().filter(|(_, offset)| *offset < self.gathered_size)
        {
            let source = located.unit.with(|raw, gpu| access::address(located, raw, gpu))?;
            let size = located.variable().size as usize;
            let piece = |done| [source + done, offset + done, PIECE_BYTES.min(size - done)];
            pieces.extend((0..size).step_by(PIECE_BYTES).map(piece));
        }
        let table: Vec<_> = pieces.iter().flatten().flat_map(|field| field.to_ne_bytes()).collect();
        let start = gpu.allocate(self.gathered_size + table.len())?;
        gpu.write(start + self.gathered_size, &table, stream)
            .inspect_err(|_| _ = gpu.free(start))?;
        Ok(Buffers { start, pieces: pieces.len(), resets })
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        let Some((buffers, gatherer)) = self.buffers.take().zip(self.gatherer.take()) else {
            return;
        };
        if buffers.resets == launch::resets(gatherer.language(), self.device) {
            // If the gatherer's library has gone, any other unit can reach the runtime.
            let language = gatherer.language();
            let mut units = [gatherer]
                .into_iter()
                .chain(registry::units())
                .filter(|unit| unit.language() == language);
            units.any(|unit| {
                unit.with(|_, gpu| {
                    on_device(gpu, self.device, Stream::DEFAULT, || gpu.free(buffers.start))
                })
                .is_ok()
            });
        }
    }
}
