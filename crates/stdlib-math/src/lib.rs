//! Native modules for numbers and hashes.

#![forbid(unsafe_code)]

mod cmath;
pub mod hashes;
mod math;
mod random;
mod statistics;

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[
    &math::module::MODULE,
    &cmath::module::MODULE,
    &random::module::MODULE,
    &statistics::module::MODULE,
    &hashes::hmac::module::MODULE,
    &hashes::sha::md5_module::MODULE,
    &hashes::sha::sha1_module::MODULE,
    &hashes::sha::sha2_module::MODULE,
    &hashes::sha::sha3_module::MODULE,
    &hashes::blake2::module::MODULE,
];
