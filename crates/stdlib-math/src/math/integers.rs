//! The functions of `math` that take and give integers.

use keelback_builtins::numbers::paced;
use keelback_core::native::receiver;
use keelback_core::prelude::*;
use keelback_numeric::ops::Abs;
use keelback_numeric::{int, small};

fn natural(vm: &Vm, name: &str, number: &IBig) -> PyResult<()> {
    if int::is_negative(number) {
        Err(vm.value_error(format!("{name} must be a non-negative integer")))
    } else {
        Ok(())
    }
}

/// A number of factors. `subject` begins the complaint that there are too many.
fn factor_count(vm: &Vm, number: &IBig, subject: &str) -> PyResult<u64> {
    let count = i64::try_from(number).map_err(|_| vm.overflow_error(format!("{subject} not exceed {}", i64::MAX)))?;
    Ok(count.unsigned_abs())
}

/// Tries `on_words` if the arguments are small, and otherwise gives `on_big` their `__index__`.
#[inline(always)]
fn dispatch(
    vm: &Vm,
    [n, k]: [&Value; 2],
    on_words: impl FnOnce(i64, i64) -> Option<i64>,
    on_big: impl FnOnce(IBig, IBig) -> PyResult<IBig>,
) -> PyResult {
    if let Some(result) = n.as_small_int().zip(k.as_small_int()).and_then(|(n, k)| on_words(n, k)) {
        return Ok(vm.int(result));
    }
    let (n, k) = (receiver(vm, n)?, receiver(vm, k)?);
    natural(vm, "n", &n)?;
    natural(vm, "k", &k)?;
    Ok(if k > n { Value::small(0) } else { vm.big(on_big(n, k)?) })
}

#[functions("math")]
pub(super) mod functions {
    /// The greatest common divisor.
    #[function]
    fn gcd(vm: &Vm, integers: &[Value]) -> PyResult {
        if let [a, b] = integers
            && let (Some(a), Some(b)) = (a.as_small_int(), b.as_small_int())
        {
            return Ok(small::gcd(a, b).into_value(vm));
        }
        integers.iter().try_for_each(|each| vm.ensure_copies(10, each))?;
        let fold = |divisor, each| receiver(vm, each).and_then(|each| paced(vm, |pace| pace.gcd(&divisor, &each)));
        Ok(vm.big(integers.iter().try_fold(IBig::ZERO, fold)?))
    }

    /// The least common multiple.
    #[function]
    fn lcm(vm: &Vm, integers: &[Value]) -> PyResult<IBig> {
        if let Some(multiple) = integers.iter().try_fold(1, |multiple, each| small::lcm(multiple, each.as_small_int()?))
        {
            return Ok(multiple.into());
        }
        integers.iter().try_for_each(|each| vm.ensure_copies(10, each))?;
        integers.iter().try_fold(IBig::ONE, |multiple, each| match receiver::<IBig>(vm, each)?.abs() {
            each if each.is_zero() => Ok(each),
            each => paced(vm, |pace| pace.mul(&pace.floor_div(&each, &pace.gcd(&multiple, &each)?)?, &multiple)),
        })
    }

    /// The greatest integer whose square is not above n.
    #[function]
    fn isqrt(vm: &Vm, n: &Value) -> PyResult {
        if let Some(root) = n.as_small_int().and_then(small::isqrt) {
            return Ok(vm.int(root));
        }
        let n = receiver(vm, n)?;
        let root =
            paced(vm, |pace| pace.isqrt(&n))?.ok_or_else(|| vm.value_error("isqrt() argument must be nonnegative"))?;
        Ok(vm.big(root))
    }

    /// The product of the integers from 1 to n.
    #[function]
    fn factorial(vm: &Vm, n: &Value) -> PyResult {
        if let Some(product) = n.as_small_int().and_then(|n| small::permutations(n, n)) {
            return Ok(vm.int(product));
        }
        let n = receiver(vm, n)?;
        if int::is_negative(&n) {
            return Err(vm.value_error("factorial() not defined for negative values"));
        }
        let count = factor_count(vm, &n, "factorial() argument should")?;
        Ok(vm.big(paced(vm, |pace| pace.permutations(&n, count))?))
    }

    /// The number of ways to pick k of n items, or all of them, when the order counts.
    #[function("n, k=None, /")]
    fn perm(vm: &Vm, n: &Value, k: Option<&Value>) -> PyResult {
        let Some(k) = k else { return factorial(vm, n) };
        dispatch(vm, [n, k], small::permutations, |n, k| {
            let count = factor_count(vm, &k, "k must")?;
            paced(vm, |pace| pace.permutations(&n, count))
        })
    }

    /// The number of ways to pick k of n items when the order does not count.
    #[function]
    fn comb(vm: &Vm, n: &Value, k: &Value) -> PyResult {
        dispatch(vm, [n, k], small::combinations, |n, k| {
            let count = factor_count(vm, &(&n - &k).min(k), "min(n - k, k) must")?;
            paced(vm, |pace| pace.combinations(&n, count))
        })
    }
}
