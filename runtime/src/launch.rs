//! What happens around launches and resets.
//!
//! The first launch on a device is the earliest moment at which the driver may
//! be started, and the latest at which pinned variables can get their addresses.
//! An exit handler added then runs before the GPU runtime's own.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use devshadow_formats::dump::Point;
use devshadow_formats::manifest::Language;

use crate::registry::{self, Unit};
use crate::sys::{Dso, Lock};
use crate::{last_read, pinned};

/// For each language, a bit for each device whose launches need nothing done.
/// All bits are set once that holds for every device, which saves asking which is current.
static READY: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

/// Counts the times that `READY` was cleared, so that a slow launch cannot set a stale bit.
static CLEARINGS: AtomicU64 = AtomicU64::new(0);

/// The process that launched. After a fork the child cannot use the GPU.
static LAUNCHED_IN: AtomicU32 = AtomicU32::new(0);

static STATE: Lock<State> = Lock::new(State::new());

/// Apart from `STATE`, which is held while a device is prepared.
static RESETS: Lock<BTreeMap<(Language, i32), u32>> = Lock::new(BTreeMap::new());

thread_local! {
    static IS_OURS: Cell<bool> = const { Cell::new(false) };
}

struct State {
    /// The units and devices that may have changed since their last read.
    unread: BTreeSet<(u32, i32)>,
    /// The units and devices that have their pinned variables' addresses.
    pinned: BTreeSet<(u32, i32)>,
    /// Those with an exit handler still to run.
    watched: BTreeSet<Dso>,
}

impl State {
    const fn new() -> Self {
        Self { unread: BTreeSet::new(), pinned: BTreeSet::new(), watched: BTreeSet::new() }
    }
}

fn ready(language: Language) -> &'static AtomicU64 {
    &READY[language as usize]
}

pub fn before_launch(language: Language, current_device: impl FnOnce() -> Option<i32>) {
    let ready = ready(language).load(Ordering::Acquire);
    if ready == u64::MAX || IS_OURS.get() {
        return;
    }
    match current_device() {
        Some(device) if ready & bit(device) != 0 => {}
        Some(device) if !is_forked_child() => prepare(language, device),
        // With no usable GPU the launch fails too, and the program hears of that itself.
        _ => {}
    }
}

/// Devices past the 63rd have no bit, and take the slow way each time.
fn bit(device: i32) -> u64 {
    if (0..63).contains(&device) { 1 << device } else { 0 }
}

#[cold]
fn prepare(language: Language, device: i32) {
    let clearings = CLEARINGS.load(Ordering::SeqCst);
    let mut units = registry::units();
    units.retain(|unit| unit.language() == language);
    // A library with a static GPU runtime must start it now, so that our exit handler is the later one.
    let one_for_each_dso: BTreeMap<_, _> = units.iter().map(|unit| (unit.dso, unit)).collect();
    let counts: Vec<_> = one_for_each_dso
        .values()
        .filter_map(|unit| unit.with(|_, gpu| gpu.device_count()).ok())
        .collect();
    LAUNCHED_IN.store(std::process::id(), Ordering::Relaxed);

    let mut state = STATE.write();
    for unit in &units {
        state.unread.insert((unit.id, device));
        if state.pinned.insert((unit.id, device)) {
            pinned::give_addresses(unit, device);
        }
    }
    let unwatched: Vec<_> =
        one_for_each_dso.into_keys().filter(|&dso| state.watched.insert(dso)).collect();
    for &dso in &unwatched {
        dso.at_close(move || closing(dso));
    }
    if !unwatched.is_empty() && Dso::own().is_main_program() {
        Dso::own().at_close(|| last_read::run(Point::Exit, |_, _| true));
    }

    let every_device = counts.first().filter(|&&count| count < 63).map(|&count| bit(count) - 1);
    let bits = ready(language).load(Ordering::Relaxed) | bit(device);
    ready(language)
        .store(if Some(bits) == every_device { u64::MAX } else { bits }, Ordering::SeqCst);
    if CLEARINGS.load(Ordering::SeqCst) != clearings {
        units_changed();
    }
}

/// Sends the next launch on each device the slow way.
pub fn units_changed() {
    CLEARINGS.fetch_add(1, Ordering::SeqCst);
    READY.iter().for_each(|ready| ready.store(0, Ordering::SeqCst));
}

fn closing(dso: Dso) {
    if is_forked_child() {
        return;
    }
    let point = if dso.is_main_program() { Point::Exit } else { Point::Unload };
    last_read::run(point, |unit, _| unit.dso == dso);
    let mut state = STATE.write();
    state.watched.remove(&dso);
    // The library's memory is about to go. The program's stays pinned to the end.
    for unit in registry::units().iter().filter(|unit| unit.dso == dso && point == Point::Unload) {
        if take_devices(&mut state.pinned, unit) > 0 {
            pinned::release(unit);
        }
    }
    units_changed();
}

fn take_devices(set: &mut BTreeSet<(u32, i32)>, unit: &Unit) -> usize {
    set.extract_if((unit.id, i32::MIN)..=(unit.id, i32::MAX), |_| true).count()
}

pub fn before_reset(language: Language, device: i32) {
    last_read::run(Point::Reset, |unit, used| unit.language() == language && used == device);
}

pub fn after_reset(language: Language, device: i32) {
    *RESETS.write().entry((language, device)).or_default() += 1;
    // The context that is gone may be the one that pinned the memory for all devices.
    STATE.write().pinned.clear();
    units_changed();
}

pub fn resets(language: Language, device: i32) -> u32 {
    RESETS.read().get(&(language, device)).copied().unwrap_or(0)
}

/// For each device, the units that `wanted` picks among those with launches since their last read.
pub fn unread(wanted: impl Fn(&Unit, i32) -> bool) -> BTreeMap<(Language, i32), Vec<Arc<Unit>>> {
    let (units, state) = (registry::units(), STATE.read());
    let mut unread = BTreeMap::<_, Vec<_>>::new();
    for unit in units {
        for &(_, device) in state.unread.range((unit.id, i32::MIN)..=(unit.id, i32::MAX)) {
            if wanted(&unit, device) {
                unread.entry((unit.language(), device)).or_default().push(unit.clone());
            }
        }
    }
    unread
}

/// Keeps only the units that no other thread has read meanwhile.
pub fn mark_read(units: &mut Vec<Arc<Unit>>, device: i32) {
    let mut state = STATE.write();
    units.retain(|unit| state.unread.remove(&(unit.id, device)));
    units_changed();
}

pub fn forget(unit: &Unit, with_library: bool) {
    let mut state = STATE.write();
    take_devices(&mut state.unread, unit);
    take_devices(&mut state.pinned, unit);
    if with_library {
        *state = State::new();
        *RESETS.write() = BTreeMap::new();
    }
}

/// Launches a kernel of ours, which must not count as the program's use of a device.
pub fn unnoticed<T>(launch: impl FnOnce() -> T) -> T {
    let was_ours = IS_OURS.replace(true);
    let outcome = launch();
    IS_OURS.set(was_ours);
    outcome
}

/// Such a child must take no lock: another thread may have held it at the fork.
pub fn is_forked_child() -> bool {
    ![0, std::process::id()].contains(&LAUNCHED_IN.load(Ordering::Relaxed))
}
