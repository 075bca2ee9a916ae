//! The host's calls that have led to this point.

use std::ffi::c_void;

use super::{Address, loader};

/// Enough for this library's own frames, a GPU runtime's, and ten or more of the program's.
const MOST_FRAMES: usize = 32;

const OWN_PREFIXES: [&str; 4] = ["devshadow_", "<devshadow_", "__devshadow_", "__wrap_"];

const TORCHS_ALLOCATOR: &str = "CUDACachingAllocator::";

/// Return addresses, the innermost first.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stack(Box<[Address]>);

#[derive(Default)]
pub struct Frame {
    pub function: String,
    /// A file, a line and a column, if the binary has line tables.
    pub place: Option<(String, u32, u32)>,
}

impl Stack {
    pub fn capture() -> Self {
        let mut frames = [0; MOST_FRAMES];
        // SAFETY: there is room for so many addresses.
        let count = unsafe { libc::backtrace(frames.as_mut_ptr().cast(), MOST_FRAMES as i32) };
        Self(frames[..count.max(0) as usize].into())
    }

    /// The innermost address that is not in the file of this library.
    pub fn caller(&self) -> Option<Address> {
        let own = loader::file_at(Self::capture as *const () as Address);
        self.0
            .iter()
            .copied()
            .skip_while(|&it| loader::file_at(it) != own)
            .find(|&it| loader::file_at(it) != own)
    }

    /// The program's named frames, up to `main`. This reads its symbols, and is slow.
    pub fn frames(&self) -> Vec<Frame> {
        let mut frames = Vec::new();
        for &address in &self.0 {
            backtrace::resolve(address as *mut c_void, |symbol| {
                let file = symbol.filename().map(|it| it.to_string_lossy().into_owned());
                let place = file
                    .zip(symbol.lineno())
                    .map(|(file, line)| (file, line, symbol.colno().unwrap_or(0)));
                frames.extend(symbol.name().map(|name| Frame { function: readable(name), place }));
            });
        }
        let is_own = |it: &Frame| {
            OWN_PREFIXES.iter().any(|prefix| it.function.starts_with(prefix))
                || it.function.contains(TORCHS_ALLOCATOR)
        };
        frames.drain(..frames.iter().rposition(is_own).map_or(0, |last| last + 1));
        // The static CUDA runtime gives its own functions these names.
        frames.retain(|it| {
            !["libcudart_static_", "__cudart"].iter().any(|prefix| it.function.starts_with(prefix))
        });
        frames.truncate(
            frames.iter().position(|it| it.function == "main").map_or(MOST_FRAMES, |main| main + 1),
        );
        frames
    }
}

/// The crate demangles only Rust's names.
fn readable(name: backtrace::SymbolName) -> String {
    let name = devshadow_formats::Name::from(format!("{name:#}"));
    // Coverage's records are in no segment, and the crate mistakes their offsets for addresses.
    if name.starts_with("__covrec_") { "??".into() } else { name.readable() }
}
