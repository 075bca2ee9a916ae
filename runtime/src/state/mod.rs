//! Everything that changes, behind the library's one lock. [`crate::lifecycle`] has the rules.

pub mod settings;
pub mod streams;
mod unit;

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use self::streams::{LaunchReadings, StreamNotes};
pub use self::unit::{Located, Names, Origin, Unit};
use crate::gpu::Context;
use crate::lifecycle::{Key, Ledger, Owner, UnitId};
use crate::sys::callback::Callback;
use crate::sys::error::{Error, Result, Status};
use crate::sys::gpu::Image;
use crate::sys::lock::Lock;
use crate::sys::process::{self, Dso};
use crate::sys::thread;
use crate::sys::{Address, fatal};

pub struct State {
    pub ledger: Ledger<Arc<Unit>>,
    pub notes: Notes,
}

/// What several modules share. Each entry is changed in one step, so it needs no rules.
pub struct Notes {
    pub callbacks: Vec<Callback>,
    /// The symbols that relocatable units share; the first unit to bring one lists it.
    pub linked: BTreeSet<(Dso, String)>,
    pub images: BTreeMap<Image, Vec<UnitId>>,
    /// Those with an exit handler still to run.
    pub watched: BTreeSet<Dso>,
    /// Where each unit's memory has been pinned.
    pub pinned: BTreeSet<(UnitId, Context)>,
    /// Snapshots' buffers, kept because freeing one waits for every kernel.
    pub spare: Vec<Buffer>,
    /// For each language, whether a project's own `--wrap` hides some launches.
    pub has_hidden_launches: [bool; 2],
    /// The CUDA runtime loads its images through functions that `devshadow run` sees.
    pub sees_runtime_loads: bool,
    /// Something has asked for variables, so no further unit is left dormant.
    pub is_awake: bool,
    pub dormant: BTreeSet<UnitId>,
    pub exit: Option<Exit>,
    pub dump: Option<DumpNotes>,
    /// What the environment said when the last unit was loaded.
    pub wants_trace: bool,
    pub wants_each_launch: bool,
    pub streams: StreamNotes,
    pub launch_readings: LaunchReadings,
    /// What one module or tool alone remembers, found by its type.
    own: Vec<Box<dyn Any + Send>>,
}

#[derive(Clone, Copy)]
pub struct Buffer {
    pub context: Context,
    /// A reset frees it.
    pub resets: u32,
    pub start: Address,
    pub size: usize,
}

/// The process has begun to exit.
#[derive(Clone, Copy)]
pub struct Exit {
    pub thread: usize,
    /// How many last reads it has had.
    pub rounds: u32,
    /// The timeout has passed once, and is not waited for again.
    pub has_timed_out: bool,
}

#[derive(Clone)]
pub struct DumpNotes {
    /// Where a relative path starts, whatever the program does later.
    pub folder: PathBuf,
    /// Also tells this copy of the library's readings from another's.
    pub loaded_at: SystemTime,
    /// The file's size when it last had no replaced readings to speak of.
    pub tidy_size: Option<u64>,
}

impl Notes {
    pub const fn new() -> Self {
        Self {
            callbacks: Vec::new(),
            linked: BTreeSet::new(),
            images: BTreeMap::new(),
            watched: BTreeSet::new(),
            pinned: BTreeSet::new(),
            spare: Vec::new(),
            has_hidden_launches: [false; 2],
            sees_runtime_loads: false,
            is_awake: false,
            dormant: BTreeSet::new(),
            exit: None,
            dump: None,
            wants_trace: false,
            wants_each_launch: false,
            streams: StreamNotes::new(),
            launch_readings: LaunchReadings::new(),
            own: Vec::new(),
        }
    }

    pub fn wants_records(&self) -> bool {
        self.wants_trace || self.callbacks.iter().any(Callback::is_for_records)
    }

    fn wants_launches(&self) -> bool {
        self.wants_records()
            || self.wants_each_launch
            || self.callbacks.iter().any(Callback::is_for_launches)
    }
}

static STATE: Lock<State> = Lock::new(State { ledger: Ledger::new(), notes: Notes::new() });

// Copies for launches and waits, which take no lock. They are written only under it.
static READY: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];
static HAS_UNITS: AtomicBool = AtomicBool::new(false);
static IS_FULLY_AWAKE: AtomicBool = AtomicBool::new(false);
static WANTS_LAUNCHES: AtomicBool = AtomicBool::new(false);

/// The process that launched. After a fork the child cannot use the GPU.
static LAUNCHED_IN: AtomicU32 = AtomicU32::new(0);

pub fn with<T>(change: impl FnOnce(&mut State) -> T) -> T {
    STATE.with(|state| {
        let outcome = change(state);
        let keys = state.ledger.ready().iter().copied().chain([0]);
        READY.iter().zip(keys).for_each(|(slot, key)| slot.store(key, Ordering::Release));
        HAS_UNITS.store(!state.ledger.is_empty(), Ordering::Release);
        let is_fully_awake = state.notes.is_awake && state.notes.dormant.is_empty();
        IS_FULLY_AWAKE.store(is_fully_awake, Ordering::Release);
        WANTS_LAUNCHES.store(state.notes.wants_launches(), Ordering::Release);
        outcome
    })
}

/// Changes the one value of type `T`, under the same lock. Its owner keeps the type private.
pub fn with_own<T: Any + Send + Default, R>(change: impl FnOnce(&mut T) -> R) -> R {
    STATE.with(|state| {
        let own = &mut state.notes.own;
        if !own.iter().any(|it| it.is::<T>()) {
            own.push(Box::<T>::default());
        }
        change(own.iter_mut().find_map(|it| it.downcast_mut()).expect("it was just added"))
    })
}

/// A constructor calls this once.
pub fn survive_forks() {
    extern "C" fn before() {
        STATE.before_fork();
    }
    extern "C" fn in_parent() {
        STATE.after_fork();
    }
    extern "C" fn in_child() {
        STATE.after_fork();
        fatal::forget();
        with(|state| state.ledger.forget_leases());
    }
    process::around_fork(before, in_parent, in_child);
}

pub struct Shared;

impl Owner for Shared {
    type Unit = Arc<Unit>;

    fn with<T>(&self, change: impl FnOnce(&mut Ledger<Arc<Unit>>) -> T) -> T {
        with(|state| change(&mut state.ledger))
    }

    fn is_ready(&self, key: Key) -> bool {
        let keys = READY.iter().map(|slot| slot.load(Ordering::Acquire));
        keys.take_while(|&ready| ready != 0).any(|ready| ready == key)
    }

    fn thread(&self) -> usize {
        thread::id()
    }

    fn pause(&self) {
        std::thread::sleep(Duration::from_micros(100));
    }
}

pub fn has_units() -> bool {
    HAS_UNITS.load(Ordering::Acquire)
}

/// No unit is dormant, and no new one would be.
pub fn is_fully_awake() -> bool {
    IS_FULLY_AWAKE.load(Ordering::Acquire)
}

/// Whether anyone cares for each launch, and not just the first.
pub fn wants_launches() -> bool {
    WANTS_LAUNCHES.load(Ordering::Acquire)
}

/// Notes what the environment asks for, and where the program started, before it can change its folder.
pub fn note_settings() {
    let (trace, each_launch) = (settings::trace_pattern().is_some(), settings::wants_each_launch());
    let folder = std::env::current_dir().unwrap_or_default();
    let dump = DumpNotes { folder, loaded_at: SystemTime::now(), tidy_size: None };
    with(|State { notes, .. }| {
        notes.dump.get_or_insert(dump);
        (notes.wants_trace, notes.wants_each_launch) = (trace, each_launch);
    });
}

/// The folder that the program started in.
pub fn starting_folder() -> PathBuf {
    let known = with(|state| state.notes.dump.as_ref().map(|it| it.folder.clone()));
    known.unwrap_or_else(|| std::env::current_dir().unwrap_or_default())
}

pub fn note_launch() {
    LAUNCHED_IN.store(std::process::id(), Ordering::Relaxed);
}

pub fn has_launched() -> bool {
    LAUNCHED_IN.load(Ordering::Relaxed) == std::process::id()
}

/// Such a child has no GPU, and none of the library's threads.
pub fn is_forked_child() -> bool {
    LAUNCHED_IN.load(Ordering::Relaxed) != 0 && !has_launched()
}

pub fn units() -> Vec<Arc<Unit>> {
    with(|state| state.ledger.units().cloned().collect())
}

pub fn variables() -> Vec<Located> {
    units().iter().flat_map(Unit::variables).collect()
}

pub fn locate(handle: u64) -> Result<Located> {
    let (id, index) = ((handle >> 32) as UnitId, handle as u32 as usize);
    let unit = with(|state| state.ledger.unit(id).cloned());
    let unit = unit.filter(|unit| index < unit.manifest.variables.len()).ok_or_else(|| {
        let why = "this handle names no variable; its library may have been unloaded";
        Error::new(Status::NotFound, why)
    })?;
    Ok(Located { unit, index })
}
