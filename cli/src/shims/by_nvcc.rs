//! Compiling with the real nvcc a file that clang cannot build.
//!
//! For coverage we run the steps that nvcc lists, and put flags into the PTX between two of them.
//! Only the PTX of `-G` has every line where it is written; `ptxas` still optimises it.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use devshadow_common::registers::{FOR_ANY_BLOCK, as_many_warps_as};
use devshadow_formats::manifest::{Language, Manifest};
use devshadow_formats::{Name, image, record};

use super::folder::Shims;
use super::journal::Route;
use super::real_nvcc;
use crate::files::{self, full_path, joined};
use crate::line_flags::{self, Covered};
use crate::nvcc::{Phase, Unit};
use crate::report::Result;
use crate::toolchain::Plan;

/// What `-G` adds to the commands of `ptxas` and `fatbinary`.
const DEBUG_FLAGS: [&str; 3] = ["-g", "--dont-merge-basicblocks", "--return-at-end"];

type Outcome<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// `why` says why clang has not built it.
pub fn compile(shims: &Shims, unit: &Unit, why: String, wants_flags: bool) -> Result<Route> {
    let source = full_path(unit.source);
    let cuid = devshadow_formats::hash(format!(
        "{:?} {:?}",
        source,
        unit.request.for_source(unit.source, false)
    ));
    let bare = Manifest::new(Language::Cuda, files::name_of(&source), format!("{cuid:x}"));
    let mut steps = Steps { shims, unit, plan: Plan::default(), messages: Vec::new() };
    let (route, manifests) = match wants_flags.then(|| steps.run_with_flags(&bare)) {
        Some(Ok(manifests)) => {
            _ = io::stderr().write_all(&steps.messages);
            write_dependencies(shims, unit)?;
            (Route::NvccWithFlags(why), manifests)
        }
        failed => {
            // An error in the user's code is shown by this run.
            real_nvcc::run(
                shims,
                &[unit.words(), unit.request.dependency_flags(unit.source)].concat(),
            )?;
            let more = failed.and_then(Outcome::err).map(|it| format!("; and with `-G`: {it}"));
            (Route::PlainNvcc(why + &more.unwrap_or_default()), vec![bare])
        }
    };
    if [Phase::Object, Phase::Link].contains(&unit.request.phase()) {
        // The report needs these even if no kernel of the file is ever loaded.
        let records = Vec::from_iter(manifests.iter().flat_map(record::encode)).concat();
        files::write(unit.scratch, "records", &records)?;
        let section = joined(
            &format!("--add-section={}=", record::NVCC_SECTION),
            unit.scratch.join("records"),
        );
        real_nvcc::finish(Command::new("objcopy").arg(section).arg(unit.output))?;
    }
    Ok(route)
}

fn write_dependencies(shims: &Shims, unit: &Unit) -> Result {
    let mut flags = unit.request.dependency_flags(unit.source);
    // `-MD` and `-MMD` become `-M` and `-MM`.
    let Some(_) = flags.first_mut().and_then(String::pop) else { return Ok(()) };
    real_nvcc::run(shims, &[unit.request.for_source(unit.source, true), flags].concat())
}

struct Steps<'a> {
    shims: &'a Shims,
    unit: &'a Unit<'a>,
    plan: Plan,
    messages: Vec<u8>,
}

impl Steps<'_> {
    /// Returns a manifest for each virtual architecture.
    fn run_with_flags(&mut self, bare: &Manifest) -> Outcome<Vec<Manifest>> {
        let (settings, keeps_debug) = (&self.shims.settings, self.unit.request.has("G"));
        let mut nvcc = real_nvcc::command(self.shims, &self.unit.words());
        nvcc.args((!keeps_debug).then_some("-G")).env("TMPDIR", self.unit.scratch);
        self.plan = Plan::of(&mut nvcc).map_err(|_| "cannot run nvcc")??;
        let covered = Covered::new(&settings.build.cover, &settings.toolkit.include)?;
        let mut manifests = Vec::new();
        for step in self.plan.steps.clone() {
            let words = shlex::split(&step).unwrap_or_default();
            let value = |flag| {
                words.iter().skip_while(|it| *it != flag).nth(1).ok_or("nvcc's steps have changed")
            };
            match words.first().and_then(|it| it.rsplit('/').next()).unwrap_or_default() {
                "rm" => {}
                "cicc" => {
                    self.run(&step)?;
                    let (ptx, manifest) = line_flags::add(
                        &fs::read(value("-o")?)?,
                        bare,
                        |it| covered.has(it),
                        keeps_debug,
                    )?;
                    fs::write(value("-o")?, ptx)?;
                    manifests.push(manifest);
                }
                _ if keeps_debug => self.run(&step)?,
                "ptxas" => self.assemble(&words, value("-o")?.as_ref())?,
                "fatbinary" => self.run(&without_debug(&words)?)?,
                _ => self.run(&step.replace(" -D__CUDACC_DEBUG__", ""))?,
            }
        }
        Ok(manifests)
    }

    fn run(&mut self, step: &str) -> Outcome {
        log::debug!("running {step}");
        let mut shell = Command::new("sh");
        let output = shell
            .args(["-c", step])
            .envs(self.plan.variables.clone())
            .stdout(Stdio::inherit())
            .output()?;
        self.messages.extend(&output.stderr);
        let said = String::from_utf8_lossy(&output.stderr);
        if output.status.success() {
            Ok(())
        } else {
            Err(said.lines().next().unwrap_or("a step has failed").into())
        }
    }

    /// No kernel may lose a block size that the plain build can launch.
    fn assemble(&mut self, words: &[String], cubin: &Path) -> Outcome {
        let (step, request) = (without_debug(words)?, self.unit.request);
        if request.is_relocatable() {
            // Any unit's kernel may call these functions.
            let limit = format!(" --maxrregcount={FOR_ANY_BLOCK}");
            return self.run(&(step + if request.has("maxrregcount") { "" } else { &limit }));
        }
        self.run(&step)?;
        let mut limits = registers(cubin)?;
        limits.retain(|_, count| *count > FOR_ANY_BLOCK);
        let sm = words.iter().find_map(|it| it.strip_prefix("-arch=sm_"));
        let (Some(sm), Some(ptx), false) =
            (sm, words.iter().find(|it| it.ends_with(".ptx")), limits.is_empty())
        else {
            return Ok(());
        };
        let mut nvcc = real_nvcc::command(self.shims, &request.for_source(self.unit.source, false));
        let plain = self.unit.scratch.join("plain.cubin");
        // Under `-keep` it would write its own PTX over ours.
        let kept = tempfile::tempdir_in(self.unit.scratch)?;
        nvcc.arg("-keep-dir").arg(kept.path());
        nvcc.args(["-cubin", &format!("-arch=sm_{sm}"), "-o"]).arg(&plain).output()?;
        let plain = registers(&plain)?;
        limits.iter_mut().for_each(|(name, it)| {
            *it = as_many_warps_as(plain.get(name).copied().unwrap_or(0)).max(FOR_ANY_BLOCK)
        });
        fs::write(ptx, line_flags::limit_registers(&fs::read(ptx)?, |it| limits.get(it).copied()))?;
        self.run(&step)
    }
}

fn registers(cubin: &Path) -> Outcome<HashMap<Name, u32>> {
    Ok(image::register_counts(&fs::read(cubin)?)?.into_iter().collect())
}

fn without_debug(words: &[String]) -> Outcome<String> {
    let is_kept = |word: &&str| !DEBUG_FLAGS.contains(word);
    let inner = |word: &String| match word.strip_prefix("--cmdline=") {
        Some(flags) => {
            format!("--cmdline={}", Vec::from_iter(flags.split(' ').filter(is_kept)).join(" "))
        }
        None => word.clone(),
    };
    let words = Vec::from_iter(words.iter().map(inner));
    Ok(shlex::try_join(words.iter().map(String::as_str).filter(is_kept))?)
}
