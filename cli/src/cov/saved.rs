//! A run of tests as a folder, which can be reported on where its programs are not.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use devshadow_formats::{Error, without_bom};
use serde::{Deserialize, Serialize};

use super::binary::Binary;
use crate::files;
use crate::report::{Failure, InFile, Result};

pub const PROFILES: &str = "profiles";
const INDEX: &str = "run.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Run {
    #[serde(skip)]
    folder: PathBuf,
    version: u32,
    /// How many programs and libraries ran.
    binaries: usize,
    /// The ids of the layouts that were loaded, which tell the architectures that ran.
    pub layouts: BTreeSet<u64>,
    /// What is known to be missing.
    pub warnings: Vec<String>,
}

fn binary_name(number: usize) -> String {
    format!("binaries/{number}.o")
}

impl Run {
    /// The profiles are in place. The index comes last, so a folder that has one is whole.
    pub fn save(
        folder: &Path,
        all: impl Iterator<Item = Result<Binary>>,
        layouts: BTreeSet<u64>,
        warnings: Vec<String>,
    ) -> Result {
        let mut binaries = 0;
        for binary in all {
            files::write(folder, &binary_name(binaries), &binary?.encode())?;
            binaries += 1;
        }
        let run = Self { folder: folder.into(), version: VERSION, binaries, layouts, warnings };
        files::write(folder, INDEX, &serde_json::to_vec_pretty(&run).expect("its keys are text"))
    }

    pub fn open(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let path = folder.join(INDEX);
        let not_a_run = |why: String| {
            Failure::in_file(
                &path,
                format!("cannot read it: {why}"),
                "give a folder that `devshadow cov --save` made",
            )
        };
        let bytes = fs::read(&path).map_err(|error| not_a_run(error.to_string()))?;
        if let Ok(Versioned { version }) = serde_json::from_slice(without_bom(&bytes))
            && version > VERSION
        {
            let newer = Error::Newer { what: "saved run", found: version.into(), newest: VERSION };
            return Err(newer).in_file(&files::label(&path));
        }
        let run = serde_json::from_slice(without_bom(&bytes))
            .map_err(|error| not_a_run(error.to_string()))?;
        Ok(Self { folder: folder.into(), ..run })
    }

    pub fn binaries(&self) -> impl Iterator<Item = PathBuf> {
        (0..self.binaries).map(|number| self.folder.join(binary_name(number)))
    }

    /// Nothing if no process wrote one.
    pub fn profiles(&self) -> Result<Vec<PathBuf>> {
        let folder = self.folder.join(PROFILES);
        if folder.exists() { files::walk(&folder, None).collect() } else { Ok(Vec::new()) }
    }
}
