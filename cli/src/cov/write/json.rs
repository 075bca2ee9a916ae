//! The report as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;

use crate::cov::model::{Coverage, Figures, Report, Tallies};

#[derive(Serialize)]
pub struct Json<'a> {
    version: u32,
    files: Vec<FileFigures>,
    total: FileFigures,
    left_out_for_other_architectures: &'a BTreeSet<String>,
    left_out_dependencies: &'a BTreeMap<String, usize>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    built_by_nvcc: &'a BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    left_out_host_code: &'a BTreeSet<String>,
}

#[derive(Serialize)]
struct FileFigures {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    host: Side,
    device: Side,
    combined: Side,
}

#[derive(Serialize)]
struct Side {
    #[serde(flatten)]
    tallies: Tallies,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    missed_lines: Vec<u32>,
}

pub fn of<'a>(report: &'a Report, here: &Path) -> Json<'a> {
    let row = |file, figures: Figures, [host, device, combined]: [&Coverage; 3]| {
        let side = |tallies, coverage: &Coverage| Side {
            tallies,
            missed_lines: coverage.hits().filter(|it| !it.1.ran()).map(|it| it.0).collect(),
        };
        FileFigures {
            file,
            host: side(figures.host, host),
            device: side(figures.device, device),
            combined: side(figures.combined, combined),
        }
    };
    let files = report.files.iter();
    Json {
        version: 1,
        files: files
            .map(|it| row(Some(it.label(here)), it.figures, [&it.host, &it.device, &it.combined]))
            .collect(),
        total: row(None, report.total, [&Coverage::default(); 3]),
        left_out_for_other_architectures: &report.for_other_architectures,
        left_out_dependencies: &report.dependencies,
        built_by_nvcc: &report.by_nvcc,
        left_out_host_code: &report.without_host_code,
    }
}
