//! Looking at bytes a word at a time. For short text, this beats setting up a vector loop.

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

/// Short text takes two overlapping loads, where the standard library would take a branch for each byte.
#[inline(always)]
pub fn is_ascii(bytes: &[u8]) -> bool {
    let all = match (bytes.first_chunk().zip(bytes.last_chunk()), bytes.last_chunk()) {
        _ if bytes.len() > 4 * NEAR => return bytes.is_ascii(),
        (_, Some(&last)) => {
            bytes.as_chunks().0.iter().fold(u64::from_ne_bytes(last), |all, &word| all | u64::from_ne_bytes(word))
        }
        (Some((&first, &last)), _) => u64::from(u32::from_ne_bytes(first) | u32::from_ne_bytes(last)),
        _ => bytes.iter().fold(0, |all, &byte| all | u64::from(byte)),
    };
    all & HIGH_BITS == 0
}

/// In WTF-8.
#[inline(always)]
pub fn count_code_points(bytes: &[u8]) -> usize {
    if is_ascii(bytes) { bytes.len() } else { bytes.len() - count_continuations(bytes) }
}

fn count_continuations(bytes: &[u8]) -> usize {
    let continues = |byte: &u8| u8::from((*byte as i8) < -0x40);
    // Summing in single bytes lets the loop use whole vectors.
    let (blocks, rest) = bytes.as_chunks::<128>();
    let (words, rest) = rest.as_chunks();
    let in_word = |&word| {
        let word = u64::from_ne_bytes(word);
        ((word >> 7 & !(word >> 6) & ONES).wrapping_mul(ONES) >> 56) as u8
    };
    let in_blocks = blocks.iter().map(|block| block.iter().map(continues).sum::<u8>());
    in_blocks.map(usize::from).sum::<usize>()
        + usize::from(words.iter().map(in_word).sum::<u8>() + rest.iter().map(continues).sum::<u8>())
}

/// Several times as fast as the standard library on long text that is not ASCII.
#[inline]
pub fn as_utf8(bytes: &[u8]) -> Option<&str> {
    simdutf8::basic::from_utf8(bytes).ok()
}

/// How many bytes at the start are not `suspect`, where the first that is may be far away.
#[inline(always)]
pub fn run_without(bytes: &[u8], suspect: impl Fn(u8) -> bool) -> usize {
    let is_clear = |block: &&[u8; 16]| !block.iter().fold(false, |any, &byte| any | suspect(byte));
    let clear = 16 * bytes.as_chunks().0.iter().take_while(is_clear).count();
    clear + bytes[clear..].iter().take_while(|&&byte| !suspect(byte)).count()
}
