//! Arithmetic in pieces gives what arithmetic in one go gives, and stops when told.

use keelback_numeric::int::{self, Pace};
use keelback_numeric::ops::Abs;
use keelback_numeric::{Error, IBig};

const PACE: Pace = Pace { check: &|| true, reserve: &|_| true, piece: 4096 };

fn numbers() -> Vec<IBig> {
    let odd = |exponent: usize| IBig::from(7).pow(exponent) + IBig::from(3).pow(exponent / 2 + 1) + 1;
    let sizes = [0, 30, 700, 1500, 3100, 9000].map(odd);
    let round = [(IBig::ONE << 9000) - 1, IBig::from(10).pow(3000), IBig::from(10).pow(1700) * 25];
    sizes.into_iter().chain(round).flat_map(|number| [-&number, number]).collect()
}

#[test]
fn operations_on_two_numbers_agree() {
    for a in &numbers() {
        for b in &numbers() {
            assert_eq!(PACE.mul(a, b), Ok(a * b));
            assert_eq!(PACE.div_mod(a, b), int::div_mod(a, b));
            assert_eq!(PACE.gcd(&(a * b), &(b * 91)), Ok(int::gcd(&(a * b), &(b * 91))));
            assert_eq!(PACE.gcd(a, b), Ok(int::gcd(a, b)));
            for exponent in [-1, 0, 5].map(IBig::from) {
                assert_eq!(PACE.pow_mod(a, &exponent, b), int::pow_mod(a, &exponent, b));
            }
        }
    }
}

#[test]
fn operations_on_one_number_agree() {
    for number in &numbers() {
        let text = number.to_string();
        assert_eq!(PACE.to_decimal(number, 0), Ok(Some(text.clone())));
        assert_eq!(PACE.to_decimal(number, 2620), Ok(int::to_decimal(number, 2620)));
        assert_eq!(PACE.parse(text.as_bytes(), 10, 0), Ok(Ok(number.clone())));
        assert_eq!(PACE.isqrt(number), Ok(int::isqrt(number)));
        assert_eq!(PACE.isqrt(&(number * number)), Ok(Some(number.abs())));
        assert_eq!(PACE.round(number, -1701), Ok(int::round(number, -1701)));
        assert_eq!(PACE.pow(number, &7.into()), Ok(number.pow(7)));
    }
    assert_eq!(PACE.combinations(&5000.into(), 1200), int::combinations(&5000.into(), 1200, &|_| true));
}

#[test]
fn a_long_operation_stops() {
    let stopped = Pace { check: &|| false, ..PACE };
    assert_eq!(stopped.pow(&3.into(), &(1 << 30).into()), Err(Error::Stopped));
    assert_eq!(stopped.parse(&[b'1'; 9000], 10, 0), Err(Error::Stopped));
}
