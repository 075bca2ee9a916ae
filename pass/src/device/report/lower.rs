//! From placeholders to branches and calls of `report.ll`.

use std::collections::{HashMap, HashSet};

use devshadow_formats::Name;
use devshadow_formats::finding::{self, MAILBOX_ROLE, OPERAND_WORDS, Site, mailbox};
use devshadow_formats::manifest::{Language, ROLE_PREFIX};

use super::check::{self, CHECK, Check};
use super::groups::{self, Group};
use super::outline::{self, Shape, Slice};
use super::table::Table;
use crate::ir::images;
use crate::ir::library::{self, CALLS_OF_A_COPY, launches};
use crate::ir::target::GLOBAL_SPACE;
use crate::job::Job;
use crate::llvm::{Builder, Global, Linkage, Module, Value, expect_huge_functions};

/// For a check outside a kernel's own code: the address of each running kernel's name.
const LAUNCHES: &str = "__devshadow_launches_1";
/// A function with more groups or checks than these has them outlined.
const MOST_INLINE_GROUPS: usize = 64;
const MOST_INLINE_CHECKS: usize = 128;
/// More in one outlined function would leave few groups of the same shape.
const MOST_OUTLINED_CHECKS: usize = 4;
/// How long a thread waits for the host, in nanoseconds. A display's watchdog allows two seconds.
const PATIENCE: u64 = 1_000_000_000;
/// The same where the wait ends in a trap, which a slow host must not cause.
const PATIENCE_TO_HALT: u64 = 10 * PATIENCE;

#[derive(Default)]
pub struct Added {
    /// By a placeholder's number.
    pub sites: Vec<Site>,
    /// The first site that was added to optimised code.
    pub first_late: usize,
    /// By a tool's name.
    pub reviews: HashMap<Name, Global>,
}

struct Lowering<'a> {
    module: Module,
    language: Language,
    added: &'a Added,
    table: Table<'a>,
    /// Stands for the table until that is complete.
    blank: Global,
    mailbox: Global,
    launches: launches::Table,
    /// The code has no host code, so there may be no run-time library to read its findings.
    is_alone: bool,
    /// By their shape, their checks' manners, and which [`CALLS_OF_A_COPY`] calls each is for.
    outlined: HashMap<(Shape, Vec<Manner>, usize), Global>,
    /// By their manner, their words of operands, and which [`CALLS_OF_A_COPY`] calls each is for.
    reports: HashMap<(Manner, [usize; 2]), Global>,
    calls: usize,
}

/// What comes before and after a site's report.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Manner {
    review: Option<Global>,
    halts: bool,
    is_fatal: bool,
}

/// Returns the mailbox's variable, if it is new.
pub fn all(module: Module, language: Language, job: &Job, added: &Added) -> Option<Global> {
    let name = format!("{ROLE_PREFIX}{MAILBOX_ROLE}");
    let define_mailbox = || {
        let zeros = module.int(64).array(mailbox::BACKLOG_SIZE as u64 / 8).zero();
        module
            .define_variable(&name, zeros, GLOBAL_SPACE)
            .set_linkage(Linkage::WeakOdr)
            .set_alignment(16)
    };
    let is_new = module.variable(&name).is_none();
    let mut lowering = Lowering {
        module,
        language,
        added,
        table: Table::new(),
        blank: module.declare_variable("__devshadow_sites", module.int(32), GLOBAL_SPACE),
        mailbox: module.variable(&name).unwrap_or_else(define_mailbox),
        launches: launches::Table::named(module, LAUNCHES),
        is_alone: job.is_device_only(),
        outlined: HashMap::new(),
        reports: HashMap::new(),
        calls: 0,
    };
    module.functions().into_iter().for_each(|function| while check::erase_needless(function) {});
    let kernels = images::kernels(module);
    let is_kernel: HashSet<_> = kernels.iter().copied().collect();
    let mut callees = module.functions();
    callees
        .retain(|&it| lowering.function(it, is_kernel.contains(&it)) && !is_kernel.contains(&it));
    CHECK.erase_declarations(module);

    let Lowering { mut table, blank, mailbox, launches, .. } = lowering;
    added.reviews.values().copied().for_each(Global::erase);
    launches.fill(callees, language, job.is_relocatable() != Some(false), |at, kernel| {
        let name = module.offset(*blank, 4 * u64::from(table.text(kernel.name().as_bytes())));
        at.address_as_number(name)
    });
    let words = Vec::from_iter(table.words.iter().map(|&word| module.i32(word.into())));
    let table = blank.set_alignment(4).rebuild(module.int(32).constant_array(&words), GLOBAL_SPACE);
    table.set_linkage(Linkage::Internal).exempt_from_sanitizers();
    if table.live_users().is_empty() {
        table.erase();
    }
    is_new.then_some(mailbox)
}

impl Lowering<'_> {
    /// Returns whether it had any check.
    fn function(&mut self, function: Global, is_kernel: bool) -> bool {
        let groups = groups::of(function, self.added.first_late);
        let products = Vec::from_iter(
            function.instructions().filter(|_| !groups.is_empty()).filter_map(with_its_sum),
        );
        // From the end, since splitting a block moves all that follows.
        let checks: usize = groups.iter().map(|it| it.checks.len()).sum();
        let is_large = groups.len() > MOST_INLINE_GROUPS || checks > MOST_INLINE_CHECKS;
        let kernel = is_kernel.then_some(function);
        groups.iter().rev().for_each(|group| self.group(group, kernel, is_large));
        if is_large {
            outline::tidy(function);
            expect_huge_functions();
        }
        // A product and a sum are fused only within a block, and unfused they round differently.
        for (product, sum) in
            products.into_iter().filter(|(product, sum)| product.block() != sum.block())
        {
            product.move_before(sum);
        }
        !groups.is_empty()
    }

    fn group(
        &mut self,
        Group { checks, suspicions, end }: &Group,
        kernel: Option<Global>,
        is_outlined: bool,
    ) {
        let (at, mut seen) = (Builder::before(*end), HashSet::new());
        let suspicions = suspicions.iter().copied().filter(|&it| seen.insert(it));
        // What follows a failed check may be poison, which must not hide that check.
        let any = suspicions.map(|it| at.freeze(it)).reduce(|any, one| at.or(any, one));
        let Some(any) = any else {
            return checks.iter().for_each(|it| it.call.erase_instruction());
        };
        let aside = end.add_rare_branch(any);
        if is_outlined {
            return checks
                .chunks(MOST_OUTLINED_CHECKS)
                .for_each(|it| self.outline(it, aside, kernel));
        }
        for check in checks {
            let is_certain = checks.len() == 1 && seen.len() == 1 && seen.contains(&check.failed);
            let place = match is_certain {
                true => aside,
                false => aside.add_rare_branch(Builder::before(aside).freeze(check.failed)),
            };
            // So that the report inherits the placeholder's debug location.
            check.call.move_before(place);
            let entry = self.module.i32(self.entry(check, kernel).into());
            self.report(check.call, check.site, entry, &check.operands);
            check.call.erase_instruction();
        }
    }

    fn outline(&mut self, checks: &[Check], place: Value, kernel: Option<Global>) {
        let (slice, caller) = (Slice::of(checks), place.block().function());
        let manners = checks.iter().map(|it| self.manner(it.site)).collect();
        let key = (slice.shape(), manners, self.calls / CALLS_OF_A_COPY);
        self.calls += 1;
        let function = self.outlined.get(&key).copied().unwrap_or_else(|| {
            let name = format!("__devshadow_outlined_{}", self.outlined.len());
            slice.define(&name, caller, self.blank, |place, index, entry, operands| {
                self.report(place, checks[index].site, entry, operands)
            })
        });
        self.outlined.insert(key, function);
        let row = slice.row(checks.iter().map(|it| self.entry(it, kernel)));
        let row = self.module.i32(self.table.append(&row).into());
        // So that the call inherits a placeholder's debug location.
        checks[0].call.move_before(place);
        Builder::before(checks[0].call).call(function, &[slice.inputs, vec![row]].concat());
        checks.iter().for_each(|it| it.call.erase_instruction());
    }

    fn entry(&mut self, check: &Check, kernel: Option<Global>) -> u32 {
        let (site, kernel) = (&self.added.sites[check.site], kernel.map(|it| it.name()));
        self.table.entry(site, kernel.as_ref(), self.is_alone)
    }

    fn manner(&self, site: usize) -> Manner {
        let Site { ref tool, halts, is_fatal, .. } = self.added.sites[site];
        Manner { review: self.added.reviews.get(tool).copied(), halts, is_fatal }
    }

    fn report(&mut self, place: Value, site: usize, entry: Value, operands: &[Value]) {
        let (module, manner, at) = (self.module, self.manner(site), Builder::before(place));
        let count = if operands.len() <= 2 { 2 } else { OPERAND_WORDS };
        let mut words = Vec::from_iter(operands.iter().map(|&it| at.resize(it, module.int(64))));
        words.resize(count, module.i64(0));
        let operands = at.recompute(module.int(64).array(count as u64).zero(), &words);
        let key = (Manner { is_fatal: false, ..manner }, [count, self.calls / CALLS_OF_A_COPY]);
        self.calls += 1;
        let define = || {
            let report = self.define_report(count, manner.halts, place.block().function());
            manner.review.map_or(report, |review| after_review(review, report))
        };
        let report = self.reports.get(&key).copied().unwrap_or_else(define);
        self.reports.insert(key, report);
        at.call(report, &[entry, operands]);
        if manner.is_fatal {
            at.call_external("llvm.trap", module.void(), &[]);
        }
    }

    fn define_report(&self, operands: usize, halts: bool, caller: Global) -> Global {
        let numbers = [
            ("TAKEN", mailbox::TAKEN),
            ("ADDRESS", mailbox::ADDRESS),
            ("IS_UNATTENDED", mailbox::IS_UNATTENDED),
            ("SLOTS", mailbox::SLOTS),
            ("TICKETS", mailbox::TICKETS),
            ("REPORTED", mailbox::REPORTED as usize),
            ("FINDINGS", mailbox::FINDINGS),
            ("SIZE", mailbox::SIZE),
            ("BACKLOG_SIZE", mailbox::BACKLOG_SIZE),
            ("HEADER_SIZE", finding::HEADER_SIZE),
            ("MUST_HALT", mailbox::MUST_HALT),
            ("HALTS", halts.into()),
            ("PATIENCE", if halts { PATIENCE_TO_HALT } else { PATIENCE } as usize),
        ];
        let mut blanks = Vec::from_iter(numbers.map(|(key, number)| (key, number.to_string())));
        blanks.push(("operands", format!("[{operands} x i64]")));
        let unheard = match (self.is_alone, self.language) {
            (false, _) => "define void @{name}.unheard(ptr addrspace(1) %entry) {\n ret void }\n",
            (true, Language::Cuda) => include_str!("print.ll"),
            // HIP's `printf` is a library that can no longer be linked in.
            (true, Language::Hip) => {
                "define void @{name}.unheard(ptr addrspace(1) %entry) {\n call void @llvm.trap() ret void }\n"
            }
        };
        let halt = match halts {
            true => include_str!("halt.ll"),
            false => {
                "define void @{name}.halt_if(i1 %must) {\n ret void }\ndefine void @{name}.obey(ptr addrspace(1) %mailbox, i1 %is.connected, i1 %is.answered) {\n ret void }\n"
            }
        };
        let text = [unheard, halt, include_str!("report.ll")].concat();
        let function =
            self.launches.define("__devshadow_report", &text, blanks, self.language, caller);
        library::bind("table", self.blank);
        library::bind("mailbox", self.mailbox);
        function
    }
}

/// A function like `report`, which it replaces, that first asks `review`.
fn after_review(review: Global, report: Global) -> Global {
    let (module, name) = (report.module(), report.name());
    report.set_name(name.with_suffix(".unreviewed"));
    let function = module.add_function(name, report.value_type()).set_linkage(Linkage::Internal);
    function
        .set_attributes(&["noinline", "cold", "nounwind", "norecurse"], true)
        .take_target_from(report);
    Builder::starting(function).ret(None);
    let end = function.first_instruction();
    let at = Builder::before(end);
    let verdict = at.call(review, &[function.parameter(1)]);
    let arguments = [function.parameter(0), at.member(verdict, 1)];
    Builder::rarely_before(end, at.member(verdict, 0)).call(report, &arguments).inline();
    verdict.inline();
    report.erase();
    function
}

/// A floating-point product, and the sum in its block that is its only user.
fn with_its_sum(product: Value) -> Option<(Value, Value)> {
    let [user] = (product.opcode() == "fmul").then(|| product.users())?[..] else { return None };
    (["fadd", "fsub"].contains(&user.opcode()) && user.block() == product.block())
        .then_some((product, user))
}
