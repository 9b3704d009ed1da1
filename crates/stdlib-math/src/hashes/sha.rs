//! `_md5`, `_sha1`, `_sha2` and `_sha3`, on RustCrypto's implementations.

use digest::block_api::BlockSizeUser;
use digest::{Digest, ExtendableOutput};
use keelback_core::prelude::*;

use super::{Algorithm, Hash, State, define_threshold, fixed_hash_class, hash_class};

#[derive(Clone)]
struct Fixed<D>(D);

impl<D: Digest + Clone + Send + 'static> State for Fixed<D> {
    fn absorb(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn squeeze(&self, digest: &mut [u8]) {
        digest.copy_from_slice(&self.0.clone().finalize());
    }

    fn duplicate(&self) -> Box<dyn State> {
        Box::new(self.clone())
    }
}

#[derive(Clone)]
struct Extendable<D>(D);

impl<D: ExtendableOutput + Clone + Send + 'static> State for Extendable<D> {
    fn absorb(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn squeeze(&self, digest: &mut [u8]) {
        self.0.clone().finalize_xof_into(digest);
    }

    fn duplicate(&self) -> Box<dyn State> {
        Box::new(self.clone())
    }
}

fn start<D: Digest + Clone + Send + 'static>(vm: &Vm, data: Option<&Value>, string: Option<&Value>) -> PyResult<Hash> {
    Hash::new(vm, Fixed(D::new()), <D as Digest>::output_size(), data, string)
}

#[inline(always)]
pub(super) fn algorithm(name: &str) -> Option<Algorithm> {
    fn fixed<D: Digest + BlockSizeUser + Clone + Send + 'static>(name: &'static str) -> Algorithm {
        let (digest_size, block_size) = (<D as Digest>::output_size(), D::block_size());
        Algorithm { name, digest_size, block_size, state: Box::new(Fixed(D::new())) }
    }
    fn sponge(name: &'static str, bits: usize, digest_size: usize, state: impl State + 'static) -> Algorithm {
        Algorithm { name, digest_size, block_size: (SPONGE_BITS - 2 * bits) / 8, state: Box::new(state) }
    }
    Some(match name {
        "md5" => fixed::<::md5::Md5>("md5"),
        "sha1" => fixed::<::sha1::Sha1>("sha1"),
        "sha224" => fixed::<sha2::Sha224>("sha224"),
        "sha256" => fixed::<sha2::Sha256>("sha256"),
        "sha384" => fixed::<sha2::Sha384>("sha384"),
        "sha512" => fixed::<sha2::Sha512>("sha512"),
        "sha512_224" => fixed::<sha2::Sha512_224>("sha512_224"),
        "sha512_256" => fixed::<sha2::Sha512_256>("sha512_256"),
        "sha3_224" => sponge("sha3_224", 224, 28, Fixed(sha3::Sha3_224::new())),
        "sha3_256" => sponge("sha3_256", 256, 32, Fixed(sha3::Sha3_256::new())),
        "sha3_384" => sponge("sha3_384", 384, 48, Fixed(sha3::Sha3_384::new())),
        "sha3_512" => sponge("sha3_512", 512, 64, Fixed(sha3::Sha3_512::new())),
        "shake_128" => sponge("shake_128", 128, 0, Extendable(shake::Shake128::default())),
        "shake_256" => sponge("shake_256", 256, 0, Extendable(shake::Shake256::default())),
        _ => return None,
    })
}

/// A module whose classes are made by functions, and exported as `NAMEType`.
macro_rules! module_of_functions {
    ($module:ident, $python_module:tt, $(
        $function:ident: $class:ident, $python_name:tt, $methods:ident, $algorithm:ty, $name:literal, $block_size:expr;
    )*) => {
        $(fixed_hash_class!($class, $python_name, $methods, $name, $block_size, {});)*

        /// Hash algorithms for hashlib.
        #[module($python_module)]
        pub mod $module {
            #[setup]
            fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
                define_threshold(vm, dict);
                $(dict.define(vm, &format!("{}Type", $name.to_uppercase()), vm.class::<$class>());)*
                Ok(())
            }

            $(
                /// A new hash object, which has hashed `data`.
                #[function("data=b'', *, usedforsecurity=True, string=?")]
                fn $function(vm: &Vm, data: Option<&Value>, _: bool, string: Option<&Value>) -> PyResult<Ref<$class>> {
                    Ok(vm.alloc($class(start::<$algorithm>(vm, data, string)?)))
                }
            )*
        }
    };
}

module_of_functions! { md5_module, "_md5",
    md5: Md5, "_md5.md5", md5_methods, ::md5::Md5, "md5", 64;
}

module_of_functions! { sha1_module, "_sha1",
    sha1: Sha1, "_sha1.sha1", sha1_methods, ::sha1::Sha1, "sha1", 64;
}

module_of_functions! { sha2_module, "_sha2",
    sha224: Sha224, "_sha2.SHA224Type", sha224_methods, sha2::Sha224, "sha224", 64;
    sha256: Sha256, "_sha2.SHA256Type", sha256_methods, sha2::Sha256, "sha256", 64;
    sha384: Sha384, "_sha2.SHA384Type", sha384_methods, sha2::Sha384, "sha384", 128;
    sha512: Sha512, "_sha2.SHA512Type", sha512_methods, sha2::Sha512, "sha512", 128;
}

const SPONGE_BITS: usize = 1600;

/// A class on the Keccak sponge, with the given bits of security.
macro_rules! sponge_class {
    ($declare:ident, $class:ident, $python_name:tt, $methods:ident, $name:literal, $bits:literal, $start:expr,
     $suffix:literal, { $($members:tt)* }) => {
        $declare!($class, $python_name, $methods, $name, (SPONGE_BITS - 2 * $bits) / 8, {
            #[new("data=b'', *, usedforsecurity=True, string=?")]
            fn new(vm: &Vm, _: &Value, data: Option<&Value>, _: bool, string: Option<&Value>) -> PyResult<Ref<$class>> {
                Ok(vm.alloc($class($start(vm, data, string)?)))
            }

            #[getter]
            fn _capacity_bits(_this: &Value) -> usize {
                2 * $bits
            }

            #[getter]
            fn _rate_bits(_this: &Value) -> usize {
                SPONGE_BITS - 2 * $bits
            }

            #[getter]
            fn _suffix(_this: &Value) -> Vec<u8> {
                vec![$suffix]
            }

            $($members)*
        });
    };
}

macro_rules! sha3_class {
    ($class:ident, $python_name:tt, $methods:ident, $name:literal, $bits:literal) => {
        sponge_class!(fixed_hash_class, $class, $python_name, $methods, $name, $bits, start::<sha3::$class>, 0x06, {});
    };
}

sha3_class!(Sha3_224, "_sha3.sha3_224", sha3_224, "sha3_224", 224);
sha3_class!(Sha3_256, "_sha3.sha3_256", sha3_256, "sha3_256", 256);
sha3_class!(Sha3_384, "_sha3.sha3_384", sha3_384, "sha3_384", 384);
sha3_class!(Sha3_512, "_sha3.sha3_512", sha3_512, "sha3_512", 512);

fn start_shake<D>(vm: &Vm, data: Option<&Value>, string: Option<&Value>) -> PyResult<Hash>
where
    D: ExtendableOutput + Default + Clone + Send + 'static,
{
    Hash::new(vm, Extendable(D::default()), 0, data, string)
}

pub fn shake_length(vm: &Vm, length: usize) -> PyResult<usize> {
    if length < 1 << 29 { Ok(length) } else { Err(vm.value_error("length is too large")) }
}

macro_rules! shake_class {
    ($class:ident, $python_name:tt, $methods:ident, $name:literal, $bits:literal) => {
        sponge_class!(hash_class, $class, $python_name, $methods, $name, $bits, start_shake::<shake::$class>, 0x1f, {
            /// A digest, `length` bytes long, of the bytes so far.
            #[method("length")]
            fn digest(vm: &Vm, this: &$class, length: usize) -> PyResult<Vec<u8>> {
                let length = shake_length(vm, length)?;
                vm.ensure_room(length).map(|()| this.0.digest(length))
            }

            /// A digest, `length` bytes long, of the bytes so far, in hexadecimal.
            #[method("length")]
            fn hexdigest(vm: &Vm, this: &$class, length: usize) -> PyResult<String> {
                let length = shake_length(vm, length)?;
                vm.ensure_room(3 * length).map(|()| this.0.hexdigest(length))
            }
        });
    };
}

shake_class!(Shake128, "_sha3.shake_128", shake_128, "shake_128", 128);
shake_class!(Shake256, "_sha3.shake_256", shake_256, "shake_256", 256);

/// SHA-3 and SHAKE for hashlib.
#[module("_sha3", classes = [Sha3_224, Sha3_256, Sha3_384, Sha3_512, Shake128, Shake256])]
pub mod sha3_module {
    #[setup]
    fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        define_threshold(vm, dict);
        dict.define(vm, "implementation", "RustCrypto");
        Ok(())
    }
}
