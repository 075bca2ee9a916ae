//! The flags of nvcc that projects often give, in clang's words. Clang names any other that it does not know.

use std::ffi::OsString;

/// Each flag's names, and its counterparts in clang.
const PLAIN: [(&[&str], &[&str]); 6] = [
    (&["expt-extended-lambda", "extended-lambda", "expt-relaxed-constexpr"], &[]),
    (&["forward-unknown-to-host-compiler", "Wno-deprecated-gpu-targets"], &[]),
    (&["use_fast_math"], &["-fgpu-approx-transcendentals", "-fgpu-flush-denormals-to-zero"]),
    (&["lineinfo", "generate-line-info"], &["-gline-tables-only"]),
    (&["rdc=true", "relocatable-device-code=true"], &["-fgpu-rdc"]),
    (&["dc", "device-c"], &["-fgpu-rdc", "-c"]),
];

/// The same for flags with a list of values. Each value takes the place of `{}`.
const LISTS: [(&[&str], &[&str]); 5] = [
    (&["Xcompiler", "compiler-options"], &["{}"]),
    (&["Xptxas", "ptxas-options"], &["-Xcuda-ptxas", "{}"]),
    (&["maxrregcount"], &["-Xcuda-ptxas", "--maxrregcount={}"]),
    (&["arch", "gpu-architecture"], &["--offload-arch={}"]),
    (&["Xcudafe", "diag-suppress", "threads"], &[]),
];

pub fn translated(command: &[OsString]) -> Vec<OsString> {
    let (mut words, mut translated) = (command.iter(), Vec::<OsString>::new());
    while let Some(word) = words.next() {
        let flag = word.to_str().and_then(|word| word.strip_prefix('-')).unwrap_or_default();
        let flag = flag.trim_start_matches('-');
        let (name, joined) =
            flag.split_once('=').map_or((flag, None), |(name, it)| (name, Some(it)));
        if let Some((_, clangs)) = PLAIN.iter().find(|(names, _)| names.contains(&flag)) {
            translated.extend(clangs.iter().map(OsString::from));
        } else if let Some((_, clangs)) = LISTS.iter().find(|(names, _)| names.contains(&name)) {
            let values = joined.map(Into::into).or_else(|| Some(words.next()?.to_string_lossy()));
            for value in values.unwrap_or_default().split([',', ' ']).filter(|it| !it.is_empty()) {
                translated.extend(clangs.iter().map(|clangs| clangs.replace("{}", value).into()));
            }
        } else {
            translated.push(word.clone());
            // What clang hands to another tool is that tool's.
            translated.extend(
                (flag.starts_with('X') && joined.is_none())
                    .then(|| words.next().cloned())
                    .flatten(),
            );
        }
    }
    translated
}

#[cfg(test)]
mod tests {
    #[test]
    fn flags_of_nvcc_become_clangs() {
        let line = "clang++ --extended-lambda -Xcompiler=-fPIC,-Wall --ptxas-options -v -Xcuda-ptxas -maxrregcount=8 -arch sm_80 a.cu";
        let words = super::translated(&Vec::from_iter(line.split(' ').map(Into::into)));
        let clangs = "clang++ -fPIC -Wall -Xcuda-ptxas -v -Xcuda-ptxas -maxrregcount=8 --offload-arch=sm_80 a.cu";
        assert_eq!(words.join(std::ffi::OsStr::new(" ")), clangs);
    }
}
