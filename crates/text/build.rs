//! Turns the Unicode data in `data/` into the lookup tables of `src/unicode`.

use std::collections::HashMap;
use std::fmt::Write;
use std::hash::Hash;
use std::path::Path;
use std::{env, fs};

const CODE_POINTS: usize = 0x11_0000;
const BLOCK: usize = 128;
/// The flag letters of `properties.txt`, lowest bit first.
const FLAGS: &str = "ansluipXxmd";

fn main() {
    println!("cargo::rerun-if-changed=data");
    let mut out = format!("const BLOCK: usize = {BLOCK};\n");
    properties(&mut out, "PROPERTIES", "properties.txt");
    properties(&mut out, "PROPERTIES_3_2", "properties-3.2.txt");
    casing(&mut out);
    numbers(&mut out, "NUMBERS", "numbers.txt");
    numbers(&mut out, "NUMBERS_3_2", "numbers-3.2.txt");
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("tables.rs"), out).unwrap();
}

fn rows(file: &str) -> Vec<Vec<String>> {
    let text = fs::read_to_string(Path::new("data").join(file)).unwrap();
    text.lines().skip(1).map(|line| line.split(';').map(String::from).collect()).collect()
}

fn code_point(hex: &str) -> usize {
    usize::from_str_radix(hex, 16).unwrap()
}

fn properties(out: &mut String, name: &str, file: &str) {
    let rows = rows(file);
    let (records, numbers) = deduplicate(rows.iter().map(|row| {
        let flags: u16 = row[5].chars().map(|flag| 1 << FLAGS.find(flag).unwrap()).sum();
        format!(
            "Properties {{ category: *b{:?}, bidirectional: *b\"{:3}\", width: *b\"{:2}\", combining: {}, flags: {flags} }}",
            row[1], row[2], row[3], row[4]
        )
    }));
    let ends = rows.iter().skip(1).map(|row| code_point(&row[0])).chain([CODE_POINTS]);
    let mut index = Vec::new();
    for (end, number) in ends.zip(numbers) {
        index.resize(end, number);
    }
    table(out, name, "Properties", &index, &records);
}

fn casing(out: &mut String) {
    let mut index = vec![0; CODE_POINTS];
    // Offsets into one string take a quarter of the room of slices, and need no relocation at start-up.
    let (mut text, mut spans) = (String::new(), vec!["[0; 5]".to_owned()]);
    for row in rows("casing.txt") {
        index[code_point(&row[0])] = spans.len() as u16;
        let mut bounds = vec![text.len()];
        for form in &row[1..] {
            text.extend(form.split(' ').map(|hex| char::from_u32(code_point(hex) as u32).unwrap()));
            bounds.push(text.len());
        }
        spans.push(format!("{bounds:?}"));
    }
    writeln!(out, "pub(super) static CASE_FORMS: &str = \"{}\";", text.escape_default()).unwrap();
    table(out, "CASING", "[u16; 5]", &index, &spans);
}

fn numbers(out: &mut String, name: &str, file: &str) {
    writeln!(out, "pub(super) static {name}: &[Number] = &[").unwrap();
    for row in rows(file) {
        let (digit, value) = (row[1].parse::<u8>().ok(), row[2].parse::<f64>().ok());
        writeln!(out, "Number {{ code_point: {}, digit: {digit:?}, value: {value:?} }},", code_point(&row[0])).unwrap();
    }
    out.push_str("];\n");
}

/// Writes a two-level table, in which equal blocks of code points are stored once.
fn table(out: &mut String, name: &str, record_type: &str, index: &[u16], records: &[String]) {
    let (blocks, numbers) = deduplicate(index.chunks(BLOCK));
    let (blocks, records) = (byte_string(&blocks.concat()), records.join(",\n"));
    let numbers = byte_string(&numbers);
    writeln!(out, "pub(super) static {name}: Table<{record_type}> =").unwrap();
    writeln!(out, "Table {{ block_numbers: {numbers}, blocks: {blocks}, records: &[{records}] }};").unwrap();
}

/// A byte string compiles much faster than an array of numbers.
fn byte_string(numbers: &[u16]) -> String {
    let bytes: Vec<u8> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
    format!("b\"{}\".as_chunks().0", bytes.escape_ascii())
}

/// The distinct items, and each item's position among them.
fn deduplicate<T: Clone + Eq + Hash>(items: impl Iterator<Item = T>) -> (Vec<T>, Vec<u16>) {
    let (mut distinct, mut seen) = (Vec::new(), HashMap::new());
    let positions = items.map(|item| {
        *seen.entry(item).or_insert_with_key(|item| {
            distinct.push(item.clone());
            distinct.len() as u16 - 1
        })
    });
    let positions = positions.collect();
    (distinct, positions)
}
