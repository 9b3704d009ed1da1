//! Text that is put together from many short pieces.

use crate::objects::room::copy_bytes;
use crate::{CodePoint, IntoValue, OrRaise, PyResult, Ref, Str, Value, Vm, Wtf8, Wtf8Buf, refusably};

/// It grows fallibly, and copies a short piece without a call.
#[derive(Default)]
pub struct TextBuilder(Vec<u8>);

impl TextBuilder {
    const LEAST_CAPACITY: usize = 128;

    #[inline(always)]
    pub fn push(&mut self, vm: &Vm, text: &(impl AsRef<Wtf8> + ?Sized)) -> PyResult<()> {
        self.push_all(vm, [text.as_ref()])
    }

    #[inline(always)]
    pub fn push_all<const N: usize>(&mut self, vm: &Vm, pieces: [&Wtf8; N]) -> PyResult<()> {
        let (mut len, more) = (self.0.len(), pieces.iter().map(|piece| piece.len()).sum());
        if self.0.capacity() - len < more {
            self.grow(vm, more)?;
        }
        let start = self.0.as_mut_ptr();
        // SAFETY: the vector has room for all the pieces, which cannot lie in it while it is borrowed mutably.
        unsafe {
            for piece in pieces {
                copy_bytes(piece.as_bytes(), start.add(len));
                len += piece.len();
            }
            self.0.set_len(len);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn push_code_point(&mut self, vm: &Vm, code_point: CodePoint) -> PyResult<()> {
        if self.0.capacity() - self.0.len() < 4 {
            self.grow(vm, 4)?;
        }
        let (bytes, size) = keelback_text::encode_unit(code_point.to_u32());
        let len = self.0.len() + size;
        self.0.extend_from_slice(&bytes);
        self.0.truncate(len);
        Ok(())
    }

    pub fn finish(self, vm: &Vm) -> Ref<Str> {
        // SAFETY: only whole pieces of WTF-8 were pushed.
        vm.str_from(unsafe { Wtf8Buf::from_bytes_unchecked(self.0) })
    }

    /// Pushes the low seven bits of each byte.
    #[inline(always)]
    pub fn push_ascii<const N: usize>(&mut self, vm: &Vm, bytes: [u8; N]) -> PyResult<()> {
        let bytes = bytes.map(|byte| byte & 0x7f);
        // SAFETY: seven bits are ASCII.
        self.push(vm, unsafe { Wtf8::from_bytes_unchecked(&bytes) })
    }

    #[inline(never)]
    fn grow(&mut self, vm: &Vm, more: usize) -> PyResult<()> {
        if self.0.capacity() == 0 && more <= Self::LEAST_CAPACITY {
            self.0 = Vec::with_capacity(Self::LEAST_CAPACITY);
            return Ok(());
        }
        refusably(|| self.0.try_reserve(more)).or_raise(vm)
    }
}

impl IntoValue for TextBuilder {
    #[inline]
    fn into_value(self, vm: &Vm) -> Value {
        self.finish(vm).into()
    }
}
