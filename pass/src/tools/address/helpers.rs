//! The device functions that checks call, and the variable that leads them to the directory.

use std::collections::HashSet;

use devshadow_formats::bounds::*;
use devshadow_formats::manifest::{Language, ROLE_PREFIX};

use super::placement;
use crate::device::report::Checks;
use crate::ir::library::{self, CALLS_OF_A_COPY};
use crate::ir::target::{CONSTANT_SPACE, GLOBAL_SPACE};
use crate::job::Context;
use crate::llvm::{Builder, Global, Linkage, Module, Value};

const PAGE: &str = include_str!("page.ll");
const FIND: &str = include_str!("find.ll");

/// A function with more look-ups calls them, since each adds blocks and the back end is slow with many.
const MOST_INLINED: usize = 256;

/// CUDA has 64 KiB of constant memory for an image. This leaves room for alignment.
const MOST_CONSTANT_BYTES: u64 = 56 << 10;

/// `group_segment_size`, in words of an AMD GPU's dispatch packet.
const SHARED_SIZE_IN_PACKET: u64 = 7;

pub struct Helpers {
    module: Module,
    language: Language,
    directory: Global,
    is_new: bool,
    /// The function of `page.ll`.
    reader: Option<Global>,
    /// The copies of the look-up function, and the calls of the last that stay calls.
    finders: Vec<Global>,
    calls: usize,
    unsettled: Vec<Value>,
    /// Any function that has a check, to take the processor from.
    caller: Option<Global>,
}

impl Helpers {
    pub fn new(cx: &Context, language: Language) -> Self {
        let (module, name) = (cx.module, format!("{ROLE_PREFIX}{DIRECTORY_ROLE}"));
        let constants =
            module.variables().into_iter().filter(|it| it.address_space() == CONSTANT_SPACE);
        // Constant memory saves a dependent load. Other units may fill it, and all must agree.
        let has_room = constants.filter_map(Global::size).sum::<u64>() < MOST_CONSTANT_BYTES
            && cx.job.is_relocatable() == Some(false);
        let define = || {
            let space = if has_room { CONSTANT_SPACE } else { GLOBAL_SPACE };
            module
                .define_variable(&name, module.i64(0), space)
                .set_linkage(Linkage::WeakOdr)
                .set_alignment(8)
        };
        let existing = module.variable(&name);
        let (is_new, directory) = (existing.is_none(), existing.unwrap_or_else(define));
        let (reader, finders, calls, unsettled, caller) = Default::default();
        Self { module, language, directory, is_new, reader, finders, calls, unsettled, caller }
    }

    /// The start and the size of the block at `address`, which may be one that no access fits.
    pub fn look_up(&mut self, at: &Builder, caller: Global, address: Value) -> [Value; 2] {
        if self.finders.is_empty() || self.calls >= CALLS_OF_A_COPY {
            self.finders.push(self.define("__devshadow_find", FIND, ["", ""], caller));
            self.calls = 0;
        }
        let reader =
            self.reader.unwrap_or_else(|| self.define("__devshadow_page", PAGE, ["", ""], caller));
        let of_page = at.call(*self.reader.insert(reader), &[address]);
        let entry = at.call(self.finders[self.finders.len() - 1], &[address, of_page]);
        self.calls += 1;
        self.unsettled.push(entry);
        [at.lane(entry, 0), at.not(at.lane(entry, 1))]
    }

    /// The bytes of `array`, whose length the launch gives.
    pub fn dynamic_shared_size(&self, at: &Builder, array: Global) -> Value {
        let (module, word) = (self.module, self.module.int(32));
        if self.language == Language::Cuda {
            return at.read_by_assembly("mov.u32 $0, %dynamic_smem_size;", word);
        }
        let packet =
            at.call_external("llvm.amdgcn.dispatch.ptr", module.ptr_in(CONSTANT_SPACE), &[]);
        let all =
            at.invariant_load(word, at.index(word, packet, module.i32(SHARED_SIZE_IN_PACKET)));
        at.subtract(all, at.resize(at.address_as_number(*array), word))
    }

    /// Runs when `function` has all its checks. `own` are the instructions that it had before.
    pub fn settle(&mut self, function: Global, own: &HashSet<Value>) {
        self.caller.get_or_insert(function);
        function.erase_dead_code();
        let (unused, calls): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.unsettled).into_iter().partition(|it| it.users().is_empty());
        for call in unused {
            let of_page = call.operands()[1];
            call.erase_instruction();
            of_page.erase_with_dead_operands();
        }
        placement::improve(function, own, &calls);
        calls.iter().for_each(|it| it.operands()[1].inline());
        if calls.len() <= MOST_INLINED {
            self.calls = self.calls.saturating_sub(calls.len());
            // From the end, since splitting a block moves all that follows.
            calls.into_iter().rev().for_each(Value::inline);
        }
    }

    /// Returns the variable to expose, unless a library has brought it.
    pub fn finish(self, checks: &mut Checks) -> Vec<Global> {
        let text = [PAGE, FIND, include_str!("review.ll")].concat();
        let review = |caller| self.define("__devshadow_review", &text, [".page", ".find"], caller);
        self.caller.map(review).inspect(|&it| checks.review(TOOL, it));
        self.finders
            .into_iter()
            .chain(self.reader)
            .filter(|it| it.live_users().is_empty())
            .for_each(Global::erase);
        Vec::from_iter(self.is_new.then_some(self.directory))
    }

    /// The functions of `page.ll` and `find.ll` get `suffixes`.
    fn define(&self, stem: &str, text: &str, suffixes: [&str; 2], caller: Global) -> Global {
        let numbers = [
            ("SPACE", self.directory.address_space().into()),
            ("PAGE_BITS", PAGE_BITS.into()),
            ("TABLE_BITS", TABLE_BITS.into()),
            ("LAST_ROOT_ENTRY", ROOT_ENTRIES as i64 - 1),
            ("LAST_TABLE_ENTRY", TABLE_ENTRIES as i64 - 1),
            ("MOST_SLACK", MOST_SLACK as i64),
            ("NULL_PAGE", NULL_PAGE as i64),
            ("NOT_FREED", !Entry::IS_FREED as i64),
            ("LENGTH_BITS", LENGTH_BITS.into()),
            ("LENGTH_MASK", (1 << LENGTH_BITS) - 1),
        ];
        let mut blanks = Vec::from_iter(numbers.map(|(key, number)| (key, number.to_string())));
        blanks.extend(["page", "suffix"].into_iter().zip(suffixes.map(String::from)));
        let function = library::define(stem, text, blanks, self.language, caller);
        library::bind("directory", self.directory);
        function
    }
}
