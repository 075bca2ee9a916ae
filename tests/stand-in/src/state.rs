//! What the runtime remembers, and what every call goes through.

use std::cell::{Cell, UnsafeCell};
use std::collections::{BTreeMap, BTreeSet};
use std::env;

use devshadow_formats::Name;

use crate::context::{Context, Launch};
use crate::image::Image;
use crate::status::*;

thread_local! {
    /// HIP's current device, and CUDA's while there is no context.
    pub static DEVICE: Cell<i32> = const { Cell::new(0) };
    /// CUDA's contexts, the current one first.
    pub static STACK: Cell<[usize; 8]> = const { Cell::new([0; 8]) };
}

#[derive(Clone)]
pub struct Registered {
    pub handle: usize,
    pub name: Name,
}

#[derive(Default)]
pub struct State {
    /// By handle, with the address of each one's wrapper if a compiler registered it.
    pub images: BTreeMap<usize, (usize, Image)>,
    /// The registered images that the CUDA runtime has handed to the driver.
    pub loaded: BTreeSet<usize>,
    /// The context of each image that is a module.
    pub homes: BTreeMap<usize, usize>,
    pub handles_made: usize,
    /// Variables and kernels, by their host address or the driver's handle.
    pub symbols: BTreeMap<usize, Registered>,
    pub c_names: BTreeMap<Name, std::ffi::CString>,
    /// By the address of the host's pointer, with HIP's allocation.
    pub managed: BTreeMap<usize, (Registered, Vec<u8>)>,
    pub contexts: BTreeMap<usize, Context>,
    pub retained: BTreeMap<i32, u32>,
    pub graphs: Vec<Vec<Launch>>,
    /// Whether each has completed.
    pub events: BTreeMap<usize, bool>,
    pub devices: i32,
    /// Of the call that is being made.
    pub is_hip: bool,
    started_in: Option<u32>,
    unloading: bool,
    calls: u32,
}

/// A pthread mutex, because ThreadSanitizer cannot see Rust's.
struct Shared(UnsafeCell<libc::pthread_mutex_t>, UnsafeCell<Option<State>>);

unsafe impl Sync for Shared {}

static SHARED: Shared =
    Shared(UnsafeCell::new(libc::PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP), UnsafeCell::new(None));

/// As with the real ones, a signal handler that interrupts a call can still exit.
pub fn with_state<T>(work: impl FnOnce(&mut State) -> T) -> T {
    unsafe {
        libc::pthread_mutex_lock(SHARED.0.get());
        let result = work((*SHARED.1.get()).get_or_insert_default());
        libc::pthread_mutex_unlock(SHARED.0.get());
        result
    }
}

pub fn trace(event: std::fmt::Arguments) {
    if env::var_os("STAND_IN_TRACE").is_some() {
        eprintln!("stand-in: {event}");
    }
}

/// One call of any of the APIs. Those with a name can be made to fail.
pub fn call<T>(
    is_hip: bool,
    name: &str,
    work: impl FnOnce(&mut State) -> Outcome<T>,
) -> Outcome<T> {
    let outcome = with_state(|state| {
        state.is_hip = is_hip;
        state.admit(name).and_then(|()| work(state))
    });
    while outcome.as_ref().is_err_and(|&status| status == WAITS_FOR_EVER) {
        unsafe { libc::pause() };
    }
    outcome
}

pub fn primary(device: i32) -> usize {
    0x1000 + device as usize
}

pub fn set_current(context: usize) {
    let mut stack = STACK.get();
    stack[0] = context;
    STACK.set(stack);
}

impl State {
    pub fn start(&mut self) {
        // From here on, handlers that were installed earlier find the runtime gone.
        extern "C" fn unload() {
            with_state(|state| {
                state.unloading = true;
                let allocations: usize =
                    state.contexts.values().map(|it| it.allocations.len()).sum();
                trace(format_args!(
                    "exit after {} calls with {allocations} allocations",
                    state.calls
                ));
            });
        }
        if self.started_in.is_none() {
            trace(format_args!("driver started"));
            self.started_in = Some(std::process::id());
            let hidden = env::var("CUDA_VISIBLE_DEVICES").is_ok_and(|list| list.is_empty());
            let count = env::var("STAND_IN_DEVICES").map_or(1, |count| count.parse().unwrap());
            self.devices = if hidden { 0 } else { count };
            unsafe { libc::atexit(unload) };
        }
    }

    fn admit(&mut self, name: &str) -> Outcome {
        self.calls += u32::from(!name.is_empty());
        match env::var("STAND_IN_FAIL") {
            _ if self.started_in != Some(std::process::id()) => Err(NOT_INITIALIZED),
            _ if self.unloading => Err(UNLOADING),
            _ if self.devices == 0 => Err(NO_DEVICE),
            Ok(chosen)
                if !name.is_empty() && [name, &self.calls.to_string()].contains(&&*chosen) =>
            {
                trace(format_args!("failing {name}"));
                Err(INJECTED)
            }
            _ => Ok(()),
        }
    }

    pub fn new_handle(&mut self) -> usize {
        self.handles_made += 1;
        0x10000 + self.handles_made
    }

    pub fn check_device(&self, device: i32) -> Outcome<i32> {
        (0..self.devices).contains(&device).then_some(device).ok_or(INVALID_DEVICE)
    }

    pub fn make_context(&mut self, handle: usize, device: i32) {
        let id = self.new_handle() as u64;
        self.contexts.entry(handle).or_insert_with(|| {
            trace(format_args!("context on device {device}"));
            Context { id, device, stack_limit: 1024, ..Context::default() }
        });
    }

    /// CUDA's variables go back to their first values. HIP's code objects stay as they are.
    pub fn end_context(&mut self, handle: usize) {
        self.contexts.remove(&handle);
        if !self.is_hip {
            self.images.values().for_each(|(_, image)| image.reset(handle));
            self.homes.values_mut().filter(|home| **home == handle).for_each(|home| *home = 0);
        }
    }

    pub fn current(&mut self) -> usize {
        if !self.is_hip {
            return STACK.get()[0];
        }
        self.make_context(primary(DEVICE.get()), DEVICE.get());
        primary(DEVICE.get())
    }

    /// The context that work in a stream runs in.
    pub fn owner(&mut self, stream: usize) -> usize {
        let owner = self.contexts.iter().find(|(_, context)| context.streams.contains_key(&stream));
        owner.map(|(&handle, _)| handle).unwrap_or_else(|| self.current())
    }

    pub fn context_at(&mut self, handle: usize) -> Outcome<&mut Context> {
        let missing = if handle == 0 { INVALID_CONTEXT } else { CONTEXT_DESTROYED };
        self.contexts.get_mut(&handle).ok_or(missing)
    }

    pub fn context_of(&mut self, stream: usize) -> Outcome<&mut Context> {
        let handle = self.owner(stream);
        let context = self.context_at(handle)?;
        if context.faulted { Err(LAUNCH_FAILED) } else { Ok(context) }
    }

    pub fn context(&mut self) -> Outcome<&mut Context> {
        self.context_of(0)
    }
}
