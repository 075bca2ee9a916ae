//! Running a unit's gather kernel, which copies pieces of device memory into one buffer.

use std::time::Duration;

use devshadow_formats::abi::GATHER_BLOCK;
use devshadow_formats::addresses::Table;
use devshadow_formats::little_endian;
use devshadow_formats::manifest::Language;

use super::route::Route;
use crate::gpu::{self, Context};
use crate::lifecycle::Owner;
use crate::state::{self, Buffer, Shared, Unit};
use crate::sys::Address;
use crate::sys::error::Result;
use crate::sys::gpu::{Calls, Driver, Launch, Stream};

/// What one thread copies.
const PIECE_BYTES: usize = 256;

/// Reading a unit's table takes as long as asking the runtime for this many addresses.
const WORTH_A_TABLE: usize = 256;

pub struct Span {
    pub source: Address,
    /// Its place in the buffer.
    pub offset: usize,
    pub size: usize,
}

pub struct Plan {
    /// `size` bytes of values, then a description of each piece.
    pub buffer: Buffer,
    size: usize,
    pieces: usize,
}

impl Plan {
    pub fn new(
        gpu: &dyn Calls,
        context: Context,
        spans: &[Span],
        size: usize,
        stream: Stream,
    ) -> Result<Self> {
        let mut pieces = Vec::with_capacity(spans.len());
        for &Span { source, offset, size } in spans {
            let piece = |done| [source + done, offset + done, PIECE_BYTES.min(size - done)];
            pieces.extend(
                (0..size).step_by(PIECE_BYTES).map(|done| piece(done).map(usize::to_ne_bytes)),
            );
        }
        let (bytes, resets) =
            (pieces.as_flattened().as_flattened(), Shared.with(|ledger| ledger.resets(context)));
        let plan = Self {
            buffer: buffer(gpu, context, resets, size + bytes.len())?,
            size,
            pieces: pieces.len(),
        };
        gpu::write(gpu, plan.buffer.start + size, bytes, stream).map(|()| plan)
    }

    pub fn run(&self, route: &Route, out: &mut [u8], stream: Stream) -> Result {
        let start = self.buffer.start;
        route.gather(&Launch {
            blocks: self.pieces.div_ceil(GATHER_BLOCK as usize) as u32,
            threads: GATHER_BLOCK,
            arguments: [&(start + self.size), &self.pieces, &start],
            stream,
        })?;
        gpu::read(route.gpu(), start, out, stream)
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        if !state::is_forked_child() {
            state::with(|state| state.notes.spare.push(self.buffer));
        }
    }
}

/// By index, the addresses in the unit's own table, and zero for the rest. Empty if it has none,
/// or if so few are `wanted` that asking for each is quicker.
pub fn addresses(
    unit: &Unit,
    route: &Route,
    wanted: usize,
    context: Context,
    stream: Stream,
) -> Result<Vec<Address>> {
    let table = (wanted >= WORTH_A_TABLE).then(|| Table::of(&unit.manifest)).flatten();
    let Some(Table { indices, .. }) = table else { return Ok(Vec::new()) };
    let (size, mut addresses) = (8 * indices.len(), vec![0; unit.manifest.variables.len()]);
    let (plan, mut bytes) = (
        Plan::new(route.gpu(), context, &[Span { source: 0, offset: 0, size }], size, stream)?,
        vec![0; size],
    );
    plan.run(route, &mut bytes, stream)?;
    for (index, word) in indices.into_iter().zip(bytes.chunks(8)) {
        addresses[index] = little_endian(word) as Address;
    }
    Ok(addresses)
}

/// CUDA loads a kernel at its first launch, and that waits for all other kernels.
pub fn can_load_kernel(gpu: &dyn Calls, stream: Stream) -> Result<bool> {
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

/// For a current context that is idle, so that freeing waits for nothing.
pub fn free_spare_buffers(gpu: &dyn Calls, context: Context) {
    let (resets, spare) = state::with(|state| {
        let spare: Vec<_> = state.notes.spare.extract_if(.., |it| it.context == context).collect();
        (state.ledger.resets(context), spare)
    });
    spare.iter().filter(|it| it.resets == resets).for_each(|buffer| _ = gpu.free(buffer.start));
}
