//! What a stream's `newline` argument means, and the translation of line endings in text that comes in pieces.

use std::cell::Cell;

use keelback_core::prelude::*;
use memchr::{memchr, memchr2, memchr2_iter, memmem};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Newline {
    /// `None`: every kind of ending is read as `\n`.
    #[default]
    Translated,
    /// `''`: every kind ends a line, and stays as it is.
    Any,
    Lf,
    Cr,
    CrLf,
}

impl Newline {
    pub fn parse(argument: Option<&[u8]>) -> Option<Self> {
        let Some(argument) = argument else { return Some(Self::Translated) };
        [Self::Any, Self::Lf, Self::Cr, Self::CrLf]
            .into_iter()
            .find(|kind| kind.argument().map(str::as_bytes) == Some(argument))
    }

    pub fn argument(self) -> Option<&'static str> {
        [None, Some(""), Some("\n"), Some("\r"), Some("\r\n")][self as usize]
    }

    pub fn is_universal(self) -> bool {
        matches!(self, Self::Translated | Self::Any)
    }

    /// The length of the first line of `text` with its ending, if it has one.
    #[inline]
    pub fn line_length(self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Translated | Self::Lf => memchr(b'\n', text).map(|at| at + 1),
            Self::Cr => memchr(b'\r', text).map(|at| at + 1),
            Self::CrLf => memmem::find(text, b"\r\n").map(|at| at + 2),
            Self::Any => memchr2(b'\r', b'\n', text).map(|at| at + 1 + usize::from(text[at..].starts_with(b"\r\n"))),
        }
    }

    /// `text` as it is to be written, if that differs.
    #[inline]
    pub fn for_writing(self, vm: &Vm, text: &Str) -> Option<Ref<Str>> {
        let ending = self.argument().filter(|_| matches!(self, Self::Cr | Self::CrLf))?;
        Some(vm.str_from(text.as_wtf8().replace("\n".as_ref(), ending.as_ref())))
    }
}

const CR: u8 = 1;
const LF: u8 = 2;
const CRLF: u8 = 4;

/// Notes the line endings that pass, and never lets a piece of text end between `\r` and `\n`.
#[derive(Default, Trace)]
pub struct Endings {
    pub translates: Cell<bool>,
    pub holds_cr: Cell<bool>,
    seen: Cell<u8>,
}

impl Endings {
    pub fn reset(&self) {
        self.holds_cr.set(false);
        self.seen.set(0);
    }

    pub fn process(&self, vm: &Vm, mut text: Ref<Str>, is_last: bool) -> PyResult<Ref<Str>> {
        if (is_last || !text.is_empty()) && self.holds_cr.take() {
            text = vm.concat(vm.latin1(b'\r'), &text)?;
        }
        if memchr(b'\r', text.as_bytes()).is_none() {
            self.seen.update(
                |seen| if seen & LF != 0 || memchr(b'\n', text.as_bytes()).is_some() { seen | LF } else { seen },
            );
            return Ok(text);
        }
        let held = text.as_wtf8().strip_suffix("\r").filter(|_| !is_last);
        self.holds_cr.set(held.is_some());
        let text = held.unwrap_or(text.as_wtf8());
        let (mut translated, mut copied) = (Wtf8Buf::new(), 0);
        for at in memchr2_iter(b'\r', b'\n', text.as_bytes()) {
            let (kind, length) = match text.as_bytes()[at..] {
                _ if at < copied => continue,
                [b'\r', b'\n', ..] => (CRLF, 2),
                [b'\r', ..] => (CR, 1),
                _ => (LF, 1),
            };
            self.seen.update(|seen| seen | kind);
            if self.translates.get() {
                translated.push_wtf8(&text[copied..at]);
                translated.push_str("\n");
            }
            copied = at + length;
        }
        translated.push_wtf8(&text[if self.translates.get() { copied } else { 0 }..]);
        Ok(vm.str_from(translated))
    }

    /// The `newlines` attribute: `None`, one ending or a tuple of them.
    pub fn seen(&self, vm: &Vm) -> Value {
        let kinds =
            [(CR, "\r"), (LF, "\n"), (CRLF, "\r\n")].into_iter().filter(|(kind, _)| self.seen.get() & kind != 0);
        let mut endings: Vec<_> = kinds.map(|(_, ending)| ending.into_value(vm)).collect();
        if endings.len() < 2 { endings.pop().unwrap_or_default() } else { vm.tuple_from(endings).into() }
    }
}

/// What a decoder written in Python returned.
pub fn decoded_text(vm: &Vm, result: Value) -> PyResult<Ref<Str>> {
    result.into_ref().map_err(|other| {
        vm.type_error(format!("decoder should return a string result, not '{}'", vm.type_name(&other)))
    })
}

/// The two items of a decoder's state.
pub fn state_pair<'a>(vm: &Vm, state: &'a Value, complaint: &str) -> PyResult<&'a [Value; 2]> {
    state.downcast::<Tuple>().and_then(|state| state.items().try_into().ok()).ok_or_else(|| vm.type_error(complaint))
}

/// Wraps an incremental decoder, or takes text if `decoder` is None, and notes the kinds of line ending that pass.
///
/// With `translate`, it turns them all into '\n'. Without, it still gives '\r\n' in one piece.
#[class("_io.IncrementalNewlineDecoder", subclassable, methods = [newline_decoder])]
#[derive(Default, Trace)]
pub struct IncrementalNewlineDecoder {
    /// Unset until `__init__`, and then possibly `None`.
    decoder: Field<Option<Value>>,
    endings: Endings,
}

impl IncrementalNewlineDecoder {
    fn decoder(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let decoder =
            self.decoder.get().ok_or_else(|| vm.value_error("IncrementalNewlineDecoder.__init__() not called"))?;
        Ok(decoder.some().cloned())
    }

    fn ask(&self, vm: &Vm, method: &Ref<Str>, arguments: &[Value]) -> PyResult<Option<Value>> {
        self.decoder(vm)?.map(|decoder| vm.call_method(&decoder, method, arguments)).transpose()
    }
}

#[methods(IncrementalNewlineDecoder)]
mod newline_decoder {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _arguments: Args) -> PyResult<Ref<IncrementalNewlineDecoder>> {
        vm.alloc_as(class, IncrementalNewlineDecoder::default())
    }

    #[init("decoder, translate, errors='strict'")]
    fn init(this: &IncrementalNewlineDecoder, decoder: Value, translate: bool, _errors: &Value) {
        this.decoder.set(Some(decoder));
        this.endings.translates.set(translate);
        this.endings.reset();
    }

    #[method("input, final=False")]
    fn decode(vm: &Vm, this: &IncrementalNewlineDecoder, input: Value, is_last: bool) -> PyResult<Ref<Str>> {
        let text = this.ask(vm, name!(vm, "decode"), &[input.clone(), is_last.into()])?.unwrap_or(input);
        this.endings.process(vm, decoded_text(vm, text)?, is_last)
    }

    #[method]
    fn getstate(vm: &Vm, this: &IncrementalNewlineDecoder) -> PyResult<(Value, i64)> {
        let state = this.ask(vm, name!(vm, "getstate"), &[])?.unwrap_or_else(|| (Vec::<u8>::new(), 0).into_value(vm));
        let [held, flags] = state_pair(vm, &state, "illegal decoder state")?;
        Ok((held.clone(), vm.to_i64(flags, "long")? << 1 | i64::from(this.endings.holds_cr.get())))
    }

    #[method]
    fn setstate(vm: &Vm, this: &IncrementalNewlineDecoder, state: &Value) -> PyResult<Option<Value>> {
        this.decoder(vm)?;
        let complaint =
            if state.is_a::<Tuple>() { "setstate(): illegal state argument" } else { "state argument must be a tuple" };
        let [held, flags] = state_pair(vm, state, complaint)?;
        let flags = vm.to_i64(flags, "long")?;
        this.endings.holds_cr.set(flags & 1 == 1);
        this.ask(vm, name!(vm, "setstate"), &[(held, flags >> 1).into_value(vm)])
    }

    #[method]
    fn reset(vm: &Vm, this: &IncrementalNewlineDecoder) -> PyResult<Option<Value>> {
        this.endings.reset();
        this.ask(vm, name!(vm, "reset"), &[])
    }

    #[getter]
    fn newlines(vm: &Vm, this: &IncrementalNewlineDecoder) -> PyResult {
        this.decoder(vm).map(|_| this.endings.seen(vm))
    }
}
