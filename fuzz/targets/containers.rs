//! Containers, the images in them, and the host files and archives around them.
#![no_main]

use devshadow_formats::container::{self, Entry};
use devshadow_formats::{host, image};

fn open(containers: Vec<Vec<Entry>>) {
    for entry in containers.into_iter().flatten() {
        _ = entry.bytes().and_then(|bytes| image::read(&bytes));
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = container::read_all(bytes).map(open);
    _ = host::read(bytes).map(|file| open(file.images));
    _ = host::members(bytes);
    _ = (image::target(bytes), image::read(bytes));
});
