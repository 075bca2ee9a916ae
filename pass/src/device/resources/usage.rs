//! Measuring the registers and the stack that each function uses, by compiling it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use devshadow_formats::manifest::Language;
use devshadow_formats::{Name, image};

use crate::job::Job;
use crate::job::rerun::{self, Outcome};
use crate::llvm::{Global, Module};

/// By the function's name.
#[derive(Default)]
pub struct Usage {
    /// For CUDA. Under `-fgpu-rdc` a function's callees are not included.
    pub registers: HashMap<Name, u32>,
    /// For HIP: how many of a kernel's wavefronts fit in a SIMD unit.
    pub waves: HashMap<Name, u32>,
    /// In bytes.
    pub frames: HashMap<Name, u32>,
}

pub struct Meter<'a> {
    job: &'a Job,
    module: Module,
    language: Language,
    plain: Option<Outcome<Usage>>,
}

impl<'a> Meter<'a> {
    pub fn new(job: &'a Job, module: Module, language: Language) -> Self {
        Self { job, module, language, plain: None }
    }

    /// The plain build, which is compiled once. `only` spares `ptxas` the other kernels.
    pub fn plain(&mut self, only: Option<&[Global]>) -> &Outcome<Usage> {
        let compile =
            |flags: &[&OsStr], output: &Path| rerun::plain_source(self.job, flags, output);
        let plain = self.plain.take().unwrap_or_else(|| match rerun::nvcc() {
            Some(nvcc) => self.of_nvcc(nvcc),
            None => self.measure(only, compile),
        });
        self.plain.insert(plain)
    }

    fn of_nvcc(&self, mut nvcc: Command) -> Outcome<Usage> {
        let cubin = tempfile::NamedTempFile::new()
            .map_err(|error| format!("no temporary file: {error}"))?;
        let arch = format!("-arch={}", self.attribute("target-cpu"));
        let report =
            rerun::run(nvcc.args(["-cubin", "-Xptxas", "-v", &arch, "-o"]).arg(cubin.path()))?;
        let mut usage = of_cubin(&report, cubin.path())?;
        let names = Vec::from_iter(self.module.functions().into_iter().map(|it| it.name()));
        add_namesakes(&mut usage.registers, &names);
        add_namesakes(&mut usage.frames, &names);
        Ok(usage)
    }

    /// The module as it is now.
    pub fn current(&self) -> Outcome<Usage> {
        let (arch, features) = (self.attribute("target-cpu"), self.attribute("target-features"));
        self.measure(None, |flags, output| {
            let input = output.with_extension("bc");
            fs::write(&input, self.module.bitcode()).map_err(|error| error.to_string())?;
            let features = features.split_terminator(',').flat_map(|it| ["-target-feature", it]);
            let target = ["-target-cpu", &arch].into_iter().chain(features).map(OsStr::new);
            let flags = Vec::from_iter(target.chain(flags.iter().copied()));
            rerun::back_end(self.job, &self.module.triple(), &input, &flags, output)
        })
    }

    /// What clang has given every function that it emitted.
    fn attribute(&self, key: &str) -> String {
        let mut defined = self.module.functions().into_iter().filter(|it| !it.is_declaration());
        defined.find_map(|it| it.string_attribute(key)).unwrap_or_default().to_string()
    }

    /// `compile` gets more flags, and the path for its assembly.
    fn measure(
        &self,
        only: Option<&[Global]>,
        compile: impl FnOnce(&[&OsStr], &Path) -> Outcome,
    ) -> Outcome<Usage> {
        let folder =
            tempfile::tempdir().map_err(|error| format!("no temporary folder: {error}"))?;
        let [assembly, second] = ["code.s", "second"].map(|name| folder.path().join(name));
        let read = |path| fs::read(path).map_err(|error| error.to_string());
        let text = |path| read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        if self.language == Language::Hip {
            compile(&["-S".as_ref(), "-stack-usage-file".as_ref(), second.as_ref()], &assembly)?;
            return Ok(of_amdgpu(&text(&assembly)?, &text(&second).unwrap_or_default()));
        }
        compile(&["-S".as_ref()], &assembly)?;
        let mut ptxas = rerun::ptxas(self.job, &self.attribute("target-cpu"));
        if let Some(list) = only.and_then(|kernels| entry_list(&text(&assembly).ok()?, kernels)) {
            ptxas.args(["--entry", &list]);
        }
        of_cubin(&rerun::run(ptxas.args(["-v", "-o"]).arg(&second).arg(&assembly))?, &second)
    }
}

/// `report` is what `ptxas` has said of it, which gives the registers of kernels alone.
fn of_cubin(report: &str, cubin: &Path) -> Outcome<Usage> {
    let (mut usage, bytes) =
        (of_ptxas(report), fs::read(cubin).map_err(|error| error.to_string())?);
    usage.registers.extend(image::register_counts(&bytes).map_err(|error| error.to_string())?);
    Ok(usage)
}

/// nvcc mangles lambdas and local names in its own way. Such a function gets the least of those
/// that the source calls the same, which is safe for any of them.
fn add_namesakes(measured: &mut HashMap<Name, u32>, names: &[Name]) {
    let plain_name = |name: &Name| {
        let readable = name.readable().replace("(anonymous namespace)", "");
        readable
            .split(['<', '('])
            .next()
            .and_then(|it| it.rsplit([':', ' ']).next())
            .map(String::from)
    };
    let mut least = HashMap::new();
    for (name, &count) in measured.iter() {
        least
            .entry(plain_name(name))
            .and_modify(|it: &mut u32| *it = count.min(*it))
            .or_insert(count);
    }
    for name in names {
        if !measured.contains_key(name)
            && let Some(&count) = least.get(&plain_name(name))
        {
            measured.insert(name.clone(), count);
        }
    }
}

/// Nothing if the list would be empty, or too long for one argument.
fn entry_list(ptx: &str, kernels: &[Global]) -> Option<String> {
    const LONGEST: usize = 100_000;
    let wanted: HashSet<_> = kernels.iter().map(|it| it.name()).collect();
    let entries = ptx.split(".entry ").skip(1).filter_map(|rest| rest.split('(').next());
    let list = Vec::from_iter(entries.filter(|&name| wanted.contains(&name.into()))).join(",");
    (1..LONGEST).contains(&list.len()).then_some(list)
}

fn of_ptxas(report: &str) -> Usage {
    let number_before = |text: &str, unit: &str| {
        text.split_once(unit)?.0.split_whitespace().next_back()?.parse::<u32>().ok()
    };
    let mut usage = Usage::default();
    for part in report.split("Function properties for ").skip(1) {
        let name = Name::from(part.lines().next().unwrap_or_default().trim());
        // A function is compiled once for each kernel that calls it.
        let frame = usage.frames.entry(name.clone()).or_default();
        *frame = number_before(part, " bytes stack frame").unwrap_or(0).max(*frame);
        usage.registers.extend(number_before(part, " registers").map(|count| (name, count)));
    }
    usage
}

/// Each line of `stack_usage` is `FILE:LINE:NAME`, a size and a kind, with tabs between them.
fn of_amdgpu(assembly: &str, stack_usage: &str) -> Usage {
    let waves = |part: &str| {
        let count = part.split_once("; Occupancy: ")?.1.lines().next()?.parse().ok()?;
        Some((part.lines().next()?.into(), count))
    };
    let frame = |line: &str| {
        let [_, size, place] = *Vec::from_iter(line.rsplitn(3, '\t')) else { return None };
        Some((place.rsplit(':').next()?.into(), size.parse().ok()?))
    };
    Usage {
        waves: assembly.split(".amdhsa_kernel ").skip(1).filter_map(waves).collect(),
        frames: stack_usage.lines().filter_map(frame).collect(),
        ..Usage::default()
    }
}
