//! Reading, writing and zeroing a part of one variable.

use devshadow_formats::manifest::Kind;

use super::route::{self, Route};
use crate::gpu;
use crate::state::{self, Located};
use crate::sys::error::{Error, Result, Status};
use crate::sys::gpu::Stream;

pub enum Operation<'a> {
    Read(&'a mut [u8]),
    Write(&'a [u8]),
    Zero,
}

/// A part of a variable, known to lie within it.
pub struct Range {
    located: Located,
    offset: usize,
    size: usize,
}

impl Range {
    pub fn new(handle: u64, offset: usize, size: usize) -> Result<Self> {
        let located = state::locate(handle)?;
        let variable = located.variable();
        if offset.checked_add(size).is_none_or(|end| end as u64 > variable.size) {
            let message = format!(
                "`{}` has {} bytes, so {size} at offset {offset} is outside it",
                variable.name, variable.size
            );
            return Err(Error::new(Status::Argument, message));
        }
        Ok(Self { located, offset, size })
    }

    pub fn whole(located: Located) -> Self {
        Self { size: located.variable().size as usize, offset: 0, located }
    }

    /// `context` picks the copy. It is not asked for a pinned variable, which waits for nothing.
    pub fn apply(
        &self,
        operation: Operation,
        context: impl FnOnce(&Route) -> Result<gpu::Context>,
        stream: Stream,
    ) -> Result {
        let (Located { unit, index }, offset) = (&self.located, self.offset);
        let variable = self.located.variable();
        let outcome = match variable.kind {
            Kind::Pinned => route::lease(unit, || {
                let storage = unit.pinned_storage(*index);
                match operation {
                    Operation::Read(out) => storage.read(offset, out),
                    Operation::Write(bytes) => storage.write(offset, bytes),
                    Operation::Zero => storage.zero(offset, self.size),
                }
                Ok(())
            }),
            Kind::Device | Kind::Managed => route::with(unit, |route| {
                route.in_stream(context(route)?, stream, |stream| {
                    let (gpu, address) = (route.gpu(), route.address(*index)? + offset);
                    match operation {
                        Operation::Read(out) => gpu::read(gpu, address, out, stream),
                        Operation::Write(bytes) => gpu::write(gpu, address, bytes, stream),
                        Operation::Zero => gpu::zero(gpu, address, self.size, stream),
                    }
                })
            }),
        };
        outcome.map_err(|error| error.while_doing(format_args!("reach `{}`", variable.name)))
    }
}
