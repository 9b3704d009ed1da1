//! The machine types that `struct`, `array` and `memoryview` name by a letter.

use std::ffi::c_long;
use std::ops::RangeInclusive;

use crate::codec::ByteOrder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
    Complex,
    Bool,
    Char,
    /// `s`: bytes padded with zeros.
    Bytes,
    /// `p`: bytes after their length.
    Pascal,
    Padding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub code: u8,
    pub kind: Kind,
    pub size: u8,
    pub order: ByteOrder,
}

impl Scalar {
    /// With this machine's size and byte order.
    pub const fn native(code: u8) -> Option<Self> {
        let size = match code {
            b'l' | b'L' => size_of::<c_long>(),
            b'n' | b'N' | b'P' => size_of::<usize>(),
            _ => return Self::standard(code, ByteOrder::NATIVE),
        };
        let kind = if code.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
        Some(Self { code, kind, size: size as u8, order: ByteOrder::NATIVE })
    }

    pub const fn standard(code: u8, order: ByteOrder) -> Option<Self> {
        let integer = if code.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
        let (kind, size) = match code {
            b'b' | b'B' => (integer, 1),
            b'h' | b'H' => (integer, 2),
            b'i' | b'I' | b'l' | b'L' => (integer, 4),
            b'q' | b'Q' => (integer, 8),
            b'e' => (Kind::Float, 2),
            b'f' => (Kind::Float, 4),
            b'd' => (Kind::Float, 8),
            b'F' => (Kind::Complex, 8),
            b'D' => (Kind::Complex, 16),
            b'?' => (Kind::Bool, 1),
            b'c' => (Kind::Char, 1),
            b's' => (Kind::Bytes, 1),
            b'p' => (Kind::Pascal, 1),
            b'x' => (Kind::Padding, 1),
            _ => return None,
        };
        Some(Self { code, kind, size, order })
    }

    #[inline]
    pub fn size(self) -> usize {
        self.size.into()
    }

    /// The type of each half of a complex number, or else the type itself.
    pub fn part(self) -> Self {
        if self.kind == Kind::Complex { Self { kind: Kind::Float, size: self.size / 2, ..self } } else { self }
    }

    /// The values of an integer type.
    #[inline]
    pub fn range(self) -> RangeInclusive<i128> {
        let count = 1 << (8 * self.size);
        if self.kind == Kind::Signed { -(count / 2)..=count / 2 - 1 } else { 0..=count - 1 }
    }

    /// Reads the item at the start of `bytes`, as they are.
    #[inline]
    pub fn read_bits(self, bytes: &[u8]) -> u64 {
        fn widen<const N: usize>(bytes: &[u8]) -> u64 {
            let mut word = [0; 8];
            word[..N].copy_from_slice(&bytes[..N]);
            u64::from_le_bytes(word)
        }
        self.reorder(match self.size {
            1 => widen::<1>(bytes),
            2 => widen::<2>(bytes),
            4 => widen::<4>(bytes),
            _ => widen::<8>(bytes),
        })
    }

    #[inline]
    pub fn write_bits(self, bytes: &mut [u8], bits: u64) {
        let word = self.bytes_of(bits);
        match self.size {
            1 => bytes[0] = word[0],
            2 => bytes[..2].copy_from_slice(&word[..2]),
            4 => bytes[..4].copy_from_slice(&word[..4]),
            _ => bytes[..8].copy_from_slice(&word),
        }
    }

    /// What `write_bits` writes, at the start of a word.
    #[inline]
    pub fn bytes_of(self, bits: u64) -> [u8; 8] {
        self.reorder(bits).to_le_bytes()
    }

    #[inline]
    fn unused_bits(self) -> u8 {
        64 - 8 * self.size
    }

    #[inline]
    fn reorder(self, bits: u64) -> u64 {
        if self.order == ByteOrder::Little { bits } else { bits.swap_bytes() >> self.unused_bits() }
    }

    #[inline]
    pub fn read_signed(self, bytes: &[u8]) -> i64 {
        ((self.read_bits(bytes) << self.unused_bits()) as i64) >> self.unused_bits()
    }

    #[inline]
    pub fn read_float(self, bytes: &[u8]) -> f64 {
        let bits = self.read_bits(bytes);
        match self.size {
            8 => f64::from_bits(bits),
            4 if !f32::from_bits(bits as u32).is_nan() => f32::from_bits(bits as u32).into(),
            4 => SINGLE.widen(bits),
            _ => HALF.widen(bits),
        }
    }

    /// The bits of the nearest value of a float type, and whether a finite value became infinite.
    #[inline]
    pub fn float_bits(self, value: f64) -> (u64, bool) {
        match self.size {
            8 => (value.to_bits(), false),
            4 if (value as f32).is_finite() => ((value as f32).to_bits().into(), false),
            4 => SINGLE.narrow(value),
            _ => HALF.narrow(value),
        }
    }
}

/// A narrow IEEE 754 format, converted by hand so that a signalling NaN stays one.
struct Narrow {
    exponent_bits: u32,
    fraction_bits: u32,
}

const HALF: Narrow = Narrow { exponent_bits: 5, fraction_bits: 10 };
const SINGLE: Narrow = Narrow { exponent_bits: 8, fraction_bits: 23 };

impl Narrow {
    fn infinity(&self) -> u64 {
        ((1 << self.exponent_bits) - 1) << self.fraction_bits
    }

    fn sign_position(&self) -> u32 {
        self.exponent_bits + self.fraction_bits
    }

    /// The power of two of the smallest subnormal.
    fn min_exponent(&self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits as i32
    }

    fn widen(&self, bits: u64) -> f64 {
        let (sign, bits) = (bits >> self.sign_position(), bits & ((1 << self.sign_position()) - 1));
        let magnitude = match bits.checked_sub(self.infinity()) {
            Some(payload) => f64::INFINITY.to_bits() | payload << (52 - self.fraction_bits),
            None => {
                let scale = (bits >> self.fraction_bits).saturating_sub(1);
                let mantissa = (bits - (scale << self.fraction_bits)) as f64;
                (mantissa * 2_f64.powi(self.min_exponent() + scale as i32)).to_bits()
            }
        };
        f64::from_bits(sign << 63 | magnitude)
    }

    fn narrow(&self, value: f64) -> (u64, bool) {
        let bits = value.abs().to_bits();
        let magnitude = if value.is_nan() {
            let payload = (bits - f64::INFINITY.to_bits()) >> (52 - self.fraction_bits);
            self.infinity() | if payload == 0 { 1 << (self.fraction_bits - 1) } else { payload }
        } else if value.is_infinite() {
            self.infinity()
        } else {
            let last = ((bits >> 52) as i32 - 1023 - self.fraction_bits as i32).max(self.min_exponent());
            let mantissa = (value.abs() * 2_f64.powi(-last)).round_ties_even() as u64;
            ((((last - self.min_exponent()) as u64) << self.fraction_bits) + mantissa).min(self.infinity())
        };
        let sign = u64::from(value.is_sign_negative()) << self.sign_position();
        (sign | magnitude, value.is_finite() && magnitude == self.infinity())
    }
}
