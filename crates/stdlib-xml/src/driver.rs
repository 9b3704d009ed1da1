//! What both modules need to run the parser: feeding it objects, and making strings of what it finds.

use std::cell::RefCell;

use keelback_builtins::text::buffer::Data;
use keelback_builtins::text::codecs::lookup_text;
use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;

use crate::expat::{Abort, Charset, Code, Event, Failure, Parser, Reply, Sink};

/// Input is parsed in pieces of this size, with a poll before each.
const PIECE: usize = 1 << 20;

/// An argument that is text without a null character.
pub struct Name<'a>(pub &'a str);

impl<'a> FromArg<'a> for Name<'a> {
    fn from_arg(vm: &Vm, value: &'a Value, parameter: Parameter) -> PyResult<Self> {
        let text = value.downcast::<Str>().ok_or_else(|| parameter.mismatch(vm, "str or None", value))?.to_utf8(vm)?;
        vm.ensure_copies(4, value)?;
        if text.contains('\0') { Err(vm.value_error("embedded null character")) } else { Ok(Self(text)) }
    }
}

/// An object that a parser reports to.
pub trait Client {
    fn parser(&self) -> &Parser;

    fn handle(&self, vm: &Vm, event: Event) -> PyResult<Reply>;

    /// Raises the error for a fault at the parser's position.
    fn fault(&self, vm: &Vm, code: Code) -> Raised;

    fn takes_lines_together(&self) -> bool {
        false
    }
}

/// It keeps the proof of an exception while that passes through the parser.
struct Bridge<'a, C> {
    vm: &'a Vm,
    client: &'a C,
    takes_lines_together: bool,
    raised: Option<Raised>,
}

impl<C> Bridge<'_, C> {
    #[inline]
    fn carry<T>(&mut self, result: PyResult<T>) -> Result<T, Abort> {
        result.map_err(|raised| {
            self.raised = Some(raised);
            Abort
        })
    }
}

impl<C: Client> Sink for Bridge<'_, C> {
    fn event(&mut self, event: Event) -> Result<Reply, Abort> {
        // Handlers make objects of these, which alone can be long.
        let size = match event {
            Event::StartElement(_, attributes) => attributes.size(),
            Event::CharacterData(text) | Event::Comment(text) | Event::ProcessingInstruction { data: text, .. } => {
                text.len()
            }
            _ => 0,
        };
        self.carry(self.vm.ensure_room(2 * size).and_then(|()| self.client.handle(self.vm, event)))
    }

    fn charset(&mut self, name: &str) -> Result<Charset, Abort> {
        self.carry(charset(self.vm, name))
    }

    fn check(&mut self) -> Result<(), Abort> {
        self.carry(self.vm.check_stack(" while parsing XML").and_then(|()| self.vm.poll()))
    }

    fn takes_lines_together(&self) -> bool {
        self.takes_lines_together
    }
}

fn charset(vm: &Vm, name: &str) -> PyResult<Charset> {
    let codec = vm.find_attr(lookup_text(vm, name, None)?.as_value(), name!(vm, "name"))?;
    if codec
        .as_ref()
        .and_then(|it| it.downcast::<Str>())
        .is_some_and(|it| matches!(it.as_bytes(), b"utf-8" | b"utf-8-sig"))
    {
        return Ok(Charset::Utf8);
    }
    let (all, options) = ((0..=u8::MAX).collect::<Vec<_>>(), [name, "replace"].map(|it| it.into_value(vm)));
    let text = vm.to_str(&vm.call_method(&all.into_value(vm), name!(vm, "decode"), &options)?)?;
    let chars = text.as_wtf8().code_points().map(|it| it.to_char().filter(|&it| it != char::REPLACEMENT_CHARACTER));
    let table = chars.collect::<Box<[_]>>().try_into();
    table.map(Charset::SingleByte).map_err(|_| vm.value_error("multi-byte encodings are not supported"))
}

pub fn feed_bytes(vm: &Vm, client: &impl Client, mut input: &[u8], is_final: bool) -> PyResult<()> {
    let mut bridge = Bridge { vm, client, takes_lines_together: client.takes_lines_together(), raised: None };
    loop {
        vm.poll()?;
        let piece = input.split_off(..input.len().min(PIECE)).unwrap_or_default();
        client.parser().parse(piece, is_final && input.is_empty(), &mut bridge).map_err(|failure| match failure {
            Failure::Fault(code) => client.fault(vm, code),
            Failure::Aborted => bridge.raised.take().unwrap_or_else(|| client.fault(vm, Code::Aborted)),
            Failure::Busy => vm.runtime_error("cannot call Parse() from within a handler"),
        })?;
        if input.is_empty() {
            return Ok(());
        }
    }
}

/// Text is parsed as it is, whatever encoding it declares.
pub fn feed(vm: &Vm, client: &impl Client, input: &Value, is_final: bool) -> PyResult<()> {
    match input.downcast::<Str>() {
        Some(text) => {
            client.parser().set_encoding("UTF-8");
            feed_bytes(vm, client, text.to_utf8(vm)?.as_bytes(), is_final)
        }
        None => feed_bytes(vm, client, &Data::of(vm, input)?, is_final),
    }
}

/// Raises an `E` whose message ends with the parser's position, and which has the code and the given attributes.
pub fn raise_at<E: NativeType>(
    vm: &Vm,
    parser: &Parser,
    code: Code,
    message: &str,
    attributes: &[(&str, Value)],
) -> Raised {
    let position = parser.position();
    let message = format!("{message}: line {}, column {}", position.line + 1, position.column);
    let exception = match vm.instantiate_exception(vm.class::<E>().as_value(), &[message.into_value(vm)]) {
        Ok(exception) => exception,
        Err(raised) => return raised,
    };
    for (name, value) in [("code", Value::small(code.number()))].iter().chain(attributes) {
        vm.set_own_attribute(exception.as_value(), &vm.intern(*name), value.clone());
    }
    vm.raise_exception(exception)
}

/// The objects for the short texts that a document repeats, in front of a slower table or of none.
#[derive(Default, Trace)]
pub struct Recent(RefCell<Vec<Option<(String, Value)>>>);

impl Recent {
    const SLOTS: usize = 128;

    #[inline]
    pub fn get(&self, text: &str, make: impl FnOnce() -> PyResult) -> PyResult {
        // Names in one namespace differ at their ends.
        let tail = &text.as_bytes()[text.len().saturating_sub(6)..];
        let mixed = tail.iter().fold(text.len() as u64, |hash, &byte| hash << 8 | u64::from(byte));
        let slot = (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - Self::SLOTS.ilog2())) as usize;
        if let Some(Some((known, value))) = self.0.borrow().get(slot)
            && known == text
        {
            return Ok(value.clone());
        }
        let (value, mut slots) = (make()?, self.0.borrow_mut());
        slots.resize(Self::SLOTS, None);
        let (known, kept) = slots[slot].get_or_insert_default();
        text.clone_into(known);
        *kept = value.clone();
        Ok(value)
    }
}
