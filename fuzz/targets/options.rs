#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(error) = devshadow::Options::parse(bytes) {
        assert!(!error.help.is_empty());
    }
});
