//! What the hash objects of `_md5`, `_sha1`, `_sha2`, `_sha3`, `_blake2`, `_hmac` and `_hashlib` share.

pub mod blake2;
pub mod hmac;
pub mod sha;

use std::cell::{Cell, RefCell};
use std::time::Duration;

use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;
use keelback_text::binary::armor::encode_hex;

/// From this size on, data is hashed without the interpreter's lock.
const LONG_DATA: usize = 2048;

/// A hash in progress.
pub trait State: Send {
    fn absorb(&mut self, data: &[u8]);
    /// Fills `digest`, which has the algorithm's size if it has one, and leaves the state as it was.
    fn squeeze(&self, digest: &mut [u8]);
    fn duplicate(&self) -> Box<dyn State>;
}

/// An algorithm that was asked for by name, at its start.
pub struct Algorithm {
    pub name: &'static str,
    /// Zero when a digest can have any size.
    pub digest_size: usize,
    pub block_size: usize,
    pub state: Box<dyn State>,
}

impl Algorithm {
    /// `name` is spelled as `hashlib` spells it. A constant one costs no search.
    #[inline(always)]
    pub fn named(name: &str) -> Option<Self> {
        sha::algorithm(name).or_else(|| blake2::algorithm(name))
    }
}

/// The first data of a hash. `string` is an old name for `data`.
#[inline]
pub fn initial_data<'a>(vm: &Vm, data: Option<&'a Value>, string: Option<&'a Value>) -> PyResult<Option<&'a Value>> {
    if data.is_some() && string.is_some() {
        return Err(vm.type_error(
            "'data' and 'string' are mutually exclusive and support for 'string' keyword parameter is slated for \
             removal in a future version.",
        ));
    }
    Ok(data.or(string))
}

#[derive(Trace)]
pub struct Hash {
    #[trace(skip)]
    state: RefCell<Box<dyn State>>,
    /// A thread is hashing long data into a copy of the state. Others may read the old state, but wait to add to it.
    is_absorbing: Cell<bool>,
    pub digest_size: usize,
}

impl Hash {
    fn new(
        vm: &Vm,
        state: impl State + 'static,
        digest_size: usize,
        data: Option<&Value>,
        string: Option<&Value>,
    ) -> PyResult<Self> {
        Self::start(vm, Box::new(state), digest_size, initial_data(vm, data, string)?)
    }

    #[inline]
    pub fn start(vm: &Vm, state: Box<dyn State>, digest_size: usize, data: Option<&Value>) -> PyResult<Self> {
        let hash = Self { state: state.into(), is_absorbing: false.into(), digest_size };
        data.map_or(Ok(()), |data| hash.update(vm, data))?;
        Ok(hash)
    }

    pub fn update(&self, vm: &Vm, data: &Value) -> PyResult<()> {
        if data.is_a::<Str>() {
            return Err(vm.type_error("Strings must be encoded before hashing"));
        }
        if !vm.has_slot(data, Slot::Buffer) {
            return Err(vm.type_error("object supporting the buffer API required"));
        }
        let data = &*Data::of(vm, data)?;
        while self.is_absorbing.get() {
            vm.blocking(|| std::thread::sleep(Duration::from_micros(50)));
            vm.poll()?;
        }
        if data.len() < LONG_DATA {
            self.state.borrow_mut().absorb(data);
            return Ok(());
        }
        let mut next = self.state.borrow().duplicate();
        self.is_absorbing.set(true);
        vm.blocking(|| next.absorb(data));
        self.is_absorbing.set(false);
        self.state.replace(next);
        Ok(())
    }

    pub fn copy(&self) -> Self {
        Self {
            state: self.state.borrow().duplicate().into(),
            is_absorbing: false.into(),
            digest_size: self.digest_size,
        }
    }

    pub fn digest(&self, size: usize) -> Vec<u8> {
        let mut digest = vec![0; size];
        self.state.borrow().squeeze(&mut digest);
        digest
    }

    pub fn hexdigest(&self, size: usize) -> String {
        String::from_utf8(encode_hex(&self.digest(size), None, 0)).expect("hexadecimal is ASCII")
    }
}

pub fn define_threshold(vm: &Vm, dict: &Dict) {
    dict.define(vm, "_GIL_MINSIZE", LONG_DATA);
}

/// Declares a class of hash objects. The items in braces join the methods that all have.
macro_rules! hash_class {
    ($class:ident, $python_name:tt, $methods:ident, $name:literal, $block_size:expr, { $($members:tt)* }) => {
        /// A hash in progress.
        #[class($python_name, methods = [$methods])]
        #[derive(Trace)]
        struct $class(Hash);

        #[methods($class)]
        mod $methods {
            /// Hashes more bytes.
            #[method]
            fn update(vm: &Vm, this: &$class, data: &Value) -> PyResult<()> {
                this.0.update(vm, data)
            }

            /// An independent hash object in the same state.
            #[method]
            fn copy(vm: &Vm, this: &$class) -> Ref<$class> {
                vm.alloc($class(this.0.copy()))
            }

            #[getter]
            fn name(_this: &Value) -> &'static str {
                $name
            }

            #[getter]
            fn block_size(_this: &Value) -> usize {
                $block_size
            }

            #[getter]
            fn digest_size(this: &$class) -> usize {
                this.0.digest_size
            }

            $($members)*
        }
    };
}

/// The same, for an algorithm whose digest has a fixed size.
macro_rules! fixed_hash_class {
    ($class:ident, $python_name:tt, $methods:ident, $name:literal, $block_size:expr, { $($members:tt)* }) => {
        hash_class!($class, $python_name, $methods, $name, $block_size, {
            /// The digest of the bytes so far.
            #[method]
            fn digest(this: &$class) -> Vec<u8> {
                this.0.digest(this.0.digest_size)
            }

            /// The digest of the bytes so far, in hexadecimal.
            #[method]
            fn hexdigest(this: &$class) -> String {
                this.0.hexdigest(this.0.digest_size)
            }

            $($members)*
        });
    };
}

use {fixed_hash_class, hash_class};
