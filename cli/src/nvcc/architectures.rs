//! The GPU architectures of a compile.
//!
//! nvcc compiles source for a *virtual* architecture such as `compute_80`, and from that PTX makes
//! machine code for *real* ones such as `sm_86`. Clang has one name for both steps.

use std::collections::BTreeMap;

use devshadow_formats::architecture::preference;

/// What is made from one compile of the source.
#[derive(Clone, PartialEq)]
pub struct Target {
    /// The virtual architecture's number, such as `90a`.
    pub number: String,
    /// Such as `sm_90a`, or `compute_90a` for the PTX itself.
    pub codes: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Architectures {
    pub(super) architecture: Option<String>,
    pub(super) codes: Vec<String>,
    pub(super) generated: Vec<String>,
}

fn number(name: &str) -> Option<&str> {
    let (kind, number) = name.split_once('_')?;
    let is_number = number.starts_with(|it: char| it.is_ascii_digit());
    (["sm", "compute", "lto"].contains(&kind) && is_number).then_some(number)
}

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', '[', ']', '"', '\\', ' ']).filter(|it| !it.is_empty())
}

impl Architectures {
    pub fn is_empty(&self) -> bool {
        self.architecture.is_none() && self.codes.is_empty() && self.generated.is_empty()
    }

    /// Nothing if only nvcc can tell, as for its default, `native` and `all`.
    pub fn targets(&self) -> Option<Vec<Target>> {
        let mut pairs = Vec::new();
        for specification in &self.generated {
            let (architecture, codes) = specification.split_once("code=")?;
            let architecture = names(architecture.strip_prefix("arch=")?).next()?;
            pairs.extend(names(codes).map(|code| (architecture, code.to_owned())));
        }
        if let Some(architecture) = self.architecture.as_deref() {
            let mut codes =
                Vec::from_iter(self.codes.iter().flat_map(|it| names(it)).map(String::from));
            if codes.is_empty() {
                codes = vec![architecture.into(), format!("compute_{}", number(architecture)?)];
            }
            pairs.extend(codes.into_iter().map(|code| (architecture, code)));
        }
        Target::grouped(pairs)
    }
}

impl Target {
    /// From pairs of a virtual architecture and a code.
    pub fn grouped<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> Option<Vec<Self>> {
        let mut all = BTreeMap::<&str, Vec<String>>::new();
        for (architecture, code) in pairs {
            number(&code)?;
            // Device code is linked without optimising it again.
            let (codes, code) =
                (all.entry(number(architecture)?).or_default(), code.replace("lto_", "sm_"));
            codes.extend((!codes.contains(&code)).then_some(code));
        }
        let all =
            Vec::from_iter(all.into_iter().map(|(it, codes)| Self { number: it.into(), codes }));
        (!all.is_empty()).then_some(all)
    }

    /// For each GPU, such as `sm_90`, just the code of `all` that it would run.
    pub fn narrowed(all: &[Self], gpus: &[String]) -> Vec<Self> {
        let best = |gpu: &'_ String| {
            let sm =
                number(gpu).and_then(|it| it.trim_end_matches(char::is_alphabetic).parse().ok());
            let codes =
                all.iter().flat_map(|target| target.codes.iter().map(move |code| (target, code)));
            let fitting = codes.filter_map(|it| Some((preference(it.1, sm?)?, it)));
            match fitting.max_by_key(|it| it.0) {
                Some((_, (target, code))) => (format!("compute_{}", target.number), code.clone()),
                None => (gpu.clone(), gpu.clone()),
            }
        };
        let mut pairs = Vec::from_iter(gpus.iter().map(best));
        // A device link needs machine code, even where the GPU takes the PTX.
        pairs.extend(
            pairs.clone().into_iter().map(|(it, code)| (it, code.replace("compute_", "sm_"))),
        );
        Self::grouped(pairs.iter().map(|it| (&*it.0, it.1.clone()))).unwrap_or_else(|| all.into())
    }

    /// Whether the image needs its PTX. That also serves the real architectures of other numbers.
    pub fn keeps_ptx(&self) -> bool {
        self.codes.iter().any(|code| code.strip_prefix("sm_") != Some(&self.number))
    }

    pub fn for_nvcc(&self) -> String {
        format!("--generate-code=arch=compute_{},code=[{}]", self.number, self.codes.join(","))
    }

    pub fn for_clang(all: &[Self]) -> Vec<String> {
        let mut flags = vec!["--no-cuda-include-ptx=all".to_owned()];
        for target in all {
            flags.push(format!("--offload-arch=sm_{}", target.number));
            flags.extend(
                target.keeps_ptx().then(|| format!("--cuda-include-ptx=sm_{}", target.number)),
            );
        }
        let digits =
            |it: &Self| it.number.trim_end_matches(char::is_alphabetic).parse::<u32>().ok();
        let mut list = Vec::from_iter(all.iter().filter_map(digits));
        list.sort_unstable();
        list.dedup();
        let list = Vec::from_iter(list.iter().map(|it| format!("{it}0")));
        flags.push(format!("-D__CUDA_ARCH_LIST__={}", list.join(",")));
        flags
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_keeps_what_the_gpu_would_run() {
        let generated = [
            "arch=compute_75,code=sm_75",
            r#"arch=compute_80,code=\"compute_80,sm_80\""#,
            "arch=compute_90a,code=[sm_90a]",
        ];
        let given =
            Architectures { generated: generated.map(Into::into).into(), ..Default::default() };
        let kept =
            |gpu: &str| Target::narrowed(&given.targets().unwrap(), &[gpu.into()])[0].for_nvcc();
        assert_eq!(kept("sm_90"), "--generate-code=arch=compute_90a,code=[sm_90a]");
        assert_eq!(kept("sm_86"), "--generate-code=arch=compute_80,code=[sm_80]");
        assert_eq!(kept("sm_120"), "--generate-code=arch=compute_80,code=[compute_80,sm_80]");
        assert_eq!(kept("sm_70"), "--generate-code=arch=compute_70,code=[sm_70]");
    }
}
