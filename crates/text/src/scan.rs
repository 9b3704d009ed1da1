//! Finding a byte a word at a time. For one that is near, this beats setting up a vector search.

const ONES: u64 = u64::from_le_bytes([1; 8]);
const HIGH_BITS: u64 = ONES << 7;
/// How far to look before handing over to `memchr`.
const NEAR: usize = 32;

/// The offset of the first `wanted` byte, or the length. `mark` sets the high bit of the first such byte in a word,
/// and of none before it.
#[inline(always)]
fn scan(bytes: &[u8], mark: impl Fn(u64) -> u64, wanted: impl Fn(u8) -> bool) -> usize {
    let (words, tail) = bytes.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        let marks = mark(u64::from_le_bytes(word)) & HIGH_BITS;
        if marks != 0 {
            return 8 * index + marks.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + tail.iter().position(|&byte| wanted(byte)).unwrap_or(tail.len())
}

#[inline(always)]
pub fn find_byte(bytes: &[u8], byte: u8) -> Option<usize> {
    let (near, far) = bytes.split_at(bytes.len().min(NEAR));
    let mark = |word| {
        let difference: u64 = word ^ (ONES * u64::from(byte));
        difference.wrapping_sub(ONES) & !difference
    };
    match scan(near, mark, |each| each == byte) {
        at if at < near.len() => Some(at),
        _ if far.is_empty() => None,
        _ => memchr::memchr(byte, far).map(|at| NEAR + at),
    }
}

/// How many bytes at the start are ASCII, and at least `least`.
#[inline(always)]
pub fn ascii_run(bytes: &[u8], least: u8) -> usize {
    scan(bytes, |word| word | word.wrapping_sub(ONES * u64::from(least)), |byte| byte < least || !byte.is_ascii())
}
