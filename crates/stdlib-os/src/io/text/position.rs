//! Positions in a text stream.
//!
//! A place in text is more than an offset in bytes: the decoder has a state there, and one byte may stand for several
//! characters. So `tell` gives a cookie that names a byte at which the decoder held nothing back, and says how to
//! decode from there to the place. For simple encodings all of that is zero, and the cookie is the plain offset.

use keelback_core::prelude::*;

use super::TextIoWrapper;
use super::codec::Codec;
use crate::io::unsupported;

#[derive(Default)]
struct Cookie {
    start: i64,
    flags: i32,
    bytes_to_feed: u32,
    chars_to_skip: u32,
    needs_eof: bool,
}

impl Cookie {
    fn pack(&self) -> IBig {
        let high = u128::from(self.flags as u32)
            | u128::from(self.bytes_to_feed) << 32
            | u128::from(self.chars_to_skip) << 64
            | u128::from(self.needs_eof) << 96;
        IBig::from(high) << 64 | IBig::from(self.start as u64)
    }

    fn unpack(number: IBig) -> Option<Self> {
        let high = u128::try_from(&number >> 64).ok().filter(|high| high >> 104 == 0)?;
        Some(Self {
            start: u64::try_from(number & IBig::from(u64::MAX)).ok()? as i64,
            flags: high as i32,
            bytes_to_feed: (high >> 32) as u32,
            chars_to_skip: (high >> 64) as u32,
            needs_eof: high >> 96 != 0,
        })
    }

    fn is_start_of_stream(&self) -> bool {
        self.start == 0 && self.flags == 0
    }

    fn restore_decoder(&self, vm: &Vm, codec: &Codec) -> PyResult<()> {
        if self.is_start_of_stream() {
            codec.reset_decoder(vm)
        } else {
            codec.set_decoder_state(vm, (Vec::new(), self.flags))
        }
    }

    /// Moves the cookie, which stands where `input` starts, on by `count` characters.
    fn advance(&mut self, vm: &Vm, codec: &Codec, input: &[u8], mut count: usize, guess: usize) -> PyResult<()> {
        // Look back from the guess for a clean point at or before the place. The first try nearly always hits it.
        let (mut skipped, mut step) = (guess.min(input.len()), 1);
        loop {
            self.restore_decoder(vm, codec)?;
            if skipped == 0 {
                break;
            }
            let decoded = codec.decode(vm, &input[..skipped], false)?.len();
            if decoded > count {
                (skipped, step) = (skipped.saturating_sub(step), step * 2);
                continue;
            }
            let (held, flags) = codec.decoder_state(vm)?;
            if held.is_empty() {
                (self.flags, count) = (flags, count - decoded);
                break;
            }
            (skipped, step) = (skipped.saturating_sub(held.len()), 1);
        }
        self.start += skipped as i64;
        // Then go on a byte at a time, and note each clean point.
        let (mut rest, mut decoded) = (input[skipped..].chunks(1), 0);
        while decoded < count {
            let Some(byte) = rest.next() else {
                self.needs_eof = true;
                if decoded + codec.decode(vm, &[], true)?.len() < count {
                    return Err(vm.raise::<exc::OSError>("can't reconstruct logical file position"));
                }
                break;
            };
            decoded += codec.decode(vm, byte, false)?.len();
            self.bytes_to_feed += 1;
            let (held, flags) = codec.decoder_state(vm)?;
            if held.is_empty() && decoded <= count {
                self.start += i64::from(std::mem::take(&mut self.bytes_to_feed));
                (self.flags, count, decoded) = (flags, count - decoded, 0);
            }
        }
        self.chars_to_skip = count as u32;
        Ok(())
    }
}

fn require_seekable(vm: &Vm, this: &Ref<TextIoWrapper>) -> PyResult<Ref<Codec>> {
    let codec = TextIoWrapper::check_open(vm, this)?;
    if this.is_seekable.get() { Ok(codec) } else { unsupported(vm, "underlying stream is not seekable") }
}

#[methods(TextIoWrapper)]
pub mod positions {
    /// Return the current position, as a number that only `seek` understands.
    #[method]
    fn tell(vm: &Vm, this: &Ref<TextIoWrapper>) -> PyResult {
        let codec = require_seekable(vm, this)?;
        if !this.is_telling.get() {
            return Err(vm.raise::<exc::OSError>("telling position disabled by 'next()' call"));
        }
        this.hand_over(vm)?;
        vm.call_method(this.as_value(), name!(vm, "flush"), &[])?;
        let end = this.ask(vm, name!(vm, "tell"), &[])?;
        let Some((input, flags)) = this.snapshot.borrow().clone() else { return Ok(end) };
        let mut cookie =
            Cookie { start: vm.to_i64(&end, "long")?.saturating_sub(input.len() as i64), flags, ..Cookie::default() };
        if let Some(decoded) = this.decoded.get().filter(|_| this.consumed.get() > 0) {
            let count = decoded.index_of_offset(this.consumed.get());
            // The decoded text is UTF-8 like most files, and otherwise its share of the input is the best guess.
            let guess = (input.len() as u128 * this.consumed.get() as u128).div_ceil(decoded.as_bytes().len() as u128);
            let saved = codec.decoder_state(vm)?;
            let advanced = cookie.advance(vm, &codec, &input, count, guess as usize);
            crate::io::finally(vm, advanced, || codec.set_decoder_state(vm, saved))?;
        }
        Ok(vm.big(cookie.pack()))
    }

    /// Go to a position that `tell` gave, or with a `cookie` of 0 to the start (0) or the end (2). Return the position.
    #[method("cookie, whence=0, /")]
    fn seek(vm: &Vm, this: &Ref<TextIoWrapper>, mut cookie: Value, whence: i32) -> PyResult {
        let (codec, zero) = (require_seekable(vm, this)?, Value::small(0));
        match whence {
            0 => {}
            1 if !vm.equal(&cookie, &zero)? => return unsupported(vm, "can't do nonzero cur-relative seeks"),
            2 if !vm.equal(&cookie, &zero)? => return unsupported(vm, "can't do nonzero end-relative seeks"),
            1 => cookie = vm.call_method(this.as_value(), name!(vm, "tell"), &[])?,
            2 => return seek_end(vm, this, &codec),
            _ => return Err(vm.value_error(format!("invalid whence ({whence}, should be 0, 1 or 2)"))),
        }
        if vm.compare_bool(CompareOp::Lt, &cookie, &zero)? {
            return Err(vm.value_error(format!("negative seek position {}", vm.repr(&cookie)?)));
        }
        vm.call_method(this.as_value(), name!(vm, "flush"), &[])?;
        let number = vm.call(vm.class::<Int>().as_value(), std::slice::from_ref(&cookie))?;
        vm.ensure_copies(3, &number)?;
        let place = number.as_int().and_then(|number| Cookie::unpack(number.to_big()));
        let place = place.ok_or_else(|| vm.overflow_error("int too big to convert"))?;
        this.ask(vm, name!(vm, "seek"), &[vm.int(place.start)])?;
        this.forget_input();
        place.restore_decoder(vm, &codec)?;
        let mut input = Vec::new();
        if place.chars_to_skip > 0 {
            let data = this.ask(vm, name!(vm, "read"), &[place.bytes_to_feed.into_value(vm)])?;
            let got = vm.type_name(&data);
            let complain =
                || vm.type_error(format!("underlying read() should have returned a bytes object, not '{got}'"));
            input = data.downcast::<Bytes>().ok_or_else(complain)?.as_slice().to_vec();
            let decoded = codec.decode(vm, &input, place.needs_eof)?;
            if decoded.len() < place.chars_to_skip as usize {
                return Err(vm.raise::<exc::OSError>("can't restore logical file position"));
            }
            this.consumed.set(decoded.byte_offset(place.chars_to_skip as usize));
            this.decoded.set(Some(decoded));
        }
        this.snapshot.replace(Some((input, place.flags)));
        codec.restart_encoder(vm, place.is_start_of_stream())?;
        Ok(cookie)
    }

    fn seek_end(vm: &Vm, this: &Ref<TextIoWrapper>, codec: &Codec) -> PyResult {
        vm.call_method(this.as_value(), name!(vm, "flush"), &[])?;
        this.forget_input();
        codec.reset_decoder(vm)?;
        let end = this.ask(vm, name!(vm, "seek"), &[Value::small(0), Value::small(libc::SEEK_END)])?;
        codec.restart_encoder(vm, vm.equal(&end, &Value::small(0))?)?;
        Ok(end)
    }

    /// Cut the stream to `pos` bytes, or at the binary stream's position. Return the new size.
    #[method("pos=None, /")]
    fn truncate(vm: &Vm, this: &Ref<TextIoWrapper>, pos: Value) -> PyResult {
        this.buffer(vm)?;
        vm.call_method(this.as_value(), name!(vm, "flush"), &[])?;
        this.ask(vm, name!(vm, "truncate"), &[pos])
    }
}
