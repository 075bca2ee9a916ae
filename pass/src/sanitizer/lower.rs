//! From placeholders to branches and calls of `report.ll`.

use std::collections::{HashMap, HashSet};

use devshadow_formats::finding::{self, MAILBOX_VARIABLE, OPERAND_WORDS, Site, mailbox};
use devshadow_formats::manifest::Language;

use super::groups::{self, Group};
use super::placeholder::{self, Check};
use super::pointers;
use super::table::Table;
use crate::counters::Registers;
use crate::invocation::Job;
use crate::ir::target::GLOBAL_SPACE;
use crate::ir::{calls, device, images};
use crate::llvm::{Builder, Global, Linkage, Module, Value};

/// For a check outside a kernel's own code: which kernel each running launch is of.
const LAUNCHES: &str = "__devshadow_launches_1";
const LAUNCH_SLOTS: u64 = 512;

/// How long a thread waits for the host, in nanoseconds. A display's watchdog allows two seconds.
const PATIENCE: u64 = 1_000_000_000;

/// NVPTX looks at all calls of a function to compile each one, so no function may have very many.
const CALLS_OF_A_COPY: usize = 1024;

struct Lowering<'a> {
    module: Module,
    language: Language,
    sites: &'a [Site],
    table: Table<'a>,
    /// Stands for the table until that is complete.
    blank: Global,
    mailbox: Global,
    launches: Global,
    /// By how many words of operands each takes, and which [`CALLS_OF_A_COPY`] calls it is for.
    reports: HashMap<[usize; 2], Global>,
    calls: usize,
}

/// Returns the mailbox's variable, if it is new.
pub fn all(module: Module, language: Language, job: &Job, sites: &[Site]) -> Option<Global> {
    let shared = |name, words| {
        let zeros = module.int(64).array(words).zero();
        let define =
            || module.define_variable(name, zeros, GLOBAL_SPACE).set_linkage(Linkage::WeakOdr);
        module.variable(name).unwrap_or_else(|| define().set_alignment(16))
    };
    let is_new = module.variable(MAILBOX_VARIABLE).is_none();
    let mut lowering = Lowering {
        module,
        language,
        sites,
        table: Table::new(),
        blank: module.declare_variable("__devshadow_sites", module.int(32), GLOBAL_SPACE),
        mailbox: shared(MAILBOX_VARIABLE, 1),
        launches: shared(LAUNCHES, 2 * LAUNCH_SLOTS),
        reports: HashMap::new(),
        calls: 0,
    };
    module.functions().into_iter().for_each(|function| while super::simplify(function) {});
    pointers::lower(module);
    let kernels = images::kernels(module);
    let is_kernel: HashSet<_> = kernels.iter().copied().collect();
    let mut callees = module.functions();
    callees
        .retain(|&it| lowering.function(it, is_kernel.contains(&it)) && !is_kernel.contains(&it));
    placeholder::declarations(module).into_iter().for_each(Global::erase);
    lowering.name_launches(&kernels, callees, job);

    let Lowering { table, blank, mailbox, launches, reports, .. } = lowering;
    let words = Vec::from_iter(table.words.iter().map(|&word| module.i32(word.into())));
    let table = blank.set_alignment(4).rebuild(module.int(32).constant_array(&words), GLOBAL_SPACE);
    table.set_linkage(Linkage::Internal).exempt_from_sanitizers();
    let is_unused = |it: &Global| it.live_users().is_empty();
    [table, launches].into_iter().filter(is_unused).for_each(Global::erase);
    Registers::of(module, language, job)
        .keeping_blocks()
        .bound_kernels(job, reports.into_values().map(|it| *it));
    is_new.then_some(mailbox)
}

impl Lowering<'_> {
    /// Returns whether it had any check.
    fn function(&mut self, function: Global, is_kernel: bool) -> bool {
        let groups = groups::of(function);
        let products = Vec::from_iter(
            function.instructions().filter(|_| !groups.is_empty()).filter_map(with_its_sum),
        );
        // From the end, since splitting a block moves all that follows.
        groups.iter().rev().for_each(|group| self.group(group, is_kernel.then_some(function)));
        // A product and a sum are fused only within a block, and unfused they round differently.
        for (product, sum) in
            products.into_iter().filter(|(product, sum)| product.block() != sum.block())
        {
            product.move_before(sum);
        }
        !groups.is_empty()
    }

    fn group(&mut self, Group { checks, suspicions, end }: &Group, kernel: Option<Global>) {
        let (at, mut seen) = (Builder::before(*end), HashSet::new());
        let suspicions = suspicions.iter().copied().filter(|&it| seen.insert(it));
        // What follows a failed check may be poison, which must not hide that check.
        let any = suspicions.map(|it| at.freeze(it)).reduce(|any, one| at.or(any, one));
        let Some(any) = any else {
            return checks.iter().for_each(|it| it.call.erase_instruction());
        };
        let aside = end.add_rare_branch(any);
        for check in checks {
            let is_certain = checks.len() == 1 && seen.len() == 1 && seen.contains(&check.failed);
            let place = match is_certain {
                true => aside,
                false => aside.add_rare_branch(Builder::before(aside).freeze(check.failed)),
            };
            // So that the report inherits the placeholder's debug location.
            check.call.move_before(place);
            self.report(check, kernel);
            check.call.erase_instruction();
        }
    }

    fn report(&mut self, check: &Check, kernel: Option<Global>) {
        let (module, site, at) =
            (self.module, &self.sites[check.site], Builder::before(check.call));
        let entry = self.table.entry(site, kernel.map(|it| it.name()).as_ref());
        let count = if check.operands.len() <= 2 { 2 } else { OPERAND_WORDS };
        let mut words =
            Vec::from_iter(check.operands.iter().map(|&it| at.resize(it, module.int(64))));
        words.resize(count, module.i64(0));
        let operands = at.recompute(module.int(64).array(count as u64).zero(), &words);
        let key = [count, self.calls / CALLS_OF_A_COPY];
        self.calls += 1;
        let report = self.reports.get(&key).copied().unwrap_or_else(|| {
            let blanks = vec![("operands", format!("[{count} x i64]"))];
            self.define(
                "__devshadow_report",
                include_str!("report.ll"),
                blanks,
                check.call.block().function(),
            )
        });
        self.reports.insert(key, report);
        at.call(report, &[module.i32(entry.into()), operands]);
        if site.is_fatal {
            at.call_external("llvm.trap", module.void(), &[]);
        }
    }

    /// Has each kernel that may reach a check in another function say which launch is its own.
    fn name_launches(&mut self, kernels: &[Global], mut callees: Vec<Global>, job: &Job) {
        let is_relocatable = job.is_relocatable() != Some(false);
        callees.extend(match is_relocatable {
            true => calls::open_to_other_units(self.module),
            false if callees.is_empty() => Vec::new(),
            false => calls::indirect_callers(self.module),
        });
        let (reaching, mut note) = (calls::with_callers(callees), None);
        for &kernel in kernels.iter().filter(|it| reaching.contains(it) && !it.is_declaration()) {
            let name = self.table.text(kernel.name().as_bytes());
            let define = || {
                self.define(
                    "__devshadow_note_launch",
                    include_str!("launch.ll"),
                    Vec::new(),
                    kernel,
                )
            };
            let arguments = [self.module.i32(name.into())];
            Builder::before(kernel.first_statement())
                .call(*note.get_or_insert_with(define), &arguments)
                .inline();
        }
        note.into_iter().for_each(Global::erase);
    }

    fn define(
        &self,
        stem: &str,
        text: &str,
        mut blanks: Vec<(&str, String)>,
        caller: Global,
    ) -> Global {
        let numbers = [
            ("TAKEN", mailbox::TAKEN),
            ("IS_UNATTENDED", mailbox::IS_UNATTENDED),
            ("SLOTS", mailbox::SLOTS),
            ("TICKETS", mailbox::TICKETS),
            ("REPORTED", mailbox::REPORTED as usize),
            ("FINDINGS", mailbox::FINDINGS),
            ("SIZE", mailbox::SIZE),
            ("HEADER_SIZE", finding::HEADER_SIZE),
            ("LAUNCH_SLOTS", LAUNCH_SLOTS as usize),
            ("PATIENCE", PATIENCE as usize),
        ];
        blanks.extend(numbers.map(|(key, number)| (key, number.to_string())));
        let function = device::define(stem, text, blanks, self.language, caller);
        // The linker would not join a declaration to a variable that a library has made internal.
        for (role, variable) in
            [("table", self.blank), ("mailbox", self.mailbox), ("launches", self.launches)]
        {
            self.module
                .variable(format!("__devshadow.{role}"))
                .inspect(|it| it.replace_with(*variable));
        }
        function
    }
}

/// A floating-point product, and the sum in its block that is its only user.
fn with_its_sum(product: Value) -> Option<(Value, Value)> {
    let [user] = (product.opcode() == "fmul").then(|| product.users())?[..] else { return None };
    (["fadd", "fsub"].contains(&user.opcode()) && user.block() == product.block())
        .then_some((product, user))
}
