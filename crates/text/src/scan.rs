//! Looking at bytes a word at a time. For short text, this beats setting up a vector loop.

const ONES: u64 = u64::from_le_bytes([1; 8]);
const HIGH_BITS: u64 = ONES << 7;
/// How far to look before handing over to `memchr`.
const NEAR: usize = 32;

/// Up to eight bytes from the start, the first lowest, and zeros after them.
#[inline(always)]
pub fn leading_word(bytes: &[u8]) -> u64 {
    let placed = |at: usize| u64::from(bytes[at]) << (8 * at);
    match (bytes.first_chunk(), bytes.first_chunk().zip(bytes.last_chunk())) {
        (Some(&word), _) => u64::from_le_bytes(word),
        (_, Some((&first, &last))) => {
            u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (bytes.len() - 4))
        }
        _ if bytes.is_empty() => 0,
        _ => placed(0) | placed(bytes.len() / 2) | placed(bytes.len() - 1),
    }
}

/// Compares short slices without calling `memcmp`.
#[inline(always)]
pub fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len()
        && match left.len() {
            ..=8 => leading_word(left) == leading_word(right),
            9..=16 => (left.first_chunk::<8>() == right.first_chunk()) & (left.last_chunk::<8>() == right.last_chunk()),
            _ => left == right,
        }
}

/// Eight bytes that are tested at once. A test sets the high bit of each byte that passes, and of none before the first.
#[derive(Clone, Copy)]
pub struct Lanes(u64);

impl Lanes {
    /// The first eight bytes, with zeros in place of any that are missing.
    #[inline(always)]
    pub fn of(bytes: &[u8]) -> Self {
        Self(leading_word(bytes))
    }

    /// For a limit of at most 128.
    #[inline(always)]
    pub fn below(self, limit: u8) -> u64 {
        self.0.wrapping_sub(ONES * u64::from(limit)) & !self.0
    }

    /// For a limit below 128.
    #[inline(always)]
    pub fn above(self, limit: u8) -> u64 {
        self.0 | self.0.wrapping_add(ONES * u64::from(0x7f - limit))
    }

    #[inline(always)]
    pub fn equal(self, byte: u8) -> u64 {
        Self(self.0 ^ (ONES * u64::from(byte))).below(1)
    }

    #[inline(always)]
    pub fn masked(self, mask: u8) -> Self {
        Self(self.0 & (ONES * u64::from(mask)))
    }
}

/// The lanes that a test has marked, from the first.
#[inline(always)]
pub fn marked(marks: u64) -> impl Iterator<Item = usize> {
    let nonzero = |marks: u64| Some(marks).filter(|&marks| marks != 0);
    std::iter::successors(nonzero(marks & HIGH_BITS), move |marks| nonzero(marks & (marks - 1)))
        .map(|marks| marks.trailing_zeros() as usize / 8)
}

/// The offset of the first byte that passes a test, or the length.
#[inline(always)]
pub fn scan(bytes: &[u8], test: impl Fn(Lanes) -> u64) -> usize {
    let (words, tail) = bytes.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        let marks = test(Lanes(u64::from_le_bytes(word))) & HIGH_BITS;
        if marks != 0 {
            return 8 * index + marks.trailing_zeros() as usize / 8;
        }
    }
    let marks = test(Lanes(leading_word(tail))) & HIGH_BITS;
    8 * words.len() + tail.len().min(marks.trailing_zeros() as usize / 8)
}

/// Gives `visit` the offset of each byte that passes a test, and of some others, for as long as it says to go on.
/// No step waits for the one before it, so this is for bytes that come close together.
#[inline(always)]
pub fn scan_each(bytes: &[u8], test: impl Fn(Lanes) -> u64, mut visit: impl FnMut(usize) -> bool) {
    let mut base = 0;
    while base < bytes.len() {
        for offset in marked(test(Lanes::of(&bytes[base..]))).map(|lane| base + lane) {
            if offset >= bytes.len() || !visit(offset) {
                return;
            }
        }
        base += 8;
    }
}

#[inline(always)]
pub fn find_byte(bytes: &[u8], byte: u8) -> Option<usize> {
    let (near, far) = bytes.split_at(bytes.len().min(NEAR));
    match scan(near, |lanes| lanes.equal(byte)) {
        at if at < near.len() => Some(at),
        _ if far.is_empty() => None,
        _ => memchr::memchr(byte, far).map(|at| NEAR + at),
    }
}

/// Short text takes a load or two, where the standard library would take a branch for each byte.
#[inline(always)]
pub fn is_ascii(bytes: &[u8]) -> bool {
    let all = match bytes.last_chunk() {
        _ if bytes.len() > 4 * NEAR => return bytes.is_ascii(),
        Some(&last) => {
            bytes.as_chunks().0.iter().fold(u64::from_ne_bytes(last), |all, &word| all | u64::from_ne_bytes(word))
        }
        None => leading_word(bytes),
    };
    all & HIGH_BITS == 0
}

/// Whether it is all printable ASCII, with no quote, backslash, ampersand or angle bracket.
#[inline]
pub fn is_tame(bytes: &[u8]) -> bool {
    // Each of these masks makes two characters alike: `&` and `'`, then `<` and `>`.
    let in_markup = |lanes: Lanes| lanes.masked(!1).equal(b'&') | lanes.masked(!2).equal(b'<');
    let in_strings = |lanes: Lanes| lanes.below(b' ') | lanes.above(b'~') | lanes.equal(b'"') | lanes.equal(b'\\');
    scan(bytes, |lanes| in_markup(lanes) | in_strings(lanes)) == bytes.len()
}

/// A one in each byte that continues a code point.
#[inline(always)]
fn continuations(word: u64) -> u64 {
    word >> 7 & !(word >> 6) & ONES
}

/// Where the code point at `index` starts in WTF-8, or the length if there is none.
#[inline]
pub fn offset_of_code_point(bytes: &[u8], mut index: usize) -> usize {
    for offset in (0..bytes.len()).step_by(8) {
        // Each byte holds the number of starts up to it.
        let totals = (continuations(leading_word(&bytes[offset..])) ^ ONES).wrapping_mul(ONES);
        match index.checked_sub((totals >> 56) as usize) {
            Some(later) => index = later,
            None => {
                return bytes
                    .len()
                    .min(offset + (Lanes(totals).above(index as u8) & HIGH_BITS).trailing_zeros() as usize / 8);
            }
        }
    }
    bytes.len()
}

/// Where the first surrogate starts in WTF-8.
#[inline]
pub fn find_surrogate(bytes: &[u8]) -> Option<usize> {
    let first = find_byte(bytes, 0xed)?;
    memchr::memchr_iter(0xed, &bytes[first..]).map(|at| first + at).find(|&at| bytes[at + 1] >= 0xa0)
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
    let in_word = |word| (continuations(word).wrapping_mul(ONES) >> 56) as u8;
    let in_blocks = blocks.iter().map(|block| block.iter().map(continues).sum::<u8>());
    in_blocks.map(usize::from).sum::<usize>()
        + usize::from(
            words.iter().map(|&word| in_word(u64::from_ne_bytes(word))).sum::<u8>() + in_word(leading_word(rest)),
        )
}

/// The most bytes that `mirror_characters` takes at once.
pub const STRETCH: usize = 64;

/// A stretch of some WTF-8 with each character's bytes in reverse order. It may begin and end inside characters.
pub fn mirror_characters(text: &[u8], stretch: std::ops::Range<usize>) -> [u8; STRETCH] {
    let (mut padded, mut mirrored) = ([0; STRETCH + 6], [0; STRETCH]);
    let (before, end) = (stretch.start.min(3), text.len().min(stretch.end + 3));
    padded[3 - before..][..end - stretch.start + before].copy_from_slice(&text[stretch.start - before..end]);
    // Each byte is one of its neighbours. Choosing by masks lets the loop run on vectors.
    for index in 0..STRETCH {
        let near = |at: usize| padded[index + at];
        let mask = |holds: bool| u8::from(holds).wrapping_neg();
        let continues = |at: usize| mask((near(at) as i8) < -0x40);
        let minus_run = |a: u8, b: u8, c: u8| a.wrapping_add(a & b).wrapping_add(a & b & c);
        let source = minus_run(continues(3), continues(2), continues(1))
            .wrapping_sub(minus_run(continues(4), continues(5), continues(6)))
            .wrapping_add(3);
        let pick = |at: u8| near(at.into()) & mask(source == at);
        mirrored[index] = pick(0) | pick(1) | pick(2) | pick(3) | pick(4) | pick(5) | pick(6);
    }
    mirrored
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
