//! Reading a trace, with its records and without.
#![no_main]

use std::io::Cursor;

use devshadow_formats::annotation::scalar_names;
use devshadow_formats::dump::numbers;
use devshadow_formats::trace::{Chunk, Reader};

fn is_cut(bytes: &[u8], with_records: bool) -> devshadow_formats::Result<bool> {
    let mut reader = Reader::new(Cursor::new(bytes), u64::MAX)?;
    while let Some((_, chunk)) = reader.next(with_records)? {
        match chunk {
            Chunk::Launch(launch) => _ = launch.title(),
            Chunk::Records(mut batches) => {
                while let Some(batch) = batches.next_batch()? {
                    let stream = &batch.source.stream;
                    let count = batch.records.len() / stream.record_size();
                    let scalars = count * scalar_names(&stream.fields).len();
                    assert_eq!(numbers(&stream.element, batch.records).len(), scalars);
                }
            }
            _ => {}
        }
    }
    Ok(reader.is_cut())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let skimmed = is_cut(bytes, false).ok();
    if let Ok(read) = is_cut(bytes, true) {
        assert_eq!(Some(read), skimmed);
    }
});
