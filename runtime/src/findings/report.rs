//! Printing a kernel's finding, or handing it to the tool that words it.

use std::collections::BTreeSet;

use devshadow_formats::environment::Sighting;
use devshadow_formats::finding::{Finding, Site};
use devshadow_formats::message;

use super::{sighting, suppressions};
use crate::state;
use crate::sys::error::say;
use crate::sys::process;
use crate::tool::{self, Tool};

/// A site can arrive from each device, unit and reset, and is reported once.
#[derive(Default)]
struct Reported(BTreeSet<Site>);

fn tool_of(site: &Site) -> Option<&'static dyn Tool> {
    tool::all().find(|tool| tool.name().as_bytes() == site.tool.as_bytes())
}

/// Whether it is suppressed, or its tool knows it to be false.
pub fn is_excused(finding: &Finding) -> bool {
    let site = &finding.site;
    let why = match () {
        _ if !site.is_fatal
            && suppressions::cover(&site.check.to_string(), &suppressions::names(site)) =>
        {
            "suppressed"
        }
        _ if tool_of(site).is_some_and(|tool| tool.is_false(finding)) => {
            "no fault, and that place is no longer checked"
        }
        _ => return false,
    };
    log::debug!("the `{}` at {} is {why}", site.check, site.place());
    true
}

/// Does nothing for a site that was reported before.
pub fn finding(finding: &Finding) {
    let Finding { site, kernel, block: [x, y, z], thread: [i, j, k], operands } = finding;
    if !state::with_own(|Reported(sites)| sites.insert(site.clone())) {
        return;
    }
    let kernel = match kernel.as_bytes() {
        b"" => "an unknown kernel".into(),
        _ => format!("kernel {}", kernel.readable()),
    };
    let sighting = Sighting {
        file: if site.file.as_bytes().is_empty() { "<unknown>".into() } else { site.file.clone() },
        folders: Vec::from_iter(Some(site.folder.clone()).filter(|it| !it.as_bytes().is_empty())),
        line: site.line,
        column: site.column,
        check: site.check.to_string(),
        on_device: format!("in {kernel}, block ({x},{y},{z}), thread ({i},{j},{k})"),
        ..Sighting::default()
    };
    if let Some(tool) = tool_of(site) {
        return tool.report(finding, sighting);
    }
    let text = String::from_utf8_lossy(site.details.first().map_or(&[][..], |it| it));
    let message = format!("{} [{}]", message::filled(&text, operands), site.check);
    print(Sighting { message, ..sighting }, site.is_fatal);
}

/// Prints the sighting and fails the run. A fatal one ends the process.
pub fn print(sighting: Sighting, is_fatal: bool) {
    say(&sighting::text(&sighting));
    sighting::record(sighting);
    if is_fatal {
        process::exit_at_once(sighting::exit_status().into());
    }
}
