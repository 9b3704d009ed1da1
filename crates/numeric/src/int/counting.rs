//! Permutations and combinations. Operands are not negative, and `k` is at most `n`.

use super::{Reserve, bit_length, reserve_product};
use crate::{IBig, Result};

/// `n! / (n - k)!`
pub fn permutations(n: &IBig, k: u64, reserve: Reserve<'_>) -> Result<IBig> {
    reserve_product(bit_length(n).saturating_mul(k as usize), reserve)?;
    Ok(falling_product(n, k))
}

/// `n! / (k! * (n - k)!)`, which is quickest for the smaller of the two equivalent values of `k`.
pub fn combinations(n: &IBig, k: u64, reserve: Reserve<'_>) -> Result<IBig> {
    // Each partial result is itself a binomial coefficient, so the divisions are exact.
    let small = |n: u64| (0..k).try_fold(1u64, |ways, i| Some(ways.checked_mul(n - i)? / (i + 1)));
    match u64::try_from(n).ok().and_then(small) {
        Some(ways) => Ok(ways.into()),
        None => Ok(permutations(n, k, reserve)? / falling_product(&k.into(), k)),
    }
}

/// Multiplies halves of like size, which is what makes fast multiplication pay.
fn falling_product(n: &IBig, k: u64) -> IBig {
    match u64::try_from(n) {
        Ok(word) if (bit_length(n) as u64).saturating_mul(k) <= 128 => {
            (0..k).map(|i| u128::from(word - i)).product::<u128>().into()
        }
        _ if k == 0 => IBig::ONE,
        _ if k == 1 => n.clone(),
        _ => falling_product(n, k / 2) * falling_product(&(n - k / 2), k - k / 2),
    }
}
