//! A launch that works in the plain build works with any tool, and with any mix of them.

use harness::{Backend, Case, Cmd, Cuda, Hip, Mode, Suite, Tested, backend};

/// Each program's name, its options for `devshadow cc`, and whether a user's pass runs.
type Tool = (&'static str, &'static str, bool);

const TOOLS: [Tool; 4] = [
    ("pass", "", true),
    ("covered", "--coverage", false),
    ("sanitized", "--sanitize", false),
    ("all", "--coverage --sanitize", true),
];
const PLAIN: Tool = ("plain", "", false);

pub fn add(suite: &mut Suite) {
    let usual = |mode: Mode| mode.llvm >= 19 && mode.is_usual() && (mode.is_newest() || !mode.rdc);
    let with = move |language| move |mode: Mode| usual(mode) && mode.language == language;
    suite.on_gpu("resources::launches", usual, launches_at_a_limit_work);
    suite.without_gpu("resources::registers", with(Cuda), registers_stay_in_their_class);
    let whole_hip = move |mode: Mode| with(Hip)(mode) && !mode.rdc && mode.is_newest();
    suite.without_gpu("resources::waves", whole_hip, a_waiting_kernel_keeps_its_waves);
    let plain = |mode: Mode| mode.llvm >= 19 && mode.is_plain() && mode.is_newest();
    suite.without_gpu("resources::stack", plain, the_stack_grows_with_the_frames);
    suite.without_gpu("resources::rewrite", Mode::is_main, ir_from_a_file_is_limited_too);
    let relocatable = move |mode: Mode| with(Cuda)(mode) && mode.rdc;
    suite.without_gpu("resources::other_units", relocatable, calls_between_units_link);
    suite.on_gpu("resources::virtual_calls", relocatable, virtual_calls_fit_the_largest_block);
    suite.without_gpu("resources::virtual_builds", relocatable, build_virtual_calls);
    suite.without_gpu("resources::unoptimised", Mode::is_main, recursion_at_o0_assembles);
}

fn compiler(case: &Case, tool @ (_, options, has_pass): Tool) -> Cmd {
    let clang = if tool == PLAIN { case.clang_without_devshadow() } else { case.cc(options) };
    if has_pass { clang.arg(case.plugin_flag("block-counter.so")) } else { clang }
}

fn build(case: &Case, tool @ (name, options, _): Tool) {
    let object = format!("{name}.o");
    let has_gpu = if backend() == Backend::StandIn { "" } else { "-DHAS_GPU" };
    let source = case.unit("demanding.cu", &object);
    case.build(compiler(case, tool).args(has_gpu).arg(source).args("-c -o").arg(&object));
    case.link_with_library(options, &object, name);
}

fn build_all(case: &Case) {
    TOOLS.into_iter().chain([PLAIN]).for_each(|tool| build(case, tool));
}

fn launches_at_a_limit_work(case: &Case) -> Tested {
    build_all(case);
    let outputs = case.run::<20>(std::array::from_fn(|index| {
        let name = TOOLS.get(index / 4).map_or("plain", |tool| tool.0);
        let scenario = ["wide", "meet", "deep", "deep 3000"][index % 4];
        case.program(name).args(scenario).env("LLVM_PROFILE_FILE", "/dev/null")
    }))?;
    let depths = Vec::from_iter(outputs.iter().map(|it| it.stdout.lines().count()));
    assert!((5..depths[19]).contains(&depths[18]) && depths[19] < 199, "{depths:?}");
    for (index, output) in outputs.into_iter().enumerate() {
        match index % 4 {
            0 | 1 => _ = output.passed(),
            scenario => assert!(depths[index] >= depths[16 + scenario], "{depths:?}"),
        }
    }
    Ok(())
}

fn registers(case: &Case, file: &str, kernel: &str) -> u32 {
    let usage = case.cmd("cuobjdump").arg("-res-usage").arg(file).succeeds().stdout;
    let after = usage.split_once(&format!("Function {kernel}:")).expect(&usage).1;
    after.split_once("REG:").unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

fn registers_stay_in_their_class(case: &Case) {
    build_all(case);
    assert!(registers(case, "plain", "wide") > 48, "this kernel must be near its limit");
    for name in TOOLS.map(|tool| tool.0).into_iter().chain(["plain"]) {
        let used = ["wide", "meet"].map(|kernel| registers(case, name, kernel));
        assert!(used[0] <= 64 && used[1] <= 32, "{name}: {used:?}");
    }
}

fn a_waiting_kernel_keeps_its_waves(case: &Case) {
    let waves = |tool| {
        let compile = compiler(case, tool)
            .arg(case.source("demanding.cu"))
            .args("--cuda-device-only -S -o -");
        let assembly = compile.succeeds().stdout;
        let after = assembly.split_once(".amdhsa_kernel meet").unwrap().1;
        let count = after.split_once("; Occupancy: ").unwrap().1.lines().next().unwrap();
        count.parse::<u32>().unwrap()
    };
    let plain = waves(PLAIN);
    TOOLS.into_iter().for_each(|tool| assert!(waves(tool) >= plain, "{tool:?}"));
}

fn the_stack_grows_with_the_frames(case: &Case) {
    build(case, TOOLS[3]);
    let limits = |words: &str| {
        let program = case.program(words).env("LLVM_PROFILE_FILE", "/dev/null");
        let trace = program.env("STAND_IN_TRACE", "1").succeeds().stderr;
        let limits = trace.lines().filter_map(|it| it.strip_prefix("stand-in: stack limit "));
        Vec::from_iter(limits.map(|it| it.parse::<u32>().unwrap()))
    };
    let (usual, own) = (limits("all deep"), limits("all deep 3000"));
    let ([usual], [.., 3000, own]) = (&usual[..], &own[..]) else {
        panic!("each limit must be raised once: {usual:?} and {own:?}")
    };
    assert!(*usual > 1024 && *own > usual + (3000 - 1024), "{usual} and {own}");
}

/// There is no plain build to measure, so the plugin must say what it has assumed.
fn ir_from_a_file_is_limited_too(case: &Case) {
    let compile = compiler(case, PLAIN)
        .arg(case.plugin_flag("block-counter.so"))
        .arg(case.source("demanding.cu"));
    compile.args("--cuda-device-only -emit-llvm -c -o in.bc").succeeds();
    let rewritten = case.devshadow("rewrite in.bc -o out.bc").succeeds();
    rewritten.says("cannot measure the registers of `wide`");
    case.assemble("out.bc", "out.cubin");
    let used = ["wide", "meet"].map(|kernel| registers(case, "out.cubin", kernel));
    assert!(used[0] <= 64 && used[1] <= 32, "{used:?}");
}

fn calls_between_units_link(case: &Case) {
    let callee = "__device__ int fold(const int *cells, int n) {
          int parts[24], sum = 0;
          for (int i = 0; i < 24; ++i) parts[i] = cells[i * n] * cells[i * n + n] + cells[i - n];
          for (int round = 0; round < n; ++round)
            for (int i = 0; i < 24; ++i) sum += parts[i] = parts[i] * cells[round + i] + parts[(i + 5) % 24];
          return sum;
        }";
    let caller = "__device__ int fold(const int *, int);
        extern \"C\" __global__ void top(int *cells, int n) { cells[n * THREAD_INDEX] = fold(cells + n, n); }
        int main() {}";
    for (file, source) in [("callee.cu", callee), ("caller.cu", caller)] {
        case.cc_own("--sanitize --coverage", file, source).arg("-c").succeeds();
        case.clang_without_devshadow()
            .arg("-I")
            .arg(case.source(""))
            .args("-c -o")
            .arg(format!("plain-{file}.o"))
            .arg(file)
            .succeeds();
    }
    case.link("plain-callee.cu.o plain-caller.cu.o", "plain");
    assert!(registers(case, "plain", "top") <= 64);
    for objects in ["callee.o caller.o", "plain-callee.cu.o caller.o", "callee.o plain-caller.cu.o"]
    {
        case.link_with_library("--sanitize --coverage", objects, "app");
        assert!(registers(case, "app", "top") <= 64, "{objects}");
    }
}

/// `ptxas` 12.6 crashes on a warp's synchronising instructions in such code.
fn recursion_at_o0_assembles(case: &Case) {
    let source = "DEVSHADOW_STREAM unsigned trail;
        __device__ unsigned next(unsigned &seed) { return (seed = seed * 69069 + 5) >> 7; }
        __device__ unsigned branch(unsigned depth, unsigned seed) {
          devshadow_append(trail, depth);
          if (depth == 0) return seed;
          return next(seed) % 2 ? branch(depth - 1, seed) + branch(depth / 3, seed) : branch(depth - 1, ~seed);
        }
        __global__ void kernel(unsigned *out, unsigned seed) {
          for (unsigned trips = next(seed) % 900; trips; --trips) {}
          *out = [&] { return branch(next(seed) % 4, seed); }();
        }";
    for options in ["", "--coverage", "--sanitize"] {
        case.cc_own(options, "app.cu", source).args("-O0 -c").succeeds();
    }
}

fn build_virtual_calls(case: &Case) {
    let source = "struct Base { __device__ virtual int sum(int *p, int n) { return p[n]; } };
        struct Derived : Base {
          __device__ int sum(int *p, int n) override { int s = 0; for (int k = 0; k < n; ++k) s ^= p[k * n] & p[k]; return s; }
        };
        __global__ void call(int *p, int n) {
          Base base;
          Derived derived;
          Base *volatile chosen = n ? &derived : &base;
          p[64 + THREAD_INDEX] = chosen->sum(p, n);
        }
        int main() {
          void *p;
          EXPECT_OK(GPU(Malloc)(&p, 8192));
          call<<<1, 1024>>>((int *)p, 5);
          EXPECT_OK(GPU(GetLastError)());
          EXPECT_OK(GPU(DeviceSynchronize)());
          return passed();
        }";
    let options = "--coverage --sanitize";
    case.build(case.cc_own(options, "virtual.cu", source).arg("-c"));
    case.link_with_library(options, "virtual.o", "app");
}

fn virtual_calls_fit_the_largest_block(case: &Case) -> Tested {
    build_virtual_calls(case);
    let [output] = case.run([case.program("app").env("LLVM_PROFILE_FILE", "/dev/null")])?;
    output.passed();
    Ok(())
}
