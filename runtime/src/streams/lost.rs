//! Telling of records that were lost: in a warning, in the trace and to the tool.

use std::mem::offset_of;

use devshadow_formats::Name;
use devshadow_formats::channel::Control;
use devshadow_formats::trace::{Entry, Loss};

use super::pool;
use crate::gpu::{self, Context};
use crate::reach::route;
use crate::state::{self, Unit, settings};
use crate::sys::error::{Result, warn};
use crate::sys::gpu::Stream;

/// Asks the unit's streams how many records have found no room since they were last asked.
pub fn count(unit: &Unit, context: Context) -> Result {
    let (Some(pool), Some(channel)) =
        (pool::running(), state::with(|it| it.notes.streams.channel(context)))
    else {
        return Ok(());
    };
    let why = match channel.shape.patience.is_zero() {
        true => "the buffer was full, and DEVSHADOW_WHEN_FULL is `drop`",
        false if settings::has_timeout() => {
            "the buffer was full, and its reader took nothing for DEVSHADOW_TIMEOUT seconds"
        }
        false => "the buffer was full, and its reader was gone",
    };
    for &index in &unit.streams {
        let mut total = [0; 8];
        route::with(unit, |route| {
            route.in_stream(context, Stream::DEFAULT, |stream| {
                gpu::read(
                    route.gpu(),
                    route.address(index)? + offset_of!(Control, lost),
                    &mut total,
                    stream,
                )
            })
        })?;
        let (key, total) = ((unit.id, context, index), u64::from_le_bytes(total));
        let news = state::with(|state| {
            let connection =
                state.notes.streams.connections.get_mut(&key).filter(|it| it.lost < total)?;
            let news =
                (connection.source.clone(), total - std::mem::replace(&mut connection.lost, total));
            state.notes.streams.losses.push(news.clone());
            Some(news)
        });
        if let Some((source, lost)) = news {
            pool.note(|| {
                Entry::Lost(Loss { stream: source.id, count: Some(lost), why: why.into() })
            });
            let name = Name::from(source.name.as_bytes()).readable();
            warn(format_args!(
                "{lost} records of `{name}` on device {} are lost: {why}",
                source.device
            ));
        }
    }
    Ok(())
}

/// For streams whose kernels did not end well, or that could not be connected. The caller warns.
pub fn some(unit: &Unit, context: Context, why: &str) {
    let Some(pool) = pool::running() else { return };
    for &index in &unit.streams {
        let key = (unit.id, context, index);
        if let Some(stream) =
            state::with(|it| Some(it.notes.streams.connections.get(&key)?.source.id))
        {
            pool.note(|| Entry::Lost(Loss { stream, count: None, why: why.into() }));
        }
    }
}
