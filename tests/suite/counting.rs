//! Batched counts: equal to one atomic add for each hit, in few registers and little code.

use fastrand::Rng;
use harness::{Backend, Case, Cuda, Mode, Suite, Tested, backend};

pub fn add(suite: &mut Suite) {
    let plain = |mode: Mode| mode.llvm >= 19 && mode.is_plain();
    suite.anywhere(
        "counting::graphs",
        move |mode| plain(mode) && (mode.language == Cuda || mode.is_newest()),
        |case| generated_graphs_count_alike(case, ""),
    );
    suite.on_gpu("counting::graphs_by_shuffles", Mode::is_main, |case| {
        let older = "--no-offload-arch=sm_90 --offload-arch=sm_70 --cuda-include-ptx=all";
        generated_graphs_count_alike(case, older)
    });
    suite.on_gpu("counting::graphs_in_few_registers", Mode::is_main, |case| {
        generated_graphs_count_alike(case, "-DBOUNDS=__attribute__((launch_bounds(1024,1)))")
    });
    let cuda = move |mode: Mode| plain(mode) && mode.language == Cuda;
    suite.without_gpu("counting::registers", cuda, |case| {
        launches_stay_possible(case, "--coverage", "")
    });
    suite.without_gpu("streams::registers", cuda, |case| {
        launches_stay_possible(case, "", &case.plugin_flag("memory-trace.so"))
    });
    suite.without_gpu("counting::bounds", cuda, bounded_kernels_stay_kernels);
    suite.without_gpu("counting::code_size", Mode::is_main, code_grows_linearly);
}

/// Writes statements whose branches follow a thread's own random numbers.
struct Author {
    dice: Rng,
    /// How many more statements the function may have.
    room: usize,
    /// The functions before this one, which it may call.
    functions: usize,
}

impl Author {
    fn block(&mut self, depth: usize, is_in_loop: bool) -> String {
        let length = [1, 1, 2, 2, 3, 4, 5, 30][self.dice.usize(..8)];
        let statements = (0..length).map(|_| self.statement(depth + 1, is_in_loop));
        format!("{{\n{}}}\n", statements.collect::<String>())
    }

    fn statement(&mut self, depth: usize, is_in_loop: bool) -> String {
        self.room = self.room.saturating_sub(1);
        let (odds, trips) = ([2, 3, 50][self.dice.usize(..3)], [3, 9, 700][self.dice.usize(..3)]);
        let (maybe, counter) = (format!("if (roll(s) % {odds} == 0)"), self.dice.usize(..24));
        let is_leaf = self.room == 0 || depth > 4;
        match self.dice.usize(..if is_leaf { 8 } else { 16 }) {
            0..3 => format!("{maybe} COUNT({counter}, 1);\n"),
            3 => format!("COUNT({counter}, s.value % {trips});\n"),
            4 if is_in_loop => format!("{maybe} {};\n", ["break", "continue"][counter % 2]),
            5 if counter < 6 => "if (roll(s) % 50 == 0) return;\n".into(),
            5 if counter < 12 => format!("if (--s.fuel > 0) {maybe} goto label{};\n", counter % 2),
            6 if self.functions > 0 => {
                format!("{maybe} function{}(s);\n", counter % self.functions)
            }
            4..8 => format!("s.value += roll(s) % 2 && roll(s) % {odds} ? 1 : 5;\n"),
            8..11 => {
                let [one, other] = [(); 2].map(|()| self.block(depth, is_in_loop));
                format!("{maybe} {one} else {other}")
            }
            11 => {
                let cases = (0..3).map(|it| format!("case {it}: {}", self.block(depth, false)));
                format!("switch (roll(s) % 4) {{ {} }}\n", cases.collect::<String>())
            }
            12 => format!(
                "for (int i = 0; i < {trips} && --s.fuel > 0; ++i) {}",
                self.block(depth, true)
            ),
            _ => format!("while (--s.fuel > 0 && roll(s) % {trips}) {}", self.block(depth, true)),
        }
    }

    fn function(&mut self) -> String {
        self.room = self.dice.usize(10..50);
        let [first, second, third] = [(); 3].map(|()| self.block(0, false));
        let inlining = ["", "__attribute__((noinline))"][self.functions % 2];
        self.functions += 1;
        format!(
            "{inlining} static __device__ void function{}(State &s) {{\n{first}label0: {second}label1: {third}}}\n",
            self.functions - 1
        )
    }
}

fn generated_program(seed: u64, kernels: usize) -> String {
    let (mut author, mut text) =
        (Author { dice: Rng::with_seed(seed), room: 0, functions: 0 }, String::new());
    for kernel in 0..kernels {
        author.functions = 0;
        let functions = [(); 3].map(|()| author.function()).concat();
        text += &format!("namespace graph{kernel} {{\n{functions}KERNEL(function2)\n}}\n");
    }
    let list: String = (0..kernels).map(|kernel| format!("graph{kernel}::kernel, ")).collect();
    format!("#include \"graphs.h\"\n{text}int main() {{ return run_all({list}nullptr); }}\n")
}

/// Only a GPU runs the PTX for whole warps, so it gets more graphs.
fn generated_graphs_count_alike(case: &Case, flags: &str) -> Tested {
    let kernels = if backend() == Backend::StandIn { 1 } else { 4 };
    case.write("app.cu", generated_program(case.mode.llvm.into(), kernels));
    let forms = ["batched", "atomic"];
    for form in forms {
        let compile = case.cc(&format!("--coverage --counters {form}")).args(flags);
        case.build(compile.arg("-I").arg(case.source("")).args("-w app.cu -c -o app.o"));
        case.link_with_library("--coverage", "app.o", form);
    }
    let run = |form| case.program(form).env("LLVM_PROFILE_FILE", format!("{form}.profraw"));
    case.run(forms.map(run))?.into_iter().for_each(|output| _ = output.passed());
    let [batched, atomic] = forms.map(|form| {
        let show = case.llvm("llvm-profdata").args("show --all-functions --counts");
        show.arg(format!("{form}.profraw")).succeeds().stdout
    });
    let is_large = |word: &&str| word.parse().is_ok_and(|count: u64| count > 1000);
    assert!(atomic.split([' ', ',']).filter(is_large).count() > 10 * kernels, "{atomic}");
    assert_eq!(batched, atomic);
    Ok(())
}

/// `statement` once for each number below `count`, which stands for its `#`.
fn repeated(count: usize, statement: &str) -> String {
    (0..count).map(|number| statement.replace('#', &number.to_string())).collect()
}

fn launches_stay_possible(case: &Case, options: &str, pass: &str) {
    let branches = repeated(40, "if (p[i] >> # % 31 & 1) s = s * 3 + #; else s ^= i;\n");
    let kernel = |name: &str, values| {
        format!(
            "extern \"C\" __global__ void {name}(int *p, int n) {{\nint s = 0;\n{}for (int i = 0; i < n; ++i) {{\n{}{branches}}}\n{}}}\n",
            repeated(values, "int v# = p[#];\n"),
            repeated(values, "v# = v# * s + #;\n"),
            repeated(values, "p[#] = v#;\n"),
        )
    };
    let source = [("light", 1), ("near_64", 42), ("near_80", 60), ("heavy", 130)];
    let source = source.map(|(name, values)| kernel(name, values)).concat();
    let [plain, covered] = [("", ""), (options, pass)].map(|(options, pass)| {
        let compile = case.cc_own(options, "app.cu", &source).args(pass).args("-c -Xcuda-ptxas -v");
        let report = compile.succeeds().stderr;
        let entries = report.split("Compiling entry function '").skip(1);
        let registers = |it: &str| it.split("Used ").nth(1)?.split(' ').next()?.parse().ok();
        let mut found =
            Vec::from_iter(entries.map(|it| (it[..7].to_owned(), registers(it).unwrap())));
        found.sort();
        Vec::from_iter(found.into_iter().map(|(_, registers): (_, u32)| registers))
    });
    // A kernel with more registers than one of these takes smaller blocks.
    let step = |&registers: &u32| [64, 72, 80, 96, 128, 168].partition_point(|&it| it < registers);
    assert!(plain.len() == 4 && step(&plain[0]) > 3 && step(&plain[2]) == 0, "{plain:?}");
    assert!(
        plain.iter().zip(&covered).all(|(plain, it)| step(it) <= step(plain)),
        "{plain:?} {covered:?}"
    );
    assert!(
        covered[0] > 128,
        "the heavy kernel is held to a block that it never took: {covered:?}"
    );
}

fn code_grows_linearly(case: &Case) {
    let [small, large] = [50, 200].map(|calls| {
        let body = repeated(calls, "if (p[#]) x = f(x + #);\n");
        let source = format!(
            "__global__ void k(volatile int *p, int n, int (*f)(int)) {{\nint x = 0;\nwhile (n--) {{\n{body}}}\n*p = x;\n}}\n"
        );
        let compile = case.cc_own("--coverage", "app.cu", &source);
        compile.args("--cuda-device-only -S -o -").succeeds().stdout.len()
    });
    assert!(large < small * 9 / 2, "{small} and {large} bytes of PTX");
}

/// Inlining frees many functions, whose addresses LLVM then gives to others.
fn bounded_kernels_stay_kernels(case: &Case) {
    let one = "static __device__ int f#(int *p) { return p[#] ? p[0] : 1; }
extern \"C\" __global__ void k#(int *p) { *p = f#(p); }\n";
    let compile = case.cc_own("--coverage", "app.cu", &repeated(200, one));
    let ptx = compile.args("--cuda-device-only -S -o -").succeeds().stdout;
    assert_eq!([".entry k", ".maxntid 1024"].map(|it| ptx.matches(it).count()), [200, 200]);
}
