//! Laws that tie the operations to each other and to the hardware, on seeded operands.

use keelback_numeric::twister::Twister;
use keelback_numeric::{Error, IBig, float, hash, int, small};

/// Integers of many lengths, with plenty at or beside a power of two.
fn operands() -> Vec<IBig> {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut word = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        IBig::from(state)
    };
    let mut values = Vec::new();
    for bits in [0, 1, 52, 53, 61, 63, 64, 127, 128, 200, 201, 1000] {
        let power = IBig::ONE << bits;
        let random = (0..16).fold(IBig::ZERO, |high, _| (high << 64) + word()) % &power;
        for value in [&power - 1, &power + 1, &power * 3, random, power] {
            values.extend([-&value, value]);
        }
    }
    values
}

#[test]
fn division_floors() {
    let operands = operands();
    for (a, b) in operands.iter().flat_map(|a| operands.iter().filter(|b| !b.is_zero()).map(move |b| (a, b))) {
        let (quotient, remainder) = (int::floor_div(a, b).unwrap(), int::modulo(a, b).unwrap());
        assert_eq!(&quotient * b + &remainder, *a);
        assert!((IBig::ZERO..b.clone()).contains(&remainder) || (b + 1..IBig::ONE).contains(&remainder));
        if let (Ok(x), Ok(y)) = (i64::try_from(a), i64::try_from(b)) {
            assert!(small::div_mod(x, y).is_none_or(|(q, r)| (q.into(), r.into()) == (quotient, remainder)));
            assert!(small::true_div(x, y).is_none_or(|ratio| int::true_div(a, b) == Ok(ratio)));
        }
    }
}

#[test]
fn floats_round_as_the_decimal_parser_does() {
    for value in operands() {
        assert_eq!(int::to_float(&value), Ok(value.to_string().parse().unwrap()));
        let tiny = int::true_div(&value, &IBig::from(10).pow(340));
        assert_eq!(tiny, Ok(format!("{value}e-340").parse().unwrap()));
    }
}

#[test]
fn equal_numbers_hash_alike() {
    for value in operands() {
        let float = int::to_float(&value).unwrap();
        assert_eq!(hash::float(float), Some(hash::big(&int::from_float(float).unwrap())));
        assert!(i64::try_from(&value).ok().is_none_or(|word| hash::int(word) == hash::big(&value)));
    }
    assert_eq!((hash::int(-1), hash::float(0.5)), (-2, Some(1 << 60)));
}

#[test]
fn text_and_bytes_round_trip() {
    for value in operands() {
        assert_eq!(int::parse(int::to_radix(&value, 16, "0x_").as_bytes(), 0, 1).as_ref(), Ok(&value));
        let mut bytes = [0; 130];
        int::write_bytes(&value, &mut bytes, int::Endian::Big, true).unwrap();
        assert_eq!(int::from_bytes(&bytes, int::Endian::Big, true), value);
    }
}

#[test]
fn rounding_sees_the_exact_value() {
    assert_eq!([2.675, 0.125, 0.375].map(|value| float::round(value, 2)), [Ok(2.67), Ok(0.12), Ok(0.38)]);
    assert_eq!(float::round(f64::MAX, -308), Err(Error::RoundedTooLarge));
}

#[test]
fn huge_results_are_refused() {
    let reserve = |bytes| bytes < 1 << 30;
    let (two, huge) = (IBig::from(2), IBig::from(1u64 << 60));
    assert_eq!(int::shl(&two, &huge, &reserve), Err(Error::OutOfMemory));
    assert_eq!(int::pow(&two, &huge, &reserve), Err(Error::OutOfMemory));
    assert_eq!(int::pow(&IBig::NEG_ONE, &(&huge * &huge), &reserve), Ok(IBig::ONE));
}

#[test]
fn combinations_follow_pascals_rule() {
    let choose = |n: u64, k| int::combinations(&n.into(), k, &|_| true).unwrap();
    for (n, k) in (2..150).flat_map(|n| (1..n).map(move |k| (n, k))) {
        assert_eq!(choose(n, k), choose(n - 1, k - 1) + choose(n - 1, k));
    }
}

#[test]
fn the_twister_gives_pythons_sequence() {
    let mut twister = Twister::new(&[1, 2]);
    let thousandth = std::iter::repeat_with(|| twister.next_float()).nth(999);
    assert_eq!(thousandth, Some(0.7613649696362964));
}
