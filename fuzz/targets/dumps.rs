//! Reading a dump, and adding to whatever is already in its file.
#![no_main]

use std::collections::BTreeSet;

use devshadow_formats::dump::{self, Dump};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(read) = Dump::from_json(bytes) {
        _ = dump::extend(bytes, &read.process, &read.readings[read.readings.len() / 2..]);
        let written = dump::extend(&[], &read.process, &read.readings);
        let kept = Dump::from_json(&written).unwrap().readings.len();
        // A reading replaces an earlier one of its id, which a file of version 1 may still hold.
        let ids = read.readings.iter().map(|it| it.id.trim_end_matches("-missing"));
        assert!((BTreeSet::from_iter(ids).len()..=read.readings.len()).contains(&kept));
    }
});
