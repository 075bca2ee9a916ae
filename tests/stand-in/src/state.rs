//! What the runtime remembers, and what every call goes through.

use std::cell::{Cell, UnsafeCell};
use std::collections::{BTreeMap, BTreeSet};
use std::env;

use devshadow_formats::Name;
use devshadow_formats::manifest::Language;

use crate::image::Image;

pub type Outcome<T = ()> = Result<T, i32>;

pub const INVALID_VALUE: i32 = 1;
pub const NOT_INITIALIZED: i32 = 3;
pub const UNLOADING: i32 = 4;
pub const INVALID_SYMBOL: i32 = 13;
pub const INVALID_FUNCTION: i32 = 98;
pub const NO_DEVICE: i32 = 100;
pub const INVALID_DEVICE: i32 = 101;
pub const ALREADY_PINNED: i32 = 712;
pub const LAUNCH_FAILED: i32 = 719;
pub const ILLEGAL_IN_CAPTURE: i32 = 900;
pub const INJECTED: i32 = 999;

thread_local! {
    pub static DEVICE: Cell<i32> = const { Cell::new(0) };
    pub static LAST_ERROR: Cell<i32> = const { Cell::new(0) };
    pub static CAPTURE_MODE: Cell<i32> = const { Cell::new(0) };
}

#[derive(Clone)]
pub struct Registered {
    pub handle: usize,
    pub name: Name,
}

#[derive(Clone)]
pub struct Launch {
    pub kernel: usize,
    pub blocks: u32,
    pub threads: u32,
}

#[derive(Default)]
pub struct Context {
    pub faulted: bool,
    pub allocations: BTreeMap<usize, Vec<u64>>,
    pub pinned: BTreeSet<usize>,
}

#[derive(Default)]
pub struct State {
    /// By handle, with the address of each one's container.
    pub images: BTreeMap<usize, (usize, Image)>,
    pub handles_made: usize,
    /// Variables and kernels, by their host address.
    pub symbols: BTreeMap<usize, Registered>,
    /// By the address of the host's pointer, with HIP's allocation.
    pub managed: BTreeMap<usize, (Registered, Vec<u8>)>,
    pub contexts: BTreeMap<i32, Context>,
    /// What a stream capture in progress has recorded.
    pub capture: Option<Vec<Launch>>,
    pub graphs: Vec<Vec<Launch>>,
    pub devices: i32,
    started_in: Option<u32>,
    unloading: bool,
    calls: u32,
}

/// A pthread mutex, because ThreadSanitizer cannot see Rust's.
struct Shared(UnsafeCell<libc::pthread_mutex_t>, UnsafeCell<Option<State>>);

unsafe impl Sync for Shared {}

static SHARED: Shared =
    Shared(UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER), UnsafeCell::new(None));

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

/// One call of the public API.
pub fn call(language: Language, name: &str, work: impl FnOnce(&mut State) -> Outcome) -> i32 {
    let status =
        with_state(|state| state.admit(name).and_then(|()| work(state))).err().unwrap_or(0);
    // HIP's last error is that of the last call, even one that succeeded.
    if status != 0 || language == Language::Hip {
        LAST_ERROR.set(status);
    }
    status
}

impl State {
    fn admit(&mut self, name: &str) -> Outcome {
        // From here on, handlers that were installed earlier find the runtime gone.
        extern "C" fn unload() {
            with_state(|state| {
                state.unloading = true;
                let allocations: usize =
                    state.contexts.values().map(|context| context.allocations.len()).sum();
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
            self.devices = if hidden {
                0
            } else {
                env::var("STAND_IN_DEVICES").map_or(1, |count| count.parse().unwrap())
            };
            unsafe { libc::atexit(unload) };
        }
        self.calls += 1;
        match env::var("STAND_IN_FAIL") {
            _ if self.started_in != Some(std::process::id()) => Err(NOT_INITIALIZED),
            _ if self.unloading => Err(UNLOADING),
            _ if self.devices == 0 => Err(NO_DEVICE),
            Ok(chosen) if chosen == name || chosen == self.calls.to_string() => {
                trace(format_args!("failing {name}"));
                Err(INJECTED)
            }
            _ => Ok(()),
        }
    }

    /// The current device's context, made at its first use.
    pub fn context(&mut self) -> Outcome<&mut Context> {
        let context = self.contexts.entry(DEVICE.get()).or_insert_with(|| {
            trace(format_args!("context on device {}", DEVICE.get()));
            Context::default()
        });
        if context.faulted { Err(LAUNCH_FAILED) } else { Ok(context) }
    }

    /// The context, for a call that would break a stream capture.
    pub fn context_outside_capture(&mut self) -> Outcome<&mut Context> {
        const RELAXED: i32 = 2;
        if self.capture.is_some() && CAPTURE_MODE.get() != RELAXED {
            return Err(ILLEGAL_IN_CAPTURE);
        }
        self.context()
    }

    pub fn image(&mut self, handle: usize) -> &mut Image {
        &mut self.images.get_mut(&handle).expect("the handle is registered").1
    }

    /// A registered variable's address on the current device, and its size.
    pub fn resolve(&mut self, language: Language, shadow: usize) -> Outcome<(usize, usize)> {
        self.context()?;
        self.fill_managed_slots();
        let is_value = |(slot, _): &(&usize, _)| unsafe { *(**slot as *const usize) } == shadow;
        if let Some((_, (Registered { handle, name }, _))) = self.managed.iter().find(is_value) {
            let name = name.with_suffix(if language == Language::Hip { ".managed" } else { "" });
            return Ok((shadow, self.images[handle].1.variables[&name].size as usize));
        }
        let Registered { handle, name } = self.symbols.get(&shadow).ok_or(INVALID_SYMBOL)?.clone();
        let image = self.image(handle);
        let size = match image.variables.get(&name).filter(|symbol| symbol.reachable) {
            Some(symbol) => symbol.size as usize,
            None if language == Language::Cuda => return Err(INVALID_SYMBOL),
            None => panic!("HIP aborts here: the image has no `{name}`"),
        };
        Ok((image.on(DEVICE.get()).address(&name).ok_or(INVALID_SYMBOL)?, size))
    }

    /// CUDA tells the host where a managed variable is; HIP tells the device.
    fn fill_managed_slots(&mut self) {
        for (&slot, (Registered { handle, name }, allocation)) in &self.managed {
            let image = &mut self.images.get_mut(handle).unwrap().1;
            assert!(
                !allocation.is_empty() || image.variables[name].managed,
                "`{name}` is not managed in the image"
            );
            let (slot, symbol) =
                (slot as *mut usize, image.on(DEVICE.get()).address(name).unwrap());
            unsafe {
                if allocation.is_empty() { *slot = symbol } else { *(symbol as *mut usize) = *slot }
            }
        }
    }

    pub fn launch(&mut self, launch: &Launch, arguments: *mut *mut std::ffi::c_void) -> Outcome {
        self.context()?;
        let Registered { handle, name } =
            self.symbols.get(&launch.kernel).ok_or(INVALID_FUNCTION)?.clone();
        if !self.image(handle).kernels.contains(&name) {
            return Err(INVALID_FUNCTION);
        }
        if let Some(capture) = &mut self.capture {
            capture.push(launch.clone());
            return Ok(());
        }
        self.fill_managed_slots();
        let finished = self.image(handle).on(DEVICE.get()).run(
            &name,
            arguments,
            launch.blocks,
            launch.threads,
        );
        self.context()?.faulted = !finished;
        Ok(())
    }

    /// Whether a range lies within one allocation or variable: real copies cannot span two.
    pub fn is_device_memory(&self, start: usize, size: usize) -> bool {
        let within = |base: usize, length: usize| base <= start && start + size <= base + length;
        let mut allocations =
            self.contexts.get(&DEVICE.get()).into_iter().flat_map(|context| &context.allocations);
        allocations.any(|(&base, words)| within(base, words.len() * 8))
            || self.managed.values().any(|(_, bytes)| within(bytes.as_ptr() as usize, bytes.len()))
            || self.images.values().any(|(_, image)| image.holds(DEVICE.get(), start, size))
    }
}
