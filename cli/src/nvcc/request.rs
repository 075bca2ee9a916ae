//! One nvcc command, and the smaller nvcc commands that do its parts.

use std::env;
use std::path::{Path, PathBuf};

use super::architectures::{Architectures, Target};
use super::arguments::{self, Argument, Given};
use super::options::{Meaning, Phase};
use super::translate::Translation;

#[derive(Clone)]
pub struct Request {
    arguments: Vec<Argument>,
    translation: Translation,
}

/// The compile of one of a request's CUDA files.
pub struct Unit<'a> {
    pub request: &'a Request,
    pub source: &'a str,
    pub targets: &'a [Target],
    pub output: &'a Path,
    /// A folder of its own, for what is not kept.
    pub scratch: &'a Path,
}

impl Request {
    pub fn parse(words: impl IntoIterator<Item = String>) -> Self {
        let mut request =
            Self { arguments: arguments::parse(words), translation: Translation::default() };
        let forwards = request.last(Meaning::ForwardsUnknown).is_some();
        for argument in &request.arguments {
            match argument {
                Argument::Known(given) => request.translation.add(given),
                Argument::Unknown(word) if forwards => {
                    request.translation.add_host_flag(word.clone())
                }
                Argument::Unknown(word) => request.translation.refuse(word.clone()),
                Argument::Input(_) => {}
            }
        }
        request
    }

    fn options(&self) -> impl DoubleEndedIterator<Item = &Given> {
        self.arguments
            .iter()
            .filter_map(|it| if let Argument::Known(given) = it { Some(given) } else { None })
    }

    fn last(&self, meaning: Meaning) -> Option<&str> {
        self.options().rfind(|it| it.spec.meaning == meaning).map(|it| &*it.value)
    }

    pub fn has(&self, short: &str) -> bool {
        self.options().any(|it| it.spec.short == short)
    }

    pub fn phase(&self) -> Phase {
        let phases = Vec::from_iter(self.options().filter_map(|it| match it.spec.meaning {
            Meaning::Makes(phase) => Some(phase),
            Meaning::Compiles { .. } => Some(Phase::Object),
            _ => None,
        }));
        // A device link may be asked for as a cubin or a fatbin.
        let order = [
            Phase::Text,
            Phase::Link,
            Phase::OwnIr,
            Phase::Ptx,
            Phase::Cubin,
            Phase::Fatbin,
            Phase::Object,
        ];
        order.into_iter().find(|it| phases.contains(it)).unwrap_or(Phase::Link)
    }

    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.arguments
            .iter()
            .filter_map(|it| if let Argument::Input(path) = it { Some(&**path) } else { None })
    }

    pub fn is_cuda(&self, input: &str) -> bool {
        self.last(Meaning::Language).map_or(input.ends_with(".cu"), |it| it == "cu")
    }

    pub fn host_compiler(&self) -> PathBuf {
        let named = self
            .last(Meaning::HostCompiler)
            .map(PathBuf::from)
            .or(env::var_os("NVCC_CCBIN").map(Into::into));
        named.map_or("g++".into(), |it| if it.is_dir() { it.join("g++") } else { it })
    }

    pub fn architectures(&self) -> &Architectures {
        &self.translation.architectures
    }

    pub fn is_relocatable(&self) -> bool {
        self.translation.is_relocatable
    }

    pub fn named_output(&self) -> Option<&str> {
        self.last(Meaning::Output)
    }

    /// Where a compile of `source` goes, if the command stops there.
    pub fn output(&self, source: &str) -> PathBuf {
        let extension = match self.phase() {
            Phase::Ptx => "ptx",
            Phase::Cubin => "cubin",
            Phase::Fatbin => "fatbin",
            _ => "o",
        };
        let beside =
            Path::new(Path::new(source).file_name().unwrap_or_default()).with_extension(extension);
        let folder = Path::new(self.last(Meaning::OutputFolder).unwrap_or_default());
        self.named_output().map_or_else(|| folder.join(beside), Into::into)
    }

    /// All but the architectures and the dependency file. The error is an option that clang cannot follow.
    pub fn clang_flags(&self) -> Result<Vec<String>, String> {
        self.translation.clang_flags()
    }

    /// The flags that write the dependency file of `source`, in words that both compilers take.
    pub fn dependency_flags(&self, source: &str) -> Vec<String> {
        let value =
            |short| self.options().rfind(|it| it.spec.short == short).map(|it| it.value.clone());
        let Some(kind) = ["MD", "MMD"].into_iter().find(|it| self.has(it)) else {
            return Vec::new();
        };
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let file = value("MF").unwrap_or_else(|| text(self.output(source).with_extension("d")));
        let target = value("MT").unwrap_or_else(|| text(self.output(source)));
        let flags = [format!("-{kind}"), "-MF".into(), file, "-MT".into(), target];
        flags.into_iter().chain(self.has("MP").then(|| "-MP".into())).collect()
    }

    /// Makes nvcc's commands build `targets`, where those are not what the options say.
    pub fn replace_architectures(&mut self, targets: &[Target]) {
        self.arguments.retain(
            |it| !matches!(it, Argument::Known(given) if given.spec.meaning.is_architecture()),
        );
        self.arguments.extend(arguments::parse(targets.iter().map(Target::for_nvcc)));
    }

    /// Whether it asks for NVIDIA's IR, to be optimised again in the device link.
    pub fn wants_lto(&self) -> bool {
        self.options().any(|it| it.spec.meaning.is_architecture() && it.value.contains("lto_"))
    }

    /// The words of the options that `keeps` picks.
    fn words(&self, keeps: impl Fn(Meaning) -> bool) -> Vec<String> {
        let is_kept = |argument: &&Argument| match argument {
            // Instrumented objects hold machine code, and nvcc wants its own IR under these.
            Argument::Known(given) => {
                !["dlto", "lto"].contains(&given.spec.short) && keeps(given.spec.meaning)
            }
            Argument::Unknown(_) => true,
            Argument::Input(_) => false,
        };
        self.arguments.iter().filter(is_kept).flat_map(|it| it.words().to_vec()).collect()
    }

    /// The words that make nvcc read `source` alone. They choose no phase and no output.
    pub fn for_source(&self, source: &str, has_architectures: bool) -> Vec<String> {
        use Meaning::{Compiles, Dependencies, Makes, Output, OutputFolder, Relocatable};
        let is_kept = |it: Meaning| match it {
            Makes(_) | Compiles { .. } | Relocatable | Output | OutputFolder | Dependencies => {
                false
            }
            _ => has_architectures || !it.is_architecture(),
        };
        [self.words(is_kept), vec![format!("-rdc={}", self.is_relocatable()), source.into()]]
            .concat()
    }

    /// The words of the whole command, with other inputs.
    pub fn with_inputs(&self, inputs: Vec<String>) -> Vec<String> {
        let has_objects = self.inputs().any(|it| self.is_cuda(it));
        [inputs, self.words(|it| !has_objects || it != Meaning::Language)].concat()
    }

    /// The words of the options that choose the architectures and the host compiler.
    pub fn architecture_words(&self) -> Vec<String> {
        let chooses = |it: &&Given| {
            it.spec.meaning.is_architecture() || it.spec.meaning == Meaning::HostCompiler
        };
        self.options().filter(chooses).flat_map(|it| it.words.clone()).collect()
    }
}

impl Unit<'_> {
    /// The words that make nvcc compile it, with no dependency file.
    pub fn words(&self) -> Vec<String> {
        let phase = match self.request.phase() {
            Phase::Ptx => "-ptx",
            Phase::Cubin => "-cubin",
            Phase::Fatbin => "-fatbin",
            _ => "-c",
        };
        let own = [phase, "-o", &self.output.to_string_lossy()].map(String::from);
        [self.request.for_source(self.source, true), own.into()].concat()
    }
}
