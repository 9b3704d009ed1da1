//! Reading WTF-8 sixteen bytes at a time, with a shuffle that the compiler would not find.

use std::arch::x86_64::*;

/// For each choice of eight 16-bit lanes, the shuffle that packs them at the front.
static PACKINGS: [[u8; 16]; 256] = {
    let (mut packings, mut cell) = ([[0; 16]; 256], 0);
    while cell < 256 * 8 {
        let (chosen, lane) = (cell / 8, cell % 8);
        let place = 2 * (chosen & ((1_usize << lane) - 1)).count_ones() as usize;
        (packings[chosen][place], packings[chosen][place + 1]) = (2 * lane as u8, 2 * lane as u8 + 1);
        cell += 1;
    }
    packings
};

/// Reads code points for as long as that is quick, and not past a surrogate or anything beyond U+FFFF. Tells how many it
/// read, and how many bytes they take.
#[inline]
pub(super) fn read_basic(text: &[u8], units: &mut [u16]) -> (usize, usize) {
    if !(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt")) {
        return (0, 0);
    }
    // SAFETY: the processor has those features.
    unsafe { read_by_shuffling(text, units) }
}

#[target_feature(enable = "avx2,popcnt")]
fn read_by_shuffling(text: &[u8], units: &mut [u16]) -> (usize, usize) {
    let (mut count, mut size) = (0, 0);
    // SAFETY: it reads sixteen bytes, and there are that many.
    let load = |bytes: &[u8]| unsafe { _mm_loadu_si128(bytes[..16].as_ptr().cast()) };
    while let Some(bytes) = text[size..].first_chunk::<18>().filter(|_| count + 16 <= units.len()) {
        let (each, wide) = (_mm256_set1_epi16, |at: usize| _mm256_cvtepu8_epi16(load(&bytes[at..])));
        let (lead, bits) = (wide(0), |at| _mm256_and_si256(wide(at), each(0x3f)));
        // Each byte is read as if it began a character.
        let of_two = _mm256_or_si256(_mm256_slli_epi16(bits(0), 6), bits(1));
        let of_three = _mm256_or_si256(_mm256_slli_epi16(of_two, 6), bits(2));
        let of_several = _mm256_blendv_epi8(of_two, of_three, _mm256_cmpgt_epi16(lead, each(0xdf)));
        let read = _mm256_blendv_epi8(lead, of_several, _mm256_cmpgt_epi16(lead, each(0x7f)));
        let is_surrogate = _mm256_cmpeq_epi16(_mm256_srli_epi16(read, 11), each(0xd8 >> 3));
        if _mm256_movemask_epi8(_mm256_or_si256(is_surrogate, _mm256_cmpgt_epi16(lead, each(0xef)))) != 0 {
            break;
        }
        let starts = (_mm_movemask_epi8(_mm_cmpgt_epi8(load(bytes), _mm_set1_epi8(-0x41))) as u16).to_le_bytes();
        for (half, starts) in [_mm256_castsi256_si128(read), _mm256_extracti128_si256(read, 1)].into_iter().zip(starts)
        {
            let packed = _mm_shuffle_epi8(half, load(&PACKINGS[usize::from(starts)]));
            // SAFETY: the room is as long as a vector.
            unsafe { _mm_storeu_si128(units[count..count + 8].as_mut_ptr().cast(), packed) };
            count += starts.count_ones() as usize;
        }
        size += 16;
    }
    (count, size + text[size..].iter().take_while(|&&byte| (byte as i8) < -0x40).count())
}
