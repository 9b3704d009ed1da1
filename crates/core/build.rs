//! Chooses how the interpreter dispatches: by sibling calls where the compiler is known to make jumps of them.

use std::env::var;

fn main() {
    let is_optimised =
        matches!(var("OPT_LEVEL").as_deref(), Ok("2" | "3")) && var("CARGO_CFG_DEBUG_ASSERTIONS").is_err();
    let is_checked_target =
        var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "x86_64") && var("CARGO_CFG_UNIX").is_ok();
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(sibling_calls)");
    if is_optimised && is_checked_target {
        println!("cargo::rustc-cfg=sibling_calls");
    }
}
