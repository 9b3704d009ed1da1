//! `_operator`.

mod getters;

pub use getters::write_arguments;
use getters::{AttrGetter, ItemGetter, MethodCaller};
use keelback_builtins::text::buffer::BytesLike;
use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;

macro_rules! operators {
    (
        binary { $($binary:ident $binary_op:ident $binary_doc:tt)* }
        compare { $($compare:ident $compare_op:ident $compare_doc:tt)* }
        unary { $($unary:ident $slot:ident $unary_doc:tt)* }
    ) => {
        #[functions("_operator")]
        mod operators {
            $(
                #[doc = $binary_doc]
                #[function]
                fn $binary(vm: &Vm, a: &Value, b: &Value) -> PyResult {
                    vm.binary(BinaryOp::$binary_op, a, b)
                }
            )*
            $(
                #[doc = $compare_doc]
                #[function]
                fn $compare(vm: &Vm, a: &Value, b: &Value) -> PyResult {
                    vm.compare(CompareOp::$compare_op, a, b)
                }
            )*
            $(
                #[doc = $unary_doc]
                #[function]
                fn $unary(vm: &Vm, a: &Value) -> PyResult {
                    vm.unary(Slot::$slot, a)
                }
            )*
        }
    };
}

operators! {
    binary {
        add Add "a + b"
        sub Subtract "a - b"
        mul Multiply "a * b"
        matmul MatrixMultiply "a @ b"
        truediv TrueDivide "a / b"
        floordiv FloorDivide "a // b"
        r#mod Remainder "a % b"
        pow Power "a ** b"
        lshift Lshift "a << b"
        rshift Rshift "a >> b"
        and_ And "a & b"
        or_ Or "a | b"
        xor Xor "a ^ b"
        getitem Subscr "a[b]"
        iadd InplaceAdd "a += b"
        isub InplaceSubtract "a -= b"
        imul InplaceMultiply "a *= b"
        imatmul InplaceMatrixMultiply "a @= b"
        itruediv InplaceTrueDivide "a /= b"
        ifloordiv InplaceFloorDivide "a //= b"
        imod InplaceRemainder "a %= b"
        ipow InplacePower "a **= b"
        ilshift InplaceLshift "a <<= b"
        irshift InplaceRshift "a >>= b"
        iand InplaceAnd "a &= b"
        ior InplaceOr "a |= b"
        ixor InplaceXor "a ^= b"
    }
    compare {
        lt Lt "a < b"
        le Le "a <= b"
        eq Eq "a == b"
        ne Ne "a != b"
        gt Gt "a > b"
        ge Ge "a >= b"
    }
    unary {
        neg Neg "-a"
        pos Pos "+a"
        abs Abs "abs(a)"
        inv Invert "~a"
        invert Invert "~a"
    }
}

fn concatenate(vm: &Vm, op: BinaryOp, left: &Value, right: &Value) -> PyResult {
    let adds = vm.has_slot(left, Slot::Add) || op.is_inplace() && vm.has_slot(left, Slot::InplaceAdd);
    if vm.has_slot(left, Slot::Concat) || adds && vm.is_sequence(left) && vm.is_sequence(right) {
        return vm.binary(op, left, right);
    }
    Err(vm.type_error(format!("'{}' object can't be concatenated", vm.type_name(left))))
}

/// The positions of an iterable's items that equal `wanted`, one for each call.
fn matches<'a>(
    vm: &'a Vm,
    iterable: &Value,
    wanted: &'a Value,
) -> PyResult<impl FnMut() -> PyResult<Option<usize>> + use<'a>> {
    let not_iterable = || vm.type_error(format!("argument of type '{}' is not iterable", vm.type_name(iterable)));
    let (mut items, mut seen) = (vm.catch::<exc::TypeError, _>(vm.iterate(iterable))?.ok_or_else(not_iterable)?, 0);
    Ok(move || {
        while let Some(item) = items.next(vm)? {
            seen += 1;
            if vm.equal(&item, wanted)? {
                return Ok(Some(seen - 1));
            }
        }
        Ok(None)
    })
}

/// Takes a time that depends on the length of `right` alone.
fn equal_in_constant_time(left: &[u8], right: &[u8]) -> bool {
    let is_same_length = left.len() == right.len();
    let compared = std::hint::black_box([right, left][usize::from(is_same_length)]);
    compared.iter().zip(right).fold(u8::from(!is_same_length), |sum, (a, b)| std::hint::black_box(sum | a ^ b)) == 0
}

/// Python's operators, as functions.
#[module("_operator", parts = [operators], classes = [ItemGetter, AttrGetter, MethodCaller])]
pub mod module {
    /// bool(a)
    #[function]
    fn truth(a: bool) -> bool {
        a
    }

    /// not a
    #[function]
    fn not_(a: bool) -> bool {
        !a
    }

    /// a is b
    #[function]
    fn is_(a: &Value, b: &Value) -> bool {
        a.is(b)
    }

    /// a is not b
    #[function]
    fn is_not(a: &Value, b: &Value) -> bool {
        !a.is(b)
    }

    /// a is None
    #[function]
    fn is_none(a: &Value) -> bool {
        a.is_none()
    }

    /// a is not None
    #[function]
    fn is_not_none(a: &Value) -> bool {
        !a.is_none()
    }

    /// a.__index__()
    #[function]
    fn index(vm: &Vm, a: &Value) -> PyResult {
        vm.index(a)
    }

    /// a + b, for sequences
    #[function]
    fn concat(vm: &Vm, a: &Value, b: &Value) -> PyResult {
        concatenate(vm, BinaryOp::Add, a, b)
    }

    /// a += b, for sequences
    #[function]
    fn iconcat(vm: &Vm, a: &Value, b: &Value) -> PyResult {
        concatenate(vm, BinaryOp::InplaceAdd, a, b)
    }

    /// b in a
    #[function]
    fn contains(vm: &Vm, a: &Value, b: &Value) -> PyResult<bool> {
        vm.contains(a, b)
    }

    /// a[b] = c
    #[function]
    fn setitem(vm: &Vm, a: &Value, b: &Value, c: &Value) -> PyResult<()> {
        vm.set_item(a, b, c)
    }

    /// del a[b]
    #[function]
    fn delitem(vm: &Vm, a: &Value, b: &Value) -> PyResult<()> {
        vm.del_item(a, b)
    }

    /// How many items of a are b or equal it.
    #[function(name = "countOf")]
    fn count_of(vm: &Vm, a: &Value, b: &Value) -> PyResult<usize> {
        let mut next = matches(vm, a, b)?;
        std::iter::from_fn(|| next().transpose()).try_fold(0, |count, found| found.map(|_| count + 1))
    }

    /// The index of the first item of a that is b or equals it.
    #[function(name = "indexOf")]
    fn index_of(vm: &Vm, a: &Value, b: &Value) -> PyResult<usize> {
        matches(vm, a, b)?()?.ok_or_else(|| vm.value_error("sequence.index(x): x not in sequence"))
    }

    /// The length of obj, or else its estimate of that, or else the default.
    #[function("obj, default=0, /")]
    fn length_hint(vm: &Vm, obj: &Value, default: isize) -> PyResult<isize> {
        Ok(vm.length_hint(obj, default as usize)? as isize)
    }

    /// obj(*args, **kwargs)
    #[function("obj, /, *args, **kwargs")]
    fn call(vm: &Vm, obj: &Value, args: Args) -> PyResult {
        vm.call_with(obj, args)
    }

    /// a == b, for two ASCII strings or two bytes-like objects, in a time that does not reveal their contents.
    #[function]
    fn _compare_digest(vm: &Vm, a: &Value, b: &Value) -> PyResult<bool> {
        if let Some((a, b)) = a.downcast::<Str>().zip(b.downcast::<Str>()) {
            if !a.is_ascii() || !b.is_ascii() {
                return Err(vm.type_error("comparing strings with non-ASCII characters is not supported"));
            }
            return Ok(equal_in_constant_time(a.as_bytes(), b.as_bytes()));
        }
        if !vm.has_slot(a, Slot::Buffer) && !vm.has_slot(b, Slot::Buffer) {
            let (a, b) = (vm.type_name(a), vm.type_name(b));
            return Err(vm.type_error(format!("unsupported operand types(s) or combination of types: '{a}' and '{b}'")));
        }
        let bytes_of = |value| {
            BytesLike::from_arg(vm, value, Parameter::UNNAMED)
                .and_then(|bytes| vm.ensure_room(bytes.len()).map(|()| bytes.to_vec()))
        };
        Ok(equal_in_constant_time(&bytes_of(a)?, &bytes_of(b)?))
    }
}
