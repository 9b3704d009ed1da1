//! What a `ctypes` class knows about its C type.

use std::cell::{Cell, RefCell};

use keelback_core::prelude::*;

use crate::ffi::Abi;
use crate::field::CField;
use crate::memory::POINTER_SIZE;
use crate::meta::CType;
use crate::scalar::Scalar;

#[derive(Clone, Copy, PartialEq, Trace)]
pub enum Kind {
    Simple(Scalar),
    Array,
    Pointer,
    /// A structure or a union.
    Record,
    Function,
}

/// Lives in the one slot that `CType` gives to classes. An abstract class has none.
#[class("_ctypes.TypeInfo")]
#[derive(Trace)]
pub struct TypeInfo {
    pub kind: Kind,
    pub size: Cell<usize>,
    pub alignment: Cell<usize>,
    /// How many parts it has that can each keep an object alive.
    pub length: Cell<usize>,
    /// The class of an array's items, or of a pointer's target.
    pub item: Field<Option<Ref<Class>>>,
    /// Those of a record, the inherited ones included.
    pub fields: RefCell<Vec<Ref<CField>>>,
    /// It has been used, so its fields can no longer be set.
    pub is_final: Cell<bool>,
    pub has_pointer: Cell<bool>,
    /// For the buffer protocol.
    pub format: RefCell<Option<String>>,
    pub shape: RefCell<Vec<usize>>,
    pub pointer_type: Field<Option<Value>>,
    /// Weak references to the array classes of this type, by length.
    pub arrays: Field<Option<Ref<Dict>>>,
    /// A function's `Prototype`.
    pub prototype: Field<Option<Value>>,
}

impl TypeInfo {
    pub fn new(kind: Kind, size: usize, alignment: usize, length: usize, format: Option<String>) -> Self {
        let has_pointer = match kind {
            Kind::Simple(scalar) => scalar.is_pointer(),
            _ => matches!(kind, Kind::Pointer | Kind::Function),
        };
        Self {
            kind,
            size: size.into(),
            alignment: alignment.into(),
            length: length.into(),
            item: Field::default(),
            fields: RefCell::default(),
            is_final: false.into(),
            has_pointer: has_pointer.into(),
            format: format.into(),
            shape: RefCell::default(),
            pointer_type: Field::default(),
            arrays: Field::default(),
            prototype: Field::default(),
        }
    }

    pub fn of_address(kind: Kind, format: Option<String>) -> Self {
        Self::new(kind, POINTER_SIZE, POINTER_SIZE, 1, format)
    }

    pub fn of(class: &Value) -> Option<Ref<Self>> {
        class.downcast::<Class>().and_then(|_| class.slot(0)?.into_ref().ok())
    }

    pub fn of_instance(vm: &Vm, instance: &Value) -> Option<Ref<Self>> {
        Self::of(vm.type_of(instance).as_value())
    }

    pub fn require(vm: &Vm, class: &Value) -> PyResult<Ref<Self>> {
        Self::of(class).ok_or_else(|| vm.type_error("abstract class"))
    }

    pub fn check_vacant(vm: &Vm, class: &Ref<Class>) -> PyResult<()> {
        let again = |_| Err(vm.system_error(format!("StgInfo of '{}' is already initialized.", class.name())));
        Self::of(class.as_value()).map_or(Ok(()), again)
    }

    pub fn install(self, vm: &Vm, class: &Ref<Class>) -> PyResult<Ref<Self>> {
        Self::check_vacant(vm, class)?;
        if !vm.is_of::<CType>(class.as_value()) || !class.is_heap() {
            return Err(vm.type_error("abstract class"));
        }
        let this = vm.alloc(self);
        class.as_value().set_slot(0, Some(this.to_value()));
        Ok(this)
    }

    pub fn scalar(&self) -> Option<Scalar> {
        if let Kind::Simple(scalar) = self.kind { Some(scalar) } else { None }
    }

    pub fn code(&self) -> Option<u8> {
        self.scalar().map(|scalar| scalar.code)
    }

    pub fn item_info(&self) -> Option<Ref<Self>> {
        Self::of(self.item.get()?.as_value())
    }

    /// The letter of the items or the target, if they are of a simple type.
    pub fn item_code(&self) -> Option<u8> {
        self.item_info()?.code()
    }

    pub fn abi(&self, vm: &Vm) -> PyResult<Abi> {
        match self.kind {
            Kind::Simple(scalar) => Ok(scalar.abi()),
            Kind::Record => self.record_abi(vm),
            _ => Ok(Abi::Pointer),
        }
    }

    /// libffi knows no unions, arrays or bit fields, so it is told of a plain structure that is passed in the same way.
    fn record_abi(&self, vm: &Vm) -> PyResult<Abi> {
        /// Anything larger is passed in memory, whatever it holds.
        const LARGEST_IN_REGISTERS: usize = 64;
        const WORD: Abi = Abi::Integer { size: 8, is_signed: false };
        let (size, mut leaves) = (self.size.get(), Vec::new());
        if size <= LARGEST_IN_REGISTERS {
            self.flatten(vm, 0, &mut leaves)?;
        }
        let word = |index| {
            let is_real = leaves.iter().filter(|(offset, _)| offset / 8 == index).all(|(_, leaf)| leaf.is_real());
            if is_real && size <= 16 { Abi::Real(8) } else { WORD }
        };
        let members = match leaves.first() {
            Some(&(_, first)) if first.is_real() && leaves.iter().all(|&(_, leaf)| leaf == first) => {
                vec![first.abi(); size / first.size()]
            }
            Some(_) => (0..size.div_ceil(8)).map(word).collect(),
            None => vec![WORD],
        };
        Ok(Abi::Record { size, alignment: self.alignment.get(), members })
    }

    fn flatten(&self, vm: &Vm, offset: usize, leaves: &mut Vec<(usize, Scalar)>) -> PyResult<()> {
        vm.check_stack("")?;
        match (self.kind, self.item_info()) {
            _ if self.size.get() == 0 => {}
            (Kind::Simple(scalar), _) => {
                leaves.extend((0..scalar.size()).step_by(scalar.part().size()).map(|at| (offset + at, scalar.part())));
            }
            (Kind::Array, Some(item)) => {
                (0..self.length.get()).try_for_each(|at| item.flatten(vm, offset + at * item.size.get(), leaves))?;
            }
            (Kind::Record, _) => {
                self.fields
                    .borrow()
                    .iter()
                    .try_for_each(|field| field.info.flatten(vm, offset + field.offset, leaves))?;
            }
            _ => leaves.push((offset, Scalar::POINTER)),
        }
        Ok(())
    }
}
