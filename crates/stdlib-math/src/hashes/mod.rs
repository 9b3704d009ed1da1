//! What the hash objects of `_md5`, `_sha1`, `_sha2`, `_sha3` and `_blake2` share.

pub mod blake2;
pub mod sha;

use std::cell::RefCell;

use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;
use keelback_text::binary::armor::encode_hex;

/// A hash in progress.
trait State {
    fn absorb(&mut self, data: &[u8]);
    /// Fills `digest`, which has the algorithm's size if it has one, and leaves the state as it was.
    fn squeeze(&self, digest: &mut [u8]);
    fn duplicate(&self) -> Box<dyn State>;
}

#[derive(Trace)]
struct Hash {
    #[trace(skip)]
    state: RefCell<Box<dyn State>>,
    digest_size: usize,
}

impl Hash {
    /// `string` is an old name for `data`.
    fn new(
        vm: &Vm,
        state: impl State + 'static,
        digest_size: usize,
        data: Option<&Value>,
        string: Option<&Value>,
    ) -> PyResult<Self> {
        if data.is_some() && string.is_some() {
            return Err(vm.type_error(
                "'data' and 'string' are mutually exclusive and support for 'string' keyword parameter is slated for \
                 removal in a future version.",
            ));
        }
        let hash = Self { state: RefCell::new(Box::new(state)), digest_size };
        data.or(string).map_or(Ok(()), |data| hash.update(vm, data))?;
        Ok(hash)
    }

    fn update(&self, vm: &Vm, data: &Value) -> PyResult<()> {
        if data.is_a::<Str>() {
            return Err(vm.type_error("Strings must be encoded before hashing"));
        }
        if !vm.has_slot(data, Slot::Buffer) {
            return Err(vm.type_error("object supporting the buffer API required"));
        }
        let data = Data::of(vm, data)?;
        self.state.borrow_mut().absorb(&data);
        Ok(())
    }

    fn copy(&self) -> Self {
        Self { state: RefCell::new(self.state.borrow().duplicate()), digest_size: self.digest_size }
    }

    fn digest(&self, size: usize) -> Vec<u8> {
        let mut digest = vec![0; size];
        self.state.borrow().squeeze(&mut digest);
        digest
    }

    fn hexdigest(&self, size: usize) -> String {
        String::from_utf8(encode_hex(&self.digest(size), None, 0)).expect("hexadecimal is ASCII")
    }
}

/// `hashlib`'s tests read this: the size of data from which CPython hashes without its lock.
fn define_threshold(vm: &Vm, dict: &Dict) {
    dict.define(vm, "_GIL_MINSIZE", 2048);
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
