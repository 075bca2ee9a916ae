//! Whether code for one architecture runs on a GPU.

use crate::manifest::Language;

/// The processors that each of AMD's generic targets covers, as of LLVM 23.
const GENERIC: [(&str, &[&str]); 9] = [
    ("gfx9-generic", &["900", "902", "904", "906", "909", "90c"]),
    ("gfx9-4-generic", &["940", "941", "942", "950"]),
    ("gfx10-1-generic", &["1010", "1011", "1012", "1013"]),
    ("gfx10-3-generic", &["1030", "1031", "1032", "1033", "1034", "1035", "1036"]),
    ("gfx11-generic", &["1100", "1101", "1102", "1103", "1150", "1151", "1152", "1153", "1154"]),
    ("gfx11-7-generic", &["1170", "1171", "1172"]),
    ("gfx12-generic", &["1200", "1201"]),
    ("gfx12-5-generic", &["1250", "1251"]),
    ("gfx13-generic", &["1310"]),
];

/// NVIDIA's embedded GPUs, whose machine code is a line of its own.
const TEGRA: [u32; 6] = [53, 62, 72, 87, 101, 110];

pub fn is_gpu(name: &str) -> bool {
    name.starts_with("gfx") || split(name, "sm_").is_some()
}

pub fn language_of(gpu: &str) -> Language {
    if gpu.starts_with("gfx") { Language::Hip } else { Language::Cuda }
}

/// `(90, "a")` for `sm_90a`.
fn split<'a>(arch: &'a str, prefix: &str) -> Option<(u32, &'a str)> {
    let rest = arch.strip_prefix(prefix)?;
    let number = rest.trim_end_matches(['a', 'f']);
    Some((number.parse().ok()?, &rest[number.len()..]))
}

pub fn runs_on(code: &str, gpu: &str) -> bool {
    match split(gpu, "sm_") {
        Some((gpu, _)) => runs_on_nvidia(code, gpu),
        None => runs_on_amd(code, gpu),
    }
}

/// Greater for the code that NVIDIA's driver would take first: machine code before PTX, then the newest.
pub fn preference(code: &str, gpu: u32) -> Option<(bool, u32)> {
    let machine_code = split(code, "sm_");
    let (number, _) = machine_code.or(split(code, "compute_"))?;
    runs_on_nvidia(code, gpu).then_some((machine_code.is_some(), number))
}

fn runs_on_nvidia(code: &str, gpu: u32) -> bool {
    let is_same_family = |sm: u32| {
        sm == gpu
            || sm / 10 == gpu / 10 && sm < gpu && !TEGRA.contains(&sm) && !TEGRA.contains(&gpu)
    };
    match (split(code, "compute_"), split(code, "sm_")) {
        (Some((sm, "a")), _) | (_, Some((sm, "a"))) => sm == gpu,
        (Some((ptx, "")), _) => ptx <= gpu,
        (Some((sm, _)), _) | (_, Some((sm, _))) => is_same_family(sm),
        _ => false,
    }
}

fn runs_on_amd(code: &str, gpu: &str) -> bool {
    let (mut modes, mut gpu_modes) = (code.split(':'), gpu.split(':'));
    let (processor, gpu_processor) =
        (modes.next().unwrap_or_default(), gpu_modes.next().unwrap_or_default());
    let covers = |(generic, members): &(&str, &[&str])| {
        *generic == processor && members.contains(&gpu_processor.trim_start_matches("gfx"))
    };
    // `xnack+` and `xnack-` exclude each other; leaving one out allows both.
    let clash = |mode: &str| {
        gpu_modes.clone().any(|other| {
            other != mode && other.trim_end_matches(['+', '-']) == mode.trim_end_matches(['+', '-'])
        })
    };
    let fits =
        processor == gpu_processor || processor == "amdgcnspirv" || GENERIC.iter().any(covers);
    fits && !modes.any(clash)
}

#[cfg(test)]
mod tests {
    use super::{preference, runs_on};

    #[test]
    fn the_code_that_the_gpu_would_run_is_chosen() {
        let chosen = |archs: &[&'static str], sm| {
            let fits = archs.iter().filter_map(|&arch| Some((preference(arch, sm)?, arch)));
            fits.max().map(|(_, arch)| arch)
        };
        assert_eq!(chosen(&["sm_80", "sm_86", "compute_86", "sm_90"], 89), Some("sm_86"));
        assert_eq!(chosen(&["sm_80", "compute_80", "sm_100a"], 103), Some("compute_80"));
        assert_eq!(chosen(&["sm_90a", "compute_100"], 90), Some("sm_90a"));
        assert_eq!(chosen(&["compute_90", "compute_100f"], 120), Some("compute_90"));
        assert_eq!(chosen(&["sm_100"], 90), None);
    }

    #[test]
    fn compatibility_follows_each_vendors_rules() {
        for (code, runs, does_not) in [
            ("sm_80", "sm_80 sm_86 sm_89", "sm_75 sm_87 sm_90"),
            ("sm_86", "sm_86", "sm_80"),
            ("compute_80", "sm_87 sm_120", "sm_75"),
            ("sm_90a", "sm_90 sm_90a", "sm_100"),
            ("compute_90a", "sm_90", "sm_100"),
            ("sm_100a", "sm_100", "sm_103"),
            ("sm_100f", "sm_100 sm_103", "sm_101 sm_120"),
            ("compute_100f", "sm_103", "sm_120"),
            ("lto_90", "", "sm_90"),
            ("gfx90a", "gfx90a:xnack+", "gfx908"),
            ("gfx90a:xnack-", "gfx90a", "gfx90a:xnack+"),
            ("gfx9-generic", "gfx906 gfx90c", "gfx908 gfx90a gfx942"),
            ("gfx9-4-generic:xnack-", "gfx942 gfx950", "gfx90a gfx950:xnack+"),
            ("gfx10-3-generic", "gfx1030", "gfx1010"),
            ("gfx12-generic", "gfx1201", "gfx1250"),
        ] {
            runs.split_whitespace().for_each(|gpu| assert!(runs_on(code, gpu), "{code} on {gpu}"));
            does_not.split(' ').for_each(|gpu| assert!(!runs_on(code, gpu), "{code} on {gpu}"));
        }
    }
}
