//! Manifests as JSON and as records, and the coverage data that they carry.
#![no_main]

use devshadow_formats::manifest::Manifest;
use devshadow_formats::mapping::Mapping;
use devshadow_formats::outline::Entry;
use devshadow_formats::profile::{FileTable, Record};
use devshadow_formats::raw_profile::{self, RawProfile};
use devshadow_formats::record;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = record::decode_all(bytes);
    _ = (RawProfile::decode(bytes), raw_profile::names(bytes), Entry::decode_all(bytes));
    _ = FileTable(bytes.to_vec()).names();
    FileTable::decode_all(bytes).iter().flatten().for_each(|table| _ = table.hash());
    Record::decode_all(bytes).iter().flatten().for_each(|record| _ = record.is_unused());
    if let Ok(mapping) = Mapping::decode(bytes) {
        _ = mapping.test_vectors();
        let counts = mapping.evaluate(&[3, 1, 2]);
        mapping.regions().filter_map(|it| it.counter()).for_each(|it| _ = counts.of(it));
        let count = mapping.regions().count();
        assert_eq!(Mapping::decode(&mapping.encode()).unwrap().regions().count(), count);
    }
    if let Ok(manifest) = Manifest::from_json(bytes) {
        manifest.variables.iter().for_each(|variable| _ = variable.name.readable());
        assert_eq!(record::decode_all(&record::encode(&manifest).unwrap()).unwrap(), [manifest]);
    }
});
