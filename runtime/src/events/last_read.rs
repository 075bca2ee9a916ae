//! The last moment at which variables can be read: before exit, a reset or an unload.

use std::sync::Arc;
use std::time::Duration;

use devshadow_formats::dump::stream::Moment;
use devshadow_formats::environment::Note;
use devshadow_formats::manifest::{Kind, Language};

use super::wait::{Busy, Caller};
use crate::findings;
use crate::gpu::{self, Context, Place};
use crate::lifecycle::{Claim, Owner, Scope};
use crate::reach::gather;
use crate::reach::range::{Operation, Range};
use crate::reach::route::{self, Route};
use crate::reach::snapshot::{self, Snapshot};
use crate::sinks::dump::{self, Occasion, Value, each_launch};
use crate::sinks::{coverage, notes};
use crate::state::streams::{Crew, PendingReading};
use crate::state::{self, Located, Notes, Shared, Unit, settings};
use crate::streams::{crew, lost};
use crate::sys::callback::Callback;
use crate::sys::error::{Error, Result, Status, say, warn};
use crate::sys::fatal;
use crate::sys::gpu::{Driver, Stream};
use crate::sys::signals::{self, Interrupted};
use crate::sys::thread::{self, Errand};

const STALLED: &str = "the GPU runtime did not answer; a signal or a running kernel holds it up";
const GONE: &str = "its context was reset or destroyed by a call that devshadow did not see";

/// Whether anything would be done with the unit's values. Allocates nothing.
pub fn is_wanted(unit: &Unit, notes: &Notes) -> bool {
    unit.mailbox.is_some() || has_output(unit, notes)
}

/// Whether it has values that a fatal signal would lose.
pub fn has_output(unit: &Unit, notes: &Notes) -> bool {
    unit.has_counters()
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

/// Waits for kernels and takes their counts, and leaves dumps and tools alone.
pub fn take_counts() {
    if state::has_counters() {
        _ = read(Moment::Flush, &Scope::All, true);
    }
}

fn read(moment: Moment, scope: &Scope, is_for_counts: bool) -> Result {
    let has_work = |state: &mut state::State| {
        state.notes.streams.crew.is_some()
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
    super::load::wake_for_dump();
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
        Reader { moment, scope, is_for_counts, caller, is_stuck: false, outcome: Ok(()) };
    let errand = Errand {
        works_alone: moment != Moment::Flush || thread::errand().works_alone,
        ..thread::errand()
    };
    errand.run(|| {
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
    is_for_counts: bool,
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
        for unit in units.iter().filter(|it| it.mailbox.is_some() && route::is_open(it) && !is_gone)
        {
            let unit = unit.clone();
            // After a fault there is nothing left to read.
            self.caller.call(move || findings::read_backlog(&unit, place.context));
        }
        findings::drain(place.context);
        if !self.is_for_counts {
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
        let Some(channel) = channel.filter(|_| !self.is_for_counts) else { return };
        let errand = Errand { avoids_default_stream: true, ..thread::errand() };
        let mut trouble = None;
        for unit in units.iter().filter(|unit| !unit.streams.is_empty() && route::is_open(unit)) {
            let own = unit.clone();
            let counted = errand.run(|| self.caller.call(move || lost::count(&own, context)));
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
        self.ask_readers(Crew::drain);
    }

    /// A trace is whole once no stream is left unread.
    fn conclude_trace(&mut self) {
        let is_open =
            state::with(|state| state.ledger.has_unread(|it| has_records(it, &state.notes)));
        match self.moment {
            _ if self.is_for_counts => {}
            Moment::Flush => self.ask_readers(Crew::drain),
            _ if is_open => {}
            _ => self.ask_readers(Crew::conclude),
        }
    }

    fn ask_readers(&mut self, request: fn(&Crew) -> Result) {
        if let Some(Err(error)) =
            crew::running().filter(|_| !self.is_stuck).map(|crew| request(&crew))
        {
            self.is_stuck = true;
            self.report(error.message);
        }
    }

    /// Returns whether any callback ran.
    fn call_back(&mut self, unit: &Arc<Unit>, context: Context, is_busy: bool) -> bool {
        let mut callbacks = state::with(|state| state.notes.callbacks.clone());
        callbacks.retain(Callback::is_for_last_read);
        if callbacks.is_empty() || self.is_for_counts || thread::errand().is_in_callback {
            return false;
        }
        let (unit, moment) = (unit.clone(), self.moment);
        let errand =
            Errand { is_in_callback: true, avoids_default_stream: is_busy, ..thread::errand() };
        let tell = move || {
            errand.run(|| {
                callbacks.iter().for_each(|it| it.tell_of_last_read(moment, context.device))
            });
        };
        self.caller.call_for(settings::timeout(), move || with_current(&unit, context, tell));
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
        let errand = Errand { avoids_default_stream: true, ..thread::errand() };
        let occasion = Occasion { moment: self.moment, context, life, doubt };
        let caller = &mut self.caller;
        let to_dump = if self.is_for_counts { &[] } else { &units[..] };
        let written = dump::write(to_dump, &occasion, |variables| {
            if is_gone {
                return without_gpu(&variables, GONE);
            }
            errand.run(|| read_values(caller, variables, context, busy.is_none()))
        });
        if let Err(error) = written {
            warn(&error);
            self.outcome = Err(error);
        }
        units.retain(|unit| unit.has_counters() && !is_gone);
        errand.run(|| self.collect(units, context, life, busy));
        self.conclude(any, context, busy, is_gone);
    }

    fn collect(&mut self, units: Vec<Arc<Unit>>, context: Context, life: u32, busy: Option<Busy>) {
        let mut failures = Vec::new();
        for unit in units {
            let source = unit.manifest.source.clone();
            let outcome = match busy {
                // The lines that the kernel has not reached would seem to have run.
                Some(Busy::Kernel) => Some(Err(Error::new(Status::Gpu, "a kernel has not ended"))),
                _ => self.caller.call(move || coverage::collect(&unit, context, life, || true)),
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
        notes::leave(Note::Warning, &message);
        self.outcome = Err(Error::new(Status::Gpu, message));
    }
}

/// Runs `tell` with the context current, or without if that fails: pinned variables are still
/// there. It holds no lease meanwhile, since a callback may wait for the dynamic loader.
fn with_current(unit: &Unit, context: Context, tell: impl Fn()) {
    if let Some(driver) = Driver::known().filter(|_| context.language == Language::Cuda) {
        let entered = gpu::enter(&driver, context, || {
            tell();
            Ok(())
        });
        return entered.unwrap_or_else(|_| tell());
    }
    let set = |device| _ = route::with(unit, |route| route.gpu().set_device(device));
    let before = route::with(unit, |route| route.gpu().current_device()).ok();
    if before == Some(context.device) {
        return tell();
    }
    set(context.device);
    tell();
    before.into_iter().for_each(set);
}

fn read_one(located: &Located, context: Option<Context>, why_not: &str) -> Value {
    let mut bytes = snapshot::zeroed(located.variable().size as usize).map_err(|it| it.message)?;
    let context = |_: &Route| context.ok_or_else(|| Error::new(Status::Gpu, why_not));
    let outcome =
        Range::whole(located.clone()).apply(Operation::Read(&mut bytes), context, Stream::DEFAULT);
    outcome.map(|()| bytes).map_err(|error| error.message)
}

fn without_gpu(variables: &[Located], why: &str) -> Vec<Value> {
    let read = |located: &Located| match located.variable().kind {
        Kind::Pinned => read_one(located, None, why),
        Kind::Device | Kind::Managed => Err(why.into()),
    };
    variables.iter().map(read).collect()
}

/// One snapshot, or one read for each variable if that fails, to save what can be saved.
fn read_values(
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
