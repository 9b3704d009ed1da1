#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| keelback_fuzz::check("check_tokenizer", input));
