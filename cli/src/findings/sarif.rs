//! Findings as SARIF 2.1.0, which code scanning services read.

use std::collections::BTreeSet;
use std::env;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::place::Place;

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The rule of a finding in host code, whose report does not name its check.
const ANY_CHECK: &str = "undefined";

pub fn write(places: &[Place]) -> Vec<u8> {
    // A service takes a relative path to start at the repository's root.
    let here = env::current_dir().unwrap_or_default();
    let root = here.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&here);
    let describe = |id| json!({"id": id, "shortDescription": {"text": format!("The check `{id}` has failed")}});
    let rules = BTreeSet::from_iter(places.iter().map(rule));
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "devshadow",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.into_iter().map(describe)),
            }},
            "columnKind": "unicodeCodePoints",
            "originalUriBaseIds": {"SRCROOT": {"uri": format!("file://{}", uri(&root.join("")))}},
            "results": Vec::from_iter(places.iter().map(|place| result(place, root))),
        }],
    });
    format!("{log:#}\n").into()
}

fn rule(place: &Place) -> &str {
    Some(&*place.sighting.check).filter(|check| !check.is_empty()).unwrap_or(ANY_CHECK)
}

fn uri(path: &Path) -> String {
    percent_encode(path.as_os_str().as_bytes(), IN_A_PATH).to_string()
}

fn result(place: &Place, root: &Path) -> Value {
    let sighting = &place.sighting;
    let file = match place.path.strip_prefix(root).unwrap_or(&place.path) {
        path if path.is_absolute() => json!({"uri": format!("file://{}", uri(path))}),
        path => json!({"uri": uri(path), "uriBaseId": "SRCROOT"}),
    };
    let column =
        place.text_before().map_or(sighting.column as usize, |text| text.chars().count() + 1);
    let mut region = json!({"startLine": sighting.line.max(1), "startColumn": column.max(1)});
    if let Some(text) = &place.source_line {
        region["snippet"] = json!({"text": String::from_utf8_lossy(text)});
    }
    let parts = [&sighting.message, &sighting.on_device, &format!("hit by {}", place.command())];
    let text = Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty()).cloned()).join("; ");
    let text = sighting.notes.iter().fold(text, |text, note| text + "\n" + note);
    // Braces would be placeholders, and `[a](b)` a link.
    let text = text.replace('{', "{{").replace('}', "}}").replace("](", "\\](");
    json!({
        "ruleId": rule(place),
        "level": "error",
        "message": {"text": text},
        "locations": [{"physicalLocation": {"artifactLocation": file, "region": region}}],
    })
}
