//! `TextIOWrapper`: text over a buffered binary stream.
//!
//! Input is decoded a chunk at a time, and lines are cut from the chunk. Output is gathered up to a chunk's size
//! before the binary stream gets it.

mod codec;
mod methods;
mod position;

use std::cell::{Cell, RefCell};

use keelback_builtins::text::buffer::{Data, has_buffer};
use keelback_builtins::text::codecs::lookup_error;
use keelback_core::prelude::*;

use self::codec::{Codec, DecoderState};
use self::methods::text_io;
use self::position::positions;
use super::base::{TextIoBase, check_closed, closed_error};
use super::buffered::Buffered;
use super::newlines::Newline;
use super::{Finalizer, Size, Underlying, call_uninterrupted, direct, is_closed, layer, unsupported};
use crate::arguments::flag;
use crate::locale::locale_encoding;

const DEFAULT_CHUNK_SIZE: usize = 8192;

/// Text over a buffered binary stream.
///
/// `encoding`, `errors` and `newline` are as for `open`. With `line_buffering`, writing the end of a line flushes.
/// With `write_through`, every write reaches the binary stream at once.
#[class("_io.TextIOWrapper", base = TextIoBase, subclassable, methods = [text_io, positions, layer])]
#[derive(Default, Trace)]
pub struct TextIoWrapper {
    buffer: Underlying,
    codec: Field<Option<Ref<Codec>>>,
    chunk_size: Cell<usize>,
    line_buffering: Cell<bool>,
    write_through: Cell<bool>,
    is_seekable: Cell<bool>,
    has_read1: Cell<bool>,
    /// Iteration turns this off, to save keeping snapshots.
    is_telling: Cell<bool>,
    /// The last chunk, of which `consumed` bytes have been read.
    decoded: Field<Option<Ref<Str>>>,
    consumed: Cell<usize>,
    /// All the input behind `decoded`, and the decoder's flags before it.
    #[trace(skip)]
    snapshot: RefCell<Option<DecoderState>>,
    #[trace(skip)]
    pending: RefCell<Vec<u8>>,
    pub(super) finalizer: Finalizer,
}

pub struct Settings<'a> {
    pub encoding: Option<&'a str>,
    pub errors: Option<&'a str>,
    pub newline: Option<&'a str>,
    pub line_buffering: bool,
    pub write_through: bool,
}

pub fn warn_of_default_encoding(vm: &Vm, stack_level: usize) -> PyResult<()> {
    if flag(vm, name!(vm, "warn_default_encoding"))? {
        vm.warn::<exc::EncodingWarning>("'encoding' argument not specified", stack_level)?;
    }
    Ok(())
}

fn parse_newline(vm: &Vm, newline: Option<&str>) -> PyResult<Newline> {
    let illegal = || vm.value_error(format!("illegal newline value: {}", newline.unwrap_or_default()));
    Newline::parse(newline.map(str::as_bytes)).ok_or_else(illegal)
}

fn resolve_encoding(encoding: &str) -> String {
    if encoding == "locale" { locale_encoding() } else { encoding.into() }
}

fn push(vm: &Vm, text: &mut Wtf8Buf, more: &Wtf8) -> PyResult<()> {
    text.make_room(vm, more.len()).map(|()| text.push_wtf8(more))
}

impl TextIoWrapper {
    pub fn over(vm: &Vm, buffer: &Value, settings: Settings) -> PyResult<Ref<Self>> {
        let this = vm.alloc(Self::default());
        this.attach(vm, buffer, settings).map(|()| this)
    }

    fn attach(&self, vm: &Vm, buffer: &Value, settings: Settings) -> PyResult<()> {
        self.buffer.set(None);
        if settings.encoding.is_none() {
            warn_of_default_encoding(vm, 1)?;
        }
        if let Some(errors) = settings.errors.filter(|&errors| errors != "strict")
            && flag(vm, name!(vm, "dev_mode"))?
        {
            lookup_error(vm, errors)?;
        }
        let newline = parse_newline(vm, settings.newline)?;
        let encoding = match settings.encoding {
            None if flag(vm, name!(vm, "utf8_mode"))? => "utf-8",
            encoding => encoding.unwrap_or("locale"),
        };
        let codec = Codec::new(vm, buffer, &resolve_encoding(encoding), settings.errors.unwrap_or("strict"), newline)?;
        self.forget_input();
        self.pending.take();
        self.chunk_size.set(DEFAULT_CHUNK_SIZE);
        self.line_buffering.set(settings.line_buffering);
        self.write_through.set(settings.write_through);
        self.is_seekable.set(vm.is_true(&vm.call_method(buffer, name!(vm, "seekable"), &[])?)?);
        self.is_telling.set(self.is_seekable.get());
        self.has_read1.set(vm.find_attr(buffer, name!(vm, "read1"))?.is_some());
        self.adopt_codec(vm, buffer, codec)?;
        self.buffer.set(Some(buffer.clone()));
        Ok(())
    }

    fn adopt_codec(&self, vm: &Vm, buffer: &Value, codec: Ref<Codec>) -> PyResult<()> {
        self.codec.set(Some(codec.clone()));
        if self.is_seekable.get()
            && codec.has_stateful_encoder()
            && !vm.equal(&vm.call_method(buffer, name!(vm, "tell"), &[])?, &Value::small(0))?
        {
            codec.restart_encoder(vm, false)?;
        }
        Ok(())
    }

    #[inline]
    fn buffer(&self, vm: &Vm) -> PyResult {
        self.buffer.get(vm, "underlying buffer")
    }

    fn ask(&self, vm: &Vm, method: &Ref<Str>, arguments: &[Value]) -> PyResult {
        vm.call_method(&self.buffer(vm)?, method, arguments)
    }

    #[inline]
    fn codec(&self, vm: &Vm) -> PyResult<Ref<Codec>> {
        self.codec.get().ok_or_else(|| vm.value_error("I/O operation on uninitialized object"))
    }

    #[inline]
    fn check_open(vm: &Vm, this: &Ref<Self>) -> PyResult<Ref<Codec>> {
        let buffer = this.buffer(vm)?;
        if !this.as_value().is_exactly::<Self>() {
            check_closed(vm, this.as_value())?;
        } else if is_closed(vm, &buffer)? {
            return Err(closed_error(vm));
        }
        this.codec(vm)
    }

    #[inline]
    fn forget_input(&self) {
        self.decoded.set(None);
        self.consumed.set(0);
        self.snapshot.take();
    }

    fn write_to_buffer(&self, vm: &Vm, data: &[u8]) -> PyResult<()> {
        let (buffer, method) = (self.buffer(vm)?, name!(vm, "write"));
        match direct::<Buffered>(vm, &buffer, method).filter(|buffered| buffered.writes()) {
            Some(buffered) => Buffered::write(vm, buffered, data).map(drop),
            None => {
                vm.ensure_room(data.len())?;
                call_uninterrupted(vm, &buffer, method, &[data.into_value(vm)]).map(drop)
            }
        }
    }

    /// Gives the binary stream what has been gathered.
    #[inline]
    fn hand_over(&self, vm: &Vm) -> PyResult<()> {
        if self.pending.borrow().is_empty() {
            return Ok(());
        }
        let mut data = self.pending.take();
        self.write_to_buffer(vm, &data)?;
        if self.pending.borrow().is_empty() && data.capacity() <= 4 * DEFAULT_CHUNK_SIZE {
            data.clear();
            self.pending.replace(data);
        }
        Ok(())
    }

    fn write(vm: &Vm, this: &Ref<Self>, text: &Ref<Str>) -> PyResult<()> {
        let codec = Self::check_open(vm, this)?;
        if !codec.writes {
            return unsupported(vm, "not writable");
        }
        let ends_line = this.line_buffering.get() && memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some();
        let translated = codec.newline.for_writing(vm, text);
        let text = translated.as_ref().unwrap_or(text);
        let encoded = if codec.encodes_as_is(text) { None } else { Some(codec.encode(vm, text)?) };
        let data = encoded.as_deref().unwrap_or(text.as_bytes());
        if data.len() >= this.chunk_size.get() {
            while !this.pending.borrow().is_empty() {
                this.hand_over(vm)?;
            }
            this.write_to_buffer(vm, data)?;
        } else {
            this.pending.borrow_mut().extend_from_slice(data);
            if ends_line || this.write_through.get() || this.pending.borrow().len() >= this.chunk_size.get() {
                this.hand_over(vm)?;
            }
        }
        if ends_line {
            this.ask(vm, name!(vm, "flush"), &[])?;
        }
        if codec.reads {
            // Without a snapshot, reading and writing are separate streams.
            if this.snapshot.borrow().is_some() {
                this.forget_input();
            }
            codec.reset_decoder(vm)?;
        }
        Ok(())
    }

    fn read_bytes(&self, vm: &Vm, count: usize) -> PyResult<Vec<u8>> {
        let (buffer, method) =
            (self.buffer(vm)?, if self.has_read1.get() { name!(vm, "read1") } else { name!(vm, "read") });
        if let Some(buffered) = direct::<Buffered>(vm, &buffer, method) {
            return Buffered::read_some(vm, buffered, Size(count as isize));
        }
        let data = call_uninterrupted(vm, &buffer, method, &[count.into_value(vm)])?;
        if !has_buffer(vm, &data) {
            let got = vm.type_name(&data);
            return Err(
                vm.type_error(format!("underlying {method}() should have returned a bytes-like object, not '{got}'"))
            );
        }
        Data::of(vm, &data).and_then(|data| vm.ensure_room(data.len()).map(|()| data.to_vec()))
    }

    /// Replaces the decoded text with the next chunk, and tells whether the stream goes on.
    fn read_chunk(&self, vm: &Vm, codec: &Codec, wanted: usize) -> PyResult<bool> {
        let before = self.is_telling.get().then(|| codec.decoder_state(vm)).transpose()?;
        let input = self.read_bytes(vm, wanted.max(self.chunk_size.get()))?;
        let decoded = codec.decode(vm, &input, input.is_empty())?;
        let goes_on = !input.is_empty() || !decoded.is_empty();
        self.decoded.set(Some(decoded));
        self.consumed.set(0);
        if let Some((held, flags)) = before {
            self.snapshot.replace(Some((if held.is_empty() { input } else { [held, input].concat() }, flags)));
        }
        vm.poll().map(|()| goes_on)
    }

    fn start_reading(vm: &Vm, this: &Ref<Self>) -> PyResult<Ref<Codec>> {
        let codec = Self::check_open(vm, this)?;
        if codec.reads { this.hand_over(vm).map(|()| codec) } else { unsupported(vm, "not readable") }
    }

    /// Reads up to `limit` characters, or to where `find_end` says, given the text so far and the bytes that follow.
    #[inline]
    fn read_until(
        &self,
        vm: &Vm,
        codec: &Codec,
        mut limit: Option<usize>,
        find_end: impl Fn(&Wtf8, &[u8]) -> Option<usize>,
        wanted: impl Fn(usize) -> usize,
    ) -> PyResult<Ref<Str>> {
        let mut gathered = Wtf8Buf::new();
        while limit != Some(0) {
            if let Some(decoded) = self.decoded.get() {
                let start = self.consumed.get();
                let ending = find_end(&gathered, &decoded.as_bytes()[start..]).map(|length| start + length);
                let mut end = ending.unwrap_or(decoded.as_bytes().len());
                if let Some(limit) = &mut limit {
                    let first = decoded.index_of_offset(start);
                    end = end.min(decoded.byte_offset(first.saturating_add(*limit)));
                    *limit -= decoded.index_of_offset(end) - first;
                }
                self.consumed.set(end);
                let (piece, is_last) = (&decoded.as_wtf8()[start..end], ending.is_some() || limit == Some(0));
                if is_last && gathered.is_empty() {
                    return vm.ensure_room(piece.len()).map(|()| vm.str(piece));
                }
                push(vm, &mut gathered, piece)?;
                if is_last {
                    break;
                }
            }
            if !self.read_chunk(vm, codec, wanted(limit.unwrap_or(0)))? {
                self.forget_input();
                break;
            }
        }
        Ok(vm.str_from(gathered))
    }

    fn read_line(vm: &Vm, this: &Ref<Self>, limit: Option<usize>) -> PyResult<Ref<Str>> {
        let codec = Self::start_reading(vm, this)?;
        let find_end = |before: &Wtf8, rest: &[u8]| match codec.newline {
            Newline::CrLf if before.ends_with("\r") && rest.starts_with(b"\n") => Some(1),
            newline => newline.line_length(rest),
        };
        this.read_until(vm, &codec, limit, find_end, |_| 0)
    }

    fn read_rest(&self, vm: &Vm, codec: &Codec) -> PyResult<Ref<Str>> {
        let data = self.ask(vm, name!(vm, "read"), &[])?;
        if data.is_none() {
            return Err(vm.raise::<exc::BlockingIOError>("Read returned None."));
        }
        let rest = codec.decode(vm, &Data::of(vm, &data)?, true)?;
        let unread = self.decoded.get().map(|decoded| vm.str(&decoded.as_wtf8()[self.consumed.get()..]));
        if self.snapshot.borrow().is_some() {
            self.forget_input();
        }
        self.consumed.set(self.decoded.get().map_or(0, |decoded| decoded.as_bytes().len()));
        unread.filter(|unread| !unread.is_empty()).map_or(Ok(rest.clone()), |unread| vm.concat(&unread, &rest))
    }
}
