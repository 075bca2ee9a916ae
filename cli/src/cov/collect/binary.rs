//! The sections of a program or library that a coverage report needs.

use std::path::{Path, PathBuf};

use devshadow_formats::hash;
use devshadow_formats::outline::{self, Entry};
use devshadow_formats::profile::{FileTable, Profile, Record};
use devshadow_formats::record;
use object::{Object, ObjectSection};

use crate::report::{Failure, InFile, Result};
use crate::{files, sys};

pub struct Binary {
    pub path: PathBuf,
    /// Empty if it has none.
    pub build_id: Vec<u8>,
    /// The section that lists its functions' names.
    pub names: Vec<u8>,
    pub file_tables: Vec<FileTable>,
    pub records: Vec<Record>,
    /// The host's.
    pub outlines: Vec<Entry>,
    /// The device's half of each unit.
    pub profiles: Vec<Profile>,
    /// Our `nvcc` has built it, which never sees a project's C and C++ files.
    pub counts_only_cuda_files: bool,
}

impl Binary {
    /// Tells it from binaries with other sources.
    pub fn digest(&self) -> u64 {
        let tables = self.file_tables.iter().map(|table| table.0.clone());
        hash(Vec::from_iter(self.records.iter().map(Record::encode).chain(tables)).concat())
    }

    /// Nothing if it was not built for coverage.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let (mapped, label) = (sys::map_file(path)?, files::label(path));
        let unreadable = |error| {
            let help = "give a program or a shared library";
            Failure::in_file(path, format!("cannot read it: {error}"), help)
        };
        let file = object::File::parse((*mapped).as_ref()).map_err(unreadable)?;
        let section = |name| {
            let section = file.section_by_name(name);
            section.map_or(Ok(&[][..]), |section| section.data()).map_err(unreadable)
        };
        let (records, outlines) = (section("__llvm_covfun")?, section(outline::HOST_SECTION)?);
        if records.is_empty() && outlines.is_empty() {
            return Ok(None);
        }
        let manifests = record::decode_all(section(record::HOST_SECTION)?).in_file(&label)?;
        Ok(Some(Self {
            path: path.into(),
            build_id: file.build_id().map_err(unreadable)?.unwrap_or_default().into(),
            names: section("__llvm_prf_names")?.into(),
            file_tables: FileTable::decode_all(section("__llvm_covmap")?).in_file(&label)?,
            records: Record::decode_all(records).in_file(&label)?,
            outlines: Entry::decode_all(outlines).in_file(&label)?,
            profiles: manifests.into_iter().filter_map(|manifest| manifest.profile).collect(),
            counts_only_cuda_files: !section(record::NEEDS_SECTION)?.is_empty(),
        }))
    }
}
