//! The profile runtime's features, and the ways in which a run can end, with device counts.

use harness::{Case, Cmd, Mode, Suite, Tested};

use crate::coverage::{compile, profiled, report};

pub fn add(suite: &mut Suite) {
    let plain = |mode: Mode| mode.llvm >= 19 && (Mode { cuda: "12.6", ..mode }).is_plain();
    suite.anywhere("profiles::endings", plain, every_ending_keeps_its_counts);
    suite.anywhere("profiles::continuous", plain, continuous_mode_survives_signals);
}

/// How often the kernel's body ran.
fn marks(case: &Case, profile: &str) -> u64 {
    report(case, "app", profile).0[&(case.source("endings.cu"), 13)][0]
}

/// Each scenario with its count and exit status.
const ENDINGS: [(&str, u64, i32); 11] = [
    ("abort", 32, 134),
    ("fault-then-abort", 32, 134),
    ("query-then-fault", 32, 3),
    ("constructor", 5, 0),
    ("destructor", 137, 0),
    ("reset", 3, 0),
    ("write", 32, 0),
    ("dump", 32, 0),
    ("device-reset", 32, 0),
    ("fault", 32, 3),
    ("copy-then-fault", 32, 3),
];

fn every_ending_keeps_its_counts(case: &Case) -> Tested {
    compile(case, "endings.cu", "app.o", "");
    case.write(
        "early.c",
        "void early(void);\n__attribute__((constructor)) static void start(void) { early(); }\n",
    );
    case.build(case.host_compiler("gcc").args("-c early.c"));
    case.link_with_library("--coverage", "app.o early.o", "app");
    let ways = ["linked", "preloaded"];
    let name = |index: usize| format!("{}.{}", ENDINGS[index / 2].0, ways[index % 2]);
    let program = |index: usize| -> Cmd {
        let Some((scenario, ..)) = ENDINGS.get(index / 2) else {
            return profiled(case, "app", "none")
                .env("SCENARIO", "fault")
                .env("DEVSHADOW_CHECKPOINTS", "0");
        };
        let program =
            if index.is_multiple_of(2) { case.program("app") } else { case.under_run("", "app") };
        program
            .env("SCENARIO", scenario)
            .env("LLVM_PROFILE_FILE", format!("{}-%m.profraw", name(index)))
    };
    let [outputs @ .., without] = case.run::<23>(std::array::from_fn(program))?;
    for (index, output) in outputs.into_iter().enumerate() {
        let (_, count, status) = ENDINGS[index / 2];
        match output.exits(status) {
            output if !ENDINGS[index / 2].0.contains("fault") => output.never_says("warning"),
            output => output.says("since the last checkpoint are lost"),
        };
        assert_eq!(marks(case, &name(index)), count, "{}", name(index));
    }
    without.exits(3).says("are lost");
    assert_eq!(marks(case, "none"), 0);
    Ok(())
}

fn continuous_mode_survives_signals(case: &Case) -> Tested {
    let flag = match case.mode.llvm {
        ..21 => "-Xarch_host -mllvm=-runtime-counter-relocation",
        _ => "-fprofile-continuous",
    };
    compile(case, "endings.cu", "app.o", flag);
    case.link_with_library("--coverage", "app.o", "app");
    let endings = [("exit", 0), ("abort", 134), ("kill", 137)];
    let program = |(scenario, _)| {
        let pattern = format!("{scenario}-%c.profraw");
        case.program("app").env("SCENARIO", scenario).env("LLVM_PROFILE_FILE", pattern)
    };
    for (output, (scenario, status)) in case.run(endings.map(program))?.into_iter().zip(endings) {
        output.exits(status).never_says("warning");
        assert_eq!(marks(case, scenario), 32, "{scenario}");
    }
    Ok(())
}
