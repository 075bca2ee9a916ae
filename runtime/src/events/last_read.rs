//! The last moment at which variables can be read: before exit, a reset or an unload.

use std::sync::Arc;
use std::time::Duration;

use devshadow_formats::dump::stream::Moment;

use super::caller::{Busy, Caller};
use super::values::{self, STALLED};
use super::{dormant, synchronize};
use crate::gpu::{self, Context, Place};
use crate::lifecycle::{Claim, Owner, Scope};
use crate::reach::{gather, route};
use crate::sinks::dump::{self, Occasion, each_launch};
use crate::state::streams::{PendingReading, ReaderPool};
use crate::state::{self, Notes, Shared, Unit, settings};
use crate::streams::{lost, pool};
use crate::sys::callback::Callback;
use crate::sys::error::{Error, Result, Status, say, warn};
use crate::sys::fatal;
use crate::sys::signals::{self, Interrupted};
use crate::sys::thread::{self, ThreadMode};
use crate::{findings, tool};

const GONE: &str = "its context was reset or destroyed by a call that devshadow did not see";

/// Whether anything would be done with the unit's values. Allocates nothing.
pub fn is_wanted(unit: &Unit, notes: &Notes) -> bool {
    !unit.roles.is_empty() || has_output(unit, notes)
}

/// Whether it has values that a fatal signal would lose.
pub fn has_output(unit: &Unit, notes: &Notes) -> bool {
    tool::collecting(unit).next().is_some()
        || notes.callbacks.iter().any(Callback::is_for_last_read)
        || (notes.dormant.contains(&unit.id) || !unit.listed.is_empty()) && settings::wants_dump()
        || has_records(unit, notes)
}

fn has_records(unit: &Unit, notes: &Notes) -> bool {
    !unit.streams.is_empty() && notes.wants_records()
}

/// Reads the scope's units in each context that has had a launch. Warns of each trouble, and
/// returns the last.
pub fn run(moment: Moment, scope: &Scope) -> Result {
    read(moment, scope, false)
}

/// Waits for kernels and has the built-in tools collect. Dumps and callbacks are left alone.
pub fn collect() {
    if state::with(|state| state.ledger.units().any(|unit| tool::collecting(unit).next().is_some()))
    {
        _ = read(Moment::Flush, &Scope::All, true);
    }
}

fn read(moment: Moment, scope: &Scope, only_collects: bool) -> Result {
    let has_work = |state: &mut state::State| {
        state.notes.streams.pool.is_some()
            || state.ledger.is_being_read()
            || state.ledger.has_unread(|it| is_wanted(it, &state.notes))
    };
    if !state::has_launched() || !state::with(has_work) {
        return Ok(());
    }
    let interrupted =
        if moment == Moment::Exit { signals::interrupted() } else { Interrupted::Nothing };
    // For a fatal signal, a timer ends the process if the read blocks.
    if interrupted == Interrupted::CLibrary && !fatal::is_dying() {
        say(
            "devshadow: warning: nothing was read: a signal handler ends the program from inside the C library\n",
        );
        return Ok(());
    }
    dormant::wake_for_dump();
    log::debug!("last read at {moment:?}");
    let has_timed_out =
        state::with(|state| state.notes.exit.is_some_and(|exit| exit.has_timed_out));
    let timeout = match settings::timeout() {
        _ if has_timed_out => Duration::ZERO,
        // A hung kernel is a common reason for the signal.
        timeout if fatal::is_dying() => timeout.min(Duration::from_secs(1)),
        timeout => timeout,
    };
    let caller = Caller::new(timeout, moment == Moment::Exit, interrupted != Interrupted::Nothing);
    let mut reader =
        Reader { moment, scope, only_collects, caller, is_stuck: false, outcome: Ok(()) };
    let mode = ThreadMode {
        works_alone: moment != Moment::Flush || thread::mode().works_alone,
        ..thread::mode()
    };
    mode.run(|| {
        for (place, units) in Shared.with(|ledger| ledger.due(scope)) {
            reader.visit(place, units);
        }
    });
    reader.conclude_trace();
    reader.outcome
}

struct Reader<'a> {
    moment: Moment,
    scope: &'a Scope,
    only_collects: bool,
    caller: Caller,
    /// The streams' readers have been waited for in vain.
    is_stuck: bool,
    outcome: Result,
}

impl Reader<'_> {
    fn visit(&mut self, place: Place, mut units: Vec<Arc<Unit>>) {
        state::with(|state| units.retain(|unit| is_wanted(unit, &state.notes)));
        let is_gone = self.caller.call(move || place.is_gone()) == Some(true);
        let mut busy = None;
        if let Some(unit) = units.iter().find(|unit| route::is_open(unit)).filter(|_| !is_gone) {
            busy = self.caller.settle(unit, place.context);
            self.deliver_records(&units, place.context, busy);
            if self.call_back(unit, place.context, busy.is_some()) && busy.is_none() {
                // The tool may have launched a kernel of its own.
                busy = self.caller.settle(unit, place.context);
            }
        }
        for unit in
            units.iter().filter(|it| it.mailbox().is_some() && route::is_open(it) && !is_gone)
        {
            let unit = unit.clone();
            // After a fault there is nothing left to read.
            self.caller.call(move || findings::read_backlog(&unit, place.context));
        }
        findings::drain(place.context);
        synchronize::tell_tools();
        if !self.only_collects {
            let is_over = |it: &PendingReading| {
                it.block.context == place.context && units.iter().any(|unit| unit.id == it.unit.id)
            };
            each_launch::write(|it| self.moment != Moment::Flush && is_over(it));
        }
        let (scope, is_final) = (self.scope, self.moment != Moment::Flush);
        let read = |claim| self.read(claim, place.context, busy, is_gone);
        if Shared.claim(place, scope, is_final, settings::patience(), read).is_none() {
            self.complain(place.context, "are lost: another last read has not ended");
        }
    }

    fn deliver_records(&mut self, units: &[Arc<Unit>], context: Context, busy: Option<Busy>) {
        let channel = state::with(|state| state.notes.streams.channel(context));
        let Some(channel) = channel.filter(|_| !self.only_collects) else { return };
        let mode = ThreadMode { avoids_default_stream: true, ..thread::mode() };
        let mut trouble = None;
        for unit in units.iter().filter(|unit| !unit.streams.is_empty() && route::is_open(unit)) {
            let own = unit.clone();
            let counted = mode.run(|| self.caller.call(move || lost::count(&own, context)));
            let why = match counted {
                Some(Ok(())) if busy.is_none() || self.moment == Moment::Flush => continue,
                Some(Ok(())) => "a kernel had not ended".into(),
                Some(Err(error)) if error.is_fault() => {
                    channel.note_fault();
                    error.message
                }
                // Its code cannot have run either.
                Some(Err(error)) if error.stops_kernels() => continue,
                Some(Err(error)) => error.message,
                None => STALLED.into(),
            };
            lost::some(unit, context, &why);
            trouble = Some(why);
        }
        // A kernel that has not ended is reported with the values.
        if let Some(why) = trouble.filter(|_| busy.is_none()) {
            self.report(format!(
                "the last records on device {} may be lost: {why}",
                context.device
            ));
        }
        self.ask_readers(ReaderPool::drain);
    }

    /// A trace is whole once no stream is left unread.
    fn conclude_trace(&mut self) {
        let is_open =
            state::with(|state| state.ledger.has_unread(|it| has_records(it, &state.notes)));
        match self.moment {
            _ if self.only_collects => {}
            Moment::Flush => self.ask_readers(ReaderPool::drain),
            _ if is_open => {}
            _ => self.ask_readers(ReaderPool::conclude),
        }
    }

    fn ask_readers(&mut self, request: fn(&ReaderPool) -> Result) {
        if let Some(Err(error)) =
            pool::running().filter(|_| !self.is_stuck).map(|pool| request(&pool))
        {
            self.is_stuck = true;
            self.report(error.message);
        }
    }

    /// Returns whether any callback ran.
    fn call_back(&mut self, unit: &Arc<Unit>, context: Context, is_busy: bool) -> bool {
        let mut callbacks = state::with(|state| state.notes.callbacks.clone());
        callbacks.retain(Callback::is_for_last_read);
        if callbacks.is_empty() || self.only_collects || thread::mode().is_in_callback {
            return false;
        }
        let (unit, moment) = (unit.clone(), self.moment);
        let mode =
            ThreadMode { is_in_callback: true, avoids_default_stream: is_busy, ..thread::mode() };
        let tell = move || {
            mode.run(|| {
                callbacks.iter().for_each(|it| it.tell_of_last_read(moment, context.device))
            });
        };
        self.caller
            .call_for(settings::timeout(), move || route::with_current(&unit, context, tell));
        true
    }

    fn read(
        &mut self,
        claim: Claim<Arc<Unit>>,
        context: Context,
        busy: Option<Busy>,
        is_gone: bool,
    ) {
        let Claim { mut units, life } = claim;
        units.retain(|unit| route::may_have_run(unit));
        state::with(|state| units.retain(|unit| is_wanted(unit, &state.notes)));
        let Some(any) = units.first().cloned() else { return };
        let doubt = busy.map(|busy| match busy {
            Busy::Kernel => "it was read while a kernel was still running",
            Busy::Capture => "it was read during a stream capture, without waiting for kernels",
        });
        // Other threads may go on with the default stream.
        let mode = ThreadMode { avoids_default_stream: true, ..thread::mode() };
        let occasion = Occasion { moment: self.moment, context, life, doubt };
        let caller = &mut self.caller;
        let to_dump = if self.only_collects { &[] } else { &units[..] };
        let written = dump::write(to_dump, &occasion, |variables| {
            if is_gone {
                return values::without_gpu(&variables, GONE);
            }
            mode.run(|| values::read(caller, variables, context, busy.is_none()))
        });
        if let Err(error) = written {
            warn(&error);
            self.outcome = Err(error);
        }
        units.retain(|unit| tool::collecting(unit).next().is_some() && !is_gone);
        mode.run(|| self.collect(units, context, life, busy));
        self.conclude(any, context, busy, is_gone);
    }

    fn collect(&mut self, units: Vec<Arc<Unit>>, context: Context, life: u32, busy: Option<Busy>) {
        let mut failures = Vec::new();
        for unit in units {
            let source = unit.manifest.source.clone();
            let outcome = match busy {
                // The lines that the kernel has not reached would seem to have run.
                Some(Busy::Kernel) => Some(Err(Error::new(Status::Gpu, "a kernel has not ended"))),
                _ => self.caller.call(move || {
                    tool::collecting(&unit)
                        .try_for_each(|tool| tool.collect(&unit, context, life, || true))
                }),
            };
            failures.extend(outcome.and_then(Result::err).map(|error| (source, error)));
        }
        if let [(source, error), others @ ..] = &failures[..] {
            let more =
                if others.is_empty() { "".into() } else { format!(" and {} more", others.len()) };
            self.report(format!(
                "the counts of {source}{more} on device {} since the last checkpoint are lost: {error}",
                context.device
            ));
        }
    }

    fn conclude(&mut self, unit: Arc<Unit>, context: Context, busy: Option<Busy>, is_gone: bool) {
        if is_gone {
            self.complain(context, &format!("are lost: {GONE}; `devshadow run` sees every call"));
        } else if self.caller.has_stalled() {
            self.complain(context, &format!("were not all read: {STALLED}"));
        } else if let Some(busy) = busy {
            let what = if busy == Busy::Kernel { "a kernel" } else { "a stream capture" };
            let help = "DEVSHADOW_TIMEOUT sets how many seconds to wait";
            self.complain(context, &format!("may not be the last: {what} has not ended; {help}"));
            state::with(|state| {
                state.notes.exit.iter_mut().for_each(|exit| exit.has_timed_out = true)
            });
        } else if self.moment != Moment::Flush {
            self.caller.call(move || {
                route::with(&unit, |route| {
                    gpu::enter(route.gpu(), context, || {
                        gather::free_spare_buffers(route.gpu(), context);
                        Ok(())
                    })
                })
            });
        }
    }

    fn complain(&mut self, context: Context, what: &str) {
        self.report(format!("the values on device {} {what}", context.device));
    }

    fn report(&mut self, message: String) {
        warn(&message);
        tool::all().for_each(|tool| tool.note_loss(&message));
        self.outcome = Err(Error::new(Status::Gpu, message));
    }
}
