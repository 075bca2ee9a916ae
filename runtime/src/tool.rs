//! The seam between the library and its built-in tools.
//!
//! A tool's device pass adds variables that have *roles*. The library calls the tool for the units
//! that have them, and keeps the tool's state in [`state::with_own`](crate::state::with_own).

use std::ffi::CString;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use devshadow_formats::abi::Status;
use devshadow_formats::environment::Sighting;
use devshadow_formats::finding::Finding;
use devshadow_formats::manifest::Manifest;

use crate::gpu::{Context, Mapped};
use crate::reach::route::Route;
use crate::state::Unit;
use crate::sys::error::{Result, say};
use crate::sys::gpu::{Image, Stream};
use crate::sys::nvrtc::{Compiler, Request};
use crate::sys::{Address, process};

pub trait Tool: Sync {
    /// As its findings give it.
    fn name(&self) -> &'static str;

    /// The tool serves each unit that has a variable with one of these roles.
    fn roles(&self) -> &'static [&'static str];

    /// Runs before `main` in each process that `devshadow run` has started.
    fn start(&self) {}

    /// NVRTC has just compiled `program`. `is_direct` says that the main program has asked for it.
    fn after_nvrtc(&self, _: Compiler, _program: usize, _: &Request, _is_direct: bool) {}

    /// The program has just loaded these bytes itself. The tool may unload them, and give the handle
    /// and the text of what it has loaded instead.
    fn replace_image(&self, _: Image, _: &[u8]) -> Option<(usize, CString)> {
        None
    }

    /// The program has loaded an image for which no host code is known. `is_wrapped` says that the
    /// CUDA runtime has loaded it, so that host code may follow. The tool may drop its variables.
    fn load_image(&self, _: &mut Manifest, _is_wrapped: bool) {}

    /// A unit that the tool serves has been loaded. The GPU may not be started yet.
    fn load(&self, _: &Unit) {}

    /// Runs on the launching thread, before the unit's first launch in a context and after each reset.
    fn connect(&self, _: &Unit, _: &Route, _: Context) -> Result {
        Ok(())
    }

    /// Runs before every launch, after [`Self::connect`]. With nothing to do it must take no lock.
    fn before_launch(&self, _: Stream) {}

    /// Who is to make the program's calls that allocate and free.
    fn follows_memory(&self) -> Option<&'static dyn Memory> {
        None
    }

    /// Who is to hear of pools' blocks, which may be declared before any unit needs them.
    fn follows_pools(&self) -> Option<&'static dyn Memory> {
        None
    }

    /// A framework's pool will declare its blocks once `follow` has been called and has returned true.
    fn offer_pool(&self, _follow: extern "C" fn() -> bool) {}

    /// Whether [`Self::after_wait`] and [`Self::before_graph`] are to be called.
    fn follows_launches(&self) -> bool {
        false
    }

    /// The program has waited for a launch. This can run every few microseconds, so it takes no [lock](crate::sys::lock).
    fn after_wait(&self) {}

    /// The program is about to launch a graph in the stream.
    fn before_graph(&self, _: Context, _: Stream) {}

    /// Whether [`Self::collect`] has results to take, which are lost if it is never called.
    fn collects(&self) -> bool {
        false
    }

    /// Takes the unit's results at a checkpoint or a last read. `life` counts the context's resets.
    /// After reading, `is_sound` tells whether no kernel can have run meanwhile.
    fn collect(&self, _: &Unit, _: Context, _life: u32, _is_sound: fn() -> bool) -> Result {
        Ok(())
    }

    /// The library has warned that some of the run's results are lost.
    fn note_loss(&self, _warning: &str) {}

    /// Whether the host knows that a finding which names this tool is no fault.
    fn is_false(&self, _: &Finding) -> bool {
        false
    }

    /// Reports a new finding whose site names this tool. The sighting has its place and its thread.
    fn report(&self, _: &Finding, _: Sighting) {}

    /// The status that the user has chosen for a process with a finding.
    fn exit_status(&self) -> Option<u8> {
        None
    }

    /// The unit is being unloaded, and its last read is over.
    fn release(&self, _: &Unit) {}

    /// The context has been reset or destroyed, and its memory is gone.
    fn end_context(&self, _: Context) {}

    /// Gives up the host memory that kernels write to in some contexts, for the library to free.
    fn take_buffers(&self, _is_theirs: &dyn Fn(Context) -> bool) -> Vec<(Context, Arc<Mapped>)> {
        Vec::new()
    }
}

/// A kind of memory, by the calls that give it.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Kind {
    Device,
    Managed,
    Pinned,
    /// Device memory that is allocated and freed in the order of a stream.
    Stream,
    /// Host memory of the program's own.
    Registered,
    /// Addresses that the program maps memory to.
    Reserved,
    /// A block that a pool has declared.
    Declared,
}

impl Kind {
    pub fn is_allocation(self) -> bool {
        [Self::Device, Self::Managed, Self::Pinned, Self::Stream].contains(&self)
    }
}

#[derive(Clone, Copy)]
pub struct Allocated {
    pub start: Address,
    /// What the program has asked for, and what it has got.
    pub size: usize,
    pub reserved: usize,
}

pub struct Caller<'a> {
    /// The stream that the call is ordered in.
    pub stream: Option<Stream>,
    /// Nothing until the thread has one, as after its first allocation.
    pub context: &'a dyn Fn() -> Option<Context>,
}

/// Makes the program's call, with the size that the function makes of the program's, if it takes one.
pub type Attempt<'a> = dyn FnMut(fn(usize) -> usize) -> std::result::Result<Allocated, Status> + 'a;

/// The program's calls that concern its memory. Each status is what the program gets.
pub trait Memory: Sync {
    fn allocate(&self, _: Kind, _: &Caller, _: &mut Attempt) -> Status;
    /// `free` makes the program's call for any address.
    fn free(
        &self,
        _: Kind,
        _: Address,
        _: &Caller,
        free: &mut dyn FnMut(Address) -> Status,
    ) -> Status;
    /// The program has got this block by a call that cannot be changed.
    fn add(&self, _: Kind, _: Allocated, _: &Caller);
    /// It has given such a block up.
    fn forget(&self, start: Address);
    /// A pool no longer has these addresses.
    fn forget_pool(&self, _: Range<Address>);
    /// The bytes that the program would have free, but for the tool.
    fn held_back(&self, _: &Caller) -> usize;
    /// The program is about to ask what one of the GPU runtime's pools holds, or to trim it.
    fn settle_pools(&self, _: &Caller);
    /// It has encoded a tensor map, through which kernels may reach these bytes.
    fn describe_tensor(&self, start: Address, size: usize);
}

pub fn all() -> impl Iterator<Item = &'static dyn Tool> {
    crate::TOOLS.iter().copied()
}

pub fn serving(unit: &Unit) -> impl Iterator<Item = &'static dyn Tool> {
    all().filter(|tool| tool.roles().iter().any(|role| unit.with_role(role).is_some()))
}

pub fn collecting(unit: &Unit) -> impl Iterator<Item = &'static dyn Tool> {
    serving(unit).filter(|tool| tool.collects())
}

/// Ends the process over an object or image of another release, whose results would be misread.
pub fn refuse_other_release(source: impl Display) -> ! {
    say(&format!(
        "devshadow: error: {source} was compiled by another release of devshadow\n  help: rebuild it\n"
    ));
    process::exit_at_once(1)
}
