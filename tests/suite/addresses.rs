//! `--sanitize=address`. Each faulty case has a correct twin.

use fastrand::Rng;
use harness::{Backend, Case, Cuda, Mode, Output, Suite, Tested, backend};

const JUST_AFTER: &str =
    "out-of-bounds write of 4 bytes, 0 bytes after a device allocation of 512 bytes";
const FAR_AFTER: &str =
    "out-of-bounds write of 4 bytes, 4000 bytes after a device allocation of 512 bytes";
const FREED: &str = "use after free: write of 4 bytes, at byte 0 of a device allocation of 4 bytes";

/// A case of `memory.cu` and its finding, in which `…` is a distance that the GPU runtime chooses.
const CASES: [(&str, &str); 33] = [
    ("past", JUST_AFTER),
    ("by-value", JUST_AFTER),
    ("reused", FREED),
    ("before", "out-of-bounds write of 4 bytes, 4 bytes before a device allocation of 512 bytes"),
    ("neighbour", "out-of-bounds write of 4 bytes, … a device allocation of 512 bytes"),
    ("interior", JUST_AFTER),
    ("end", JUST_AFTER),
    ("far-base", JUST_AFTER),
    ("null", "write of 4 bytes through a null pointer, at address 0x190"),
    (
        "misaligned",
        "misaligned read of 16 bytes, at byte 20 of a device allocation of 512 bytes; it needs an address that is a multiple of 16",
    ),
    (
        "atomic",
        "out-of-bounds atomic update of 4 bytes, 0 bytes after a device allocation of 512 bytes",
    ),
    ("memset", "out-of-bounds write of 513 bytes, at byte 0 of a device allocation of 512 bytes"),
    ("loaded", FAR_AFTER),
    ("number", FAR_AFTER),
    ("rounded", FAR_AFTER),
    ("call", JUST_AFTER),
    ("swapped", "out-of-bounds write of 4 bytes, 0 bytes after a device allocation of 16 bytes"),
    (
        "shared",
        "out-of-bounds read of 4 bytes, 0 bytes after the shared variable `left` of 32 bytes",
    ),
    ("local", "out-of-bounds write of 4 bytes, 0 bytes after a local variable of 32 bytes"),
    ("constant", "out-of-bounds read of 4 bytes, 0 bytes after the constant `weights` of 32 bytes"),
    (
        "variable",
        "out-of-bounds write of 4 bytes, 4 bytes before the device variable `totals` of 32 bytes",
    ),
    ("either", "out-of-bounds write of 4 bytes, 0 bytes after a variable of 32 bytes"),
    ("parameter", "out-of-bounds read of 4 bytes, 0 bytes after a parameter of 16 bytes"),
    ("managed", "out-of-bounds write of 4 bytes, 0 bytes after a managed allocation of 40 bytes"),
    ("pinned", "out-of-bounds write of 4 bytes, 0 bytes after a pinned allocation of 40 bytes"),
    ("pitched", "out-of-bounds write of 4 bytes, 0 bytes after a device allocation of 1024 bytes"),
    (
        "registered",
        "out-of-bounds write of 4 bytes, 4096 bytes after a registered host buffer of 4096 bytes",
    ),
    ("stream", FREED),
    ("graph", FREED),
    ("reset", "out-of-bounds write of 4 bytes, 0 bytes after a device allocation of 400 bytes"),
    ("pool", "out-of-bounds write of 4 bytes, 0 bytes after a pool's block of 40 bytes"),
    ("pool-end", "out-of-bounds write of 4 bytes, 0 bytes after a pool's block of 24 bytes"),
    ("pool-reused", "use after free: write of 4 bytes, at byte 0 of a pool's block of 256 bytes"),
];

/// The same for `memory_on_gpu.cu`. One with no finding has no faulty twin.
const GPU_CASES: [(&str, &str); 10] = [
    (
        "dynamic",
        "out-of-bounds write of 4 bytes, 0 bytes after the dynamic shared array `cells` of 396 bytes",
    ),
    (
        "staged",
        "misaligned write of 16 bytes, at byte 12 of the dynamic shared array `raw` of 64 bytes; it needs an address that is a multiple of 16",
    ),
    (
        "ldg",
        "misaligned read of 16 bytes, at byte 20 of a device allocation of 400 bytes; it needs an address that is a multiple of 16",
    ),
    ("guarded", "out-of-bounds read of 4 bytes, 0 bytes after a device allocation of 400 bytes"),
    (
        "async-read",
        "out-of-bounds read of 16 bytes, 0 bytes after a device allocation of 400 bytes",
    ),
    (
        "async-write",
        "out-of-bounds write of 16 bytes, 0 bytes after the shared variable `tile` of 512 bytes",
    ),
    (
        "one-based",
        "out-of-bounds write of 4 bytes, 4 bytes before a device allocation of 400 bytes",
    ),
    ("tensor", "a tensor map describes 480 bytes, from byte 0 of a device allocation of 400 bytes"),
    ("churn", ""),
    ("temporary", ""),
];

const INLINED_REPORT: &str = "\
memory.cu:47:85: runtime error: out-of-bounds write of 4 bytes, 0 bytes after a device allocation of 512 bytes [address]
  in kernel by_value(View, int), block (0,0,0), thread (0,0,0)
    #0 set_cell memory.cu:47:85
    #1 by_value memory.cu:49:48
  allocated by
    #0 allocate<float> ./memory.cu:15
    #1 of_kernels ./memory.cu:99
    #2 main ./memory.cu:241
";

const FREED_REPORT: &str = "\
memory.cu:25:54: runtime error: use after free: write of 4 bytes, at byte 0 of a device allocation of 4 bytes [address]
  in kernel put(float*, long), block (0,0,0), thread (0,0,0)
    #0 put memory.cu:25:54
  freed by
    #0 of_lifetimes ./memory.cu:172
    #1 main ./memory.cu:241
  allocated by
    #0 allocate<float> ./memory.cu:15
    #1 of_lifetimes ./memory.cu:170
    #2 main ./memory.cu:241
";

pub fn add(suite: &mut Suite) {
    let newest = |mode: Mode| mode.llvm >= 19 && mode.is_plain() && mode.is_newest();
    let main = move |mode: Mode| newest(mode) && mode.language == Cuda;
    let oldest = |mode: Mode| mode.llvm == 19 && mode.is_plain() && mode.language == Cuda;
    suite.anywhere(
        "addresses::faults",
        move |mode| newest(mode) || oldest(mode),
        each_fault_is_found,
    );
    suite.anywhere("addresses::planted", main, loops_agree_with_the_host);
    suite.anywhere("addresses::run", main, findings_are_gathered_or_suppressed);
    // Other tests change how much of a real GPU's memory is free.
    suite.without_gpu("addresses::exhaust", main, |case| {
        build(case, "--sanitize=address", "");
        case.under_run("", "app exhaust").run().passed().never_says("runtime error");
    });
    suite.anywhere(
        "addresses::units",
        |mode| mode.llvm >= 19 && mode.is_newest() && mode.rdc && mode.is_usual(),
        calls_cross_files,
    );
    suite.anywhere(
        "addresses::arguments",
        |mode| {
            mode.llvm >= 19 && mode.is_newest() && (mode.is_plain() || mode.rdc && mode.is_usual())
        },
        variables_keep_their_bounds_in_calls,
    );
    suite.anywhere("addresses::threads", main, a_thread_with_no_context_declares_blocks);
    suite.on_gpu("addresses::gpu", main, the_gpus_own_accesses_are_checked);
}

fn build(case: &Case, options: &str, flags: &str) {
    case.write("memory.cu", std::fs::read(case.source("memory.cu")).unwrap());
    let compile = case.cc(options).args("-fdebug-compilation-dir=. -I").arg(case.source(""));
    case.build(compile.args(flags).args("-c memory.cu"));
    case.link_with_library(options, &format!("memory.o {flags}"), "app");
}

fn twin(cases: &[(&str, &str)], index: usize) -> String {
    format!("app {} {}", cases[index / 2].0, ["", "bad"][index % 2])
}

fn assert_twins(cases: &[(&str, &str)], outputs: &[Output]) {
    for ((name, expected), [good, bad]) in cases.iter().zip(outputs.as_chunks().0) {
        assert_eq!((&*good.stdout, &*good.stderr, good.status), ("passed\n", "", 0), "{name}");
        let findings = Vec::from_iter(
            bad.stderr.lines().filter_map(|it| Some(it.split_once(": runtime error: ")?.1)),
        );
        let expected = format!("{expected} [address]");
        let (start, end) = expected.split_once('…').unwrap_or((&expected, &expected));
        match findings[..] {
            [] if expected == " [address]" => {}
            [found] if found.starts_with(start) && found.ends_with(end) && bad.status != 0 => {}
            _ => panic!(
                "{name}: expected `{expected}`, but with status {}:\n{}",
                bad.status, bad.stderr
            ),
        }
    }
}

fn each_fault_is_found(case: &Case) -> Tested {
    build(case, "--sanitize=address", "");
    let outputs: [_; 2 * CASES.len()] =
        case.run(std::array::from_fn(|it| case.program(&twin(&CASES, it))))?;
    assert_twins(&CASES, &outputs);
    assert_eq!([&outputs[3].stderr, &outputs[5].stderr], [INLINED_REPORT, FREED_REPORT]);
    // The kernel has ended before its access, so the program's wait fails.
    assert!(outputs.iter().skip(1).step_by(2).all(|it| it.status == 3 && it.stdout.is_empty()));
    Ok(())
}

fn the_gpus_own_accesses_are_checked(case: &Case) -> Tested {
    let compile = case.stock_clang().through(case.devshadow("cc --sanitize"));
    case.build(compile.arg(case.source("memory_on_gpu.cu")).args("-w -c -o app.o"));
    case.link_with_library("--sanitize", "app.o", "app");
    let outputs: [_; 2 * GPU_CASES.len()] =
        case.run(std::array::from_fn(|it| case.program(&twin(&GPU_CASES, it))))?;
    assert_twins(&GPU_CASES, &outputs);
    Ok(())
}

/// A loop over `p`, of one of the shapes that are tested in front of the loop or as one cluster.
fn random_loop(rng: &mut Rng) -> String {
    let (ty, stride) =
        (rng.choice(["int", "int", "long"]).unwrap(), rng.choice(["1", "1", "3", "step"]).unwrap());
    let head = match rng.u8(..4) {
        0 => format!("for ({ty} i = 0; i < n; i += {stride})"),
        1 => format!("for ({ty} i = n; i >= 2; i -= {stride})"),
        2 => format!("for ({ty} i = 1; i != n; ++i)"),
        _ => format!(
            "for (int row = 0; row < step; ++row) for ({ty} i = row; i <= n; i += {stride})"
        ),
    };
    let (factor, term) = (rng.choice(["1", "2", "-1", "step", "-step"]).unwrap(), rng.i32(-5..6));
    let body = match rng.u8(..4) {
        0 => format!("p[i * {factor} + {term}] += i;"),
        1 => format!("p[i * {factor}] = p[i * {factor} + {term}] + i;"),
        2 => format!("p[{term}] += i, p = p + {factor};"),
        _ => format!("if (i % 3) p[i * {factor}] = i; else p[(i + {term}) / 2] = i;"),
    };
    format!("{head} {body}")
}

fn loops_agree_with_the_host(case: &Case) -> Tested {
    const LOOPS: usize = 32;
    let mut rng = Rng::with_seed(25);
    let mut source = "template <int> struct Loop;\n".to_owned();
    for number in 0..LOOPS {
        let run = "template <class P> __host__ __device__ static void run(P p, int n, int step)";
        source += &format!(
            "template <> struct Loop<{number}> {{ {run} {{ {} }} }};\n",
            random_loop(&mut rng)
        );
    }
    let checks = String::from_iter((0..LOOPS).map(|it| {
        format!("case {it}: check<{it}>({}, {}); break;", rng.u32(10..90), rng.u32(2..5))
    }));
    source += &format!(
        "#include \"planted.h\"
         int main(int, char **argv) {{ switch (atoi(argv[1])) {{ {checks} }} return passed(); }}\n"
    );
    case.build(case.cc_own("--sanitize=address", "loops.cu", &source).args("-O3 -c"));
    case.link_with_library("--sanitize=address", "loops.o", "app");
    let outputs: [_; LOOPS] =
        case.run(std::array::from_fn(|it| case.program(&format!("app {it}"))))?;
    for output in outputs {
        assert_eq!(output.passed().stderr.matches("runtime error: out-of-bounds").count(), 1);
    }
    Ok(())
}

fn findings_are_gathered_or_suppressed(case: &Case) -> Tested {
    build(case, "--coverage --sanitize", "-fsanitize=address");
    let suppressed = |pattern: &str| {
        let script = format!(
            "printf '\\357\\273\\277# Known.\\r\\naddress:{pattern}\\r\\n' >list; ./app by-value bad"
        );
        case.script("list.sh", "exec sh -c \"$1\"");
        case.program("list.sh").arg(script).env("DEVSHADOW_SUPPRESSIONS", "list")
    };
    let [gathered, stream, quiet, by_caller, by_other] = case.run([
        case.under_run("--sarif -", "app by-value bad"),
        case.under_run("", "app stream bad"),
        case.under_run("", "app pool-reused"),
        suppressed("^set_cell$"),
        suppressed("^cell"),
    ])?;
    let result = &gathered.json()["runs"][0]["results"][0];
    assert_eq!(result["ruleId"], "address");
    assert!(result["message"]["text"].as_str().unwrap().contains("allocated by\n  #0 "));
    // The machine that a GPU's results come from has no source.
    let line = if backend() == Backend::Check { "" } else { "    47 | __device__" };
    gathered.exits(3).says(&format!("memory.cu:47:85: error: {JUST_AFTER} [address]\n{line}"));
    stream.exits(3).says(FREED);
    for output in [quiet, by_caller] {
        output.passed().never_says("runtime error");
    }
    by_other.exits(3).says(JUST_AFTER);
    Ok(())
}

fn calls_cross_files(case: &Case) -> Tested {
    let options = "--sanitize=address";
    let callee = "__device__ void put(int *p, int index) { p[index] = 1; }";
    let caller = "__device__ void put(int *, int);
        __global__ void kernel(int *p, int index) { put(p, index); }
        int main(int argc, char **) {
          void *p;
          EXPECT_OK(GPU(Malloc)(&p, 40));
          kernel<<<1, 1>>>((int *)p, 8 + argc);
          return GPU(DeviceSynchronize)() ? 3 : passed();
        }";
    case.build(case.cc_own(options, "callee.cu", callee).arg("-c"));
    case.build(case.cc_own(options, "caller.cu", caller).arg("-c"));
    case.link_with_library(options, "caller.o callee.o", "app");
    let outputs = case.run([case.program("app"), case.program("app bad")])?;
    let expected = "out-of-bounds write of 4 bytes, 0 bytes after a device allocation of 40 bytes";
    assert_twins(&[("units", expected)], &outputs);
    assert!(outputs[1].stderr.contains("in kernel kernel(int*, int)"));
    Ok(())
}

fn variables_keep_their_bounds_in_calls(case: &Case) -> Tested {
    const TWINS: [(&str, &str); 4] = [
        ("shared", "out-of-bounds write of 4 bytes, 0 bytes after a variable of 32 bytes"),
        ("local", "out-of-bounds write of 4 bytes, 0 bytes after a variable of 32 bytes"),
        ("variable", "out-of-bounds write of 4 bytes, 0 bytes after a variable of 32 bytes"),
        ("heap", "out-of-bounds write of 4 bytes, 0 bytes after a device allocation of 32 bytes"),
    ];
    let options = "--sanitize=address";
    for (level, program) in [("-O0", "plain"), ("-O2", "fast")] {
        let compile = |flags: &str| {
            case.build(case.cc(options).arg(case.source("arguments.cu")).arg(level).args(flags))
        };
        match case.mode.rdc {
            true => ["CALLER", "CALLEE"]
                .iter()
                .for_each(|it| compile(&format!("-c -DONLY_{it} -o {it}.o"))),
            false => compile("-c -o CALLER.o"),
        }
        case.link_with_library(
            options,
            if case.mode.rdc { "CALLER.o CALLEE.o" } else { "CALLER.o" },
            program,
        );
    }
    // A callee with no checks has no variant to take the bounds.
    if case.mode.rdc {
        case.build(
            case.clang_without_devshadow()
                .arg(case.source("arguments.cu"))
                .args("-c -DONLY_CALLEE -o CALLEE.o"),
        );
    }
    case.link_with_library(
        options,
        if case.mode.rdc { "CALLER.o CALLEE.o" } else { "CALLER.o" },
        "app",
    );
    let command = |it: usize| twin(&TWINS, it % 8).replace("app", ["plain", "fast", "app"][it / 8]);
    let outputs: [_; 17] = case.run(std::array::from_fn(|it| case.program(&command(it))))?;
    outputs.chunks_exact(8).for_each(|it| assert_twins(&TWINS, it));
    let [.., mixed] = outputs;
    mixed.passed();
    Ok(())
}

fn a_thread_with_no_context_declares_blocks(case: &Case) -> Tested {
    let source = "#include <devshadow.h>
        #include <pthread.h>
        __global__ void put(int *p, int index) { p[index] = 1; }
        static void *declare(void *block) { return devshadow_pool_allocated(block, 40, nullptr), nullptr; }
        int main(int argc, char **) {
          void *block;
          pthread_t thread;
          EXPECT_OK(GPU(Malloc)(&block, 4096));
          devshadow_pool_allocated(block, 8, nullptr);
          put<<<1, 1>>>((int *)block, 0);
          devshadow_pool_freed(block, nullptr);
          EXPECT_OK(pthread_create(&thread, nullptr, declare, block) || pthread_join(thread, nullptr));
          put<<<1, 1>>>((int *)block, 8 + argc);
          return GPU(DeviceSynchronize)() ? 3 : passed();
        }";
    case.build(case.cc_own("--sanitize=address", "pool.cu", source).arg("-c"));
    case.link_with_library("--sanitize=address", "pool.o", "app");
    let outputs = case.run([case.program("app"), case.program("app bad")])?;
    let expected = "out-of-bounds write of 4 bytes, 0 bytes after a pool's block of 40 bytes";
    assert_twins(&[("thread", expected)], &outputs);
    Ok(())
}
