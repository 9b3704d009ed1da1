//! Calls into C and back, on libffi, and the dynamic linker.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::ptr;

use keelback_core::Door;
use keelback_core::prelude::*;
use libffi::raw::{self, ffi_cif, ffi_type};

use crate::memory::Address;

/// How a value is passed.
#[derive(Clone, PartialEq)]
pub enum Abi {
    Void,
    Pointer,
    Integer {
        size: usize,
        is_signed: bool,
    },
    /// Of this size.
    Real(usize),
    /// Of two reals of this size.
    Complex(usize),
    Record {
        size: usize,
        alignment: usize,
        members: Vec<Abi>,
    },
}

/// A function's parameters and result, as libffi wants them.
pub struct Signature {
    cif: Box<ffi_cif>,
    /// What `cif` points to.
    descriptions: Descriptions,
}

#[derive(Default)]
struct Descriptions {
    #[expect(clippy::vec_box, reason = "libffi keeps their addresses")]
    types: Vec<Box<ffi_type>>,
    lists: Vec<Vec<*mut ffi_type>>,
}

impl Descriptions {
    fn list<'a>(&mut self, members: impl Iterator<Item = &'a Abi>) -> *mut *mut ffi_type {
        let mut list: Vec<_> = members.map(|member| self.describe(member)).chain([ptr::null_mut()]).collect();
        let first = list.as_mut_ptr();
        self.lists.push(list);
        first
    }

    fn compound(&mut self, kind: u16, size: usize, alignment: usize, members: &[Abi]) -> *mut ffi_type {
        let (elements, alignment) = (self.list(members.iter()), alignment.clamp(1, 4096) as u16);
        &raw mut **self.types.push_mut(Box::new(ffi_type { size, alignment, type_: kind, elements }))
    }

    fn describe(&mut self, abi: &Abi) -> *mut ffi_type {
        match *abi {
            Abi::Void => &raw mut raw::ffi_type_void,
            Abi::Pointer => &raw mut raw::ffi_type_pointer,
            Abi::Integer { size: 1, is_signed: true } => &raw mut raw::ffi_type_sint8,
            Abi::Integer { size: 1, is_signed: false } => &raw mut raw::ffi_type_uint8,
            Abi::Integer { size: 2, is_signed: true } => &raw mut raw::ffi_type_sint16,
            Abi::Integer { size: 2, is_signed: false } => &raw mut raw::ffi_type_uint16,
            Abi::Integer { size: 4, is_signed: true } => &raw mut raw::ffi_type_sint32,
            Abi::Integer { size: 4, is_signed: false } => &raw mut raw::ffi_type_uint32,
            Abi::Integer { .. } => &raw mut raw::ffi_type_uint64,
            Abi::Real(4) => &raw mut raw::ffi_type_float,
            Abi::Real(8) => &raw mut raw::ffi_type_double,
            Abi::Real(_) => &raw mut raw::ffi_type_longdouble,
            Abi::Complex(part) => self.compound(raw::FFI_TYPE_COMPLEX, 2 * part, part, &[Abi::Real(part)]),
            Abi::Record { size, alignment, ref members } => {
                self.compound(raw::FFI_TYPE_STRUCT, size, alignment, members)
            }
        }
    }
}

thread_local! {
    /// This thread's copy of `errno`, which Python code cannot disturb.
    pub static SAVED_ERRNO: Cell<i32> = const { Cell::new(0) };
}

fn swap_errno() {
    // SAFETY: it is the address of this thread's `errno`.
    unsafe { *libc::__errno_location() = SAVED_ERRNO.replace(*libc::__errno_location()) };
}

fn with_errno(is_swapped: bool, work: impl FnOnce()) {
    is_swapped.then(swap_errno);
    work();
    is_swapped.then(swap_errno);
}

// SAFETY: nothing changes a signature once it is made.
unsafe impl Sync for Signature {}

impl Signature {
    /// The parameters after the first `fixed` are variadic.
    pub fn new<'a>(
        vm: &Vm,
        parameters: impl ExactSizeIterator<Item = &'a Abi>,
        fixed: usize,
        result: &Abi,
    ) -> PyResult<Self> {
        let mut this = Self { cif: Box::default(), descriptions: Descriptions::default() };
        let (count, fixed, abi) = (parameters.len() as u32, fixed as u32, raw::ffi_abi_FFI_DEFAULT_ABI);
        let (parameters, result) = (this.descriptions.list(parameters), this.descriptions.describe(result));
        // SAFETY: the descriptions are complete, and live as long as the `cif`.
        let (status, function) = unsafe {
            if fixed < count {
                (raw::ffi_prep_cif_var(&mut *this.cif, abi, fixed, count, result, parameters), "ffi_prep_cif_var")
            } else {
                (raw::ffi_prep_cif(&mut *this.cif, abi, count, result, parameters), "ffi_prep_cif")
            }
        };
        if status == raw::ffi_status_FFI_OK { Ok(this) } else { Err(vm.runtime_error(format!("{function} failed"))) }
    }

    fn as_pointer(&self) -> *mut ffi_cif {
        ptr::from_ref(&*self.cif).cast_mut()
    }

    /// `arguments` has the address of each value, and `result` has room for the result or a register.
    pub fn call(&self, function: Address, arguments: &mut [Address], result: Address, swaps_errno: bool) {
        assert_eq!(arguments.len(), self.cif.nargs as usize);
        // SAFETY: the program vouches that there is such a function, with this signature.
        with_errno(swaps_errno, || unsafe {
            let function = std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn()>>(function.as_pointer());
            raw::ffi_call(self.as_pointer(), function, result.as_pointer(), arguments.as_mut_ptr().cast());
        });
    }
}

/// Gets the closure's owner, the address of each argument, and the place for the result.
pub type Handler = fn(&Vm, &Value, &[Address], Address);

#[derive(Clone, Copy)]
struct Destination {
    door: Door,
    handler: Handler,
    /// The `id` of the object that owns the closure.
    owner: Address,
    swaps_errno: bool,
}

/// A C function that runs a handler in the interpreter.
pub struct Closure {
    writable: *mut c_void,
    code: Address,
    parts: Box<(Signature, Destination)>,
}

impl Closure {
    /// `owner` outlives the closure.
    pub fn new(vm: &Vm, signature: Signature, handler: Handler, owner: &Value, swaps_errno: bool) -> PyResult<Self> {
        let destination = Destination { door: vm.door(), handler, owner: Address(owner.id()), swaps_errno };
        let mut code = ptr::null_mut();
        // SAFETY: this is the size of a closure.
        let writable = unsafe { raw::ffi_closure_alloc(size_of::<raw::ffi_closure>(), &mut code) };
        if writable.is_null() {
            return Err(vm.memory_error());
        }
        let this = Self { writable, code: Address::of(code), parts: Box::new((signature, destination)) };
        let (cif, data) = (this.parts.0.as_pointer(), ptr::from_ref(&this.parts.1).cast_mut().cast());
        // SAFETY: the signature and the destination are boxed, and live as long as the closure.
        match unsafe { raw::ffi_prep_closure_loc(writable.cast(), cif, Some(arrive), data, code) } {
            raw::ffi_status_FFI_OK => Ok(this),
            status => Err(vm.runtime_error(format!("ffi_prep_closure failed with {status}"))),
        }
    }

    pub fn address(&self) -> Address {
        self.code
    }
}

unsafe extern "C" fn arrive(cif: *mut ffi_cif, result: *mut c_void, arguments: *mut *mut c_void, data: *mut c_void) {
    // SAFETY: libffi passes what `Closure::new` gave it.
    let (destination, count) = unsafe { (*data.cast::<Destination>(), (*cif).nargs as usize) };
    let arguments: Vec<_> = (0..count).map(|at| Address::of(arguments.wrapping_add(at)).follow()).collect();
    let Destination { door, handler, owner, swaps_errno } = destination;
    let handle = |vm: &Vm| handler(vm, &owner.object().unwrap_or_default(), &arguments, Address::of(result));
    // SAFETY: the closure's owner is alive, and so its interpreter is.
    with_errno(swaps_errno, || unsafe { door.enter(handle) });
}

impl Drop for Closure {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it.
        unsafe { raw::ffi_closure_free(self.writable) }
    }
}

/// The dynamic linker's latest complaint, which reading forgets.
fn linker_error() -> Option<String> {
    // SAFETY: the result is null, or a string that lasts until this thread's next call to the linker.
    unsafe { libc::dlerror().as_ref().map(|text| CStr::from_ptr(text).to_string_lossy().into_owned()) }
}

pub fn open_library(name: Option<&CStr>, mode: i32) -> Result<Address, String> {
    // SAFETY: the name is null or a C string. The program vouches for the library.
    let handle = Address::of(unsafe { libc::dlopen(name.map_or(ptr::null(), CStr::as_ptr), mode) });
    if handle.is_null() { Err(linker_error().unwrap_or_else(|| "dlopen() error".into())) } else { Ok(handle) }
}

pub fn close_library(handle: Address) -> Result<(), String> {
    // SAFETY: the program vouches for the handle.
    let status = unsafe { libc::dlclose(handle.as_pointer()) };
    if status == 0 { Ok(()) } else { Err(linker_error().unwrap_or_else(|| "dlclose() error".into())) }
}

/// `kind` is what an error calls the symbol.
pub fn find_symbol(handle: Address, name: &CStr, kind: &str) -> Result<Address, String> {
    linker_error();
    // SAFETY: the name is a C string. The program vouches for the handle.
    let symbol = Address::of(unsafe { libc::dlsym(handle.as_pointer(), name.as_ptr()) });
    let null = || format!("{kind} '{}' not found", name.to_string_lossy());
    if symbol.is_null() { Err(linker_error().unwrap_or_else(null)) } else { Ok(symbol) }
}
