//! Every interleaving of a few threads through the real ledger, under loom.

use std::time::Duration;

use devshadow_formats::manifest::Language;
use loom::sync::atomic::Ordering::SeqCst;
use loom::sync::atomic::{AtomicBool, AtomicU64};
use loom::sync::{Arc, Mutex};
use loom::thread;

use super::*;
use crate::gpu::Context;

const KEY: Key = 7;
const FOR_EVER: Duration = Duration::from_secs(3600);
const PLACE: Place =
    Place { context: Context { language: Language::Cuda, device: 0, own: None }, identity: None };

/// The ledger, and a GPU with one counter.
struct World {
    ledger: Mutex<Ledger<UnitId>>,
    ready: AtomicU64,
    /// A bit for each unit that the context has been prepared for.
    prepared: AtomicU64,
    counter: AtomicU64,
    /// The counter as the dump has it for each life.
    dump: [AtomicU64; 2],
    /// What the scenario forbids to happen at the same time as something else.
    flag: AtomicBool,
}

loom::thread_local!(static MARK: u8 = 0);

impl Owner for World {
    type Unit = UnitId;

    fn with<T>(&self, change: impl FnOnce(&mut Ledger<UnitId>) -> T) -> T {
        let mut ledger = self.ledger.lock().unwrap();
        let outcome = change(&mut ledger);
        self.ready.store(ledger.ready().first().copied().unwrap_or(0), SeqCst);
        outcome
    }

    fn is_ready(&self, key: Key) -> bool {
        self.ready.load(SeqCst) == key
    }

    fn thread(&self) -> usize {
        MARK.with(|mark| std::ptr::from_ref(mark) as usize)
    }

    fn pause(&self) {
        thread::yield_now();
    }
}

impl World {
    fn load(&self) -> UnitId {
        self.with(|ledger| ledger.add(Language::Cuda, None, |id| id))
    }

    fn run_kernel_of(&self, unit: UnitId) {
        if !self.is_ready(KEY) {
            self.launch(PLACE, Some(KEY), |units, _| {
                units.iter().for_each(|unit| _ = self.prepared.fetch_or(1 << unit, SeqCst));
            });
        }
        assert!(self.prepared.fetch_or(0, SeqCst) & 1 << unit != 0, "it was not prepared");
        self.counter.fetch_add(1, SeqCst);
    }

    /// Returns how many units were read.
    fn last_read(&self, scope: &Scope, is_final: bool) -> usize {
        let read = |claim: Claim<UnitId>| {
            if !claim.units.is_empty() {
                self.dump[claim.life as usize].swap(self.counter.fetch_add(0, SeqCst), SeqCst);
            }
            claim.units.len()
        };
        let due = self.with(|ledger| ledger.due(scope));
        due.iter()
            .map(|(place, _)| self.claim(*place, scope, is_final, FOR_EVER, read).unwrap())
            .sum()
    }

    fn total(&self) -> u64 {
        self.dump.iter().map(|reading| reading.load(SeqCst)).sum()
    }
}

/// Unit 1 is loaded. After `start`, runs `one` beside `other`, then `end`.
fn race(start: fn(&World), one: fn(&World), other: fn(&World), end: fn(&World)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(4);
    model.check(move || {
        let world = Arc::new(World {
            ledger: Mutex::new(Ledger::new()),
            ready: AtomicU64::new(0),
            prepared: AtomicU64::new(0),
            counter: AtomicU64::new(0),
            dump: [0, 0].map(AtomicU64::new),
            flag: AtomicBool::new(false),
        });
        world.load();
        start(&world);
        let shared = world.clone();
        let second = thread::spawn(move || other(&shared));
        one(&world);
        second.join().unwrap();
        end(&world);
    });
}

fn nothing(_: &World) {}

fn kernel(world: &World) {
    world.run_kernel_of(1);
}

fn flush(world: &World) {
    world.last_read(&Scope::All, false);
}

fn exit_with<const TOTAL: u64>(world: &World) {
    world.last_read(&Scope::All, true);
    assert_eq!(world.total(), TOTAL);
}

#[test]
fn no_kernel_starts_before_its_unit_is_prepared() {
    race(nothing, kernel, kernel, exit_with::<2>);
    race(nothing, kernel, |world| world.run_kernel_of(world.load()), exit_with::<2>);
}

#[test]
fn a_launch_beside_a_flush_is_read_at_exit() {
    race(kernel, kernel, flush, exit_with::<2>);
}

#[test]
fn a_flush_never_puts_a_reset_value_in_place_of_a_reading() {
    let reset = |world: &World| {
        world.last_read(&Scope::All, true);
        world.counter.swap(0, SeqCst);
        world.with(|ledger| ledger.end(PLACE.context));
        kernel(world);
    };
    race(kernel, reset, flush, exit_with::<2>);
}

#[test]
fn a_slow_launch_does_not_hide_a_later_one_from_the_next_last_read() {
    let read = |world: &World| _ = world.last_read(&Scope::All, true);
    race(nothing, kernel, read, |world| {
        kernel(world);
        exit_with::<2>(world);
    });
}

#[test]
fn a_unit_is_not_unloaded_under_its_user() {
    let user = |world: &World| _ = world.lease(1, || assert!(!world.flag.fetch_or(false, SeqCst)));
    let unload = |world: &World| {
        assert!(world.retire(1, FOR_EVER));
        world.flag.swap(true, SeqCst);
        world.with(|ledger| ledger.remove(1));
    };
    race(nothing, user, unload, nothing);
}

#[test]
fn a_closing_unit_is_read_once_whatever_others_launch_and_again_after_its_own_launch() {
    let start = |world: &World| world.run_kernel_of(world.load());
    let close = |world: &World| {
        let scope = Scope::Units(vec![2]);
        world.with(|ledger| ledger.close(&[2], world.thread()));
        assert_eq!([world.last_read(&scope, true), world.last_read(&scope, true)], [1, 0]);
        world.run_kernel_of(2);
        assert_eq!(world.last_read(&scope, true), 1);
    };
    race(start, close, kernel, nothing);
}

#[test]
fn no_capture_overlaps_a_call_that_would_break_it() {
    let capture = |world: &World| {
        world.start_capture(1, FOR_EVER);
        world.flag.swap(true, SeqCst);
        world.flag.swap(false, SeqCst);
        world.with(|ledger| ledger.end_capture(1));
    };
    let wait = |world: &World| {
        world
            .quietly(FOR_EVER, |is_quiet| assert!(is_quiet && !world.flag.fetch_or(false, SeqCst)));
    };
    race(nothing, capture, wait, nothing);
}
