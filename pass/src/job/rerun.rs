//! Running the job's compiler again: on the same source with nothing instrumented, or on other IR.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use devshadow_common::command_line::without_flags;
use devshadow_formats::environment::NVCC_COMMAND_VARIABLE;

use super::Job;

/// What a tool has printed, or why it has failed.
pub type Outcome<T = String> = Result<T, String>;

/// The starts of the flags that instrument, that choose the kind of output, or that write a file.
const LEFT_OUT: &[&str] = &[
    "-fpass-plugin=",
    "-plugin-arg-devshadow",
    "-fplugin-arg-devshadow",
    "-fprofile-instrument=",
    "-fcoverage-mapping",
    "-fcoverage-mcdc",
    "-fno-coverage-mcdc",
    "-fsanitize",
    "-emit-",
    "-S",
    "-flto",
    "-foffload-lto",
    "-M",
    "-dependency-",
    "-header-include-file",
    "-serialize-diagnostic-file",
    "-diagnostic-log-file",
    "-opt-record-",
    "-stack-usage-file",
    "-stats-file",
    "-ftime-trace",
];

/// Compiles the job's source as the plain build does. `flags` are `-cc1`'s, and choose the output.
pub fn plain_source(job: &Job, flags: &[&OsStr], output: &Path) -> Outcome {
    if !job.compiles_gpu_source() {
        return Err("the input is IR, which is instrumented already".into());
    }
    front_end(job, flags, output)
}

/// The real nvcc's command for the job's source, if the project's own build is nvcc's.
pub fn nvcc() -> Option<Command> {
    let words = shlex::split(&env::var(NVCC_COMMAND_VARIABLE).ok()?)?;
    let mut nvcc = Command::new(words.first()?);
    nvcc.args(&words[1..]);
    Some(nvcc)
}

/// The job's source, as the preprocessor leaves it.
pub fn preprocessed(job: &Job) -> Outcome<Vec<u8>> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let output = folder.path().join("preprocessed");
    front_end(job, &["-E".as_ref()], &output)?;
    std::fs::read(output).map_err(|error| error.to_string())
}

fn front_end(job: &Job, flags: &[&OsStr], output: &Path) -> Outcome {
    let mut clang = own_program()?;
    // Of several outputs, a job takes the last.
    clang.args(without_flags(env::args_os().skip(1), LEFT_OUT)).arg("-w").arg("-o").arg(output);
    if job.is_cc1() {
        return run(clang.args(flags));
    }
    // A driver that runs its only job itself. It chooses the kind of output with flags of its own.
    for &flag in flags {
        match flag.as_bytes() {
            b"-S" | b"-E" => clang.arg(flag),
            b"-emit-llvm-bc" => clang.args(["-emit-llvm", "-c"]),
            _ => clang.arg("-Xclang").arg(flag),
        };
    }
    run(&mut clang)
}

/// Generates code for finished IR, as the job is about to. `flags` are `-cc1`'s.
pub fn back_end(job: &Job, triple: &str, input: &Path, flags: &[&OsStr], output: &Path) -> Outcome {
    if !job.is_clang() {
        return Err("devshadow is not running in clang".into());
    }
    let mut clang = own_program()?;
    clang.args(["-cc1", "-w", "-disable-llvm-passes", "-triple", triple]);
    clang.arg(if job.is_optimising() { "-O3" } else { "-O0" });
    run(clang.args(flags).arg("-o").arg(output).args(["-x", "ir"]).arg(input))
}

/// The `ptxas` that clang's driver runs, with the flags that the driver gives it.
pub fn ptxas(job: &Job, arch: &str) -> Command {
    let text = |bytes: &[u8]| OsStr::from_bytes(bytes).to_owned();
    let given = job.driver.values_joined("--ptxas-path=").last().map(text);
    let in_toolkit = job.cuda_toolkit().map(|it| it.join("bin/ptxas")).filter(|it| it.exists());
    let program: OsString = given.or(in_toolkit.map(Into::into)).unwrap_or("ptxas".into());
    let level = match job.own.values_joined("-O").last() {
        None | Some(b"0") => "-O0",
        Some(b"1") => "-O1",
        Some(b"3" | b"4" | b"fast") => "-O3",
        _ => "-O2",
    };
    let mut ptxas = Command::new(program);
    ptxas.args(["-m64", level, "--gpu-name", arch]);
    ptxas.args(job.driver.values_after("-Xcuda-ptxas").map(text));
    ptxas.args((job.is_relocatable() == Some(true)).then_some("-c"));
    ptxas
}

/// Returns both of its output streams.
pub fn run(command: &mut Command) -> Outcome {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default().to_owned();
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("cannot run {}: {error}", program.display()))?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() {
        return Ok(said);
    }
    let cause = said.lines().find(|line| line.contains("error") || line.contains("fatal"));
    Err(cause.map_or_else(|| format!("{}: {}", program.display(), output.status), Into::into))
}

fn own_program() -> Outcome<Command> {
    env::current_exe().map(Command::new).map_err(|error| format!("cannot find clang: {error}"))
}
