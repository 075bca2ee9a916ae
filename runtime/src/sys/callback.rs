//! The tool's own functions, and the structures that they are given.

use std::ffi::{c_char, c_int};

use devshadow_formats::dump::stream::Moment;

use super::gpu::Stream;

/// `devshadow_variable`.
#[repr(C)]
pub struct Described {
    pub handle: u64,
    pub name: *const c_char,
    pub symbol: *const c_char,
    pub unit: *const c_char,
    pub size: usize,
    pub kind: c_int,
}

/// `devshadow_launch`.
#[repr(C)]
pub struct LaunchInfo {
    pub number: u64,
    pub kernel: *const c_char,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub stream: Stream,
    pub device: c_int,
    pub is_captured: c_int,
    pub is_replay: c_int,
    pub status: c_int,
}

/// `devshadow_phase`.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Phase {
    Before,
    After,
}

/// `devshadow_batch`.
#[repr(C)]
pub struct BatchInfo {
    pub stream: *const c_char,
    pub unit: *const c_char,
    pub records: *const u8,
    pub count: usize,
    pub record_size: usize,
    pub launch: u64,
    pub lost: u64,
    pub device: c_int,
    pub reader: c_int,
}

pub type OnLaunch = unsafe extern "C" fn(Phase, &LaunchInfo, usize);
pub type OnRecords = unsafe extern "C" fn(&BatchInfo, usize);
pub type LastRead = unsafe extern "C" fn(c_int, c_int, usize);
pub type Checkpoint = unsafe extern "C" fn(c_int, usize);
pub type UnitLoaded = unsafe extern "C" fn(*const Described, usize, usize);

/// A function and the pointer to give it, which the tool has not taken back.
#[derive(Clone, Copy)]
pub enum Callback {
    LastRead(LastRead, usize),
    Checkpoint(Checkpoint, usize),
    UnitLoaded(UnitLoaded, usize),
    Launch(OnLaunch, usize),
    Records(OnRecords, usize),
}

impl Callback {
    pub fn is_for_last_read(&self) -> bool {
        matches!(self, Self::LastRead(..))
    }

    pub fn is_for_checkpoints(&self) -> bool {
        matches!(self, Self::Checkpoint(..))
    }

    pub fn is_for_units(&self) -> bool {
        matches!(self, Self::UnitLoaded(..))
    }

    pub fn is_for_launches(&self) -> bool {
        matches!(self, Self::Launch(..))
    }

    pub fn is_for_records(&self) -> bool {
        matches!(self, Self::Records(..))
    }

    pub fn tell_of_last_read(self, moment: Moment, device: i32) {
        if let Self::LastRead(function, user) = self {
            // SAFETY: the tool gave us both.
            unsafe { function(moment as c_int, device, user) }
        }
    }

    pub fn tell_of_checkpoint(self, device: i32) {
        if let Self::Checkpoint(function, user) = self {
            // SAFETY: as above.
            unsafe { function(device, user) }
        }
    }

    pub fn tell_of_unit(self, variables: &[Described]) {
        if let Self::UnitLoaded(function, user) = self {
            // SAFETY: as above.
            unsafe { function(variables.as_ptr(), variables.len(), user) }
        }
    }

    pub fn tell_of_launch(self, phase: Phase, launch: &LaunchInfo) {
        if let Self::Launch(function, user) = self {
            // SAFETY: as above.
            unsafe { function(phase, launch, user) }
        }
    }

    pub fn tell_of_records(self, batch: &BatchInfo) {
        if let Self::Records(function, user) = self {
            // SAFETY: as above.
            unsafe { function(batch, user) }
        }
    }

    fn identity(self) -> (u8, usize, usize) {
        match self {
            Self::LastRead(function, user) => (0, function as usize, user),
            Self::UnitLoaded(function, user) => (1, function as usize, user),
            Self::Launch(function, user) => (2, function as usize, user),
            Self::Records(function, user) => (3, function as usize, user),
            Self::Checkpoint(function, user) => (4, function as usize, user),
        }
    }
}

impl PartialEq for Callback {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}
