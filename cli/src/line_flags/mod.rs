//! Line coverage for code that only nvcc can compile: a flag for each choice that its PTX makes.
//!
//! The flags are the slots of an ordinary [`Profile`], so the run-time library needs to know nothing of them.

mod moves;
mod ptx;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use devshadow_common::options::Globs;
use devshadow_common::paths::tidy;
use devshadow_formats::manifest::{Manifest, Variable};
use devshadow_formats::profile::{
    self, FlaggedFunction, LAYOUT_ROLE, Layout, LineFlags, Profile, SLOTS_ROLE, Share,
};
use devshadow_formats::{Name, hash, outline, record};

pub use self::moves::move_lines;
use self::ptx::{Block, Line};
use crate::files;

/// A block that follows more flags than this gets one of its own, so that the profile stays small.
const MOST_IMPLYING: usize = 4;

/// Which files get flags.
pub struct Covered {
    globs: Globs,
    toolchain: Vec<PathBuf>,
}

impl Covered {
    pub fn new(cover: &[OsString], cuda_headers: &Path) -> Result<Self, String> {
        let mut globs = Globs::default();
        cover
            .iter()
            .try_for_each(|it| globs.push(&it.to_string_lossy()))
            .map_err(|it| it.message)?;
        Ok(Self {
            globs,
            toolchain: vec![cuda_headers.into(), "/usr/include".into(), "/usr/lib/gcc".into()],
        })
    }

    pub fn has(&self, file: &Path) -> bool {
        if !self.globs.is_empty() {
            return self.globs.match_file(&std::env::current_dir().unwrap_or_default(), file);
        }
        fs::canonicalize(file)
            .is_ok_and(|real| !self.toolchain.iter().any(|it| real.starts_with(it)))
    }
}

/// Returns the PTX with its flags and its manifest, and that manifest. `bare` names the unit.
pub fn add(
    ptx: &[u8],
    bare: &Manifest,
    is_covered: impl Fn(&Path) -> bool,
    keeps_debug: bool,
) -> devshadow_formats::Result<(String, Manifest)> {
    let text = String::from_utf8_lossy(ptx);
    let rows = Vec::from_iter(text.lines());
    let module = ptx::parse(&rows);
    let paths = BTreeMap::from_iter(
        module.files.iter().map(|(&number, name)| (number, tidy(name.as_ref()))),
    );
    let is_covered =
        HashMap::<_, _>::from_iter(paths.iter().map(|(&number, path)| (number, is_covered(path))));
    let places = HashMap::<_, _>::from_iter(paths.keys().copied().zip(0..));

    let (mut profile, mut flagged) = (Profile::default(), Vec::new());
    // By the row that sets each flag.
    let mut slots = BTreeMap::<usize, Vec<Share>>::new();
    for function in &module.functions {
        let is_wanted = |line: &&Line| is_covered.get(&line.0) == Some(&true);
        let lines =
            BTreeSet::from_iter(function.blocks.iter().flat_map(|it| &it.lines).filter(is_wanted));
        let Some((&file, first, last)) = function
            .span
            .and_then(|(first, last)| Some((places.get(&first.0)?, first.1, last)))
            .filter(|_| !lines.is_empty())
        else {
            continue;
        };
        let counters = HashMap::<_, _>::from_iter(lines.iter().copied().zip(0..));
        for (block, flags) in function.blocks.iter().zip(implying_flags(&function.blocks)) {
            for &counter in block.lines.iter().filter_map(|line| counters.get(line)) {
                let share = Share { function: flagged.len() as u32, counter, weight: 1 };
                flags.iter().for_each(|&flag| {
                    slots.entry(function.blocks[flag].row).or_default().push(share)
                });
            }
        }
        let (name, counters) = (function.name.into(), lines.len() as u32);
        profile.functions.push(profile::Function {
            name,
            hash: 0,
            counters,
            value_sites: Vec::new(),
            regions: None,
        });
        flagged.push(FlaggedFunction {
            file,
            span: [first, last],
            lines: lines.iter().map(|it| (places[&it.0], it.1)).collect(),
        });
    }

    let digest = |(number, path): (&u32, &PathBuf)| {
        let text = is_covered[number].then(|| fs::read(path).ok()).flatten();
        (files::name_of(path), text.map(|it| outline::digest(&it)))
    };
    profile.line_flags =
        Some(LineFlags { files: paths.iter().map(digest).collect(), functions: flagged });
    let layout = Layout {
        id: hash([ptx, bare.cuid.as_bytes()].concat()),
        copies: 1,
        stride: slots.len().max(1) as u32,
        slots: slots.values().cloned().collect(),
        outlines: Vec::new(),
    };
    let variable =
        |role, size| Variable::of_role(role, format!("__devshadow_{role}_{}", bare.cuid), size);
    let [flags, id] = [variable(SLOTS_ROLE, layout.size()), variable(LAYOUT_ROLE, 8)];
    let mut declarations = format!(
        ".visible .global .align 8 .b8 {}[{}];\n.visible .global .align 8 .u64 {} = {};\n",
        flags.symbol, flags.size, id.symbol, layout.id
    );
    let settings =
        slots.keys().enumerate().map(|(slot, &row)| (row, set_flag(&flags.symbol, slot))).collect();
    profile.layouts.push(layout);
    let manifest = Manifest { variables: vec![flags, id], profile: Some(profile), ..bare.clone() };
    let bytes = Vec::from_iter(record::encode(&manifest)?.iter().map(u8::to_string));
    let prefix = record::DEVICE_SYMBOL_PREFIX;
    declarations += &format!(
        ".visible .global .align 1 .b8 {prefix}{}[{}] = {{{}}};\n",
        bare.cuid,
        bytes.len(),
        bytes.join(",")
    );
    Ok((written(&rows, &declarations, &settings, keeps_debug), manifest))
}

/// For each block, the blocks of whose flags one is set if it has run.
fn implying_flags(blocks: &[Block]) -> Vec<BTreeSet<usize>> {
    let mut all = Vec::<BTreeSet<usize>>::new();
    for (number, block) in blocks.iter().enumerate() {
        let is_implied = !block.is_chosen && block.follows.iter().all(|&it| it < number);
        let flags = is_implied
            .then(|| BTreeSet::from_iter(block.follows.iter().flat_map(|&it| all[it].clone())));
        all.push(flags.filter(|it| it.len() <= MOST_IMPLYING).unwrap_or([number].into()));
    }
    all
}

/// Stores to one address queue up, and loads do not.
fn set_flag(flags: &str, slot: usize) -> String {
    let at = format!("[{flags}+{}]", slot * 8);
    format!(
        "\t{{ .reg .pred unset; .reg .b32 flag; ld.global.ca.u32 flag, {at}; setp.eq.b32 unset, flag, 0; @unset st.global.u32 {at}, 1; }}\n"
    )
}

fn written(
    rows: &[&str],
    declarations: &str,
    settings: &HashMap<usize, String>,
    keeps_debug: bool,
) -> String {
    let (mut text, mut is_in_section) = (String::new(), false);
    for (at, row) in rows.iter().enumerate() {
        let first = row.split_whitespace().next().unwrap_or_default();
        let is_debug = is_in_section || [".section", ".loc", ".file"].contains(&first);
        is_in_section = (is_in_section || first == ".section") && !row.contains('}');
        text.extend(settings.get(&at).map(String::as_str));
        match first {
            ".address_size" => text.extend([row, "\n", declarations]),
            _ if keeps_debug => text.extend([row, "\n"]),
            _ if let Some(scalars) = ptx::without_vector(row) => text += &scalars,
            ".target" => text.extend([&row.replace(", debug", ""), "\n"]),
            _ if is_debug => {}
            _ => text.extend([row, "\n"]),
        }
    }
    text
}

/// Gives each of these kernels its limit, unless it has bounds of its own.
pub fn limit_registers(ptx: &[u8], limit: impl Fn(&Name) -> Option<u32>) -> String {
    let text = String::from_utf8_lossy(ptx);
    let rows = Vec::from_iter(text.lines());
    let functions =
        ptx::parse(&rows).functions.into_iter().filter(|it| it.is_kernel && !it.has_bounds);
    let limited = functions
        .filter_map(|it| Some((it.row, format!(".maxnreg {}\n", limit(&it.name.into())?))));
    written(&rows, "", &limited.collect(), true)
}

pub fn first_kernel(ptx: &str) -> Option<String> {
    let rows = Vec::from_iter(ptx.lines());
    ptx::parse(&rows)
        .functions
        .iter()
        .find(|it| it.is_kernel)
        .map(|it| Name::from(it.name).readable())
}
