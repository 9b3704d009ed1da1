//! `float`.

use keelback_core::objects::{Complex, Integer};
use keelback_core::ops::holds;
use keelback_core::prelude::*;
use keelback_numeric::float::{self, Power};
use keelback_numeric::{self as numeric, hash, int, small};
use keelback_text::float as spelling;
use keelback_text::format::Spec;

use super::int::from_float;
use super::{construct, format_with, localised, parse_text};
use crate::containers::refuse_keywords;

#[inline]
pub(super) fn int_to_float(vm: &Vm, number: Integer) -> PyResult<f64> {
    match number {
        Integer::Small(number) => Ok(number as f64),
        Integer::Big(number) => int::to_float(number).or_raise(vm),
    }
}

/// A `float` or an `int` as an operand. `None` for anything else.
#[inline(always)]
pub(super) fn operand(vm: &Vm, value: &Value) -> PyResult<Option<f64>> {
    match value.as_float() {
        Some(number) => Ok(Some(number)),
        None => value.as_int().map(|number| int_to_float(vm, number)).transpose(),
    }
}

#[inline(always)]
fn operate<R: IntoValue>(
    vm: &Vm,
    left: &Value,
    right: &Value,
    operation: impl FnOnce(f64, f64) -> numeric::Result<R>,
) -> PyResult {
    let (Some(a), Some(b)) = (operand(vm, left)?, operand(vm, right)?) else { return Ok(Value::NOT_IMPLEMENTED) };
    Ok(operation(a, b).or_raise(vm)?.into_value(vm))
}

pub(super) fn power(vm: &Vm, base: f64, exponent: f64) -> PyResult {
    Ok(match float::pow(base, exponent).or_raise(vm)? {
        Power::Real(number) => vm.float(number),
        Power::Complex(number) => vm.alloc(Complex(number)).into(),
    })
}

/// Compares exactly with a `float` or an `int`.
pub(super) fn compare_with(this: f64, other: &Value, op: CompareOp) -> Value {
    let reversed = match (other.as_float(), other.as_int()) {
        (Some(other), _) => other.partial_cmp(&this),
        (_, Some(Integer::Small(other))) => small::compare_float(other, this),
        (_, Some(Integer::Big(other))) => int::compare_float(other, this),
        _ => return Value::NOT_IMPLEMENTED,
    };
    holds(op, reversed.map(std::cmp::Ordering::reverse)).into()
}

pub fn format_float(vm: &Vm, out: &mut Wtf8Buf, number: f64, spec: &Wtf8, type_name: &str) -> PyResult<()> {
    let spec = Spec::for_float(spec, type_name);
    localised(vm, super::parsed(vm, &spec)?, |spec| spec.write_float(out, number)).or_raise(vm)
}

fn to_float(vm: &Vm, value: &Value) -> PyResult<f64> {
    if let Some(number) = vm.try_to_f64(value) {
        return number;
    }
    match parse_text(vm, value, spelling::parse)? {
        Some(Some(number)) => Ok(number),
        Some(None) => Err(vm.value_error(format!("could not convert string to float: {}", vm.repr(value)?))),
        None => {
            let kind = vm.type_name(value);
            Err(vm.type_error(format!("float() argument must be a string or a real number, not '{kind}'")))
        }
    }
}

#[methods(Float)]
pub(super) mod operators {
    #[slot(add)]
    fn add(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate(vm, left, right, |a, b| Ok(a + b))
    }

    #[slot(sub)]
    fn sub(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate(vm, left, right, |a, b| Ok(a - b))
    }

    #[slot(mul)]
    fn mul(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate(vm, left, right, |a, b| Ok(a * b))
    }

    #[slot(truediv)]
    fn truediv(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate(vm, left, right, float::true_div)
    }

    #[slot(floordiv)]
    fn floordiv(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate(vm, left, right, float::floor_div)
    }

    #[slot(mod_)]
    fn modulo(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate(vm, left, right, float::modulo)
    }

    #[slot(divmod)]
    fn divmod(vm: &Vm, left: &Value, right: &Value) -> PyResult {
        operate(vm, left, right, float::div_mod)
    }

    #[slot(pow)]
    fn pow(vm: &Vm, left: &Value, right: &Value, modulus: &Value) -> PyResult {
        if !modulus.is_none() {
            return Err(vm.type_error("pow() 3rd argument not allowed unless all arguments are integers"));
        }
        let (Some(a), Some(b)) = (operand(vm, left)?, operand(vm, right)?) else { return Ok(Value::NOT_IMPLEMENTED) };
        power(vm, a, b)
    }

    #[slot(neg)]
    fn neg(this: f64) -> f64 {
        -this
    }

    #[slot(abs)]
    fn abs(this: f64) -> f64 {
        this.abs()
    }

    #[slot(bool)]
    fn is_true(this: f64) -> bool {
        this != 0.0
    }

    #[slot(compare)]
    fn compare(this: f64, other: &Value, op: CompareOp) -> Value {
        compare_with(this, other, op)
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Value) -> i64 {
        this.as_float().and_then(hash::float).unwrap_or_else(|| vm.hash_identity(this))
    }
}

#[methods(Float)]
pub(super) mod methods {
    #[new("x=0, /, **_")]
    fn new(vm: &Vm, class: &Ref<Class>, x: &Value, keywords: Keywords) -> PyResult {
        refuse_keywords::<Float>(vm, class, keywords, Slot::Init)?;
        if !class.is(vm.class::<Float>()) {
            return Ok(vm.alloc_as(class, Float(to_float(vm, x)?))?.into());
        }
        match x.as_small_int() {
            Some(number) => Ok(vm.float(number as f64)),
            None if vm.is_exactly::<Float>(x) => Ok(x.clone()),
            None => Ok(vm.float(to_float(vm, x)?)),
        }
    }

    /// A real number as a float. Unlike the constructor, this does not parse text.
    #[classmethod]
    fn from_number(vm: &Vm, class: &Ref<Class>, number: &Value) -> PyResult {
        construct::<Float>(vm, class, itself(vm, number)?)
    }

    #[slot(repr)]
    fn repr(this: f64) -> String {
        spelling::repr(this)
    }

    /// The number itself, as a plain float.
    #[slot(float, pos)]
    #[method(name = "conjugate")]
    #[getter(name = "real")]
    fn itself(vm: &Vm, this: &Value) -> PyResult {
        Ok(if vm.is_exactly::<Float>(this) { this.clone() } else { vm.float(vm.to_f64(this)?) })
    }

    /// The imaginary part, which is 0.0.
    #[getter]
    fn imag(_this: &Value) -> f64 {
        0.0
    }

    /// The nearest integer towards zero.
    #[slot(int)]
    #[method]
    fn __trunc__(vm: &Vm, this: f64) -> PyResult {
        from_float(vm, this)
    }

    /// The greatest integer that is not above the number.
    #[method]
    fn __floor__(vm: &Vm, this: f64) -> PyResult {
        from_float(vm, this.floor())
    }

    /// The least integer that is not below the number.
    #[method]
    fn __ceil__(vm: &Vm, this: f64) -> PyResult {
        from_float(vm, this.ceil())
    }

    /// The nearest integer or, given `ndigits`, the nearest float with that many decimals. Ties go to even.
    #[method("ndigits=None, /")]
    fn __round__(vm: &Vm, this: f64, ndigits: Option<&Value>) -> PyResult {
        match ndigits {
            Some(ndigits) => Ok(vm.float(float::round(this, vm.to_saturated(ndigits)? as i64).or_raise(vm)?)),
            None => from_float(vm, this.round_ties_even()),
        }
    }

    /// Whether the number is finite and whole.
    #[method]
    fn is_integer(this: f64) -> bool {
        this.fract() == 0.0
    }

    /// The numerator and positive denominator, in lowest terms, whose ratio is exactly this number.
    ///
    /// >>> (-0.75).as_integer_ratio()
    /// (-3, 4)
    #[method]
    fn as_integer_ratio(vm: &Vm, this: f64) -> PyResult<(IBig, IBig)> {
        if this.is_nan() {
            Err(vm.value_error("cannot convert NaN to integer ratio"))
        } else if this.is_infinite() {
            Err(vm.overflow_error("cannot convert Infinity to integer ratio"))
        } else {
            Ok(float::as_ratio(this))
        }
    }

    /// The number in hexadecimal, exactly.
    ///
    /// >>> (3.0).hex()
    /// '0x1.8000000000000p+1'
    #[method]
    fn hex(this: f64) -> String {
        spelling::to_hex(this)
    }

    /// The float that hexadecimal text stands for.
    ///
    /// >>> float.fromhex('0x1.8p1')
    /// 3.0
    #[classmethod]
    fn fromhex(vm: &Vm, class: &Ref<Class>, string: &str) -> PyResult {
        construct::<Float>(vm, class, vm.float(spelling::from_hex(string.as_bytes()).or_raise(vm)?))
    }

    #[method]
    fn __getnewargs__(this: f64) -> (f64,) {
        (this,)
    }

    /// How this machine stores a 'float' or a 'double'.
    #[classmethod]
    fn __getformat__(vm: &Vm, _class: &Ref<Class>, typestr: &str) -> PyResult<&'static str> {
        if !matches!(typestr, "float" | "double") {
            return Err(vm.value_error("__getformat__() argument 1 must be 'double' or 'float'"));
        }
        Ok(if cfg!(target_endian = "little") { "IEEE, little-endian" } else { "IEEE, big-endian" })
    }

    /// The number as text, laid out as `format_spec` says.
    #[method]
    fn __format__(vm: &Vm, this: &Value, format_spec: &Wtf8) -> PyResult<Ref<Str>> {
        let number = vm.to_f64(this)?;
        format_with::<Float>(vm, this, format_spec, |out, type_name| {
            format_float(vm, out, number, format_spec, type_name)
        })
    }
}
