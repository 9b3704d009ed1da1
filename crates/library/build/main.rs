//! Compiles and packs the Python library. It runs again only when the compiler or our own modules change.

mod patches;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io, thread};

use keelback_compiler::{Mode, compile_source};
use keelback_syntax::source::{Decoded, decode};

struct Packed {
    path: String,
    bytecode: Vec<u8>,
    contents: Vec<u8>,
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=python");
    let mut files = BTreeMap::new();
    gather(Path::new(rustpython_pylib::LIB_PATH), "", &mut files)?;
    gather(Path::new("python"), "", &mut files)?;
    // `license()` and packaging tools look for it under this name.
    let licence = files.remove("PSF-LICENSE").expect("the library comes with its licence");
    files.insert("LICENSE.txt".into(), licence);

    let files: Vec<_> = files.into_iter().collect();
    let share = files.len().div_ceil(thread::available_parallelism()?.get());
    let packed = thread::scope(|scope| {
        let start = |files| thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, move || pack_all(files));
        let workers = files.chunks(share).map(start).collect::<io::Result<Vec<_>>>()?;
        workers.into_iter().map(|worker| worker.join().expect("the library compiles")).collect::<io::Result<Vec<_>>>()
    })?;
    write_out(packed.into_iter().flatten())
}

fn gather(folder: &Path, prefix: &str, files: &mut BTreeMap<String, PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if patches::LEFT_OUT.contains(&name.as_str()) {
            continue;
        }
        if entry.path().is_dir() {
            gather(&entry.path(), &format!("{prefix}{name}/"), files)?;
        } else {
            files.insert(format!("{prefix}{name}"), entry.path());
        }
    }
    Ok(())
}

fn pack_all(files: &[(String, PathBuf)]) -> io::Result<Vec<Packed>> {
    let pack = |(path, location): &(String, PathBuf)| {
        let contents = patches::apply(path, fs::read(location)?);
        let bytecode = if path.ends_with(".py") { compile(path, &contents) } else { Vec::new() };
        Ok(Packed { path: path.clone(), bytecode, contents: lz4_flex::compress_prepend_size(&contents) })
    };
    files.iter().map(pack).collect()
}

fn compile(path: &str, source: &[u8]) -> Vec<u8> {
    let Ok(Decoded::Text(text)) = decode(source) else { panic!("{path} is not readable source") };
    let compiled = compile_source(&text, &Mode::Exec.into()).unwrap_or_else(|error| panic!("{path}: {error:?}"));
    keelback_marshal::dump_code(&compiled.code)
}

fn append(block: &mut Vec<u8>, part: &[u8]) -> [usize; 2] {
    block.extend(part);
    [block.len() - part.len(), block.len()]
}

fn write_out(files: impl Iterator<Item = Packed>) -> io::Result<()> {
    let (mut all_paths, mut all_bytecode, mut all_contents) = (Vec::new(), Vec::new(), Vec::new());
    let (mut rows, mut count) = (String::new(), 0);
    for file in files {
        let path = append(&mut all_paths, file.path.as_bytes());
        let (bytecode, contents) =
            (append(&mut all_bytecode, &file.bytecode), append(&mut all_contents, &file.contents));
        let _ = writeln!(rows, "File {{ path: {path:?}, bytecode: {bytecode:?}, contents: {contents:?} }},");
        count += 1;
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(env!("CARGO_PKG_VERSION").as_bytes());
    hasher.write(&all_bytecode);
    let index = format!(
        "static FILES: [File; {count}] = [{rows}];
        static PATHS: &str = include_str!(\"paths\");
        /// That of all the files.
        pub static BYTECODE: &[u8] = include_bytes!(\"bytecode\");
        static CONTENTS: &[u8] = include_bytes!(\"contents\");
        /// Changes with the version and with the compiler's output for the library, so it tells builds apart.
        pub static FINGERPRINT: u64 = {};",
        hasher.finish()
    );
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    [("paths", all_paths), ("bytecode", all_bytecode), ("contents", all_contents), ("index.rs", index.into_bytes())]
        .into_iter()
        .try_for_each(|(name, data)| fs::write(out.join(name), data))
}
