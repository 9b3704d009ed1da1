//! The operations of the specification, each described once and shown as a method of `Decimal` and of `Context`.

use keelback_core::prelude::*;

use crate::arithmetic::{Calculator, Kind, Notation, Number, Outcome};
use crate::context::{Context, rounding_named};
use crate::convert::operand;
use crate::current::given_or_current;
use crate::decimal::Decimal;

type Unary = fn(&mut Calculator, &Number) -> Outcome;
type Binary = fn(&mut Calculator, &Number, &Number) -> Outcome;

fn unary(vm: &Vm, context: &Context, a: &Value, operation: Unary) -> PyResult<Number> {
    let a = operand(vm, a)?;
    context.calculate(vm, |calculator| operation(calculator, &a))
}

fn binary(vm: &Vm, context: &Context, a: &Value, b: &Value, operation: Binary) -> PyResult<Number> {
    let (a, b) = (operand(vm, a)?, operand(vm, b)?);
    context.calculate(vm, |calculator| operation(calculator, &a, &b))
}

fn fused(vm: &Vm, context: &Context, a: &Value, b: &Value, c: &Value) -> PyResult<Number> {
    let (a, b, c) = (operand(vm, a)?, operand(vm, b)?, operand(vm, c)?);
    context.calculate(vm, |calculator| calculator.fma(&a, &b, &c))
}

/// For the methods with a `rounding` that overrides the context's.
#[inline]
fn with_rounding(
    vm: &Vm,
    rounding: &Value,
    context: &Value,
    work: impl FnOnce(&mut Calculator) -> Outcome,
) -> PyResult<Number> {
    let context = given_or_current(vm, context)?;
    let rounding = rounding.some().map(|name| rounding_named(vm, name)).transpose()?;
    context.calculate(vm, |calculator| {
        calculator.format.rounding = rounding.unwrap_or(calculator.format.rounding);
        work(calculator)
    })
}

impl Calculator {
    fn copy_sign(&mut self, a: &Number, b: &Number) -> Outcome {
        Ok(a.with_sign(b.is_negative))
    }
}

macro_rules! operations {
    (
        unary: [$($unary:ident $unary_doc:tt,)*]
        binary: [$($binary:ident $binary_doc:tt,)*]
        unary on contexts: [$($context_unary:ident $context_unary_doc:tt,)*]
        binary on contexts: [$($context_binary:ident $context_binary_doc:tt,)*]
        plain: [$($plain:ident($plain_of:ident) -> $plain_type:ty = $plain_body:expr, $plain_doc:tt,)*]
        in context: [$($asked:ident($of:ident, $within:ident) -> $answer:ty = $body:expr, $asked_doc:tt,)*]
        decimal: { $($decimal_items:tt)* }
        context: { $($context_items:tt)* }
    ) => {
        #[methods(Decimal)]
        pub mod on_decimal {
            $(#[doc = $unary_doc]
            #[method("context=None")]
            fn $unary(vm: &Vm, this: &Value, context: &Value) -> PyResult<Number> {
                unary(vm, &*given_or_current(vm, context)?, this, Calculator::$unary)
            })*

            $(#[doc = $binary_doc]
            #[method("other, context=None")]
            fn $binary(vm: &Vm, this: &Value, other: &Value, context: &Value) -> PyResult<Number> {
                binary(vm, &*given_or_current(vm, context)?, this, other, Calculator::$binary)
            })*

            $(#[doc = $plain_doc]
            #[method]
            fn $plain(vm: &Vm, this: &Decimal) -> PyResult<$plain_type> {
                this.ensure_room(vm).map(|()| &this.number).map(|$plain_of| $plain_body)
            })*

            $(#[doc = $asked_doc]
            #[method("context=None")]
            fn $asked(vm: &Vm, this: &Decimal, context: &Value) -> PyResult<$answer> {
                let ($of, $within) = (&this.number, given_or_current(vm, context)?);
                Outcome::or_raise($body, vm)
            })*

            $($decimal_items)*
        }

        #[methods(Context)]
        pub mod on_context {
            $(#[doc = $unary_doc]
            #[method]
            fn $unary(vm: &Vm, this: &Context, x: &Value) -> PyResult<Number> {
                unary(vm, this, x, Calculator::$unary)
            })*

            $(#[doc = $context_unary_doc]
            #[method]
            fn $context_unary(vm: &Vm, this: &Context, x: &Value) -> PyResult<Number> {
                unary(vm, this, x, Calculator::$context_unary)
            })*

            $(#[doc = $binary_doc]
            #[method]
            fn $binary(vm: &Vm, this: &Context, x: &Value, y: &Value) -> PyResult<Number> {
                binary(vm, this, x, y, Calculator::$binary)
            })*

            $(#[doc = $context_binary_doc]
            #[method]
            fn $context_binary(vm: &Vm, this: &Context, x: &Value, y: &Value) -> PyResult<Number> {
                binary(vm, this, x, y, Calculator::$context_binary)
            })*

            $(#[doc = $plain_doc]
            #[method]
            fn $plain(vm: &Vm, _this: &Context, x: &Value) -> PyResult<$plain_type> {
                operand(vm, x).map(|$plain_of| $plain_body)
            })*

            $(#[doc = $asked_doc]
            #[method]
            fn $asked(vm: &Vm, this: &Context, x: &Value) -> PyResult<$answer> {
                let ($of, $within) = (operand(vm, x)?, this);
                Outcome::or_raise($body, vm)
            })*

            $($context_items)*
        }
    };
}

operations! {
    unary: [
        exp "e to the power of the number, rounded half to even.",
        ln "The natural logarithm, rounded half to even.",
        log10 "The logarithm to base 10, rounded half to even.",
        logb "The exponent of the first digit, as a decimal.",
        logical_invert "Swap the 0s and 1s, in as many digits as the precision.",
        next_minus "The nearest number below that the context can hold.",
        next_plus "The nearest number above that the context can hold.",
        normalize "The number rounded, without trailing zeros.",
        sqrt "The square root, rounded half to even.",
    ]
    binary: [
        compare "-1, 0 or 1 as a decimal, or NaN if either operand is one.",
        compare_signal "Like compare(), but any NaN signals.",
        compare_total "Like compare(), in an order that tells all representations apart.",
        compare_total_mag "Like compare_total(), without the signs.",
        copy_sign "The first operand with the sign of the second, unrounded.",
        logical_and "The digitwise 'and' of two numbers made of 0s and 1s.",
        logical_or "The digitwise 'or' of two numbers made of 0s and 1s.",
        logical_xor "The digitwise 'exclusive or' of two numbers made of 0s and 1s.",
        max "The greater operand. A number wins over a quiet NaN.",
        max_mag "Like max(), by magnitude.",
        min "The lesser operand. A number wins over a quiet NaN.",
        min_mag "Like min(), by magnitude.",
        next_toward "The neighbour of the first operand on the side of the second.",
        remainder_near "What is left after taking away the nearest multiple of the second operand.",
        rotate "The first operand with its digits rotated left by the second.",
        scaleb "The first operand with the second added to its exponent.",
        shift "The first operand with its digits shifted left by the second.",
    ]
    unary on contexts: [
        abs "The magnitude, rounded.",
        minus "The negation, rounded.",
        plus "The number, rounded.",
        to_integral_exact "Round to an integer, and signal if digits are lost.",
        to_integral_value "Round to an integer without signalling.",
    ]
    binary on contexts: [
        add "The sum.",
        divide "The quotient.",
        divide_int "The whole part of the quotient.",
        multiply "The product.",
        quantize "The first operand, rounded to the exponent of the second.",
        remainder "What whole division leaves, with the sign of the dividend.",
        subtract "The difference.",
    ]
    plain: [
        copy_abs(x) -> Number = x.with_sign(false), "The magnitude, unrounded.",
        copy_negate(x) -> Number = x.with_sign(!x.is_negative), "The negation, unrounded.",
        is_finite(x) -> bool = x.is_finite(), "Whether it is neither an infinity nor a NaN.",
        is_infinite(x) -> bool = x.is_infinite(), "Whether it is an infinity.",
        is_nan(x) -> bool = x.is_nan(), "Whether it is a NaN of either kind.",
        is_qnan(x) -> bool = x.kind == Kind::QuietNan, "Whether it is a quiet NaN.",
        is_snan(x) -> bool = x.kind == Kind::SignallingNan, "Whether it is a signalling NaN.",
        is_signed(x) -> bool = x.is_negative, "Whether it has a minus sign.",
        is_zero(x) -> bool = x.is_zero(), "Whether it is a zero.",
    ]
    in context: [
        is_normal(x, context) -> bool = Ok(x.is_normal(&context.format.get())),
            "Whether it is finite, and neither zero nor subnormal.",
        is_subnormal(x, context) -> bool = Ok(x.is_subnormal(&context.format.get())),
            "Whether it is below Emin, and not zero.",
        number_class(x, context) -> String = Ok(x.class(&context.format.get())),
            "Its kind, such as '+Normal', '-Zero' or 'sNaN'.",
        to_eng_string(x, context) -> String = x.to_text(Notation::Engineering, context.marker()),
            "Its text, where any exponent is a multiple of three.",
    ]
    decimal: {
        /// The number, rounded to the exponent of another.
        #[method("exp, rounding=None, context=None")]
        fn quantize(vm: &Vm, this: &Decimal, exp: &Value, rounding: &Value, context: &Value) -> PyResult<Number> {
            let model = operand(vm, exp)?;
            with_rounding(vm, rounding, context, |calculator| calculator.quantize(&this.number, &model))
        }

        /// Round to an integer, and signal if digits are lost.
        #[method("rounding=None, context=None")]
        fn to_integral_exact(vm: &Vm, this: &Decimal, rounding: &Value, context: &Value) -> PyResult<Number> {
            with_rounding(vm, rounding, context, |calculator| calculator.to_integral_exact(&this.number))
        }

        /// Round to an integer without signalling.
        #[method("rounding=None, context=None")]
        #[method("rounding=None, context=None", name = "to_integral")]
        fn to_integral_value(vm: &Vm, this: &Decimal, rounding: &Value, context: &Value) -> PyResult<Number> {
            with_rounding(vm, rounding, context, |calculator| calculator.to_integral_value(&this.number))
        }

        /// Multiply and add, with one rounding.
        #[method("other, third, context=None")]
        fn fma(vm: &Vm, this: &Value, other: &Value, third: &Value, context: &Value) -> PyResult<Number> {
            fused(vm, &*given_or_current(vm, context)?, this, other, third)
        }

        /// Whether the two have the same exponent.
        #[method("other, context=None")]
        fn same_quantum(vm: &Vm, this: &Decimal, other: &Value, context: &Value) -> PyResult<bool> {
            given_or_current(vm, context)?;
            Ok(this.number.same_quantum(&*operand(vm, other)?))
        }

        /// True.
        #[method]
        fn is_canonical(_this: &Decimal) -> bool {
            true
        }

        /// Decimal(10).
        #[method]
        fn radix(_this: &Decimal) -> Number {
            Number::from(10i64)
        }
    }
    context: {
        /// Round to an integer without signalling.
        #[method]
        fn to_integral(vm: &Vm, this: &Context, x: &Value) -> PyResult<Number> {
            to_integral_value(vm, this, x)
        }

        #[method]
        fn _apply(vm: &Vm, this: &Context, x: &Value) -> PyResult<Number> {
            unary(vm, this, x, |calculator, x| calculator.fit(x.clone()))
        }

        /// The whole quotient and the remainder.
        #[method]
        fn divmod(vm: &Vm, this: &Context, x: &Value, y: &Value) -> PyResult<(Number, Number)> {
            let (x, y) = (operand(vm, x)?, operand(vm, y)?);
            this.calculate(vm, |calculator| calculator.divmod(&x, &y))
        }

        /// a to the power of b. With a modulo, all three must be integers.
        #[method("a, b, modulo=None")]
        fn power(vm: &Vm, this: &Context, a: &Value, b: &Value, modulo: Option<&Value>) -> PyResult<Number> {
            let Some(modulo) = modulo else { return binary(vm, this, a, b, Calculator::power) };
            let (a, b, modulo) = (operand(vm, a)?, operand(vm, b)?, operand(vm, modulo)?);
            this.calculate(vm, |calculator| calculator.modular_power(&a, &b, &modulo))
        }

        /// Multiply and add, with one rounding.
        #[method]
        fn fma(vm: &Vm, this: &Context, x: &Value, y: &Value, z: &Value) -> PyResult<Number> {
            fused(vm, this, x, y, z)
        }

        /// Whether the two have the same exponent.
        #[method]
        fn same_quantum(vm: &Vm, _this: &Context, x: &Value, y: &Value) -> PyResult<bool> {
            Ok(operand(vm, x)?.same_quantum(&*operand(vm, y)?))
        }

        /// The text that str() would give in this context.
        #[method]
        fn to_sci_string(vm: &Vm, this: &Context, x: &Value) -> PyResult<String> {
            operand(vm, x)?.to_text(Notation::General, this.marker()).or_raise(vm)
        }

        /// The number, unrounded.
        #[method]
        fn copy_decimal(vm: &Vm, _this: &Context, x: &Value) -> PyResult {
            Ok(if x.is_a::<Decimal>() { x.clone() } else { operand(vm, x)?.into_owned().into_value(vm) })
        }

        /// The decimal itself.
        #[method]
        fn canonical(vm: &Vm, _this: &Context, x: Value) -> PyResult {
            if x.is_a::<Decimal>() { Ok(x) } else { Err(vm.type_error("argument must be a Decimal")) }
        }

        /// True, for any decimal.
        #[method]
        fn is_canonical(vm: &Vm, this: &Context, x: Value) -> PyResult<bool> {
            canonical(vm, this, x).map(|_| true)
        }

        /// Decimal(10).
        #[method]
        fn radix(_this: &Context) -> Number {
            Number::from(10i64)
        }
    }
}
