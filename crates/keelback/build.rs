//! Links the command at a fixed address, as Debian does CPython.
//!
//! Otherwise every start would first relocate the tables of all the native modules, which takes longer than the rest of
//! start-up. Libraries, the heap and the stacks are still placed at random.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
