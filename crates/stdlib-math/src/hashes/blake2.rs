//! `_blake2`.

use std::ops::RangeInclusive;

use keelback_builtins::text::buffer::BytesLike;
use keelback_core::prelude::*;

use super::{Algorithm, Hash, State, define_threshold, fixed_hash_class, hash_class};

pub(super) fn algorithm(name: &str) -> Option<Algorithm> {
    let of_size = |name, digest_size, state| Some(Algorithm { name, digest_size, block_size: 2 * digest_size, state });
    match name {
        "blake2b" => of_size("blake2b", blake2b_simd::OUTBYTES, Box::new(blake2b_simd::State::new())),
        "blake2s" => of_size("blake2s", blake2s_simd::OUTBYTES, Box::new(blake2s_simd::State::new())),
        _ => None,
    }
}

fn within(vm: &Vm, name: &str, value: i32, range: RangeInclusive<u8>) -> PyResult<u8> {
    let complaint = || format!("{name} must be between {} and {}", range.start(), range.end());
    u8::try_from(value).ok().filter(|value| range.contains(value)).ok_or_else(|| vm.value_error(complaint()))
}

fn at_most(vm: &Vm, name: &str, bytes: Option<BytesLike>, limit: usize) -> PyResult<Vec<u8>> {
    let bytes = bytes.map_or(Vec::new(), |bytes| bytes.to_vec());
    if bytes.len() > limit { Err(vm.value_error(format!("maximum {name} length is {limit} bytes"))) } else { Ok(bytes) }
}

fn unsigned(vm: &Vm, name: &str, value: &IBig, bits: usize) -> PyResult<u64> {
    match u64::try_from(value) {
        Ok(word) if *value < IBig::ONE << bits => Ok(word),
        _ if *value < IBig::ZERO => Err(vm.value_error("Cannot convert negative int")),
        _ => Err(vm.overflow_error(format!("{name} is too large"))),
    }
}

/// The limits that a class names, and that the module names after `prefix`.
fn define_sizes(vm: &Vm, dict: &Dict, prefix: &str, digest: usize) {
    let sizes = [("SALT", digest / 4), ("PERSON", digest / 4), ("MAX_KEY", digest), ("MAX_DIGEST", digest)];
    sizes.into_iter().for_each(|(name, size)| dict.define(vm, &format!("{prefix}{name}_SIZE"), size));
}

macro_rules! blake2_class {
    ($class:ident, $python_name:tt, $methods:ident, $name:literal, $library:ident, $offset_bits:literal) => {
        impl State for $library::State {
            fn absorb(&mut self, data: &[u8]) {
                self.update(data);
            }

            fn squeeze(&self, digest: &mut [u8]) {
                digest.copy_from_slice(self.finalize().as_bytes());
            }

            fn duplicate(&self) -> Box<dyn State> {
                Box::new(self.clone())
            }
        }

        fixed_hash_class!($class, $python_name, $methods, $name, $library::BLOCKBYTES, {
            #[setup]
            fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
                define_sizes(vm, dict, "", $library::OUTBYTES);
                Ok(())
            }

            #[new(
                "data=b'', *, digest_size=?, key=b'', salt=b'', person=b'', fanout=1, depth=1, leaf_size=0, \
                   node_offset=0, node_depth=0, inner_size=0, last_node=False, usedforsecurity=True, string=?"
            )]
            #[expect(clippy::too_many_arguments, reason = "the signature is Python's")]
            fn new(
                vm: &Vm,
                _: &Value,
                data: Option<&Value>,
                digest_size: Option<i32>,
                key: Option<BytesLike>,
                salt: Option<BytesLike>,
                person: Option<BytesLike>,
                fanout: i32,
                depth: i32,
                leaf_size: IBig,
                node_offset: IBig,
                node_depth: i32,
                inner_size: i32,
                last_node: bool,
                _: bool,
                string: Option<&Value>,
            ) -> PyResult<Ref<$class>> {
                const MOST: i32 = $library::OUTBYTES as i32;
                let (name, size) = (stringify!($class), digest_size.unwrap_or(MOST));
                if !(1..=MOST).contains(&size) {
                    let wanted = format!("digest_size for {name} must be between 1 and {MOST} bytes");
                    return Err(vm.value_error(format!("{wanted}, here it is {size}")));
                }
                if !(0..=MOST).contains(&inner_size) {
                    return Err(vm.value_error(format!("inner_size must be between 0 and is {MOST}")));
                }
                let state = $library::Params::new()
                    .hash_length(size as usize)
                    .salt(&at_most(vm, "salt", salt, $library::SALTBYTES)?)
                    .personal(&at_most(vm, "person", person, $library::PERSONALBYTES)?)
                    .fanout(within(vm, "fanout", fanout, 0..=255)?)
                    .max_depth(within(vm, "depth", depth, 1..=255)?)
                    .max_leaf_length(unsigned(vm, "leaf_size", &leaf_size, 32)? as u32)
                    .node_offset(unsigned(vm, "node_offset", &node_offset, $offset_bits)?)
                    .node_depth(within(vm, "node_depth", node_depth, 0..=255)?)
                    .inner_hash_length(inner_size as usize)
                    .key(&at_most(vm, "key", key, $library::KEYBYTES)?)
                    .last_node(last_node)
                    .to_state();
                Ok(vm.alloc($class(Hash::new(vm, state, size as usize, data, string)?)))
            }
        });
    };
}

blake2_class!(Blake2b, "_blake2.blake2b", blake2b, "blake2b", blake2b_simd, 64);
blake2_class!(Blake2s, "_blake2.blake2s", blake2s, "blake2s", blake2s_simd, 48);

/// BLAKE2 for hashlib.
#[module("_blake2", classes = [Blake2b, Blake2s])]
pub mod module {
    #[setup]
    fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        define_threshold(vm, dict);
        define_sizes(vm, dict, "BLAKE2B_", blake2b_simd::OUTBYTES);
        define_sizes(vm, dict, "BLAKE2S_", blake2s_simd::OUTBYTES);
        Ok(())
    }
}
