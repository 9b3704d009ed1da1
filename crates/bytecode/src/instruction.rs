//! Reading and writing the bytes of `co_code`.

use std::fmt;

use crate::Opcode;

/// One decoded instruction, with its `EXTENDED_ARG` prefixes folded into `arg`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Where the opcode itself is.
    pub offset: u32,
    /// Where its first prefix is: the place that jumps and the exception table name.
    pub start: u32,
    /// Where the next instruction starts, after this one's caches.
    pub next: u32,
    pub opcode: Opcode,
    pub arg: u32,
}

impl Instruction {
    /// The offset that a jump names. `None` for other instructions, and for a target that no offset can hold.
    ///
    /// `END_ASYNC_FOR` has no target here: its argument only tells monitoring tools which loop has ended.
    pub fn jump_target(&self) -> Option<u32> {
        match self.opcode {
            Opcode::EndAsyncFor => None,
            opcode if opcode.jumps_backward() => self.next.checked_sub(self.arg),
            opcode if opcode.has_jump() => self.next.checked_add(self.arg),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError {
    UnknownOpcode {
        offset: u32,
        number: u8,
    },
    /// The code ends inside the instruction that starts here.
    Truncated {
        offset: u32,
    },
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::UnknownOpcode { number, .. } => write!(f, "unknown opcode {number}"),
            Self::Truncated { offset } => {
                write!(f, "bytecode ends inside the instruction at {}", u64::from(offset) * 2)
            }
        }
    }
}

impl std::error::Error for DecodeError {}

/// The instructions of `code`, up to and including the first error.
pub fn decode(code: &[u8]) -> impl Iterator<Item = Result<Instruction, DecodeError>> {
    let mut position = Some(0);
    std::iter::from_fn(move || {
        let start = position.filter(|&start| (start as usize) * 2 < code.len())?;
        let instruction = decode_at(code, start);
        position = instruction.ok().map(|instruction| instruction.next);
        Some(instruction)
    })
}

#[inline(always)]
fn decode_at(code: &[u8], start: u32) -> Result<Instruction, DecodeError> {
    let (units, _) = code.as_chunks::<2>();
    let truncated = DecodeError::Truncated { offset: start };
    let mut arg = 0u32;
    for (offset, &[number, byte]) in (start..u32::MAX).zip(&units[start as usize..]) {
        let opcode = Opcode::from_number(number.into()).ok_or(DecodeError::UnknownOpcode { offset, number })?;
        arg = arg << 8 | u32::from(byte);
        if opcode != Opcode::ExtendedArg {
            let next = offset.checked_add(1 + opcode.cache_entries()).filter(|&next| next as usize <= units.len());
            return Ok(Instruction { offset, start, next: next.ok_or(truncated)?, opcode, arg });
        }
    }
    Err(truncated)
}

fn prefix_count(arg: u32) -> u32 {
    arg.checked_ilog2().unwrap_or(0) / 8
}

/// How many code units [`encode`] writes.
pub fn encoded_len(opcode: Opcode, arg: u32) -> u32 {
    prefix_count(arg) + 1 + opcode.cache_entries()
}

/// Appends an instruction with its prefixes and its empty caches.
pub fn encode(code: &mut Vec<u8>, opcode: Opcode, arg: u32) {
    debug_assert!(!opcode.is_pseudo());
    for prefix in (1..=prefix_count(arg)).rev() {
        code.extend([Opcode::ExtendedArg as u8, (arg >> (8 * prefix)) as u8]);
    }
    code.extend([opcode as u8, arg as u8]);
    code.resize(code.len() + 2 * opcode.cache_entries() as usize, 0);
}
