//! Compiling one CUDA file as nvcc would, with clang and the plugin.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{fs, slice};

use devshadow_formats::environment::NVCC_COMMAND_VARIABLE;

use super::folder::Shims;
use super::{linker, real_nvcc};
use crate::files::joined;
use crate::nvcc::{Phase, Target, Unit};
use crate::report::{Failure, Result};
use crate::toolchain::{Toolkit, answer};
use crate::{assets, build_flags, dialect, sys};

const FOR_EVERY_FILE: [&str; 11] = [
    "--target=x86_64-linux-gnu",
    // NVIDIA's device link takes only this driver's objects.
    "--no-offload-new-driver",
    // Later releases mangle some templates in another way than GCC, which builds the rest of the program.
    "-fclang-abi-compat=17",
    "-fPIE",
    "-Xarch_device",
    "-O3",
    // nvcc unrolls further, and kernels count on that to keep their arrays in registers.
    "-Xarch_device",
    "-mllvm=-unroll-threshold=1000",
    // The project's warnings are for nvcc's build to give. Those of passes come this way.
    "-Wno-everything",
    "-Wbackend-plugin",
    // Newer toolkits expect their compiler to define this.
    "-D_NV_RSQRT_SPECIFIER=",
];

/// The inner error says why clang cannot build it.
pub type Outcome = Result<std::result::Result<(), String>>;

pub fn compile(shims: &Shims, unit: &Unit) -> Outcome {
    let flags = match unit.request.clang_flags() {
        Ok(flags) => [flags, unit.request.dependency_flags(unit.source)].concat(),
        Err(option) => return Ok(Err(format!("clang has nothing that means `{option}`"))),
    };
    let is_own_code = |target: &Target| {
        target.codes.iter().all(|it| it.ends_with(&format!("_{}", target.number)))
    };
    let run = |targets: &[Target], form: &[&str], output: &Path| {
        let more = Target::for_clang(targets).into_iter().chain(form.iter().map(|&it| it.into()));
        run(shims, unit, flags.iter().cloned().chain(more).collect(), output)
    };
    match (unit.request.phase(), unit.targets) {
        (Phase::Object | Phase::Link, targets) => run(targets, &["-c"], unit.output),
        (Phase::Cubin, [target]) if is_own_code(target) => run(unit.targets, &CUBIN, unit.output),
        (Phase::Ptx, [_]) => Ok(run(unit.targets, &PTX, unit.output)?.and_then(|()| {
            let is_for_optix =
                fs::read_to_string(unit.output).is_ok_and(|it| it.contains("_optix_"));
            if is_for_optix { Err(FOR_OPTIX.into()) } else { Ok(()) }
        })),
        (Phase::Fatbin, _) => fatbin(shims, unit, run),
        _ => Ok(Err("clang cannot write that kind of file".into())),
    }
}

const CUBIN: [&str; 2] = ["--cuda-device-only", "-c"];
const PTX: [&str; 2] = ["--cuda-device-only", "-S"];

/// OptiX compiles such PTX again, and gives the host no way to its variables.
pub const FOR_OPTIX: &str = "it is for OptiX";

fn fatbin(
    shims: &Shims,
    unit: &Unit,
    run: impl Fn(&[Target], &[&str], &Path) -> Outcome,
) -> Outcome {
    let mut fatbinary = Command::new(shims.cuda().join("bin/fatbinary"));
    fatbinary.arg("-64").arg(joined("--create=", unit.output));
    fatbinary.args(unit.request.is_relocatable().then_some("--device-c"));
    for target in unit.targets {
        let has_machine_code = target.codes.contains(&format!("sm_{}", target.number));
        for (kind, form, is_wanted) in
            [("elf", CUBIN, has_machine_code), ("ptx", PTX, target.keeps_ptx())]
        {
            let image = unit.scratch.join(format!("{}.{kind}", target.number));
            if is_wanted {
                if let Err(why) = run(slice::from_ref(target), &form, &image)? {
                    return Ok(Err(why));
                }
                fatbinary.arg(joined(
                    &format!("--image3=kind={kind},sm={},file=", target.number),
                    image,
                ));
            }
        }
    }
    real_nvcc::finish(&mut fatbinary).map(Ok)
}

fn run(shims: &Shims, unit: &Unit, flags: Vec<String>, output: &Path) -> Outcome {
    let settings = &shims.settings;
    let mut words = vec![settings.clang.path.clone().into(), joined("--cuda-path=", shims.cuda())];
    words.extend(FOR_EVERY_FILE.map(OsString::from));
    words.push(linker::needs_flag(&settings.build).into());
    words.push(format!("-D__DEVSHADOW_NVCC_BUILD={}", settings.toolkit.version[2]).into());
    words.extend(as_for_host_compiler(&unit.request.host_compiler()));
    // Clang 22 does not know CUDA 13, and would choose a PTX that lacks its `sm_88` and `sm_110`.
    let is_behind = settings.toolkit.version[0] >= 13 && settings.clang.major == 22;
    words.extend(is_behind.then(|| "--cuda-feature=+ptx90".into()));
    words.push(joined("-idirafter", shims.missing_headers()));
    words.extend(settings.for_nvcc.pass_plugin.iter().map(|it| joined("-fpass-plugin=", it)));
    words.extend(flags.into_iter().map(OsString::from));
    // These checks need type information that the files of another compiler may lack.
    words.extend(settings.build.has_ubsan().then(|| "-fno-sanitize=vptr,function".into()));
    words.extend(
        ["-x", "cuda", unit.source, "-o"].map(OsString::from).into_iter().chain([output.into()]),
    );

    let (words, prefix) = (build_flags::instrumented(&words, &settings.build)?, assets::prefix()?);
    // A launch must work if it does in nvcc's build, which the plugin measures where it has to.
    let (program, arguments) =
        (settings.toolkit.nvcc.to_string_lossy(), unit.request.for_source(unit.source, false));
    let nvcc = shlex::try_join([&*program].into_iter().chain(arguments.iter().map(String::as_str)));
    let compiled = dialect::compile(|more| {
        let mut clang = build_flags::to_run(&[&words[..], &more].concat(), &prefix);
        clang.envs(nvcc.iter().map(|it| (NVCC_COMMAND_VARIABLE, it)));
        clang.env_remove(Toolkit::APPENDED_FLAGS).env_remove(Toolkit::PREPENDED_FLAGS);
        clang
    })?;
    if compiled.status.success() {
        dialect::show_messages(&compiled);
        return Ok(Ok(()));
    }
    // A crash of clang ends its driver with a status. A signal is the user's.
    match compiled.status.code() {
        Some(_) => Ok(Err(compiled.cause())),
        None => sys::end_like(compiled.status).and(Err(Failure::Reported)),
    }
}

/// Clang must read the C++ library that the rest of the program is built with.
fn as_for_host_compiler(compiler: &Path) -> Vec<OsString> {
    let installation = answer(compiler, "-print-libgcc-file-name")
        .filter(|it| it.with_file_name("crtbegin.o").exists());
    let installation = installation.as_deref().and_then(Path::parent);
    let flags = [
        installation.map(|it| joined("--gcc-install-dir=", it)),
        // GCC's own headers include `omp.h` and `quadmath.h`.
        installation.map(|it| joined("-idirafter", it.join("include"))),
        answer(compiler, "-print-sysroot").map(|it| joined("--sysroot=", it)),
    ];
    flags.into_iter().flatten().collect()
}
