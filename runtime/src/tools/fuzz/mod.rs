//! The host side of `-fsanitize=fuzzer`: what kernels have noted is replayed in host code, where the
//! fuzzer sees it. `formats/src/feedback.rs` has the layout.
//!
//! | Module      | Job                                                             |
//! |-------------|-----------------------------------------------------------------|
//! | `libfuzzer` | Calling a unit's replay function, and ending each input         |

#[allow(unsafe_code)]
mod libfuzzer;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use devshadow_formats::feedback::{COMPARISONS_ROLE, EDGES_ROLE, Header};
use devshadow_formats::manifest::Manifest;

use self::libfuzzer::Replay;
use crate::gpu::{self, Context, Mapped};
use crate::lifecycle::UnitId;
use crate::reach::route::{self, Route};
use crate::state::Unit;
use crate::sys::error::{Result, warn};
use crate::sys::gpu::Stream;
use crate::sys::{Address, process};
use crate::tool::Tool;

pub struct Fuzz;

/// One unit's edges or comparisons in one context.
struct Sites {
    unit: UnitId,
    context: Context,
    count: usize,
    /// The variable's address on the device.
    variable: Address,
    /// A mark for each site, and for comparisons then a pair.
    memory: Arc<Mapped>,
    has_pairs: bool,
    /// Nothing once the unit is unloaded. A kernel may still write to the memory, so it stays
    /// pinned, for the next unit that it fits.
    replay: Option<Replay>,
}

/// Every wait reads this, and the library's own lock would cost it two system calls.
static SITES: RwLock<Vec<Sites>> = RwLock::new(Vec::new());

/// A forked child has none of the memory that kernels write to.
static IS_FORKED_CHILD: AtomicBool = AtomicBool::new(false);

const PAIR_SIZE: usize = 16;

fn all_sites() -> RwLockWriteGuard<'static, Vec<Sites>> {
    SITES.write().unwrap_or_else(PoisonError::into_inner)
}

impl Tool for Fuzz {
    fn name(&self) -> &'static str {
        "fuzz"
    }

    fn roles(&self) -> &'static [&'static str] {
        &[EDGES_ROLE, COMPARISONS_ROLE]
    }

    fn load_image(&self, manifest: &mut Manifest, is_wrapped: bool) {
        if !is_wrapped && manifest.with_role(EDGES_ROLE).is_some() {
            warn(format_args!(
                "the fuzzer gets no feedback from {}, since it has no host code; link it into the program",
                manifest.source
            ));
        }
    }

    fn connect(&self, unit: &Unit, route: &Route, context: Context) -> Result {
        if all_sites().iter().any(|it| it.unit == unit.id && it.context == context) {
            return Ok(());
        }
        for (role, has_pairs) in [(EDGES_ROLE, false), (COMPARISONS_ROLE, true)] {
            let Some(index) = unit.with_role(role) else { continue };
            let Some(replay) = unit.table().and_then(|table| Replay::of(table, index)) else {
                continue;
            };
            let (count, gpu) = (Header::sites(unit.manifest.variables[index].size), route.gpu());
            let size = first_pair(count) + usize::from(has_pairs) * count * PAIR_SIZE;
            let (variable, memory) = gpu::within(gpu, context, Stream::DEFAULT, || {
                let variable = route.address(index)?;
                let new = || Mapped::new(gpu, size).map(Arc::new);
                let memory = take_spare(context, size).map_or_else(new, Ok)?;
                let header = [memory.on_device, memory.on_device + first_pair(count)]
                    .map(usize::to_le_bytes);
                let written = gpu::aside(gpu, |stream| {
                    gpu::write(gpu, variable, header.as_flattened(), stream)
                });
                written.inspect_err(|_| memory.unpin(gpu)).map(|()| (variable, memory))
            })?;
            log::debug!("the fuzzer follows {count} {role} of {}", unit.manifest.source);
            all_sites().push(Sites {
                unit: unit.id,
                context,
                count,
                variable,
                memory,
                has_pairs,
                replay: Some(replay),
            });
        }
        watch_for_forks();
        Ok(())
    }

    fn follows_launches(&self) -> bool {
        true
    }

    /// While a unit is connected or released, the marks wait for the next time.
    fn after_wait(&self) {
        if let Some(Ok(all)) = (!IS_FORKED_CHILD.load(Ordering::Relaxed)).then(|| SITES.try_read())
        {
            all.iter().for_each(Sites::replay);
        }
    }

    /// A site counts from zero in each launch, which it knows by a number. A graph's launches share theirs.
    fn before_graph(&self, context: Context, stream: Stream) {
        let all = SITES.read().unwrap_or_else(PoisonError::into_inner);
        let here = all.iter().filter(|it| it.context == context && it.replay.is_some());
        let ranges = Vec::from_iter(here.map(|it| (it.variable + size_of::<Header>(), it.count)));
        drop(all);
        _ = route::without_unit(context.language, |gpu| {
            gpu::within(gpu, context, stream, || {
                ranges
                    .iter()
                    .try_for_each(|&(words, count)| gpu.start_zeroing(words, 4 * count, stream))
            })
        });
    }

    fn release(&self, unit: &Unit) {
        all_sites().iter_mut().filter(|it| it.unit == unit.id).for_each(|it| it.replay = None);
    }

    fn take_buffers(&self, is_theirs: &dyn Fn(Context) -> bool) -> Vec<(Context, Arc<Mapped>)> {
        all_sites()
            .extract_if(.., |it| is_theirs(it.context))
            .map(|it| (it.context, it.memory))
            .collect()
    }
}

/// The memory of a unit that is gone, cleared.
fn take_spare(context: Context, size: usize) -> Option<Arc<Mapped>> {
    let fits = |it: &mut Sites| {
        it.replay.is_none() && it.context == context && it.memory.pages.size() >= size
    };
    let memory = all_sites().extract_if(.., fits).next()?.memory;
    (0..size).step_by(8).for_each(|at| memory.pages.word(at).store(0, Ordering::Relaxed));
    Some(memory)
}

/// The offset of the pairs, after the marks of this many sites.
fn first_pair(sites: usize) -> usize {
    sites.next_multiple_of(PAIR_SIZE)
}

impl Sites {
    /// Runs the host's code for each site that has a mark, and clears the mark.
    fn replay(&self) {
        let (Some(replay), pages) = (self.replay, &self.memory.pages) else { return };
        for first in
            (0..self.count).step_by(8).filter(|&at| pages.word(at).load(Ordering::Relaxed) != 0)
        {
            let marks = pages.word(first).swap(0, Ordering::Acquire).to_le_bytes();
            for (site, mark) in (first..self.count).zip(marks).filter(|&(_, mark)| mark != 0) {
                if self.has_pairs {
                    let side = |at| {
                        pages
                            .word(first_pair(self.count) + site * PAIR_SIZE + at)
                            .load(Ordering::Relaxed)
                    };
                    replay.comparison(site, mark, side(0), side(8));
                } else {
                    (0..mark).for_each(|_| replay.edge(site));
                }
            }
        }
    }
}

fn watch_for_forks() {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn nothing() {}
    extern "C" fn in_child() {
        IS_FORKED_CHILD.store(true, Ordering::Relaxed);
    }
    if !IS_WATCHING.swap(true, Ordering::Relaxed) {
        process::around_fork(nothing, nothing, in_child);
    }
}
