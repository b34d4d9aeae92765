#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| fabreplay_fuzz::sparse_blocks(data));
