//! The classes of `_multibytecodec`, on which the modules in `encodings` build.

use std::cell::{Cell, RefCell};

use keelback_builtins::text::buffer::Data;
use keelback_builtins::text::codecs::{self, Errors};
use keelback_core::prelude::*;
use keelback_text::codec::{self, Fault, Handler, Policy, Recovery, Replacement};

use crate::codec::{Codec, Coder, State};

/// The most bytes that can wait for the rest of their character.
const MOST_PENDING: usize = 8;

/// These codecs treat a position that is too large to hold as out of bounds.
struct Handlers<'a>(&'a Vm, Errors<'a>);

impl Handlers<'_> {
    fn reword(&self, raised: Raised) -> Raised {
        match self.0.caught::<exc::OverflowError>(raised) {
            // One that the handler itself raised has been through its frame.
            Ok(overflow) if overflow.traceback.is_set() => self.0.restore_exception(overflow),
            Ok(_) => self.0.index_error("position -1 from error handler out of bounds"),
            Err(other) => other,
        }
    }
}

impl Handler for Handlers<'_> {
    type Error = Raised;

    fn policy(&self) -> Option<Policy> {
        self.1.policy()
    }

    fn ensure_room(&mut self, bytes: usize) -> PyResult<()> {
        self.1.ensure_room(bytes)
    }

    fn decoding_fault(&mut self, input: &[u8], fault: &Fault) -> PyResult<Recovery> {
        let recovery = self.1.decoding_fault(input, fault).map_err(|raised| self.reword(raised))?;
        Ok(Recovery { input: None, ..recovery })
    }

    fn encoding_fault(&mut self, fault: &Fault) -> PyResult<(Replacement, usize)> {
        self.1.encoding_fault(fault).map_err(|raised| self.reword(raised))
    }

    fn unencodable(&mut self, fault: &Fault) -> Raised {
        self.1.unencodable(fault)
    }
}

fn encode(vm: &Vm, coder: &mut Coder, text: &Ref<Str>, errors: Option<&str>, is_final: bool) -> PyResult<Vec<u8>> {
    let mut out = Vec::new();
    codec::encode(coder, text.as_wtf8(), &mut out, &mut Handlers(vm, Errors::new(vm, errors, Some(text))))?;
    if is_final {
        coder.reset(&mut out);
    }
    Ok(out)
}

/// Gives how much of the data was used too.
fn decode(vm: &Vm, coder: &mut Coder, data: &[u8], errors: Option<&str>, is_final: bool) -> PyResult<(Wtf8Buf, usize)> {
    // The coder has a buffer of its own.
    vm.ensure_room(6 * data.len())?;
    codec::decode(coder, data, 0, is_final, &mut Handlers(vm, Errors::new(vm, errors, None)))
}

fn as_text(vm: &Vm, input: &Value) -> PyResult<Ref<Str>> {
    input.downcast().map_or_else(|| vm.to_str(input), |text: &Ref<Str>| Ok(text.clone()))
}

/// One of the Chinese, Japanese and Korean codecs.
#[class("_multibytecodec.MultibyteCodec", methods = [stateless])]
#[derive(Trace)]
pub struct MultibyteCodec(pub &'static Codec);

#[methods(MultibyteCodec)]
mod stateless {
    /// The bytes for some text, and its length.
    #[method("input, errors=None")]
    fn encode(vm: &Vm, this: &MultibyteCodec, input: &Value, errors: Option<&str>) -> PyResult<(Vec<u8>, usize)> {
        let text = as_text(vm, input)?;
        Ok((super::encode(vm, &mut Coder::new(this.0, false), &text, errors, true)?, text.len()))
    }

    /// The text for some bytes, and their number.
    #[method("input, errors=None")]
    fn decode(vm: &Vm, this: &MultibyteCodec, input: Data, errors: Option<&str>) -> PyResult<(Wtf8Buf, usize)> {
        Ok((super::decode(vm, &mut Coder::new(this.0, true), &input, errors, true)?.0, input.len()))
    }
}

/// What the four classes that work in pieces have in common.
#[derive(Trace)]
struct Progress {
    coder: Cell<Coder>,
    errors: Field<Ref<Str>>,
    /// The start of a character's bytes, or in UTF-8 a character that may begin a pair.
    pending: RefCell<Vec<u8>>,
}

impl Progress {
    /// The codec is an attribute of the class.
    fn new(vm: &Vm, class: &Ref<Class>, errors: Option<&Ref<Str>>, decodes: bool) -> PyResult<Self> {
        let codec = vm.get_attr(class.as_value(), name!(vm, "codec"))?;
        let codec = codec.downcast::<MultibyteCodec>().ok_or_else(|| vm.type_error("codec is unexpected type"))?;
        let errors = errors.unwrap_or(name!(vm, "strict")).clone().into();
        Ok(Self { coder: Coder::new(codec.0, decodes).into(), errors, pending: RefCell::default() })
    }

    /// On an error, what was pending still is.
    fn encode(&self, vm: &Vm, input: &Value, is_final: bool) -> PyResult<Vec<u8>> {
        let (mut text, mut coder, errors) = (as_text(vm, input)?, self.coder.get(), self.errors.get());
        if !self.pending.borrow().is_empty() {
            text = vm.concat(&vm.str(&*String::from_utf8_lossy(&self.pending.borrow())), &text)?;
        }
        let held = coder.undecided(text.as_wtf8()).filter(|_| !is_final);
        if held.is_some() {
            text = vm.str(text.substring(0..text.len() - 1));
        }
        let bytes = encode(vm, &mut coder, &text, Some(errors.to_utf8(vm)?), is_final)?;
        self.coder.set(coder);
        self.pending.replace(held.map(String::from).unwrap_or_default().into());
        Ok(bytes)
    }

    fn decode(&self, vm: &Vm, input: &[u8], is_final: bool) -> PyResult<Wtf8Buf> {
        let (mut joined, mut coder, errors) = (self.pending.borrow().clone(), self.coder.get(), self.errors.get());
        if !joined.is_empty() {
            joined.make_room(vm, input.len()).map(|()| joined.extend_from_slice(input))?;
        }
        let data = if joined.is_empty() { input } else { &joined };
        let (text, used) = decode(vm, &mut coder, data, Some(errors.to_utf8(vm)?), is_final)?;
        self.coder.set(coder);
        self.pending.borrow_mut().clear();
        self.keep(vm, data.get(used..).unwrap_or_default(), "pending buffer overflow").map(|()| text)
    }

    fn keep(&self, vm: &Vm, pending: &[u8], complaint: &str) -> PyResult<()> {
        if pending.len() > MOST_PENDING {
            return Err(self.too_long::<exc::UnicodeDecodeError>(vm, pending.into_value(vm), pending.len(), complaint));
        }
        pending.clone_into(&mut self.pending.borrow_mut());
        Ok(())
    }

    fn too_long<E: NativeType>(&self, vm: &Vm, object: Value, len: usize, complaint: &str) -> Raised {
        let name = self.coder.get().codec.name.into_value(vm);
        vm.raise_with::<E>(&[name, object, Value::small(0), len.into_value(vm), complaint.into_value(vm)])
    }

    fn reset(&self) {
        let mut coder = self.coder.get();
        coder.reset(&mut Vec::new());
        self.coder.set(coder);
        self.pending.take();
    }

    fn set_state(&self, state: &[u8]) {
        self.coder.update(|coder| Coder { state: state.try_into().unwrap_or_default(), ..coder });
    }
}

fn to_number(bytes: &[u8]) -> IBig {
    bytes.iter().rev().fold(IBig::ZERO, |number, &byte| (number << 8) + byte)
}

fn to_bytes(vm: &Vm, number: &Value, len: usize) -> PyResult<Vec<u8>> {
    if number.as_int().is_none() {
        return Err(vm.type_error(format!("setstate() argument must be int, not {}", vm.type_name(number))));
    }
    let bytes =
        vm.call_method(&vm.index(number)?, name!(vm, "to_bytes"), &[len.into_value(vm), "little".into_value(vm)])?;
    Ok(Data::of(vm, &bytes)?.to_vec())
}

macro_rules! shared {
    ($block:ident $class:ident) => {
        #[methods($class)]
        mod $block {
            #[init]
            fn init(_: &Value, _: Args) {}

            /// The name of the error handler.
            #[getter]
            fn errors(this: &$class) -> Ref<Str> {
                this.0.errors.get()
            }

            #[setter]
            fn set_errors(vm: &Vm, this: &$class, errors: &Value) -> PyResult<()> {
                let errors = errors.downcast::<Str>().ok_or_else(|| vm.type_error("errors must be a string"))?;
                this.0.errors.set(errors.clone());
                Ok(())
            }
        }
    };
}

shared!(encoder_errors IncrementalEncoder);
shared!(decoder_errors IncrementalDecoder);
shared!(reader_errors StreamReader);
shared!(writer_errors StreamWriter);

/// Encodes text in pieces.
#[class("_multibytecodec.MultibyteIncrementalEncoder", subclassable, methods = [encoder, encoder_errors])]
#[derive(Trace)]
pub struct IncrementalEncoder(Progress);

#[methods(IncrementalEncoder)]
mod encoder {
    #[new("errors=?")]
    fn new(vm: &Vm, class: &Ref<Class>, errors: Option<&Ref<Str>>) -> PyResult<Ref<IncrementalEncoder>> {
        vm.alloc_as(class, IncrementalEncoder(Progress::new(vm, class, errors, false)?))
    }

    /// The bytes for the next piece of text.
    #[method("input, final=False")]
    fn encode(vm: &Vm, this: &IncrementalEncoder, input: &Value, is_final: bool) -> PyResult<Vec<u8>> {
        this.0.encode(vm, input, is_final)
    }

    /// The encoder's state, as a number.
    #[method]
    fn getstate(this: &IncrementalEncoder) -> IBig {
        let pending = this.0.pending.borrow();
        to_number(&[&[pending.len() as u8], &pending[..], &this.0.coder.get().state].concat())
    }

    /// Go back to a state.
    #[method]
    fn setstate(vm: &Vm, this: &IncrementalEncoder, state: &Value) -> PyResult<()> {
        const STATE: usize = size_of::<State>();
        let bytes = to_bytes(vm, state, 1 + MOST_PENDING + STATE)?;
        let len = usize::from(bytes[0]);
        if len > MOST_PENDING {
            return Err(this.0.too_long::<exc::UnicodeEncodeError>(
                vm,
                "".into_value(vm),
                0,
                "pending buffer too large",
            ));
        }
        this.0.pending.replace(codecs::decode(vm, &bytes[1..=len], None, None)?.as_bytes().to_vec());
        this.0.set_state(&bytes[1 + len..][..STATE]);
        Ok(())
    }

    /// Go back to the first state.
    #[method]
    fn reset(this: &IncrementalEncoder) {
        this.0.reset();
    }
}

/// Decodes bytes in pieces.
#[class("_multibytecodec.MultibyteIncrementalDecoder", subclassable, methods = [decoder, decoder_errors])]
#[derive(Trace)]
pub struct IncrementalDecoder(Progress);

#[methods(IncrementalDecoder)]
mod decoder {
    #[new("errors=?")]
    fn new(vm: &Vm, class: &Ref<Class>, errors: Option<&Ref<Str>>) -> PyResult<Ref<IncrementalDecoder>> {
        vm.alloc_as(class, IncrementalDecoder(Progress::new(vm, class, errors, true)?))
    }

    /// The text for the next piece of the bytes.
    #[method("input, final=False")]
    fn decode(vm: &Vm, this: &IncrementalDecoder, input: Data, is_final: bool) -> PyResult<Wtf8Buf> {
        this.0.decode(vm, &input, is_final)
    }

    /// The bytes that wait for the rest of their character, and the decoder's state as a number.
    #[method]
    fn getstate(this: &IncrementalDecoder) -> (Vec<u8>, IBig) {
        (this.0.pending.borrow().clone(), to_number(&this.0.coder.get().state))
    }

    /// Go back to a state.
    #[method]
    fn setstate(vm: &Vm, this: &IncrementalDecoder, state: &Tuple) -> PyResult<()> {
        let parts =
            if let [pending, number] = state.items() { pending.downcast::<Bytes>().zip(Some(number)) } else { None };
        let (pending, number) = parts.ok_or_else(|| vm.type_error("setstate(): illegal state argument"))?;
        let state = to_bytes(vm, number, size_of::<State>())?;
        this.0.keep(vm, pending.as_slice(), "pending buffer too large").map(|()| this.0.set_state(&state))
    }

    /// Go back to the first state.
    #[method]
    fn reset(this: &IncrementalDecoder) {
        this.0.reset();
    }
}

/// Reads text from a stream of bytes.
#[class("_multibytecodec.MultibyteStreamReader", subclassable, methods = [reader, reader_errors])]
#[derive(Trace)]
pub struct StreamReader(Progress, Value);

impl StreamReader {
    /// Reads until there is a whole character, or no more.
    fn read(&self, vm: &Vm, method: &Ref<Str>, size: Option<&Value>) -> PyResult<Wtf8Buf> {
        let size = size.map_or(Some(-1), |size| Some(size.as_int()?.saturated()));
        let mut size = size.ok_or_else(|| vm.type_error("arg 1 must be an integer"))?;
        while size != 0 {
            let piece = vm.call_method(&self.1, method, (size > 0).then(|| vm.int(size)).as_slice())?;
            let data = piece.downcast::<Bytes>().map(|data| data.as_slice()).ok_or_else(|| {
                vm.type_error(format!("stream function returned a non-bytes object ({})", vm.type_name(&piece)))
            })?;
            let is_final = size < 0 || data.is_empty();
            let text = self.0.decode(vm, data, is_final)?;
            if is_final || !text.is_empty() {
                return Ok(text);
            }
            vm.poll()?;
            size = 1;
        }
        Ok(Wtf8Buf::new())
    }
}

#[methods(StreamReader)]
mod reader {
    #[new("stream, errors=?")]
    fn new(vm: &Vm, class: &Ref<Class>, stream: Value, errors: Option<&Ref<Str>>) -> PyResult<Ref<StreamReader>> {
        vm.alloc_as(class, StreamReader(Progress::new(vm, class, errors, true)?, stream))
    }

    /// The text for about that many bytes, or for all.
    #[method("sizeobj=None, /")]
    fn read(vm: &Vm, this: &StreamReader, size: Option<&Value>) -> PyResult<Wtf8Buf> {
        this.read(vm, name!(vm, "read"), size)
    }

    /// The next line.
    #[method("sizeobj=None, /")]
    fn readline(vm: &Vm, this: &StreamReader, size: Option<&Value>) -> PyResult<Wtf8Buf> {
        this.read(vm, name!(vm, "readline"), size)
    }

    /// A list of lines.
    #[method("sizehintobj=None, /")]
    fn readlines(vm: &Vm, this: &StreamReader, size: Option<&Value>) -> PyResult {
        vm.call_method(&read(vm, this, size)?.into_value(vm), name!(vm, "splitlines"), &[Value::TRUE])
    }

    /// Go back to the first state.
    #[method]
    fn reset(this: &StreamReader) {
        this.0.reset();
    }

    #[member]
    fn stream(this: &StreamReader) -> &Value {
        &this.1
    }
}

/// Writes text to a stream of bytes.
#[class("_multibytecodec.MultibyteStreamWriter", subclassable, methods = [writer, writer_errors])]
#[derive(Trace)]
pub struct StreamWriter(Progress, Value);

impl StreamWriter {
    fn send(&self, vm: &Vm, bytes: Vec<u8>) -> PyResult<()> {
        vm.call_method(&self.1, name!(vm, "write"), &[bytes.into_value(vm)]).map(drop)
    }
}

#[methods(StreamWriter)]
mod writer {
    #[new("stream, errors=?")]
    fn new(vm: &Vm, class: &Ref<Class>, stream: Value, errors: Option<&Ref<Str>>) -> PyResult<Ref<StreamWriter>> {
        vm.alloc_as(class, StreamWriter(Progress::new(vm, class, errors, false)?, stream))
    }

    /// Write text.
    #[method]
    fn write(vm: &Vm, this: &StreamWriter, strobj: &Value) -> PyResult<()> {
        this.send(vm, this.0.encode(vm, strobj, false)?)
    }

    /// Write each text of a sequence.
    #[method]
    fn writelines(vm: &Vm, this: &StreamWriter, lines: &Value) -> PyResult<()> {
        if !vm.is_sequence(lines) {
            return Err(vm.type_error("arg must be a sequence object"));
        }
        vm.for_each(lines, |line| write(vm, this, &line))
    }

    /// Write a character that has been held back.
    #[method]
    fn reset(vm: &Vm, this: &StreamWriter) -> PyResult<()> {
        if this.0.pending.borrow().is_empty() {
            return Ok(());
        }
        this.send(vm, this.0.encode(vm, vm.empty_str().as_value(), true)?)
    }

    #[member]
    fn stream(this: &StreamWriter) -> &Value {
        &this.1
    }
}
