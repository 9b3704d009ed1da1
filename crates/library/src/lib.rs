//! CPython's Python library and the few modules that we add to it, compiled at build time and embedded.
//!
//! Paths are relative to the library's root and use `/`. The index holds no pointers, so the process's loader has
//! nothing to relocate, and a file costs nothing until it is read.

#![forbid(unsafe_code)]

/// Where one file's parts lie: its path in `PATHS`, its bytecode in `BYTECODE`, its contents in `CONTENTS`.
pub struct File {
    path: [u32; 2],
    bytecode: [u32; 2],
    contents: [u32; 2],
}

// Defines `FILES`, which is sorted by path, the three blocks, and `FINGERPRINT`.
include!(concat!(env!("OUT_DIR"), "/index.rs"));

fn span([start, end]: [u32; 2]) -> std::ops::Range<usize> {
    start as usize..end as usize
}

impl File {
    pub fn path(&self) -> &'static str {
        &PATHS[span(self.path)]
    }

    /// The marshalled code of a Python file.
    pub fn bytecode(&self) -> Option<&'static [u8]> {
        Some(&BYTECODE[span(self.bytecode)]).filter(|bytecode| !bytecode.is_empty())
    }

    pub fn size(&self) -> usize {
        lz4_flex::block::uncompressed_size(&CONTENTS[span(self.contents)]).map_or(0, |(size, _)| size)
    }

    pub fn contents(&self) -> Vec<u8> {
        lz4_flex::decompress_size_prepended(&CONTENTS[span(self.contents)]).expect("the build packed it")
    }
}

pub fn file(path: &str) -> Option<&'static File> {
    FILES.binary_search_by(|file| file.path().cmp(path)).ok().map(|index| &FILES[index])
}

/// The names of what a folder holds, or nothing if there is no such folder. The root is `""`.
pub fn list(folder: &str) -> impl Iterator<Item = &'static str> + use<> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let mut rest = &FILES[FILES.partition_point(|file| file.path() < prefix.as_str())..];
    std::iter::from_fn(move || {
        let path = rest.split_off_first()?.path();
        let inside = path.strip_prefix(&prefix)?;
        let Some((name, _)) = inside.split_once('/') else { return Some(inside) };
        rest = &rest[rest.partition_point(|file| file.path().starts_with(&path[..=prefix.len() + name.len()]))..];
        Some(name)
    })
}
