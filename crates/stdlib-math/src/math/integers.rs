//! The functions of `math` that take and give integers.

use keelback_builtins::numbers::can_allocate;
use keelback_core::native::receiver;
use keelback_core::prelude::*;
use keelback_numeric::int;
use keelback_numeric::ops::Abs;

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

#[functions("math")]
pub(super) mod functions {
    /// The greatest common divisor.
    #[function]
    fn gcd(vm: &Vm, integers: &[Value]) -> PyResult {
        if let [a, b] = integers
            && let (Some(a), Some(b)) = (a.as_small_int(), b.as_small_int())
        {
            return Ok(keelback_numeric::small::gcd(a, b).into_value(vm));
        }
        let fold = |divisor, each| Ok(int::gcd(&divisor, &receiver(vm, each)?));
        Ok(vm.big(integers.iter().try_fold(IBig::ZERO, fold)?))
    }

    /// The least common multiple.
    #[function]
    fn lcm(vm: &Vm, integers: &[Value]) -> PyResult<IBig> {
        integers.iter().try_fold(IBig::ONE, |multiple, each| match receiver::<IBig>(vm, each)?.abs() {
            each if each.is_zero() => Ok(each),
            each => int::mul(&(&each / int::gcd(&multiple, &each)), &multiple, &can_allocate).or_raise(vm),
        })
    }

    /// The greatest integer whose square is not above n.
    #[function]
    fn isqrt(vm: &Vm, n: IBig) -> PyResult<IBig> {
        int::isqrt(&n).ok_or_else(|| vm.value_error("isqrt() argument must be nonnegative"))
    }

    /// The product of the integers from 1 to n.
    #[function]
    fn factorial(vm: &Vm, n: IBig) -> PyResult<IBig> {
        if int::is_negative(&n) {
            return Err(vm.value_error("factorial() not defined for negative values"));
        }
        int::permutations(&n, factor_count(vm, &n, "factorial() argument should")?, &can_allocate).or_raise(vm)
    }

    /// The number of ways to pick k of n items, or all of them, when the order counts.
    #[function("n, k=None, /")]
    fn perm(vm: &Vm, n: IBig, k: Option<IBig>) -> PyResult<IBig> {
        let Some(k) = k else { return factorial(vm, n) };
        natural(vm, "n", &n)?;
        natural(vm, "k", &k)?;
        if k > n {
            return Ok(IBig::ZERO);
        }
        int::permutations(&n, factor_count(vm, &k, "k must")?, &can_allocate).or_raise(vm)
    }

    /// The number of ways to pick k of n items when the order does not count.
    #[function]
    fn comb(vm: &Vm, n: IBig, k: IBig) -> PyResult<IBig> {
        natural(vm, "n", &n)?;
        natural(vm, "k", &k)?;
        if k > n {
            return Ok(IBig::ZERO);
        }
        int::combinations(&n, factor_count(vm, &(&n - &k).min(k), "min(n - k, k) must")?, &can_allocate).or_raise(vm)
    }
}
