//! Weak proxies, which pass every operation on to their referent.

use keelback_core::heap::weak::WeakRef;
use keelback_core::prelude::*;

#[class("weakref.ProxyType", payload = WeakRef, methods = [plain])]
pub struct Proxy;

#[class("weakref.CallableProxyType", payload = WeakRef, methods = [callable, calling])]
pub struct CallableProxy;

/// The referent of a proxy. Anything else stands for itself.
fn open(vm: &Vm, value: &Value) -> PyResult {
    let is_proxy = value.is_exactly::<Proxy>() || value.is_exactly::<CallableProxy>();
    let Some(link) = value.downcast::<WeakRef>().filter(|_| is_proxy) else { return Ok(value.clone()) };
    link.get().ok_or_else(|| vm.raise::<exc::ReferenceError>("weakly-referenced object no longer exists"))
}

#[methods(CallableProxy)]
mod calling {
    #[call]
    fn call(vm: &Vm, this: &Value, args: Args) -> PyResult {
        vm.call_with(&open(vm, this)?, args)
    }
}

macro_rules! forwarding {
    ($module:ident: $class:ident) => {
        forwarding! {
            $module: $class,
            unary: neg Neg, pos Pos, abs Abs, invert Invert;
            binary: add Add, sub Subtract, mul Multiply, matmul MatrixMultiply, truediv TrueDivide,
                floordiv FloorDivide, mod_ Remainder, lshift Lshift, rshift Rshift, and And, xor Xor, or Or,
                iadd InplaceAdd, isub InplaceSubtract, imul InplaceMultiply, imatmul InplaceMatrixMultiply,
                itruediv InplaceTrueDivide, ifloordiv InplaceFloorDivide, imod InplaceRemainder, ilshift InplaceLshift,
                irshift InplaceRshift, iand InplaceAnd, ixor InplaceXor, ior InplaceOr, getitem Subscr
        }
    };
    ($module:ident: $class:ident, unary: $($unary:ident $slot:ident),*; binary: $($binary:ident $op:ident),*) => {
        #[methods($class)]
        mod $module {
            $(
                #[slot($unary)]
                fn $unary(vm: &Vm, this: &Value) -> PyResult {
                    vm.unary(Slot::$slot, &open(vm, this)?)
                }
            )*

            $(
                #[slot($binary)]
                fn $binary(vm: &Vm, left: &Value, right: &Value) -> PyResult {
                    vm.binary(BinaryOp::$op, &open(vm, left)?, &open(vm, right)?)
                }
            )*

            #[slot(divmod)]
            fn divmod(vm: &Vm, left: &Value, right: &Value) -> PyResult {
                vm.divmod(&open(vm, left)?, &open(vm, right)?)
            }

            #[slot(pow)]
            fn pow(vm: &Vm, base: &Value, exponent: &Value, modulus: &Value) -> PyResult {
                vm.power(&open(vm, base)?, &open(vm, exponent)?, &open(vm, modulus)?)
            }

            #[slot(ipow)]
            fn ipow(vm: &Vm, base: &Value, exponent: &Value, _modulus: &Value) -> PyResult {
                vm.binary(BinaryOp::InplacePower, &open(vm, base)?, &open(vm, exponent)?)
            }

            #[slot(repr)]
            fn repr(vm: &Vm, this: &Ref<WeakRef>) -> String {
                let state = this.get().map(|it| format!("to '{}' at {:#x}", vm.qualified_type_name(&it), it.id()));
                format!("<weakproxy at {:#x}; {}>", this.as_value().id(), state.as_deref().unwrap_or("dead"))
            }

            #[slot(str)]
            fn str(vm: &Vm, this: &Value) -> PyResult<Ref<Str>> {
                vm.to_str(&open(vm, this)?)
            }

            #[slot(getattribute)]
            fn attribute(vm: &Vm, this: &Value, name: &Ref<Str>) -> PyResult<Option<Value>> {
                vm.get_attr(&open(vm, this)?, name).map(Some)
            }

            #[slot(setattr)]
            fn set_attribute(vm: &Vm, this: &Value, name: &Ref<Str>, value: Option<&Value>) -> PyResult<()> {
                let referent = open(vm, this)?;
                value.map_or_else(|| vm.del_attr(&referent, name), |value| vm.set_attr(&referent, name, value))
            }

            #[slot(compare)]
            fn compare(vm: &Vm, this: &Value, other: &Value, op: CompareOp) -> PyResult {
                vm.compare(op, &open(vm, this)?, &open(vm, other)?)
            }

            #[slot(iter)]
            fn iter(vm: &Vm, this: &Value) -> PyResult {
                vm.iter(&open(vm, this)?)
            }

            #[slot(next)]
            fn next(vm: &Vm, this: &Value) -> PyResult<Option<Value>> {
                let referent = open(vm, this)?;
                if !vm.has_slot(&referent, Slot::Next) {
                    let kind = vm.type_name(&referent);
                    return Err(vm.type_error(format!("Weakref proxy referenced a non-iterator '{kind}' object")));
                }
                vm.next_or_stop(&referent)
            }

            #[slot(bool)]
            fn truth(vm: &Vm, this: &Value) -> PyResult<bool> {
                vm.is_true(&open(vm, this)?)
            }

            #[slot(int)]
            fn int(vm: &Vm, this: &Value) -> PyResult {
                vm.call(vm.class::<Int>().as_value(), &[open(vm, this)?])
            }

            #[slot(float)]
            fn float(vm: &Vm, this: &Value) -> PyResult {
                vm.call(vm.class::<Float>().as_value(), &[open(vm, this)?])
            }

            #[slot(index)]
            fn index(vm: &Vm, this: &Value) -> PyResult {
                vm.index(&open(vm, this)?)
            }

            #[slot(len)]
            fn len(vm: &Vm, this: &Value) -> PyResult<usize> {
                vm.len(&open(vm, this)?)
            }

            #[slot(setitem)]
            fn set_item(vm: &Vm, this: &Value, key: &Value, value: &Value) -> PyResult<()> {
                vm.set_item(&open(vm, this)?, key, value)
            }

            #[slot(delitem)]
            fn delete_item(vm: &Vm, this: &Value, key: &Value) -> PyResult<()> {
                vm.del_item(&open(vm, this)?, key)
            }

            #[slot(contains)]
            fn contains(vm: &Vm, this: &Value, item: &Value) -> PyResult<bool> {
                vm.contains(&open(vm, this)?, item)
            }

            #[method]
            fn __bytes__(vm: &Vm, this: &Value) -> PyResult {
                vm.call_method(&open(vm, this)?, name!(vm, "__bytes__"), &[])
            }

            #[method]
            fn __reversed__(vm: &Vm, this: &Value) -> PyResult {
                vm.call_method(&open(vm, this)?, name!(vm, "__reversed__"), &[])
            }
        }
    };
}

forwarding!(plain: Proxy);
forwarding!(callable: CallableProxy);
