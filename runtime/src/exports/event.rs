//! What a hook has seen: one call of the program's, in terms that all GPU APIs share.

use devshadow_formats::abi::{Dim3, Status};
use devshadow_formats::manifest::Language;

use crate::events::checkpoint::Wait;
use crate::events::launch::Runtime;
use crate::events::watch::Launch;
use crate::sys::Address;
use crate::sys::gpu::{GetDevice, GetName, Hip, Kernel, RawContext, Stream};
use crate::sys::thread::{self, ThreadMode};
use crate::tool::Kind;

/// Copies of the library pass these to each other, so any change to this or to [`Event`], other than an
/// addition at the end, needs a new name for `__devshadow_intercept`.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Call {
    Launch(Launch),
    /// With the address of a `cudaLaunchConfig_t`, or of the driver's or HIP's like it.
    LaunchAsConfigured(Kernel, Address),
    /// An array of one launch for each device, as the runtime takes it or as the driver does.
    LaunchEach {
        list: Address,
        count: u32,
        has_stubs: bool,
    },
    /// A kernel is added to a graph, and will run on the current device.
    AddKernel,
    /// The start of a `<<<…>>>` launch, which no project's own `--wrap` hides.
    Configure(Stream),
    /// A project's own `--wrap` has taken the place of one of our launch wrappers.
    LaunchesAreHidden,
    StartCapture(Stream),
    EndCapture(Stream),
    /// `out` gets the handle.
    Load {
        out: Address,
        image: Address,
        is_library: bool,
    },
    LoadFile {
        out: Address,
        path: Address,
        is_library: bool,
    },
    Unload {
        handle: usize,
        is_library: bool,
    },
    ResetCurrent,
    Reset(i32),
    Retain(i32),
    Release(i32),
    Destroy(RawContext),
    /// The process ends or is replaced, and runs no exit handler.
    End,
    Wait(Wait),
    /// A tool's results are about to be written out or reset, and the device's must be among them.
    Collect,
    /// The kernels must end. The event's status is not zero if one has faulted, or after a finding.
    Settle,
    /// The same as `End`, with the program's status. The event's status is the one to end with.
    Exit(Status),
    /// With which limit it is.
    SetLimit(i32),
    /// The program asks for a kernel's handle, with which it may launch where we cannot see.
    GetKernel,
    /// A binary has results that `save` writes out if a signal ends the process, or has them no more.
    SaveOnSignal {
        save: extern "C" fn(),
        is_loaded: bool,
    },
    Memory(MemoryCall),
}

/// Each has the program's arguments in their order, but for those that say otherwise.
#[derive(Clone, Copy)]
#[repr(C, u8)]
pub enum MemoryCall {
    /// Where the address goes, the size, and any flags.
    Allocate(Kind, Address, usize, u32),
    AllocateInStream(Address, usize, Stream),
    AllocateFromPool(Address, usize, usize, Stream),
    AllocatePitched(Address, Address, usize, usize, u32),
    /// A `cudaPitchedPtr` to fill, and how many rows it has in all.
    AllocateRows(Address, usize),
    Reserve(Address, usize),
    Register(Address, usize),
    Free(Kind, Address),
    FreeInStream(Address, Stream),
    /// The end of a reservation or a registration.
    Forget(Address),
    /// Where the number of free bytes goes.
    AskWhatIsFree(Address),
    AskOfPool,
    /// The type of an element, the rank, the tensor, and the arrays of its lengths and strides.
    EncodeTensorMap(i32, u32, Address, Address, Address),
}

/// `cudaExtent`: a width, a height and a depth.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Extent(pub usize, pub usize, pub usize);

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Event {
    pub call: Call,
    pub is_hip: bool,
    /// The hook is in front of CUDA's driver, where the CUDA runtime's calls arrive too.
    pub is_under_runtime: bool,
    /// The function that the hook stands for.
    pub real: Address,
    pub get_device: GetDevice,
    pub get_name: GetName,
    pub is_per_thread: bool,
    /// The runtime's `GetLastError`. It is read only for a [`Call::Memory`].
    pub clear_error: Option<extern "C" fn() -> Status>,
}

/// Whether a hook with this name is in front of HIP.
pub const fn is_hip(name: &str) -> bool {
    matches!(name.as_bytes(), [b'h', b'i', b'p', ..] | [b'_', b'_', b'h', ..] | [b'_', b'Z', ..])
}

/// Whether stream zero is the thread's own for a function with this name.
pub const fn is_per_thread(name: &str) -> bool {
    matches!(name.as_bytes(), [.., b'_', b'p', b't', b's', b'z'] | [.., b'_', b's', b'p', b't'])
}

impl Event {
    pub(super) fn runtime(&self) -> Runtime {
        let language = if self.is_hip { Language::Hip } else { Language::Cuda };
        let hip = self.is_hip.then(|| Hip::near(self.get_device.address().unwrap_or(self.real)));
        let &Self { get_device, get_name, is_under_runtime: is_driver, .. } = self;
        Runtime { language, get_device, get_name, hip: hip.flatten(), is_driver }
    }

    pub(super) fn mode(&self) -> ThreadMode {
        let before = thread::mode();
        ThreadMode { is_under_runtime: before.is_under_runtime || self.is_under_runtime, ..before }
    }
}

const NO_SHAPE: Dim3 = Dim3(0, 0, 0);

impl Call {
    pub fn launch(kernel: Kernel, grid: Dim3, block: Dim3, stream: Stream) -> Self {
        Self::Launch(Launch { kernel, grid, block, stream, is_described: true })
    }

    /// HIP has launches that count a grid in threads.
    pub fn launch_of_threads(kernel: Kernel, threads: Dim3, block: Dim3, stream: Stream) -> Self {
        let blocks = |threads: u32, each: u32| threads.div_ceil(each.max(1));
        let grid = Dim3(
            blocks(threads.0, block.0),
            blocks(threads.1, block.1),
            blocks(threads.2, block.2),
        );
        Self::launch(kernel, grid, block, stream)
    }

    /// The oldest launches get their shape and stream from earlier calls.
    pub fn launch_as_set_up(kernel: Kernel) -> Self {
        Self::Launch(Launch {
            kernel,
            grid: NO_SHAPE,
            block: NO_SHAPE,
            stream: Stream::DEFAULT,
            is_described: false,
        })
    }

    pub fn replay(stream: Stream) -> Self {
        Self::launch(Kernel::Graph, NO_SHAPE, NO_SHAPE, stream)
    }

    pub fn is_launch(self) -> bool {
        matches!(
            self,
            Self::Launch(_)
                | Self::LaunchAsConfigured(..)
                | Self::LaunchEach { .. }
                | Self::AddKernel
        )
    }
}
