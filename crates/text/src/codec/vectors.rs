//! Reading WTF-8 eight bytes at a time, with a shuffle that the compiler would not find.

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
    if !(is_x86_feature_detected!("avx") && is_x86_feature_detected!("popcnt")) {
        return (0, 0);
    }
    // SAFETY: the processor has those features.
    unsafe { read_by_shuffling(text, units) }
}

#[target_feature(enable = "avx,popcnt")]
fn read_by_shuffling(text: &[u8], units: &mut [u16]) -> (usize, usize) {
    let (mut count, mut size) = (0, 0);
    while let Some((bytes, room)) = text[size..].first_chunk::<16>().zip(units[count..].first_chunk_mut::<8>()) {
        // SAFETY: there are that many bytes.
        let bytes = unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) };
        let (each, bits) = (_mm_set1_epi16, |bytes| _mm_and_si128(_mm_cvtepu8_epi16(bytes), _mm_set1_epi16(0x3f)));
        // Each byte is read as if it began a character.
        let lead = _mm_cvtepu8_epi16(bytes);
        let of_two = _mm_or_si128(_mm_slli_epi16(bits(bytes), 6), bits(_mm_srli_si128(bytes, 1)));
        let of_three = _mm_or_si128(_mm_slli_epi16(of_two, 6), bits(_mm_srli_si128(bytes, 2)));
        let of_several = _mm_blendv_epi8(of_two, of_three, _mm_cmpgt_epi16(lead, each(0xdf)));
        let read = _mm_blendv_epi8(lead, of_several, _mm_cmpgt_epi16(lead, each(0x7f)));
        let is_surrogate = _mm_cmpeq_epi16(_mm_srli_epi16(read, 11), each(0xd8 >> 3));
        if _mm_movemask_epi8(_mm_or_si128(is_surrogate, _mm_cmpgt_epi16(lead, each(0xef)))) != 0 {
            break;
        }
        let starts = _mm_movemask_epi8(_mm_cmpgt_epi8(bytes, _mm_set1_epi8(-0x41))) as u8;
        // SAFETY: the packing and the room are each as long as a vector.
        unsafe {
            let packing = _mm_loadu_si128(PACKINGS[usize::from(starts)].as_ptr().cast());
            _mm_storeu_si128(room.as_mut_ptr().cast(), _mm_shuffle_epi8(read, packing));
        }
        (count, size) = (count + starts.count_ones() as usize, size + 8);
    }
    (count, size + text[size..].iter().take_while(|&&byte| (byte as i8) < -0x40).count())
}
