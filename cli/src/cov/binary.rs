//! The sections of a program or library that a coverage report needs.

use std::path::Path;

use devshadow_formats::profile::{FileTable, Profile, Record};
use devshadow_formats::record;
use object::{Architecture, BinaryFormat, Endianness, Object, ObjectSection, SectionKind};

use crate::report::{Failure, InFile, Result};
use crate::{files, sys};

const NAMES: &str = "__llvm_prf_names";
const FILE_TABLES: &str = "__llvm_covmap";
const RECORDS: &str = "__llvm_covfun";

#[derive(Clone)]
pub struct Binary {
    names: Vec<u8>,
    pub file_tables: Vec<FileTable>,
    pub records: Vec<Record>,
    /// The manifests of its units, as they are stored.
    manifests: Vec<u8>,
}

impl Binary {
    /// Nothing if it was not built for coverage.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let (mapped, label) = (sys::map_file(path)?, files::label(path));
        let unreadable = |error| {
            Failure::in_file(
                path,
                format!("cannot read it: {error}"),
                "give a program or a shared library",
            )
        };
        let file = object::File::parse((*mapped).as_ref()).map_err(unreadable)?;
        let section = |name| {
            file.section_by_name(name)
                .map_or(Ok(&[][..]), |section| section.data())
                .map_err(unreadable)
        };
        let binary = Self {
            names: section(NAMES)?.to_vec(),
            file_tables: FileTable::decode_all(section(FILE_TABLES)?).in_file(&label)?,
            records: Record::decode_all(section(RECORDS)?).in_file(&label)?,
            manifests: section(record::HOST_SECTION)?.to_vec(),
        };
        Ok((!binary.records.is_empty()).then_some(binary))
    }

    pub fn profiles(&self) -> devshadow_formats::Result<impl Iterator<Item = Profile>> {
        Ok(record::decode_all(&self.manifests)?.into_iter().filter_map(|manifest| manifest.profile))
    }

    /// An object file with no code, which `llvm-cov` takes in place of the binary.
    pub fn encode(&self) -> Vec<u8> {
        let mut file =
            object::write::Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
        let sections = [
            (NAMES, vec![self.names.clone()]),
            (FILE_TABLES, self.file_tables.iter().map(|table| table.0.clone()).collect()),
            (RECORDS, self.records.iter().map(Record::encode).collect()),
            (record::HOST_SECTION, vec![self.manifests.clone()]),
        ];
        for (name, entries) in sections {
            let section = file.add_section(Vec::new(), name.into(), SectionKind::ReadOnlyData);
            entries.iter().for_each(|entry| _ = file.append_section_data(section, entry, 8));
        }
        file.write().expect("it has only plain sections")
    }
}
