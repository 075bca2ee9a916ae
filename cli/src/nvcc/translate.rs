//! From nvcc's options to clang's flags.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use devshadow_common::command_line::takes_a_word;
use devshadow_common::diagnostic::{self, fail};

use super::architectures::{Architectures, Target};
use super::arguments::Given;
use super::host_flags;
use super::options::{self, Meaning, Phase};

/// The functions that `--use_fast_math` replaces and `-fgpu-approx-transcendentals` does not.
const FAST_FUNCTIONS: [&str; 4] = ["expf", "exp10f", "powf", "tanf"];

/// What a command's options add up to.
#[derive(Clone, Default)]
pub struct Translation {
    flags: Vec<String>,
    host_flags: Vec<String>,
    /// By long name.
    switches: BTreeMap<&'static str, bool>,
    is_fast: bool,
    is_per_thread: bool,
    pub is_relocatable: bool,
    pub architectures: Architectures,
    /// The first option that clang cannot follow.
    obstacle: Option<String>,
}

impl Translation {
    pub fn add(&mut self, given: &Given) {
        let (value, mut is_understood) = (given.value.clone(), true);
        let mut truth = || value.parse().inspect_err(|_| is_understood = false).unwrap_or(false);
        match given.spec.meaning {
            Meaning::Clang(flags) => {
                for value in given.values().iter().flat_map(|it| as_its_tool_gets(given, it)) {
                    self.flags.extend(flags.iter().map(|flag| flag.replace("{}", &value)));
                }
            }
            Meaning::Switch(..) => _ = self.switches.insert(given.spec.long, truth()),
            Meaning::Relocatable => self.is_relocatable = truth(),
            Meaning::Compiles { is_relocatable } => self.is_relocatable = is_relocatable,
            Meaning::FastMath => self.is_fast = true,
            Meaning::DefaultStream => self.is_per_thread = value == "per-thread",
            Meaning::HostFlags => {
                self.host_flags
                    .extend(given.values().iter().flat_map(|it| as_its_tool_gets(given, it)));
            }
            Meaning::Architecture => self.architectures.architecture = Some(value),
            Meaning::Code => self.architectures.codes.push(value),
            Meaning::GenerateCode => self.architectures.generated.push(value),
            Meaning::OnlyNvcc | Meaning::OptionsFile => is_understood = false,
            Meaning::Harmless
            | Meaning::OfLink
            | Meaning::Makes(_)
            | Meaning::HostCompiler
            | Meaning::ForwardsUnknown
            | Meaning::Language
            | Meaning::Output
            | Meaning::OutputFolder
            | Meaning::Dependencies => {}
        }
        if !is_understood {
            self.refuse(given.words.join(" "));
        }
    }

    pub fn add_host_flag(&mut self, flag: String) {
        self.host_flags.push(flag);
    }

    pub fn refuse(&mut self, option: String) {
        self.obstacle.get_or_insert(option);
    }

    /// All but the architectures. The error is an option that clang cannot follow.
    pub fn clang_flags(&self) -> Result<Vec<String>, String> {
        self.obstacle.clone().map_or(Ok(()), Err)?;
        // nvcc's own options come after these on the host compiler's command line.
        let mut flags =
            [host_flags::for_clang(self.host_flags.clone())?, self.flags.clone()].concat();
        let mut add = |more: &[&str]| flags.extend(more.iter().map(|&it| it.to_owned()));
        let usual = [
            ("ftz", self.is_fast),
            ("prec-div", !self.is_fast),
            ("prec-sqrt", !self.is_fast),
            ("fmad", true),
        ];
        for (name, usual) in usual {
            let Meaning::Switch(on, off) = options::named(name).meaning else { continue };
            match self.switches.get(name).copied().unwrap_or(usual) {
                false if name == "prec-div" && self.is_fast => {
                    add(&["-mllvm", "-nvptx-prec-divf32=0"])
                }
                is_on => add(if is_on { on } else { off }),
            }
        }
        if self.is_per_thread {
            // The driver passes this flag on only for HIP.
            add(&[
                "-Xclang",
                "-fgpu-default-stream=per-thread",
                "-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1",
            ]);
        }
        if self.is_relocatable {
            add(&["-fgpu-rdc", "-D__CUDACC_RDC__"]);
        }
        if self.is_fast {
            add(&["-fgpu-approx-transcendentals"]);
            flags.extend(FAST_FUNCTIONS.map(|name| format!("-D__nv_{name}=__nv_fast_{name}")));
        }
        Ok(flags)
    }
}

/// nvcc pastes what is meant for another tool into a shell command, and a path between quotes.
fn as_its_tool_gets(given: &Given, value: &str) -> Vec<String> {
    match given.spec.short {
        "Xcompiler" | "Xptxas" => shlex::split(value).unwrap_or_else(|| vec![value.into()]),
        "I" | "isystem" | "include" => vec![value.replace('"', "")],
        _ => vec![value.into()],
    }
}

/// The short names that are also clang's, and keep clang's meaning in a clang command.
const CLANGS_OWN: [&str; 35] = [
    "c",
    "E",
    "M",
    "MM",
    "MD",
    "MMD",
    "MF",
    "MT",
    "MP",
    "o",
    "x",
    "include",
    "isystem",
    "D",
    "U",
    "I",
    "l",
    "L",
    "std",
    "O",
    "g",
    "pg",
    "v",
    "V",
    "h",
    "w",
    "Werror",
    "e",
    "r",
    "m64",
    "shared",
    "Xlinker",
    "save-temps",
    "time",
    "ftemplate-depth",
];

/// For `--nvcc-compat`: a command of clang's, with any options of nvcc in it translated.
pub fn in_clang_command(command: &[OsString]) -> diagnostic::Result<Vec<OsString>> {
    let (mut words, mut kept) = (command.iter().cloned(), Vec::<OsString>::new());
    let mut translation = Translation::default();
    while let Some(word) = words.next() {
        let mut ahead = words.clone().map(|it| it.to_string_lossy().into_owned());
        let given = word.to_str().and_then(|word| Given::read(word, &mut ahead));
        let Some(given) = given.filter(|it| !CLANGS_OWN.contains(&it.spec.short)) else {
            let value = takes_a_word(word.as_bytes()).then(|| words.next()).flatten();
            kept.extend([word].into_iter().chain(value));
            continue;
        };
        words.by_ref().take(given.words.len() - 1).for_each(drop);
        match given.spec.meaning {
            Meaning::Compiles { .. } => kept.push("-c".into()),
            Meaning::Makes(Phase::Ptx) => kept.extend(["--cuda-device-only".into(), "-S".into()]),
            Meaning::Makes(Phase::Cubin) => kept.extend(["--cuda-device-only".into(), "-c".into()]),
            Meaning::Makes(_) | Meaning::OfLink | Meaning::OutputFolder | Meaning::HostCompiler => {
                translation.refuse(given.words.join(" "));
            }
            _ => {}
        }
        translation.add(&given);
    }
    let given = &translation.architectures;
    let targets = match (given.targets(), given.architecture.as_deref()) {
        (Some(targets), _) => Ok(Target::for_clang(&targets)),
        (None, Some("native")) => Ok(vec!["--offload-arch=native".into()]),
        (None, _) if given.is_empty() => Ok(Vec::new()),
        (None, other) => Err(other.map_or("-gencode".into(), |it| format!("-arch={it}"))),
    };
    let mut flags = match translation.clang_flags().and_then(|flags| Ok([flags, targets?].concat()))
    {
        Ok(flags) => flags,
        Err(option) => fail!(
            "clang has nothing that means nvcc's `{option}`";
            "remove it, or run the project's own nvcc commands under `devshadow build`"
        ),
    };
    if !kept.iter().any(|word| word.as_bytes().starts_with(b"-O")) {
        flags.extend(["-Xarch_device".into(), "-O3".into()]);
    }
    // A command for C or C++, or a link, has no use for most of them.
    let quietly = ["--start-no-unused-arguments".into()].into_iter().chain(flags);
    let end = kept.iter().position(|word| word == "--").unwrap_or(kept.len());
    kept.splice(end..end, quietly.chain(["--end-no-unused-arguments".into()]).map(Into::into));
    Ok(kept)
}

#[cfg(test)]
mod tests {
    #[test]
    fn flags_of_nvcc_become_clangs() {
        let line = "clang++ --extended-lambda -Xcompiler=-fPIC,-Wall --ptxas-options -v -Xcuda-ptxas -maxrregcount=8 -arch sm_80 a.cu";
        let words = super::in_clang_command(&Vec::from_iter(line.split(' ').map(Into::into)));
        let clangs = "clang++ -Xcuda-ptxas -maxrregcount=8 a.cu --start-no-unused-arguments -fPIC \
            -D__DEVSHADOW_EXTENDED_LAMBDA -Xcuda-ptxas -v -D__nv_sqrtf=__nv_fsqrt_rn \
            --no-cuda-include-ptx=all --offload-arch=sm_80 --cuda-include-ptx=sm_80 \
            -D__CUDA_ARCH_LIST__=800 -Xarch_device -O3 --end-no-unused-arguments";
        assert_eq!(words.unwrap().join(std::ffi::OsStr::new(" ")), clangs);
    }
}
