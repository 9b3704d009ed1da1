//! Raw memory.
//!
//! A program that uses `ctypes` vouches for the addresses that it supplies, as a C program does. That promise is the
//! reason behind every `unsafe` block here, and it lets the rest of the crate be safe Rust.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr;
use std::rc::Rc;

use keelback_builtins::text::buffer::Foreign;
use keelback_core::CodePoint;
use keelback_core::prelude::*;

pub const POINTER_SIZE: usize = size_of::<usize>();
pub const WIDE_SIZE: usize = size_of::<libc::wchar_t>();

#[derive(Clone, Copy, PartialEq, Default, Trace)]
#[repr(transparent)]
pub struct Address(pub usize);

impl Address {
    pub const NULL: Self = Self(0);

    pub fn of<T>(pointer: *const T) -> Self {
        Self(pointer.expose_provenance())
    }

    /// An `int`, which may be negative as a C `long` may.
    pub fn from_int(vm: &Vm, value: &Value) -> PyResult<Self> {
        let number = value.as_int().ok_or_else(|| vm.type_error("an integer is required"))?.to_big();
        let bits = usize::try_from(&number).or_else(|_| isize::try_from(&number).map(isize::cast_unsigned));
        bits.map(Self).map_err(|_| vm.overflow_error("Python int too large to convert to C unsigned long"))
    }

    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    pub fn as_pointer(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.0)
    }

    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    /// The address of an item in an array that starts here.
    pub fn item(self, index: isize, size: usize) -> Self {
        self.plus(index.cast_unsigned().wrapping_mul(size))
    }

    pub fn copy_from(self, source: Self, size: usize) {
        // SAFETY: the program's promise.
        unsafe { ptr::copy(source.as_pointer().cast::<u8>(), self.as_pointer().cast(), size) }
    }

    pub fn write(self, bytes: &[u8]) {
        self.copy_from(Self::of(bytes.as_ptr()), bytes.len());
    }

    pub fn read_into(self, bytes: &mut [u8]) {
        Self::of(bytes.as_mut_ptr()).copy_from(self, bytes.len());
    }

    pub fn read<const N: usize>(self) -> [u8; N] {
        let mut bytes = [0; N];
        self.read_into(&mut bytes);
        bytes
    }

    pub fn to_vec(self, vm: &Vm, size: usize) -> PyResult<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.make_exact_room(vm, size)?;
        bytes.resize(size, 0);
        self.read_into(&mut bytes);
        Ok(bytes)
    }

    /// The pointer that is stored here.
    pub fn follow(self) -> Self {
        Self(usize::from_ne_bytes(self.read()))
    }

    pub fn point_to(self, target: Self) {
        self.write(&target.0.to_ne_bytes());
    }

    /// The bytes before the first zero, and no more than `limit`.
    pub fn string(self, vm: &Vm, limit: usize) -> PyResult<Vec<u8>> {
        // SAFETY: the program's promise.
        self.to_vec(vm, unsafe { libc::strnlen(self.as_pointer().cast(), limit.min(isize::MAX as usize)) })
    }

    pub fn wide_char(self) -> u32 {
        u32::from_ne_bytes(self.read())
    }

    /// The wide characters before the first zero, and no more than `limit`.
    pub fn wide_string(self, vm: &Vm, limit: usize) -> PyResult {
        wide_text(vm, (0..limit).map(|index| self.plus(index * WIDE_SIZE).wide_char()).take_while(|&code| code != 0))
    }

    pub fn write_wide(self, text: &Str) {
        for (index, code) in text.as_wtf8().code_points().enumerate() {
            self.plus(index * WIDE_SIZE).write(&code.to_u32().to_ne_bytes());
        }
    }

    /// The object whose `id` this is, with one reference that C code has owned until now.
    pub fn adopt_object(self) -> Option<Value> {
        // SAFETY: the program's promise.
        (!self.is_null()).then(|| unsafe { Value::from_id(self.0) })
    }

    /// The object whose `id` this is.
    pub fn object(self) -> Option<Value> {
        self.adopt_object().inspect(|object| std::mem::forget(object.clone()))
    }

    /// Hands a reference to C code.
    pub fn give_object(object: Value) -> Self {
        Self(std::mem::ManuallyDrop::new(object).id())
    }
}

impl IntoValue for Address {
    fn into_value(self, vm: &Vm) -> Value {
        self.0.into_value(vm)
    }
}

pub fn wide_text(vm: &Vm, codes: impl Iterator<Item = u32>) -> PyResult {
    let mut text = Wtf8Buf::new();
    for code in codes {
        vm.poll()?;
        let out_of_range = || vm.value_error(format!("character U+{code:x} is not in range [U+0000; U+10ffff]"));
        text.push(CodePoint::from_u32(code).ok_or_else(out_of_range)?);
    }
    Ok(text.into_value(vm))
}

/// Zeroed memory that never moves. Its size is a multiple of 16, so registers can be loaded from its end.
pub struct Block(Address, Layout);

impl Block {
    const GRAIN: usize = 16;

    pub fn new(vm: &Vm, size: usize, alignment: usize) -> PyResult<Self> {
        let alignment = alignment.clamp(Self::GRAIN, 4096).next_power_of_two();
        let layout = Layout::from_size_align(size.max(1), alignment).map_err(|_| vm.memory_error())?.pad_to_align();
        // SAFETY: the size is not zero.
        let address = Address::of(unsafe { alloc::alloc_zeroed(layout) });
        if address.is_null() { Err(vm.memory_error()) } else { Ok(Self(address, layout)) }
    }

    pub fn address(&self) -> Address {
        self.0
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.0.as_pointer().cast(), self.1) }
    }
}

/// A stretch of memory, with the block that it lies in if that is ours.
#[derive(Clone)]
pub struct Region {
    pub address: Address,
    pub size: usize,
    pub block: Option<Rc<Block>>,
}

impl Region {
    pub fn allocate(vm: &Vm, size: usize, alignment: usize) -> PyResult<Self> {
        let block = Block::new(vm, size, alignment)?;
        Ok(Self { address: block.address(), size, block: Some(Rc::new(block)) })
    }

    pub fn at(address: Address, size: usize) -> Self {
        Self { address, size, block: None }
    }
}

impl Foreign for Region {
    fn size(&self) -> usize {
        self.size
    }

    fn address(&self) -> usize {
        self.address.0
    }

    fn lend(&self, borrower: &mut dyn FnMut(&mut [u8])) {
        if self.size == 0 {
            return borrower(&mut []);
        }
        // SAFETY: the program's promise. No Python code runs meanwhile.
        borrower(unsafe { std::slice::from_raw_parts_mut(self.address.as_pointer().cast(), self.size) });
    }
}

/// Owns the `wchar_t` copy of a string.
#[class("_ctypes.WideString")]
#[derive(Trace)]
struct WideString(#[trace(skip)] Block);

/// A terminated wide copy of `text`, and the object that keeps it.
pub fn wide_copy(vm: &Vm, text: &Str) -> PyResult<(Address, Value)> {
    let owner = vm.alloc(WideString(Block::new(vm, (text.len() + 1) * WIDE_SIZE, 0)?));
    owner.0.address().write_wide(text);
    Ok((owner.0.address(), owner.into()))
}

/// A `bytes` has no zero after it, so C gets a terminated copy. Programs count on that pointer for as long as they
/// keep the `bytes`, so a copy stays here until nothing else refers to its original.
#[derive(Default)]
struct TerminatedCopies {
    copies: RefCell<HashMap<usize, (Ref<Bytes>, Block)>>,
    /// How many more bytes may be copied before the next sweep.
    allowance: Cell<usize>,
}

/// The address of a C string that lives at least as long as `bytes`.
pub fn terminated(vm: &Vm, bytes: &Ref<Bytes>) -> PyResult<Address> {
    const OVERHEAD: usize = 256;
    let (data, state) = (bytes.as_slice(), vm.state::<TerminatedCopies>());
    if data.ends_with(&[0]) {
        return Ok(Address::of(data.as_ptr()));
    }
    let mut copies = state.copies.borrow_mut();
    if let Some((_, copy)) = copies.get(&bytes.as_value().id()) {
        return Ok(copy.address());
    }
    state.allowance.set(state.allowance.get().checked_sub(data.len() + OVERHEAD).unwrap_or_else(|| {
        copies.retain(|_, (original, _)| original.as_value().reference_count() != Some(1));
        (copies.len() + 64) * OVERHEAD
    }));
    let copy = Block::new(vm, data.len() + 1, 0)?;
    let address = copy.address();
    address.write(data);
    copies.insert(bytes.as_value().id(), (bytes.clone(), copy));
    Ok(address)
}
