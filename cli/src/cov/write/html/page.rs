//! One file's page: its text, with the host's and the device's counts side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use devshadow_formats::mapping::Position;
use devshadow_formats::without_bom;

use super::{cells, document, escaped};
use crate::cov::model::{
    File, Function, Hits, Instance, Line, Report, SIDES, Side, Tally, missed_ranges, readable,
};

pub fn write(file: &File, report: &Report) -> String {
    let (label, columns) = (file.label(&report.root), report.total.columns());
    let mut body =
        format!("<h1><a href=\"../index.html\">Coverage</a> › {}</h1>\n", escaped(&label));
    body += "<table class=\"figures\"><thead><tr>";
    body.extend(columns.iter().map(|(name, _)| format!("<th>{name}</th>")));
    _ = writeln!(
        body,
        "</tr></thead><tbody><tr>{}</tr></tbody></table>",
        cells(&file.figures, columns)
    );
    if file.text.is_none() {
        body += "<p>The source was not found. <code>--path-equivalence OLD,NEW</code> says where it is.</p>\n";
    }
    body += "<table id=\"source\"><thead><tr><th>Line</th><th>Host</th><th>Device</th><th></th></tr></thead><tbody>\n";

    let mut texts = lines_of(file.text.as_deref().unwrap_or_default());
    let last = file.combined.lines.last_key_value().map_or(0, |(&number, _)| number as usize);
    texts.resize(texts.len().max(last), b"");
    let mut headings = BTreeMap::<_, String>::new();
    for side in SIDES {
        for function in &file[side].functions {
            headings.entry(*function.lines.start()).or_default().extend(heading(
                function,
                side,
                &file.excluded,
            ));
        }
    }
    for (number, text) in (1..).zip(texts) {
        body.extend(headings.get(&number).map(String::as_str));
        row(&mut body, file, number, text);
    }
    document(&label, "../", &(body + "</tbody></table>\n"))
}

/// With any byte order mark left in, since clang's columns count it.
fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    let lines = text.strip_suffix(b"\n").unwrap_or(text).split(|&byte| byte == b'\n');
    lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect()
}

fn name_of(side: Side) -> &'static str {
    if side == Side::Host { "Host" } else { "Device" }
}

fn count(hits: Hits) -> String {
    if hits.is_least { "ran".into() } else { hits.count.to_string() }
}

fn row(out: &mut String, file: &File, number: u32, text: &[u8]) {
    let lines = SIDES.map(|side| file[side].lines.get(&number));
    let state = match file.combined.lines.get(&number) {
        Some(line) if !line.hits.ran() => " class=\"missed\"",
        None if file.excluded.contains(&number) => " class=\"excluded\"",
        _ => "",
    };
    _ = write!(out, "<tr id=\"L{number}\"{state}><th><a href=\"#L{number}\">{number}</a></th>");
    for line in lines {
        _ = match line.map(|line| line.hits) {
            Some(hits) => write!(
                out,
                "<td class=\"{}\">{}</td>",
                if hits.ran() { "ran" } else { "missed" },
                count(hits)
            ),
            None => write!(out, "<td></td>"),
        };
    }
    let sides = SIDES.into_iter().zip(lines).filter_map(|(side, line)| Some((side, line?)));
    let gaps = Vec::from_iter(
        sides.flat_map(|(side, line)| gaps(line).map(move |(span, what)| (side, span, what))),
    );
    let bytes = |[start, end]: [Position; 2]| {
        let at = |(line, column): Position| {
            if line > number {
                text.len()
            } else {
                text.len().min(column.saturating_sub(1) as usize)
            }
        };
        at(start)..at(end).max(at(start))
    };
    *out += "<td><code>";
    if gaps.is_empty() {
        *out += &source(text);
    } else {
        let mut is_marked = vec![false; text.len()];
        gaps.iter().for_each(|&(_, span, _)| is_marked[bytes(span)].fill(true));
        let mut rest = text;
        for run in is_marked.chunk_by(|a, b| a == b) {
            let part = source(rest.split_off(..run.len()).unwrap_or_default());
            *out += &if run[0] { format!("<mark>{part}</mark>") } else { part };
        }
    }
    *out += "</code>";
    for (side, span, what) in gaps {
        _ = write!(
            out,
            "<p class=\"gap\">{}: <code>{}</code> {what}</p>",
            name_of(side),
            source(&text[bytes(span)])
        );
    }
    *out += "</td></tr>\n";
}

/// The branches and conditions that are missed on a line that ran, each with what is missing.
fn gaps(line: &Line) -> impl Iterator<Item = ([Position; 2], String)> {
    let branches = line.branches.iter().filter_map(|branch| {
        let what = match branch.counts[..] {
            [0] => "was never taken".into(),
            [0, 0] => "was never reached".into(),
            [0, no] => format!("was never true (false: {no})"),
            [yes, 0] => format!("was never false (true: {yes})"),
            _ => return None,
        };
        Some((branch.span, what))
    });
    let conditions = line.conditions.iter().filter(|it| !it.is_shown);
    let conditions = conditions.map(|it| (it.span, "was not shown to decide on its own".into()));
    branches.chain(conditions).filter(|_| line.hits.ran())
}

/// A control character would be dropped or start a line, so it is shown as its picture.
fn source(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(without_bom(text));
    let is_hidden = |it: char| it < ' ' && it != '\t';
    if !text.contains(is_hidden) {
        return escaped(&text);
    }
    let picture = |it: char| char::from_u32(0x2400 + u32::from(it)).filter(|_| is_hidden(it));
    escaped(&String::from_iter(text.chars().map(|it| picture(it).unwrap_or(it))))
}

/// What stands above a function: its instances if it is a template, or that nothing uses it.
fn heading(function: &Function, side: Side, excluded: &BTreeSet<u32>) -> Option<String> {
    let side_name = name_of(side);
    let contents = match &function.instances[..] {
        [] => format!("{side_name}: nothing uses or instantiates this function"),
        // Template arguments are mangled between `I` and `E`, which saves demangling most names.
        [one] if !one.name.as_bytes().contains(&b'I') || !is_instance(&readable(&one.name)) => {
            return None;
        }
        instances => {
            let (first, last) = function.lines.clone().into_inner();
            let items = instances.iter().map(|it| item(it, excluded));
            format!(
                "<details data-side=\"{}\" data-first=\"{first}\" data-last=\"{last}\"><summary>{side_name}: {} of {} {} ran</summary><ul>{}</ul></details>",
                1 + usize::from(side == Side::Device),
                instances.iter().filter(|it| it.hits.ran()).count(),
                instances.len(),
                if instances.len() == 1 { "instance" } else { "instances" },
                String::from_iter(items),
            )
        }
    };
    Some(format!("<tr class=\"function\"><td colspan=\"3\"></td><td>{contents}</td></tr>\n"))
}

fn is_instance(name: &str) -> bool {
    name.split('(').next().is_some_and(|it| it.contains('<') && it.contains('>'))
        || name.contains(">(")
}

/// Its button puts the instance's own counts into the side's column.
fn item(instance: &Instance, excluded: &BTreeSet<u32>) -> String {
    let lines = || {
        instance
            .lines
            .iter()
            .map(|(&number, &hits)| (number, hits))
            .filter(|it| !excluded.contains(&it.0))
    };
    let counts = Vec::from_iter(lines().map(|(number, hits)| format!("{number}:{}", count(hits))));
    let Tally { covered, count } = Tally::of(lines().map(|it| it.1.ran()));
    let missed = missed_ranges(lines()).join(", ");
    format!(
        "<li><button aria-pressed=\"false\" data-counts=\"{}\">{}</button> {covered}/{count} lines{}{missed}</li>",
        counts.join(" "),
        escaped(&readable(&instance.name)),
        if missed.is_empty() { "" } else { ", missing " },
    )
}
