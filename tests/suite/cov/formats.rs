//! Every format has the same figures, for random runs from fixed seeds.

use std::collections::BTreeMap;

use devshadow_formats::saved_run::{
    Branch, COUNTS_FILE, File, Function, INDEX_FILE, Kind, Run, Side, Span,
};
use fastrand::Rng;
use harness::{Case, Mode, Suite};
use serde_json::Value;

use super::read::{self, between, entries};

pub fn add(suite: &mut Suite) {
    let rounds = std::env::var("DEVSHADOW_TEST_SEEDS").map_or(60, |count| count.parse().unwrap());
    suite.without_gpu("cov::formats", Mode::is_main, move |case| {
        (0..rounds).for_each(|seed| all_agree(case, seed));
    });
}

/// For one line of one side: its count, and those of the ways out of its branch.
type Counted = (u64, Vec<u64>);
/// By side and line.
type Expected = [BTreeMap<u32, Counted>; 2];

fn count(rng: &mut Rng, is_flag: bool) -> u64 {
    let count = [0, 0, 1, 7, 1 << 31, 1 << 32, 1 << 50][rng.usize(..7)];
    if is_flag { count.min(1) } else { count }
}

/// Each function has ten lines of its own, and any number of instances on each side.
fn random_file(rng: &mut Rng, file: usize, run: &mut Run) -> Expected {
    let mut expected = Expected::default();
    for first in (0..rng.u32(1..6)).map(|number| 1 + 10 * number) {
        let span = Span { file, start: (first, 1), end: (first + 9, 2) };
        for (side, expected) in [Side::Host, Side::Device].into_iter().zip(&mut expected) {
            let has_only_flags = rng.u8(..5) == 0;
            for instance in 0..rng.usize(usize::from(first == 1 && side == Side::Host)..3) {
                let name = format!("f{first}<{instance}, int>").into();
                let mut function =
                    Function { has_only_flags, ..Function::new(side, Kind::Emitted, name, span) };
                for line in first..first + 10 {
                    if line != first && rng.bool() {
                        continue;
                    }
                    let (hits, sum) =
                        (count(rng, has_only_flags), expected.entry(line).or_default());
                    function.lines.push((line, hits));
                    sum.0 += hits;
                    if !has_only_flags && line % 3 == 0 {
                        let counts = vec![count(rng, false), count(rng, false)];
                        sum.1 =
                            (0..2).map(|way| counts[way] + sum.1.get(way).unwrap_or(&0)).collect();
                        let place = vec![Span { file, start: (line, 1), end: (line, 3) }];
                        function.branches.push(Branch { place, counts });
                    }
                }
                function.count = function.lines[0].1;
                run.functions.push(function);
            }
        }
    }
    expected
}

type Tally = (usize, usize);

/// Of lines, and of branches.
fn tallies<'a>(lines: impl Iterator<Item = &'a Counted> + Clone) -> [Tally; 2] {
    let tally = |counts: Vec<u64>| (counts.iter().filter(|&&it| it > 0).count(), counts.len());
    [
        tally(lines.clone().map(|it| it.0).collect()),
        tally(lines.flat_map(|it| it.1.clone()).collect()),
    ]
}

/// Each `covered/count` in a row of a table.
fn fractions(row: &str) -> Vec<Tally> {
    let words = row.split(|it: char| !it.is_ascii_digit() && it != '/');
    let fraction =
        |word: &str| word.split_once('/').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
    words.filter_map(fraction).collect()
}

fn all_agree(case: &Case, seed: u64) {
    let (mut rng, mut run) = (Rng::with_seed(seed), Run::default());
    let names = Vec::from_iter(('a'..='e').take(rng.usize(1..=5)).map(|it| format!("{it}.cu")));
    let mut files = Vec::new();
    for (number, name) in names.iter().enumerate() {
        let (name, text) = (format!("/project/{name}").into(), Some("code\n".repeat(60).into()));
        run.files.push(File { name, text, is_unit: true, ..File::default() });
        files.push(random_file(&mut rng, number, &mut run));
    }
    for (file, bytes) in [COUNTS_FILE, INDEX_FILE].into_iter().zip(run.encode()) {
        case.write(&format!("run/{file}"), bytes);
    }
    let all = "cov --load run --html html --lcov lcov --cobertura xml --markdown markdown";
    let table = case.devshadow(all).succeeds().stdout;
    let json = case.devshadow("cov --load run --json").succeeds().json();
    let [index, lcov, xml, markdown] =
        ["html/index.html", "lcov", "xml", "markdown"].map(|it| read::text(case, it));

    let in_tables = |name: &str, json: &Value, [host, device, combined]: [[Tally; 2]; 3]| {
        let columns = [host[0], device[0], host[1], device[1]];
        let shown = Vec::from_iter(columns.into_iter().filter(|it| it.1 > 0));
        for text in [&table, &markdown, &index] {
            let row = text.lines().find(|line| line.contains(name)).unwrap();
            assert_eq!(fractions(row), shown, "seed {seed}: {row}");
        }
        for (side, tallies) in [("host", host), ("device", device), ("combined", combined)] {
            let tally = |key| {
                Tally::from(
                    ["covered", "count"].map(|it| json[side][key][it].as_u64().unwrap() as usize),
                )
            };
            assert_eq!(["lines", "branches"].map(tally), tallies, "seed {seed}: {side}");
        }
    };
    let combined = Vec::from_iter(files.iter().map(|it| BTreeMap::from_iter(it.iter().flatten())));
    let (records, classes) =
        (between(&lcov, "SF:", "end_of_record"), between(&xml, "<class ", "</class>"));
    for (number, (name, [host, device])) in names.iter().zip(&files).enumerate() {
        let (lines, json) = (&combined[number], &json["files"][number]);
        let both = tallies(lines.values().copied());
        in_tables(name, json, [tallies(host.values()), tallies(device.values()), both]);
        agrees_with_lcov(records[number], lines, both, &json["combined"]["functions"]);
        agrees_with_cobertura(classes[number], lines, both);
        let ran = |cell: &str| (cell != "-").then_some(cell != "0");
        let page = read::counts(&read::page(case, "html", name));
        let shown =
            page.iter().map(|(line, cells)| (line, Vec::from_iter(cells.split(' ').map(ran))));
        let expected = lines
            .keys()
            .map(|&line| (line, [host, device].map(|it| it.get(line).map(|it| it.0 > 0)).to_vec()));
        assert_eq!(Vec::from_iter(shown), Vec::from_iter(expected), "seed {seed}");
    }
    let side = |side: usize| tallies(files.iter().flat_map(move |it| it[side].values()));
    let total @ [(covered, count), branches] =
        tallies(combined.iter().flat_map(|it| it.values().copied()));
    in_tables("Total", &json["total"], [side(0), side(1), total]);
    let headline = format!("{covered} of {count} lines ran");
    assert!([&table, &markdown, &index].iter().all(|it| it.contains(&headline)));
    let totals = format!(
        r#"lines-covered="{covered}" lines-valid="{count}" branches-covered="{}" branches-valid="{}""#,
        branches.0, branches.1
    );
    assert!(xml.contains(&totals), "seed {seed}");
    let percentage = 100.0 * covered as f64 / count as f64;
    for (least, status) in [(percentage - 0.01, 0), (percentage + 0.01, 1)] {
        if (0.0..=100.0).contains(&least) {
            case.devshadow(&format!("cov --load run --fail-under-lines {least}"))
                .run()
                .exits(status);
        }
    }
}

fn agrees_with_lcov(
    record: &str,
    lines: &BTreeMap<&u32, &Counted>,
    [own, ways]: [Tally; 2],
    functions: &Value,
) {
    let counts = Vec::from_iter(lines.iter().map(|(line, it)| format!("{line},{}", it.0)));
    assert_eq!(entries(record, "DA"), counts);
    let taken = entries(record, "BRDA")
        .into_iter()
        .map(|it| it.rsplit(',').next().unwrap().parse().unwrap_or(0));
    assert_eq!(
        Vec::<u64>::from_iter(taken),
        Vec::from_iter(lines.values().flat_map(|it| it.1.clone()))
    );
    let called = entries(record, "FNDA");
    let called = (called.iter().filter(|it| !it.starts_with("0,")).count(), called.len());
    let stated =
        |keys: [&str; 2]| Tally::from(keys.map(|key| entries(record, key)[0].parse().unwrap()));
    assert_eq!([["LH", "LF"], ["BRH", "BRF"], ["FNH", "FNF"]].map(stated), [own, ways, called]);
    assert_eq!(*functions, serde_json::json!({"covered": called.0, "count": called.1}));
}

fn agrees_with_cobertura(class: &str, lines: &BTreeMap<&u32, &Counted>, [own, ways]: [Tally; 2]) {
    let hits =
        lines.iter().map(|(line, it)| format!("{line}\" hits=\"{}\"", it.0.min(i32::MAX as u64)));
    assert_eq!(between(class, "<line number=\"", " branch"), Vec::from_iter(hits));
    let conditions = between(class, "condition-coverage=", "/>").join(" ");
    let sum = fractions(&conditions).into_iter().fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    let rate: f64 = between(class, "line-rate=\"", "\"")[0].parse().unwrap();
    assert_eq!((sum, rate), (ways, own.0 as f64 / own.1 as f64));
}
