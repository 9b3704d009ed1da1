//! `_hashlib`. The usual algorithms are those of `_sha2` and its kin, so OpenSSL starts only for the rare ones.

use keelback_builtins::classes::mapping_proxy;
use keelback_builtins::text::buffer::Data;
use keelback_core::objects::NativeFunction;
use keelback_core::prelude::*;
use keelback_stdlib_math::hashes::hmac::{Hmac, pbkdf2};
use keelback_stdlib_math::hashes::sha::shake_length;
use keelback_stdlib_math::hashes::{Algorithm, Hash, State, define_threshold, initial_data};
use openssl::hash::{Hasher, MessageDigest};

use crate::zeros;

/// What `hashlib.new` knows beyond the algorithms that have a function here.
const OTHER_NAMES: [&str; 4] = ["blake2b", "blake2s", "sha512_224", "sha512_256"];
const OPENSSL_NAMES: [&str; 3] = ["md5-sha1", "ripemd160", "sm3"];

/// There is no such hash algorithm.
#[class("_hashlib.UnsupportedDigestmodError", base = exc::ValueError, subclassable, weakrefs)]
struct UnsupportedDigestmodError;

#[derive(Clone)]
struct Rare(Hasher);

impl State for Rare {
    fn absorb(&mut self, data: &[u8]) {
        self.0.update(data).expect("a digest that has started takes any data");
    }

    fn squeeze(&self, digest: &mut [u8]) {
        digest.copy_from_slice(&self.0.clone().finish().expect("a digest that has started can finish"));
    }

    fn duplicate(&self) -> Box<dyn State> {
        Box::new(self.clone())
    }
}

/// By any name that OpenSSL knows, such as `SHA-256`.
fn by_alias(alias: &str) -> Option<Algorithm> {
    let digest = MessageDigest::from_name(alias)?;
    let name = digest.type_().long_name().ok()?;
    let ours = name.replace('-', "_").replace("shake", "shake_");
    Algorithm::named(if name.starts_with("blake2") { ours.get(..7)? } else { &ours }).or_else(|| {
        let state = Box::new(Rare(Hasher::new(digest).ok()?));
        Some(Algorithm { name, digest_size: digest.size(), block_size: digest.block_size(), state })
    })
}

fn named(vm: &Vm, name: &str) -> PyResult<Algorithm> {
    let found =
        Algorithm::named(name).or_else(|| Algorithm::named(&name.to_ascii_lowercase())).or_else(|| by_alias(name));
    found.ok_or_else(|| vm.raise::<UnsupportedDigestmodError>(format!("unsupported hash type {name}")))
}

fn of_fixed_size(vm: &Vm, name: &str) -> PyResult<Algorithm> {
    let algorithm = Some(named(vm, name)?).filter(|algorithm| algorithm.digest_size > 0);
    algorithm.ok_or_else(|| vm.value_error(format!("{name} has no fixed digest size")))
}

/// `digestmod` is a name, or one of this module's constructors.
fn for_hmac(vm: &Vm, digestmod: &Value) -> PyResult<Algorithm> {
    let name = match digestmod.downcast::<NativeFunction>() {
        Some(function) => function.def.name.strip_prefix("openssl_"),
        None => digestmod.downcast::<Str>().and_then(|name| name.as_str()),
    };
    let unknown =
        || Err(vm.raise::<UnsupportedDigestmodError>(format!("Unsupported digestmod {}", vm.repr(digestmod)?)));
    name.map_or_else(unknown, |name| of_fixed_size(vm, name))
}

/// A hash in progress.
#[class("_hashlib.HASH", subclassable, methods = [methods])]
#[derive(Trace)]
struct NamedHash {
    hash: Hash,
    name: &'static str,
    block_size: usize,
}

/// A hash in progress, whose digest can have any length.
#[class("_hashlib.HASHXOF", base = NamedHash, subclassable, methods = [extendable])]
struct Extendable;

impl NamedHash {
    #[inline]
    fn start(vm: &Vm, algorithm: Algorithm, data: Option<&Value>, string: Option<&Value>) -> PyResult<Ref<Self>> {
        let data = initial_data(vm, data, string)?;
        let Algorithm { name, digest_size, block_size, state } = algorithm;
        Self { hash: Hash::start(vm, state, digest_size, data)?, name, block_size }.into_object(vm)
    }

    fn into_object(self, vm: &Vm) -> PyResult<Ref<Self>> {
        if self.hash.digest_size == 0 { vm.alloc_as(vm.class::<Extendable>(), self) } else { Ok(vm.alloc(self)) }
    }
}

#[methods(NamedHash)]
mod methods {
    /// Hashes more bytes.
    #[method]
    fn update(vm: &Vm, this: &NamedHash, data: &Value) -> PyResult<()> {
        this.hash.update(vm, data)
    }

    /// An independent hash object in the same state.
    #[method]
    fn copy(vm: &Vm, this: &NamedHash) -> PyResult<Ref<NamedHash>> {
        NamedHash { hash: this.hash.copy(), ..*this }.into_object(vm)
    }

    /// The digest of the bytes so far.
    #[method]
    fn digest(this: &NamedHash) -> Vec<u8> {
        this.hash.digest(this.hash.digest_size)
    }

    /// The digest of the bytes so far, in hexadecimal.
    #[method]
    fn hexdigest(this: &NamedHash) -> String {
        this.hash.hexdigest(this.hash.digest_size)
    }

    #[getter]
    fn name(this: &NamedHash) -> &'static str {
        this.name
    }

    #[getter]
    fn block_size(this: &NamedHash) -> usize {
        this.block_size
    }

    #[getter]
    fn digest_size(this: &NamedHash) -> usize {
        this.hash.digest_size
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<NamedHash>) -> String {
        format!("<{} {} object @ {:#x}>", this.name, vm.type_name(this.as_value()), this.as_value().id())
    }
}

fn digest_length(vm: &Vm, length: isize) -> PyResult<usize> {
    shake_length(vm, usize::try_from(length).map_err(|_| vm.value_error("negative digest length"))?)
}

#[methods(Extendable)]
mod extendable {
    /// A digest, `length` bytes long, of the bytes so far.
    #[method("length")]
    fn digest(vm: &Vm, this: &NamedHash, length: isize) -> PyResult<Vec<u8>> {
        let length = digest_length(vm, length)?;
        vm.ensure_room(length).map(|()| this.hash.digest(length))
    }

    /// A digest, `length` bytes long, of the bytes so far, in hexadecimal.
    #[method("length")]
    fn hexdigest(vm: &Vm, this: &NamedHash, length: isize) -> PyResult<String> {
        let length = digest_length(vm, length)?;
        vm.ensure_room(length.saturating_mul(3)).map(|()| this.hash.hexdigest(length))
    }
}

macro_rules! constructors {
    ($($function:ident $name:literal)*) => {
        const USUAL_NAMES: &[&str] = &[$($name),*];

        #[functions("_hashlib")]
        mod constructors {$(
            /// A new hash object, which has hashed `data`.
            #[function("data=b'', *, usedforsecurity=True, string=?")]
            fn $function(vm: &Vm, data: Option<&Value>, _: bool, string: Option<&Value>) -> PyResult<Ref<NamedHash>> {
                NamedHash::start(vm, Algorithm::named($name).expect("the usual algorithms are built in"), data, string)
            }
        )*}
    };
}

constructors! {
    openssl_md5 "md5" openssl_sha1 "sha1" openssl_sha224 "sha224" openssl_sha256 "sha256" openssl_sha384 "sha384"
    openssl_sha512 "sha512" openssl_sha3_224 "sha3_224" openssl_sha3_256 "sha3_256" openssl_sha3_384 "sha3_384"
    openssl_sha3_512 "sha3_512" openssl_shake_128 "shake_128" openssl_shake_256 "shake_256"
}

/// A count that OpenSSL could take.
fn positive(vm: &Vm, what: &str, number: i64) -> PyResult<usize> {
    match i32::try_from(number) {
        _ if number < 1 => Err(vm.value_error(format!("{what} must be greater than 0."))),
        Ok(number) => Ok(number as usize),
        Err(_) => Err(vm.overflow_error(format!("{what} is too great."))),
    }
}

/// Hashes, message authentication codes and key derivation for hashlib.
#[module("_hashlib", parts = [constructors], classes = [NamedHash, Extendable, Hmac, UnsupportedDigestmodError])]
pub mod module {
    #[setup]
    fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        let names = USUAL_NAMES.iter().chain(&OTHER_NAMES).chain(&OPENSSL_NAMES).map(|name| name.into_value(vm));
        dict.define(vm, "openssl_md_meth_names", vm.frozenset(&names.collect::<Vec<_>>())?);
        let constructors = vm.new_dict();
        for name in USUAL_NAMES {
            let function = dict.get_str(&vm.intern(format!("openssl_{name}").as_str())).unwrap_or_default();
            constructors.set(vm, &function, name.into_value(vm))?;
        }
        dict.define(vm, "_constructors", mapping_proxy(vm, constructors.into()));
        dict.define(vm, "compare_digest", vm.import_attr("_operator", "_compare_digest")?);
        define_threshold(vm, dict);
        Ok(())
    }

    /// A new hash object for the algorithm of this name.
    #[function("name, data=b'', *, usedforsecurity=True, string=?")]
    fn new(vm: &Vm, name: &str, data: Option<&Value>, _: bool, string: Option<&Value>) -> PyResult<Ref<NamedHash>> {
        NamedHash::start(vm, named(vm, name)?, data, string)
    }

    /// A new HMAC object, which has taken `msg`.
    #[function("key, msg=None, digestmod=None")]
    fn hmac_new(vm: &Vm, key: Data, message: Option<&Value>, digestmod: Option<&Value>) -> PyResult<Ref<Hmac>> {
        let digestmod = digestmod.ok_or_else(|| vm.type_error("Missing required parameter 'digestmod'."))?;
        Ok(vm.alloc(Hmac::new(vm, &for_hmac(vm, digestmod)?, &key, message)?))
    }

    /// The code of a whole message.
    #[function("key, msg, digest")]
    fn hmac_digest(vm: &Vm, key: Data, message: &Value, digest: &Value) -> PyResult<Vec<u8>> {
        Ok(Hmac::new(vm, &for_hmac(vm, digest)?, &key, Some(message))?.digest())
    }

    /// Derives a key from a password, by PBKDF2 with HMAC.
    #[function("hash_name, password, salt, iterations, dklen=None")]
    fn pbkdf2_hmac(
        vm: &Vm,
        name: &str,
        password: Data,
        salt: Data,
        rounds: i64,
        size: Option<i64>,
    ) -> PyResult<Vec<u8>> {
        let (algorithm, rounds) = (of_fixed_size(vm, name)?, positive(vm, "iteration value", rounds)?);
        let mut key = zeros(vm, size.map_or(Ok(algorithm.digest_size), |size| positive(vm, "key length", size))?)?;
        pbkdf2(vm, &algorithm, &password, &salt, rounds, &mut key).map(|()| key)
    }

    /// Derives a key from a password, by scrypt.
    #[function("password, *, salt, n, r, p, maxmem=0, dklen=64")]
    #[expect(clippy::too_many_arguments, reason = "the signature is Python's")]
    fn scrypt(
        vm: &Vm,
        password: Data,
        salt: Data,
        n: usize,
        r: usize,
        p: usize,
        maxmem: i64,
        dklen: i64,
    ) -> PyResult<Vec<u8>> {
        let most = i64::from(i32::MAX);
        if n < 2 || !n.is_power_of_two() {
            return Err(vm.value_error("n must be a power of 2."));
        } else if !(0..=most).contains(&maxmem) {
            return Err(vm.value_error(format!("maxmem must be positive and smaller than {most}")));
        } else if !(1..=most).contains(&dklen) {
            return Err(vm.value_error(format!("dklen must be greater than 0 and smaller than {most}")));
        }
        // OpenSSL can be neither stopped nor metered, so a host's limits go by estimate.
        const BLOCKS_IN_TIME: usize = 1 << 17;
        if vm.supervision.deadline.get().is_some() && n.saturating_mul(r).saturating_mul(p) > BLOCKS_IN_TIME {
            return Err(vm.value_error("n * r * p is too large to compute under a time limit"));
        }
        vm.ensure_room(n.saturating_add(p).saturating_mul(r).saturating_mul(128).min(maxmem.max(32 << 20) as usize))?;
        let (mut key, password, salt) = (zeros(vm, dklen as usize)?, &*password, &*salt);
        let derive = || openssl::pkcs5::scrypt(password, salt, n as u64, r as u64, p as u64, maxmem as u64, &mut key);
        vm.blocking(derive).map_err(|_| vm.value_error("Invalid parameter combination for n, r, p, maxmem."))?;
        Ok(key)
    }

    /// Zero, as the built-in OpenSSL has no FIPS provider.
    #[function]
    fn get_fips_mode() -> i32 {
        0
    }
}
