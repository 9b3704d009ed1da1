//! Matsumoto and Nishimura's MT19937, seeded and sampled as Python's `random` does. Its state is open, for `getstate`.

pub const WORDS: usize = 624;
const MIDDLE: usize = 397;

#[derive(Clone)]
pub struct Twister {
    pub state: [u32; WORDS],
    /// The next word to hand out. At [`WORDS`], the state is used up.
    pub index: usize,
}

impl Twister {
    /// Seeds from a key of at least one word.
    pub fn new(key: &[u32]) -> Self {
        let spread = |word: u32, factor: u32| (word ^ word >> 30).wrapping_mul(factor);
        let mut state = [19_650_218; WORDS];
        for i in 1..WORDS {
            state[i] = spread(state[i - 1], 1_812_433_253).wrapping_add(i as u32);
        }
        // Both passes go round words 1 and up, so the last word precedes word 1.
        let mut previous = state[0];
        let mut places = (1..WORDS).cycle();
        for ((offset, &word), i) in (0u32..).zip(key).cycle().take(key.len().max(WORDS)).zip(&mut places) {
            previous = (state[i] ^ spread(previous, 1_664_525)).wrapping_add(word).wrapping_add(offset);
            state[i] = previous;
        }
        for i in places.take(WORDS - 1) {
            previous = (state[i] ^ spread(previous, 1_566_083_941)).wrapping_sub(i as u32);
            state[i] = previous;
        }
        state[0] = 1 << 31;
        Self { state, index: WORDS }
    }

    #[inline]
    pub fn next_word(&mut self) -> u32 {
        if self.index >= WORDS {
            self.twist();
        }
        let mut word = self.state[self.index];
        self.index += 1;
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        word ^ word >> 18
    }

    /// From 1 to 32 bits.
    #[inline]
    pub fn next_bits(&mut self, count: u32) -> u32 {
        self.next_word() >> (u32::BITS - count)
    }

    /// From zero up to but not including one, with 53 random bits.
    #[inline]
    pub fn next_float(&mut self) -> f64 {
        let (high, low) = (self.next_bits(27), self.next_bits(26));
        (i64::from(high) << 26 | i64::from(low)) as f64 / (1u64 << 53) as f64
    }

    #[inline(never)]
    fn twist(&mut self) {
        let state = &mut self.state;
        let mut renew = |i: usize, next: usize, far: usize| {
            let joined = state[i] & 1 << 31 | state[next] & !(1 << 31);
            state[i] = state[far] ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df);
        };
        // Three stretches in which no index wraps, so that the loops vectorise.
        (0..WORDS - MIDDLE).for_each(|i| renew(i, i + 1, i + MIDDLE));
        (WORDS - MIDDLE..WORDS - 1).for_each(|i| renew(i, i + 1, i + MIDDLE - WORDS));
        renew(WORDS - 1, 0, MIDDLE - 1);
        self.index = 0;
    }
}
