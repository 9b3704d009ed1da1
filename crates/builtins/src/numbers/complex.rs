//! `complex`.

use keelback_core::native::{Owner, Signature};
use keelback_core::objects::Complex;
use keelback_core::prelude::*;
use keelback_numeric::complex::{self, Complex as Number, Operand};
use keelback_numeric::{self as numeric, hash};
use keelback_text::float as spelling;
use keelback_text::format::Spec;

use super::{construct, float, format_with, localised, parse_text};

/// Any number as a complex one. Strings are not parsed.
pub fn to_complex(vm: &Vm, value: &Value) -> PyResult<Number> {
    if let Some(number) = value.downcast::<Complex>() {
        return Ok(number.0);
    }
    by_special_method(vm, value)?.map_or_else(|| Ok(vm.to_f64(value)?.into()), Ok)
}

fn by_special_method(vm: &Vm, value: &Value) -> PyResult<Option<Number>> {
    let Some(result) = vm.call_special(value, name!(vm, "__complex__"), &[])? else { return Ok(None) };
    let Some(number) = result.downcast::<Complex>() else {
        return Err(vm.type_error(format!("__complex__ returned non-complex (type {})", vm.type_name(&result))));
    };
    vm.warn_of_subclass::<Complex>("__complex__", &result)?;
    Ok(Some(number.0))
}

fn is_real(vm: &Vm, value: &Value) -> bool {
    vm.has_slot(value, Slot::Float) || vm.has_slot(value, Slot::Index)
}

fn parse(vm: &Vm, text: &Value) -> PyResult<Number> {
    let between_digits = |text: &[u8], at: usize| {
        [at.wrapping_sub(1), at + 1].iter().all(|&at| text.get(at).is_some_and(u8::is_ascii_digit))
    };
    let has_stray_underscore = |text: &[u8]| (0..text.len()).any(|at| text[at] == b'_' && !between_digits(text, at));
    match parse_text(vm, text, spelling::parse_complex)?.flatten() {
        Some((re, im)) => Ok(Number::new(re, im)),
        None if parse_text(vm, text, has_stray_underscore)? == Some(true) => {
            Err(vm.value_error(format!("could not convert string to complex: {}", vm.repr(text)?)))
        }
        None => Err(vm.value_error("complex() arg is a malformed string")),
    }
}

/// `complex(value)`.
fn convert(vm: &Vm, value: &Value) -> PyResult<Number> {
    if value.is_a::<Str>() {
        return parse(vm, value);
    }
    match by_special_method(vm, value)? {
        Some(number) => Ok(number),
        None if is_real(vm, value) => Ok(vm.try_to_f64(value).transpose()?.unwrap_or_default().into()),
        None => {
            let kind = vm.type_name(value);
            Err(vm.type_error(format!("complex() argument must be a string or a number, not {kind}")))
        }
    }
}

/// One of the arguments of `complex(real, imag)`, where a complex number is deprecated but still allowed.
fn part(vm: &Vm, name: &str, value: &Value, as_complex: Option<Number>) -> PyResult<Operand> {
    let complaint = || format!("complex() argument '{name}' must be a real number, not {}", vm.type_name(value));
    match as_complex {
        Some(number) if is_real(vm, value) => Ok(Operand::Complex(number)),
        Some(number) => vm.warn::<exc::DeprecationWarning>(&complaint(), 1).map(|()| Operand::Complex(number)),
        None => vm.try_to_f64(value).unwrap_or_else(|| Err(vm.type_error(complaint()))).map(Operand::Real),
    }
}

fn from_parts(vm: &Vm, real: &Value, imag: Option<&Value>) -> PyResult<Number> {
    let real = part(vm, "real", real, by_special_method(vm, real)?)?;
    let Some(imag) = imag else { return Ok(real.into()) };
    let imag = part(vm, "imag", imag, imag.downcast::<Complex>().map(|number| number.0))?;
    // `real + imag * 1j`, with no arithmetic on parts that are absent, so that signed zeros survive.
    let (a, b) = (Number::from(real), Number::from(imag));
    let is_complex = |operand| matches!(operand, Operand::Complex(_));
    Ok(Number::new(
        if is_complex(imag) { a.re - b.im } else { a.re },
        if is_complex(real) { b.re + a.im } else { b.re },
    ))
}

#[inline(always)]
fn operate(
    vm: &Vm,
    left: &Value,
    right: &Value,
    operation: impl FnOnce(Operand, Operand) -> numeric::Result<Number>,
) -> PyResult {
    let operand = |value: &Value| match value.downcast::<Complex>() {
        Some(number) => Ok(Some(Operand::Complex(number.0))),
        None => float::operand(vm, value).map(|real| real.map(Operand::Real)),
    };
    let (Some(a), Some(b)) = (operand(left)?, operand(right)?) else { return Ok(Value::NOT_IMPLEMENTED) };
    Ok(vm.alloc(Complex(operation(a, b).or_raise(vm)?)).into())
}

#[methods(Complex)]
pub(super) mod methods {
    /// A lone positional argument means more than `real=` does, so the constructor binds its own.
    static PARTS: Signature = Signature {
        name: "",
        owner: Owner::Class(Complex::def),
        parameters: &["real", "imag"],
        positional_only: 0,
        positional: 2,
        required: 0,
        var_positional: false,
        var_keyword: false,
    };

    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, args: Args) -> PyResult {
        let number = match args.values() {
            [only] if !args.has_keywords() => {
                if class.is(vm.class::<Complex>()) && only.is_exactly::<Complex>() {
                    return Ok(only.clone());
                }
                convert(vm, only)?
            }
            _ => {
                let [real, imag] = PARTS.bind(vm, args)?;
                from_parts(vm, real.unwrap_or(&Value::small(0)), imag)?
            }
        };
        Ok(vm.alloc_as(class, Complex(number))?.into())
    }

    /// Any number as a complex one. Unlike the constructor, this does not parse text.
    #[classmethod]
    fn from_number(vm: &Vm, class: &Ref<Class>, number: &Value) -> PyResult {
        construct::<Complex>(vm, class, __complex__(vm, number)?)
    }

    /// The number itself, as a plain complex.
    #[slot(pos)]
    #[method]
    fn __complex__(vm: &Vm, this: &Value) -> PyResult {
        Ok(if this.is_exactly::<Complex>() { this.clone() } else { vm.alloc(Complex(to_complex(vm, this)?)).into() })
    }

    #[slot(repr)]
    fn repr(this: &Complex) -> String {
        spelling::complex_repr(this.0.re, this.0.im)
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Ref<Complex>) -> i64 {
        let of = |part| hash::float(part).unwrap_or_else(|| vm.hash_identity(this.as_value()));
        hash::complex(of(this.0.re), of(this.0.im))
    }

    #[slot(compare)]
    fn compare(this: &Complex, other: &Value, op: CompareOp) -> Value {
        let equal = match other.downcast::<Complex>() {
            Some(other) => Some(this.0 == other.0),
            None => float::compare_with(this.0.re, other, CompareOp::Eq).as_bool().map(|same| same && this.0.im == 0.0),
        };
        match (equal, op) {
            (Some(equal), CompareOp::Eq) => equal.into(),
            (Some(equal), CompareOp::Ne) => (!equal).into(),
            _ => Value::NOT_IMPLEMENTED,
        }
    }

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
        operate(vm, left, right, complex::div)
    }

    #[slot(pow)]
    fn pow(vm: &Vm, left: &Value, right: &Value, modulus: &Value) -> PyResult {
        if !modulus.is_none() {
            let checked = operate(vm, left, right, |base, _| Ok(base.into()))?;
            return if checked.is_not_implemented() { Ok(checked) } else { Err(vm.value_error("complex modulo")) };
        }
        operate(vm, left, right, |a, b| complex::pow(a.into(), b.into()))
    }

    #[slot(neg)]
    fn neg(vm: &Vm, this: &Complex) -> Ref<Complex> {
        vm.alloc(Complex(-this.0))
    }

    #[slot(abs)]
    fn abs(vm: &Vm, this: &Complex) -> PyResult<f64> {
        this.0.abs().or_raise(vm)
    }

    #[slot(bool)]
    fn is_true(this: &Complex) -> bool {
        this.0 != Number::ZERO
    }

    /// the real part of a complex number
    #[member]
    fn real(this: &Complex) -> f64 {
        this.0.re
    }

    /// the imaginary part of a complex number
    #[member]
    fn imag(this: &Complex) -> f64 {
        this.0.im
    }

    /// The number with the sign of its imaginary part reversed.
    #[method]
    fn conjugate(vm: &Vm, this: &Complex) -> Ref<Complex> {
        vm.alloc(Complex(this.0.conjugate()))
    }

    #[method]
    fn __getnewargs__(this: &Complex) -> (f64, f64) {
        (this.0.re, this.0.im)
    }

    /// The number as text, laid out as `format_spec` says.
    #[method]
    fn __format__(vm: &Vm, this: &Ref<Complex>, format_spec: &Wtf8) -> PyResult<Ref<Str>> {
        format_with::<Complex>(vm, this.as_value(), format_spec, |out, type_name| {
            let spec = Spec::for_float(format_spec, type_name).or_raise(vm)?;
            localised(vm, &spec, |spec| spec.write_complex(out, this.0.re, this.0.im)).or_raise(vm)
        })
    }
}
