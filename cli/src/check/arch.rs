//! Whether code for one architecture runs on another.

use devshadow_formats::manifest::Language;

/// 90 for `sm_90` and `sm_90a`.
pub fn sm_number(arch: &str) -> Option<u32> {
    arch.strip_prefix("sm_")?.trim_end_matches(char::is_alphabetic).parse().ok()
}

pub fn language_of(gpu: &str) -> Language {
    if gpu.starts_with("gfx") { Language::Hip } else { Language::Cuda }
}

pub fn runs_on(code: &str, gpu: &str) -> bool {
    if let Some(gpu) = sm_number(gpu) {
        // Machine code runs on later GPUs of its own generation; PTX on any later one.
        let ptx = code.strip_prefix("compute_").and_then(|number| number.parse::<u32>().ok());
        return ptx.is_some_and(|ptx| ptx <= gpu)
            || sm_number(code).is_some_and(|sm| sm / 10 == gpu / 10 && sm <= gpu);
    }
    let (mut modes, mut gpu_modes) = (code.split(':'), gpu.split(':'));
    let (processor, gpu_processor) =
        (modes.next().unwrap_or_default(), gpu_modes.next().unwrap_or_default());
    let is_same_family = processor
        .strip_suffix("-generic")
        .is_some_and(|family| gpu_processor.starts_with(&family.replace('-', "")));
    // `xnack+` and `xnack-` exclude each other; leaving one out allows both.
    let clash = |mode: &str| {
        gpu_modes.clone().any(|other| {
            other != mode && other.trim_end_matches(['+', '-']) == mode.trim_end_matches(['+', '-'])
        })
    };
    (processor == gpu_processor || is_same_family) && !modes.any(clash)
}

#[cfg(test)]
mod tests {
    use super::runs_on;

    #[test]
    fn compatibility_follows_each_vendors_rules() {
        for (code, gpu) in [
            ("sm_80", "sm_86"),
            ("compute_80", "sm_120"),
            ("gfx90a", "gfx90a:xnack+"),
            ("gfx10-3-generic", "gfx1030"),
        ] {
            assert!(runs_on(code, gpu), "{code} on {gpu}");
        }
        for (code, gpu) in [
            ("sm_86", "sm_80"),
            ("sm_80", "sm_90"),
            ("compute_90", "sm_80"),
            ("gfx90a:xnack-", "gfx90a:xnack+"),
            ("gfx908", "gfx90a"),
        ] {
            assert!(!runs_on(code, gpu), "{code} on {gpu}");
        }
    }
}
