//! How the command is linked.

use std::env;

/// Only LLVM's and GNU's linkers read a script that adds to their own, and a user may have chosen another.
fn has_usual_linker() -> bool {
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    env::var_os("RUSTC_LINKER").is_none() && !flags.contains("link")
}

fn main() {
    println!("cargo::rerun-if-changed=hot.ld");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // As Debian does CPython. Otherwise every start would first relocate the tables of all the native modules, which
        // takes longer than the rest of start-up. Libraries, the heap and the stacks are still placed at random.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        if has_usual_linker() && env::var("OPT_LEVEL").is_ok_and(|level| level == "3") {
            println!("cargo::rustc-link-arg-bins=-T{}/hot.ld", env!("CARGO_MANIFEST_DIR"));
        }
    }
}
