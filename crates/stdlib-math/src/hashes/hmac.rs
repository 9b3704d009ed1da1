//! `_hmac`: RFC 2104 over any hash, and the PBKDF2 that rests on it.

use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;

use super::{Algorithm, Hash, State, define_threshold};

const LONGEST_DIGEST: usize = 64;

struct Keyed {
    inner: Box<dyn State>,
    outer: Box<dyn State>,
}

impl Keyed {
    fn new(algorithm: &Algorithm, key: &[u8]) -> Self {
        let mut block = vec![0; algorithm.block_size];
        if key.len() > block.len() {
            let mut shortened = algorithm.state.duplicate();
            shortened.absorb(key);
            shortened.squeeze(&mut block[..algorithm.digest_size]);
        } else {
            block[..key.len()].copy_from_slice(key);
        }
        let [inner, outer] = [0x36, 0x5c].map(|pad| {
            let mut state = algorithm.state.duplicate();
            state.absorb(&block.iter().map(|byte| byte ^ pad).collect::<Vec<_>>());
            state
        });
        Self { inner, outer }
    }

    /// `inner` is this key's inner hash, after the message.
    fn finish(&self, inner: &dyn State, digest: &mut [u8]) {
        inner.squeeze(digest);
        let mut outer = self.outer.duplicate();
        outer.absorb(digest);
        outer.squeeze(digest);
    }

    /// Replaces a digest with its own code.
    fn iterate(&self, digest: &mut [u8]) {
        let mut inner = self.inner.duplicate();
        inner.absorb(digest);
        self.finish(&*inner, digest);
    }
}

impl State for Keyed {
    fn absorb(&mut self, data: &[u8]) {
        self.inner.absorb(data);
    }

    fn squeeze(&self, digest: &mut [u8]) {
        self.finish(&*self.inner, digest);
    }

    fn duplicate(&self) -> Box<dyn State> {
        Box::new(Self { inner: self.inner.duplicate(), outer: self.outer.duplicate() })
    }
}

/// Fills `key` as RFC 8018 says. The algorithm's digests have a fixed size.
pub fn pbkdf2(
    vm: &Vm,
    algorithm: &Algorithm,
    password: &[u8],
    salt: &[u8],
    rounds: usize,
    key: &mut [u8],
) -> PyResult<()> {
    const ROUNDS_BETWEEN_POLLS: usize = 1 << 16;
    let mut keyed = Keyed::new(algorithm, password);
    for (number, part) in (1u32..).zip(key.chunks_mut(algorithm.digest_size)) {
        let (mut first, link) = (keyed.duplicate(), &mut [0; LONGEST_DIGEST][..algorithm.digest_size]);
        first.absorb(salt);
        first.absorb(&number.to_be_bytes());
        first.squeeze(link);
        part.copy_from_slice(&link[..part.len()]);
        for done in (1..rounds).step_by(ROUNDS_BETWEEN_POLLS) {
            let keyed = &mut keyed;
            let (link, part) = (&mut *link, &mut *part);
            vm.blocking(move || {
                for _ in 0..ROUNDS_BETWEEN_POLLS.min(rounds - done) {
                    keyed.iterate(link);
                    part.iter_mut().zip(&*link).for_each(|(sum, byte)| *sum ^= byte);
                }
            });
            vm.poll()?;
        }
        vm.poll()?;
    }
    Ok(())
}

/// A message authentication code in progress.
#[class("_hashlib.HMAC", methods = [methods])]
#[derive(Trace)]
pub struct Hmac {
    hash: Hash,
    name: &'static str,
    block_size: usize,
}

impl Hmac {
    /// The algorithm's digests have a fixed size.
    pub fn new(vm: &Vm, algorithm: &Algorithm, key: &[u8], message: Option<&Value>) -> PyResult<Self> {
        let hash = Hash::start(vm, Box::new(Keyed::new(algorithm, key)), algorithm.digest_size, message)?;
        Ok(Self { hash, name: algorithm.name, block_size: algorithm.block_size })
    }

    pub fn digest(&self) -> Vec<u8> {
        self.hash.digest(self.hash.digest_size)
    }
}

#[methods(Hmac)]
mod methods {
    /// Takes more of the message.
    #[method("msg")]
    fn update(vm: &Vm, this: &Hmac, message: &Value) -> PyResult<()> {
        this.hash.update(vm, message)
    }

    /// An independent object in the same state.
    #[method]
    fn copy(vm: &Vm, this: &Hmac) -> Ref<Hmac> {
        vm.alloc(Hmac { hash: this.hash.copy(), ..*this })
    }

    /// The code of the message so far.
    #[method]
    fn digest(this: &Hmac) -> Vec<u8> {
        this.digest()
    }

    /// The code of the message so far, in hexadecimal.
    #[method]
    fn hexdigest(this: &Hmac) -> String {
        this.hash.hexdigest(this.hash.digest_size)
    }

    #[getter]
    fn name(this: &Hmac) -> String {
        format!("hmac-{}", this.name)
    }

    #[getter]
    fn block_size(this: &Hmac) -> usize {
        this.block_size
    }

    #[getter]
    fn digest_size(this: &Hmac) -> usize {
        this.hash.digest_size
    }

    #[slot(repr)]
    fn repr(this: &Ref<Hmac>) -> String {
        format!("<{} HMAC object @ {:#x}>", this.name, this.as_value().id())
    }
}

/// There is no such hash algorithm.
#[class("_hmac.UnknownHashError", base = exc::ValueError, subclassable, weakrefs)]
struct UnknownHashError;

fn algorithm(vm: &Vm, name: &Value) -> PyResult<Algorithm> {
    let named = name.downcast::<Str>().and_then(|name| Algorithm::named(&name.as_str()?.to_ascii_lowercase()));
    let unknown = || Err(vm.raise::<UnknownHashError>(format!("unsupported hash type: {}", vm.repr(name)?)));
    named.filter(|algorithm| algorithm.digest_size > 0).map_or_else(unknown, Ok)
}

fn compute(vm: &Vm, name: &Value, key: &[u8], message: &Value) -> PyResult<Vec<u8>> {
    Ok(Hmac::new(vm, &algorithm(vm, name)?, key, Some(message))?.digest())
}

macro_rules! shortcuts {
    ($($function:ident $name:literal)*) => {
        #[functions("_hmac")]
        mod shortcuts {$(
            /// The code of a whole message, with this hash.
            #[function]
            fn $function(vm: &Vm, key: Data, message: &Value) -> PyResult<Vec<u8>> {
                compute(vm, &$name.into_value(vm), &key, message)
            }
        )*}
    };
}

shortcuts! {
    compute_md5 "md5" compute_sha1 "sha1" compute_sha224 "sha224" compute_sha256 "sha256" compute_sha384 "sha384"
    compute_sha512 "sha512" compute_sha3_224 "sha3_224" compute_sha3_256 "sha3_256" compute_sha3_384 "sha3_384"
    compute_sha3_512 "sha3_512" compute_blake2s_32 "blake2s" compute_blake2b_32 "blake2b"
}

/// Message authentication codes for hmac.
#[module("_hmac", parts = [shortcuts], classes = [Hmac, UnknownHashError])]
pub mod module {
    #[setup]
    fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        define_threshold(vm, dict);
        Ok(())
    }

    /// A new HMAC object, which has taken `msg`.
    #[function("key, msg=None, digestmod=None")]
    fn new(vm: &Vm, key: Data, message: Option<&Value>, digestmod: Option<&Value>) -> PyResult<Ref<Hmac>> {
        let name = digestmod.ok_or_else(|| vm.type_error("new() missing 1 required argument 'digestmod'"))?;
        Ok(vm.alloc(Hmac::new(vm, &algorithm(vm, name)?, &key, message)?))
    }

    /// The code of a whole message.
    #[function("key, msg, digest")]
    fn compute_digest(vm: &Vm, key: Data, message: &Value, digest: &Value) -> PyResult<Vec<u8>> {
        compute(vm, digest, &key, message)
    }
}
