//! A text stream's incremental encoder and decoder: native for UTF-8, ASCII and Latin-1, else the codec's own objects.

use std::cell::RefCell;

use keelback_builtins::text::codecs::{decode_with, encode_with, lookup_text};
use keelback_core::prelude::*;
use keelback_text::codec::{Narrow, Utf8};

use crate::io::newlines::{Endings, Newline, decoded_text, state_pair};

#[derive(Clone, Copy, PartialEq)]
enum Native {
    Utf8,
    Ascii,
    Latin1,
}

impl Native {
    fn named(encoding: &str) -> Option<Self> {
        Some(match encoding.to_ascii_lowercase().replace('_', "-").as_str() {
            "utf-8" | "utf8" => Self::Utf8,
            "ascii" | "us-ascii" | "ansi-x3.4-1968" => Self::Ascii,
            "latin-1" | "latin1" | "iso-8859-1" | "iso8859-1" => Self::Latin1,
            _ => return None,
        })
    }

    fn narrow(self) -> Narrow {
        if self == Self::Ascii { Narrow::Ascii } else { Narrow::Latin1 }
    }
}

/// The input that a decoder holds back, and a number for the rest of its state.
pub type DecoderState = (Vec<u8>, i32);

/// Everything that `reconfigure` replaces. It is an object so that a call can keep it while Python code runs.
#[class("_io._TextCodec")]
#[derive(Trace)]
pub struct Codec {
    pub encoding: Ref<Str>,
    pub errors: Ref<Str>,
    #[trace(skip)]
    pub newline: Newline,
    pub reads: bool,
    pub writes: bool,
    #[trace(skip)]
    native: Option<Native>,
    encoder: Option<Value>,
    decoder: Option<Value>,
    /// The start of a character, for the native decoder.
    #[trace(skip)]
    held: RefCell<Vec<u8>>,
    pub endings: Endings,
}

impl Codec {
    pub fn new(vm: &Vm, buffer: &Value, encoding: &str, errors: &str, newline: Newline) -> PyResult<Ref<Self>> {
        let native = Native::named(encoding);
        let info = native.is_none().then(|| lookup_text(vm, encoding, None)).transpose()?;
        let half = |ability, factory| {
            let is_able = vm.is_true(&vm.call_method(buffer, ability, &[])?)?;
            let make = |info: &Ref<Tuple>| vm.call_method(info.as_value(), factory, &[errors.into_value(vm)]);
            Ok((is_able, info.as_ref().filter(|_| is_able).map(make).transpose()?))
        };
        let (reads, decoder) = half(name!(vm, "readable"), name!(vm, "incrementaldecoder"))?;
        let (writes, encoder) = half(name!(vm, "writable"), name!(vm, "incrementalencoder"))?;
        let (encoding, errors, held, endings) =
            (vm.str(encoding), vm.str(errors), RefCell::default(), Endings::default());
        endings.translates.set(newline == Newline::Translated);
        Ok(vm.alloc(Self { encoding, errors, newline, reads, writes, native, encoder, decoder, held, endings }))
    }

    /// Whether the encoding of `text` is its own bytes.
    #[inline]
    pub fn encodes_as_is(&self, text: &Str) -> bool {
        self.native.is_some_and(|native| text.is_ascii() || native == Native::Utf8 && text.as_str().is_some())
    }

    pub fn encode(&self, vm: &Vm, text: &Ref<Str>) -> PyResult<Vec<u8>> {
        let errors = self.errors.as_str();
        let Some(encoder) = &self.encoder else {
            return match self.native {
                Some(Native::Utf8) | None => encode_with(vm, &mut Utf8, text, errors, Vec::new()),
                Some(native) => encode_with(vm, &mut native.narrow(), text, errors, Vec::new()),
            };
        };
        let result = vm.call_method(encoder, name!(vm, "encode"), &[text.to_value()])?;
        let complain =
            || vm.type_error(format!("encoder should return a bytes object, not '{}'", vm.type_name(&result)));
        Ok(result.downcast::<Bytes>().ok_or_else(complain)?.as_slice().to_vec())
    }

    pub fn has_stateful_encoder(&self) -> bool {
        self.encoder.is_some()
    }

    /// Only at the start of the stream may the encoder write a byte order mark.
    pub fn restart_encoder(&self, vm: &Vm, is_at_start: bool) -> PyResult<()> {
        match &self.encoder {
            Some(encoder) if is_at_start => vm.call_method(encoder, name!(vm, "reset"), &[]).map(drop),
            Some(encoder) => vm.call_method(encoder, name!(vm, "setstate"), &[Value::small(0)]).map(drop),
            None => Ok(()),
        }
    }

    pub fn decode(&self, vm: &Vm, input: &[u8], is_last: bool) -> PyResult<Ref<Str>> {
        let text = match &self.decoder {
            Some(decoder) => decoded_text(
                vm,
                vm.call_method(decoder, name!(vm, "decode"), &[input.into_value(vm), is_last.into()])?,
            )?,
            None => self.decode_natively(vm, input, is_last)?,
        };
        if self.newline.is_universal() { self.endings.process(vm, text, is_last) } else { Ok(text) }
    }

    fn decode_natively(&self, vm: &Vm, input: &[u8], is_last: bool) -> PyResult<Ref<Str>> {
        let joined = Some(&*self.held.borrow()).filter(|held| !held.is_empty()).map(|held| [held, input].concat());
        let (input, errors) = (joined.as_deref().unwrap_or(input), self.errors.as_str());
        let (text, used) = match self.native {
            Some(Native::Utf8) | None => decode_with(vm, &mut Utf8, (input, 0), errors, is_last)?,
            Some(native) => decode_with(vm, &mut native.narrow(), (input, 0), errors, is_last)?,
        };
        self.held.replace(input.get(used..).unwrap_or_default().to_vec());
        Ok(text)
    }

    pub fn decoder_state(&self, vm: &Vm) -> PyResult<DecoderState> {
        let (held, flags) = match &self.decoder {
            None => (self.held.borrow().clone(), 0),
            Some(decoder) => {
                let state = vm.call_method(decoder, name!(vm, "getstate"), &[])?;
                let [held, flags] = state_pair(vm, &state, "illegal decoder state")?;
                let held = held.downcast::<Bytes>().ok_or_else(|| {
                    let got = vm.type_name(held);
                    vm.type_error(format!(
                        "illegal decoder state: the first item should be a bytes object, not '{got}'"
                    ))
                })?;
                (held.as_slice().to_vec(), vm.to_i32(flags)?)
            }
        };
        Ok((
            held,
            if self.newline.is_universal() { flags << 1 | i32::from(self.endings.holds_cr.get()) } else { flags },
        ))
    }

    pub fn set_decoder_state(&self, vm: &Vm, (held, mut flags): DecoderState) -> PyResult<()> {
        if self.newline.is_universal() {
            self.endings.holds_cr.set(flags & 1 == 1);
            flags >>= 1;
        }
        match &self.decoder {
            Some(decoder) => drop(vm.call_method(decoder, name!(vm, "setstate"), &[(held, flags).into_value(vm)])?),
            None => drop(self.held.replace(held)),
        }
        Ok(())
    }

    pub fn reset_decoder(&self, vm: &Vm) -> PyResult<()> {
        self.endings.reset();
        self.held.take();
        self.decoder.as_ref().map_or(Ok(()), |decoder| vm.call_method(decoder, name!(vm, "reset"), &[]).map(drop))
    }
}
