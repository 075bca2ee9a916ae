//! Reading variables for a dump, and saving what can be saved when the GPU does not answer.

use super::caller::Caller;
use crate::gpu::Context;
use crate::reach::range::{Operation, Range};
use crate::reach::route::Route;
use crate::reach::snapshot::{self, Snapshot};
use crate::sinks::dump::Value;
use crate::state::Located;
use crate::sys::error::{Error, Status};
use crate::sys::gpu::Stream;
use devshadow_formats::manifest::Kind;

pub const STALLED: &str =
    "the GPU runtime did not answer; a signal or a running kernel holds it up";

fn read_one(located: &Located, context: Option<Context>, why_not: &str) -> Value {
    let mut bytes = snapshot::zeroed(located.variable().size as usize).map_err(|it| it.message)?;
    let context = |_: &Route| context.ok_or_else(|| Error::new(Status::Gpu, why_not));
    let outcome =
        Range::whole(located.clone()).apply(Operation::Read(&mut bytes), context, Stream::DEFAULT);
    outcome.map(|()| bytes).map_err(|error| error.message)
}

/// Only pinned variables can be read so. The others get `why` in place of a value.
pub fn without_gpu(variables: &[Located], why: &str) -> Vec<Value> {
    let read = |located: &Located| match located.variable().kind {
        Kind::Pinned => read_one(located, None, why),
        Kind::Device | Kind::Managed => Err(why.into()),
    };
    variables.iter().map(read).collect()
}

/// One snapshot, or one read for each variable if that fails, to save what can be saved.
pub fn read(
    caller: &mut Caller,
    variables: Vec<Located>,
    context: Context,
    is_idle: bool,
) -> Vec<Value> {
    if is_idle && variables.len() > 1 {
        let all = variables.clone();
        let values = caller.call(move || {
            let mut snapshot = Snapshot::new(all, |_| Ok(context)).ok()?;
            snapshot.take(Stream::DEFAULT).ok()?;
            (0..snapshot.len()).map(|index| Some(Ok(snapshot.value(index)?.to_vec()))).collect()
        });
        if let Some(values) = values.flatten() {
            return values;
        }
    }
    let mut values = Vec::new();
    // Few enough that reading them cannot be taken for a stall.
    const AT_ONCE: usize = 1000;
    let of_each_unit = variables.chunk_by(|a, b| a.unit.id == b.unit.id);
    for some in of_each_unit.flat_map(|variables| variables.chunks(AT_ONCE)) {
        let own = some.to_vec();
        let read =
            caller.call(move || own.iter().map(|it| read_one(it, Some(context), "")).collect());
        values.extend(read.unwrap_or_else(|| without_gpu(some, STALLED)));
    }
    values
}
