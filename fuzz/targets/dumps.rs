//! Reading a dump, and adding to whatever is already in its file.
#![no_main]

use devshadow_formats::dump::{self, Dump};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(read) = Dump::from_json(bytes) {
        _ = dump::extend(bytes, &read.process, &read.readings[read.readings.len() / 2..]);
        let written = dump::extend(&[], &read.process, &read.readings);
        assert_eq!(Dump::from_json(&written).unwrap().readings.len(), read.readings.len());
    }
});
