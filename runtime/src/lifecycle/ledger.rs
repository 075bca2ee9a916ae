//! The state machine: which units are loaded, and what each context has done with them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use devshadow_formats::manifest::Language;

use crate::gpu::{Context, Place};

/// Ids rise and are never reused, so a stale handle finds nothing.
pub type UnitId = u32;

/// Stands for a context in the check that every launch makes. Never zero.
pub type Key = u64;

/// A stream, or for a default stream its thread.
pub type Capture = usize;

pub struct Ledger<U> {
    units: BTreeMap<UnitId, Loaded<U>>,
    last_id: UnitId,
    contexts: BTreeMap<Context, Life>,
    ready: Vec<Key>,
    /// With the thread that started each.
    captures: BTreeMap<Capture, usize>,
    quiet_threads: u32,
}

struct Loaded<U> {
    unit: U,
    language: Language,
    /// A module is in one context. Other units are in all.
    home: Option<Context>,
    leases: u32,
    /// The thread that is unloading it. Only that one can still launch its kernels.
    closer: Option<usize>,
    is_retired: bool,
}

#[derive(Default)]
struct Life {
    identity: Option<u64>,
    resets: u32,
    /// The units up to this one are prepared, and unread.
    prepared: UnitId,
    /// Counts the times that `prepared` was lowered, so that a slow launch cannot raise it again.
    setbacks: u64,
    has_launched: bool,
    unread: BTreeSet<UnitId>,
    reader: Option<usize>,
}

/// What a last read is for.
pub enum Scope {
    All,
    Device(Language, i32),
    Context(Context),
    Units(Vec<UnitId>),
}

pub struct Launch<U> {
    pub units: Vec<U>,
    pub is_first: bool,
    up_to: UnitId,
    setbacks: u64,
}

pub struct Claim<U> {
    pub units: Vec<U>,
    /// How often the context's variables have gone back to their first values.
    pub life: u32,
}

impl<U: Clone> Ledger<U> {
    pub const fn new() -> Self {
        Self {
            units: BTreeMap::new(),
            last_id: 0,
            contexts: BTreeMap::new(),
            ready: Vec::new(),
            captures: BTreeMap::new(),
            quiet_threads: 0,
        }
    }

    pub fn ready(&self) -> &[Key] {
        &self.ready
    }

    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    pub fn len(&self) -> usize {
        self.units.len()
    }

    pub fn units(&self) -> impl Iterator<Item = &U> {
        self.units.values().filter(|loaded| !loaded.is_retired).map(|loaded| &loaded.unit)
    }

    pub fn unit(&self, id: UnitId) -> Option<&U> {
        self.units.get(&id).filter(|loaded| !loaded.is_retired).map(|loaded| &loaded.unit)
    }

    pub fn add(
        &mut self,
        language: Language,
        home: Option<Context>,
        make: impl FnOnce(UnitId) -> U,
    ) -> U {
        self.last_id += 1;
        let unit = make(self.last_id);
        let loaded = Loaded {
            unit: unit.clone(),
            language,
            home,
            leases: 0,
            closer: None,
            is_retired: false,
        };
        self.units.insert(self.last_id, loaded);
        self.ready.clear();
        unit
    }

    /// Puts another description in a unit's place.
    pub fn replace(&mut self, id: UnitId, unit: U) {
        self.units.entry(id).and_modify(|loaded| loaded.unit = unit);
        self.prepare_again(id);
    }

    /// Has the next launch in each context prepare this unit, and those after it, again.
    pub fn prepare_again(&mut self, from: UnitId) {
        self.contexts.values_mut().for_each(|life| life.set_back(from));
        self.ready.clear();
    }

    /// From here on, only launches by `thread` make these units unread.
    pub fn close(&mut self, units: &[UnitId], thread: usize) {
        for id in units {
            self.units.entry(*id).and_modify(|loaded| loaded.closer = Some(thread));
        }
    }

    pub fn is_closed(&self, id: UnitId) -> bool {
        self.units.get(&id).is_none_or(|loaded| loaded.closer.is_some())
    }

    pub fn remove(&mut self, id: UnitId) {
        self.units.remove(&id);
        self.contexts.values_mut().for_each(|life| _ = life.unread.remove(&id));
    }

    /// For a forked child, which lacks the threads that hold them.
    pub fn forget_leases(&mut self) {
        self.units.values_mut().for_each(|loaded| loaded.leases = 0);
    }

    /// Frees all that it holds, for a library that is about to go.
    pub fn clear(&mut self) {
        *self = Self { last_id: self.last_id, quiet_threads: self.quiet_threads, ..Self::new() };
    }

    /// The context as it was at its latest launch.
    pub fn place(&self, context: Context) -> Place {
        Place { context, identity: self.contexts.get(&context).and_then(|life| life.identity) }
    }

    pub fn contexts(&self) -> impl Iterator<Item = Context> {
        self.contexts.keys().copied()
    }

    pub fn resets(&self, context: Context) -> u32 {
        self.contexts.get(&context).map_or(0, |life| life.resets)
    }

    /// How often the context's variables have gone back to their first values. HIP's reset frees
    /// allocations and streams, but leaves the code objects as they are.
    pub fn life(&self, context: Context) -> u32 {
        if context.language == Language::Hip { 0 } else { self.resets(context) }
    }

    /// Those that may have run in the context since their last read.
    pub fn unread(&self, context: Context) -> Vec<U> {
        self.contexts
            .get(&context)
            .map_or(Vec::new(), |life| self.all_of(&life.unread_in(&Scope::All)))
    }

    /// After a reset, or the end of a context that the program made.
    pub fn end(&mut self, context: Context) {
        if context.own.is_some() {
            self.contexts.remove(&context);
        } else {
            let life = self.contexts.entry(context).or_default();
            (life.resets, life.identity, life.has_launched) = (life.resets + 1, None, false);
            life.unread.clear();
        }
        // A capture's context is not known, and it is worse to break one than to wait for it.
        if self.contexts.values().all(|life| !life.has_launched) {
            self.captures.clear();
        }
        // It may be the context that pinned the memory for all the others.
        self.prepare_again(0);
    }

    /// Each context with the units to read there. One that is being read is listed, to be waited for.
    pub fn due(&self, scope: &Scope) -> Vec<(Place, Vec<U>)> {
        let due = self.contexts.iter().filter(|(context, _)| scope.covers(**context));
        due.map(|(context, life)| (self.place(*context), life, self.all_of(&life.unread_in(scope))))
            .filter(|(_, life, units)| life.reader.is_some() || !units.is_empty())
            .map(|(place, _, units)| (place, units))
            .collect()
    }

    /// Whether `wanted` holds for any unit that is unread. Allocates nothing.
    pub fn has_unread(&self, wanted: impl Fn(&U) -> bool) -> bool {
        let ids = self.contexts.values().flat_map(|life| &life.unread);
        ids.filter_map(|&id| self.unit(id)).any(wanted)
    }

    pub fn is_being_read(&self) -> bool {
        self.contexts.values().any(|life| life.reader.is_some())
    }

    pub fn has_capture(&self, capture: Capture) -> bool {
        self.captures.contains_key(&capture)
    }

    pub fn end_capture(&mut self, capture: Capture) {
        self.captures.remove(&capture);
    }

    fn all_of(&self, ids: &[UnitId]) -> Vec<U> {
        ids.iter().filter_map(|&id| self.unit(id).cloned()).collect()
    }
}

/// The steps that [`Owner`](super::Owner) puts together.
impl<U: Clone> Ledger<U> {
    pub(super) fn start_launch(&mut self, place: Place, thread: usize) -> Launch<U> {
        let (context, life) = (place.context, self.contexts.entry(place.context).or_default());
        life.identity = place.identity.or(life.identity);
        let is_first = !std::mem::replace(&mut life.has_launched, true);
        let mut launch =
            Launch { units: Vec::new(), is_first, up_to: self.last_id, setbacks: life.setbacks };
        for (&id, loaded) in self.units.range((Bound::Excluded(life.prepared), Bound::Unbounded)) {
            let is_here = loaded.language == context.language
                && loaded.home.is_none_or(|home| home == context)
                && !loaded.is_retired;
            if is_here && loaded.closer.is_some_and(|closer| closer != thread) {
                launch.up_to = launch.up_to.min(id - 1);
            } else if is_here {
                life.unread.insert(id);
                launch.units.push(loaded.unit.clone());
            }
        }
        launch
    }

    pub(super) fn finish_launch(&mut self, context: Context, key: Option<Key>, launch: &Launch<U>) {
        let Some(life) = self.contexts.get_mut(&context) else { return };
        if life.setbacks == launch.setbacks {
            life.prepared = life.prepared.max(launch.up_to);
            let is_ready = life.prepared == self.last_id;
            self.ready.extend(key.filter(|key| is_ready && !self.ready.contains(key)));
        }
    }

    pub(super) fn lend(&mut self, id: UnitId) -> bool {
        let loaded = self.units.get_mut(&id).filter(|loaded| !loaded.is_retired);
        loaded.map(|loaded| loaded.leases += 1).is_some()
    }

    pub(super) fn take_back(&mut self, id: UnitId) {
        self.units.entry(id).and_modify(|loaded| loaded.leases = loaded.leases.saturating_sub(1));
    }

    pub(super) fn retire(&mut self, id: UnitId) -> bool {
        self.units.get_mut(&id).is_none_or(|loaded| {
            loaded.is_retired = true;
            loaded.leases == 0
        })
    }

    pub(super) fn reader(&self, context: Context) -> Option<usize> {
        self.contexts.get(&context)?.reader
    }

    /// After a read that is not final the units stay unread: a launch that has passed its check
    /// may not have started yet.
    pub(super) fn claim(
        &mut self,
        context: Context,
        scope: &Scope,
        is_final: bool,
        thread: usize,
    ) -> Option<Claim<U>> {
        let Some(life) = self.contexts.get_mut(&context) else {
            return Some(Claim { units: Vec::new(), life: 0 });
        };
        life.reader.is_none().then(|| life.reader = Some(thread))?;
        let ids = life.unread_in(scope);
        if let Some(&first) = ids.iter().min().filter(|_| is_final) {
            ids.iter().for_each(|id| _ = life.unread.remove(id));
            life.set_back(first);
            self.ready.clear();
        }
        Some(Claim { units: self.all_of(&ids), life: self.life(context) })
    }

    pub(super) fn end_claim(&mut self, context: Context) {
        self.contexts.entry(context).and_modify(|life| life.reader = None);
    }

    /// Returns false if `thread` has a capture of its own, which would never end.
    pub(super) fn start_quiet(&mut self, thread: usize) -> bool {
        self.quiet_threads += 1;
        self.captures.values().all(|&capturer| capturer != thread)
    }

    pub(super) fn end_quiet(&mut self) {
        self.quiet_threads -= 1;
    }

    pub fn has_captures(&self) -> bool {
        !self.captures.is_empty()
    }

    /// A thread that is capturing already goes ahead: the quiet thread is waiting for it.
    pub(super) fn start_capture(
        &mut self,
        capture: Capture,
        thread: usize,
        insists: bool,
    ) -> Option<()> {
        let may =
            insists || self.quiet_threads == 0 || self.captures.values().any(|&it| it == thread);
        may.then(|| _ = self.captures.insert(capture, thread))
    }
}

impl Life {
    fn set_back(&mut self, before: UnitId) {
        self.prepared = self.prepared.min(before.saturating_sub(1));
        self.setbacks += 1;
    }

    fn unread_in(&self, scope: &Scope) -> Vec<UnitId> {
        match scope {
            Scope::Units(ids) => {
                ids.iter().copied().filter(|id| self.unread.contains(id)).collect()
            }
            _ => self.unread.iter().copied().collect(),
        }
    }
}

impl Scope {
    fn covers(&self, context: Context) -> bool {
        match *self {
            Self::Device(language, device) => {
                (context.language, context.device) == (language, device)
            }
            Self::Context(only) => context == only,
            Self::All | Self::Units(_) => true,
        }
    }
}
