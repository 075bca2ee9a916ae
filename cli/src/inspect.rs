//! `devshadow inspect`.

use std::collections::{BTreeMap, HashMap, HashSet};

use devshadow_formats::Name;
use devshadow_formats::channel::CONTROL_PREFIX;
use devshadow_formats::image::Symbol;
use devshadow_formats::manifest::{Kind, Manifest, Variable};
use serde::Serialize;

use crate::arguments::Inspect;
use crate::binary::{self, Binary, Depth, Image};
use crate::report::{self, Result};
use crate::{files, table};

#[derive(Serialize)]
struct Listing {
    version: u32,
    variables: Vec<SymbolLine>,
}

#[derive(Serialize)]
struct SymbolLine {
    file: String,
    /// Demangled, and without a CUID suffix.
    name: String,
    symbol: Name,
    size: u64,
    kind: &'static str,
    architectures: Vec<String>,
    /// The source file, where a manifest says.
    unit: Option<Name>,
    shadow: Shadow,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Shadow {
    Yes,
    /// The host holds the name. Only disassembly could show that it registers it.
    Likely,
    No,
    /// The file has no host code.
    Unknown,
}

pub fn run(arguments: &Inspect) -> Result {
    let mut rows = Vec::new();
    let all_read =
        binary::for_each(&arguments.inputs, Depth::DataOnly, |binary| rows.extend(list(&binary)));
    let printed = if arguments.json {
        files::print_json(&Listing { version: 1, variables: rows })
    } else if all_read || !rows.is_empty() {
        files::print(|out| write_table(out, &rows))
    } else {
        Ok(())
    };
    report::conclude(printed, all_read)
}

fn write_table(out: &mut dyn std::io::Write, rows: &[SymbolLine]) -> std::io::Result<()> {
    if rows.is_empty() {
        return writeln!(out, "no device variables");
    }
    for rows in rows.chunk_by(|a, b| a.file == b.file) {
        writeln!(out, "{}:", rows[0].file)?;
        let cells = |row: &SymbolLine| {
            let (unit, shadow) =
                (row.unit.as_ref().map_or("-".into(), Name::to_string), row.shadow.to_string());
            [
                row.name.clone(),
                row.symbol.to_string(),
                row.size.to_string(),
                row.kind.into(),
                row.architectures.join(","),
                unit,
                shadow,
            ]
        };
        table::write(
            out,
            ["NAME", "SYMBOL", "SIZE", "KIND", "ARCHITECTURES", "UNIT", "SHADOW"],
            &["SIZE"],
            rows.iter().map(cells),
        )?;
    }
    Ok(())
}

impl std::fmt::Display for Shadow {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(out)
    }
}

fn list(binary: &Binary) -> Vec<SymbolLine> {
    let mut registered: HashSet<&[u8]> = HashSet::new();
    let mut recorded = HashSet::new();
    if let Some(host) = &binary.host {
        registered.extend(host.entries.iter().map(|entry| entry.name.as_bytes()));
        recorded.extend(host.records.iter().flat_map(|record| {
            record.variables.iter().map(move |variable| (&record.cuid, &variable.symbol))
        }));
    }
    let shadow =
        |symbol: &Symbol, listed: Option<(&Manifest, &Variable)>| match (&binary.host, listed) {
            (None, _) => Shadow::Unknown,
            (_, Some((manifest, variable)))
                if recorded.contains(&(&manifest.cuid, &variable.symbol)) =>
            {
                Shadow::Yes
            }
            _ if registered.contains(symbol.name.as_bytes()) => Shadow::Yes,
            (Some(host), _) if host.names.may_hold(&symbol.name) => Shadow::Likely,
            _ => Shadow::No,
        };
    binary.images.iter().flat_map(|image| list_image(&binary.label, image, shadow)).collect()
}

fn list_image(
    file: &str,
    image: &Image,
    shadow: impl Fn(&Symbol, Option<(&Manifest, &Variable)>) -> Shadow,
) -> Vec<SymbolLine> {
    let listed = image
        .manifests()
        .flat_map(|manifest| manifest.variables.iter().map(move |variable| (manifest, variable)));
    let listed: HashMap<_, _> = listed
        .map(|(manifest, variable)| (variable.symbol.as_bytes(), (manifest, variable)))
        .collect();
    let mut rows = BTreeMap::new();
    for (arch, contents) in &image.code {
        let sizes: HashMap<_, _> =
            contents.variables.iter().map(|symbol| (&symbol.name, symbol.size)).collect();
        for symbol in &contents.variables {
            let is_stream = symbol.name.starts_with(CONTROL_PREFIX);
            if symbol.name.starts_with("__devshadow_") && !is_stream {
                continue;
            }
            // HIP's pointer `x` and its `x.managed` are one variable.
            if symbol.name.managed_pointer().is_some_and(|pointer| sizes.contains_key(&pointer)) {
                continue;
            }
            let managed_size = sizes.get(&symbol.name.managed_value()).copied();
            let listed = listed.get(symbol.name.as_bytes()).copied();
            let pinned_size = listed
                .filter(|(_, variable)| variable.kind == Kind::Pinned)
                .map(|(_, variable)| variable.size);
            let size = pinned_size.or(managed_size).unwrap_or(symbol.size);
            let row = rows.entry((&symbol.name, size)).or_insert_with(|| {
                let name = listed.map_or_else(
                    || symbol.name.without_cuid(),
                    |(_, variable)| variable.name.clone(),
                );
                let own = name.as_bytes().strip_prefix(CONTROL_PREFIX.as_bytes());
                SymbolLine {
                    file: file.into(),
                    name: own.map_or_else(|| name.readable(), |own| Name::from(own).readable()),
                    symbol: symbol.name.clone(),
                    size,
                    kind: match symbol {
                        _ if is_stream => "stream",
                        _ if pinned_size.is_some() => "pinned",
                        _ if symbol.managed || managed_size.is_some() => "managed",
                        Symbol { constant: true, .. } => "constant",
                        _ => "device",
                    },
                    architectures: Vec::new(),
                    unit: listed.map(|(manifest, _)| manifest.source.clone()),
                    shadow: shadow(symbol, listed),
                }
            });
            row.architectures
                .extend((row.architectures.last() != Some(arch)).then(|| arch.clone()));
        }
    }
    rows.into_values().collect()
}
