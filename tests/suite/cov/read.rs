//! Reading figures back from a report's formats.

use std::collections::BTreeMap;

use harness::Case;

pub fn text(case: &Case, file: &str) -> String {
    String::from_utf8(case.read(file)).unwrap()
}

/// What stands between each `start` and the next `end`.
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    text.split(start).skip(1).map(|rest| rest.split(end).next().unwrap()).collect()
}

/// The page of the file of this name.
pub fn page(case: &Case, folder: &str, name: &str) -> String {
    let index = text(case, &format!("{folder}/index.html"));
    let mut links = between(&index, "<a href=\"", "</a>").into_iter();
    let link = links.find(|it| it.ends_with(&format!("</span>{name}"))).expect(name);
    text(case, &format!("{folder}/{}", link.split('"').next().unwrap()))
}

/// The host's and the device's count of each line that has one, as `3 -`.
pub fn counts(page: &str) -> BTreeMap<u32, String> {
    let row = |row: &str| {
        let cells = between(row, "<td", "</td>");
        let cell =
            |side: usize| Some(cells[side].split_once('>').unwrap().1).filter(|it| !it.is_empty());
        let both = format!("{} {}", cell(0).unwrap_or("-"), cell(1).unwrap_or("-"));
        (row.split('"').next().unwrap().parse().unwrap(), both)
    };
    between(page, "<tr id=\"L", "</tr>").into_iter().map(row).filter(|it| it.1 != "- -").collect()
}

/// The lines of an lcov file that start with `key`, less that.
pub fn entries<'a>(lcov: &'a str, key: &str) -> Vec<&'a str> {
    lcov.lines().filter_map(|line| line.strip_prefix(key)?.strip_prefix(':')).collect()
}

/// Each file of a JSON report, with how many of its device lines ran, as `name 2/3`.
pub fn device_lines(json: &serde_json::Value) -> Vec<String> {
    let row = |file: &serde_json::Value| {
        let lines = &file["device"]["lines"];
        format!("{} {}/{}", file["file"].as_str().unwrap(), lines["covered"], lines["count"])
    };
    json["files"].as_array().unwrap().iter().map(row).collect()
}
