//! Error handlers: their registry, the built-in ones as Python functions, and calling one for a native codec.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::slice::from_ref;

use keelback_core::native::Member;
use keelback_core::prelude::*;
use keelback_text::codec::{Fault, Handler, Policy, Recovery, Replacement};

// The slots of the Unicode exceptions.
const ENCODING: usize = 0;
const OBJECT: usize = 1;
const START: usize = 2;
const END: usize = 3;
const REASON: usize = 4;

#[derive(Default)]
struct Handlers(RefCell<HashMap<String, Value>>);

pub fn register_error(vm: &Vm, name: &str, handler: &Value) -> PyResult<()> {
    if !vm.is_callable(handler) {
        return Err(vm.type_error("handler must be callable"));
    }
    vm.state::<Handlers>().0.borrow_mut().insert(name.into(), handler.clone());
    Ok(())
}

/// Tells whether there was such a handler.
pub fn unregister_error(vm: &Vm, name: &str) -> PyResult<bool> {
    if Policy::from_name(name).is_some() {
        return Err(vm.value_error(format!("cannot un-register built-in error handler '{name}'")));
    }
    Ok(vm.state::<Handlers>().0.borrow_mut().remove(name).is_some())
}

/// `codecs.lookup_error(name)`.
pub fn lookup_error(vm: &Vm, name: &str) -> PyResult {
    let handlers = &vm.state::<Handlers>().0;
    if let Some(handler) = handlers.borrow().get(name) {
        return Ok(handler.clone());
    }
    let builtin = builtin::MEMBERS.members.iter().find_map(|member| match member {
        Member::Function(native) if native.name.trim_end_matches("_errors") == name => Some(native),
        _ => None,
    });
    let builtin =
        builtin.ok_or_else(|| vm.raise::<exc::LookupError>(format!("unknown error handler name '{name}'")))?;
    let handler = Value::from(vm.native_function(builtin, Value::NONE));
    handlers.borrow_mut().insert(name.into(), handler.clone());
    Ok(handler)
}

/// A replacement, and the position to go on from.
type Answer = (Value, isize);

/// The `errors` argument of one call of a native codec.
pub struct Errors<'a> {
    vm: &'a Vm,
    name: &'a str,
    /// What is being encoded.
    text: Option<&'a Ref<Str>>,
    /// One exception serves for all the faults.
    exception: Option<Ref<Exception>>,
}

impl<'a> Errors<'a> {
    pub fn new(vm: &'a Vm, name: Option<&'a str>, text: Option<&'a Ref<Str>>) -> Self {
        Self { vm, name: name.unwrap_or("strict"), text, exception: None }
    }

    fn exception(&mut self, fault: &Fault, input: &[u8]) -> PyResult<Ref<Exception>> {
        let vm = self.vm;
        let place = [fault.range.start.into_value(vm), fault.range.end.into_value(vm), fault.reason.into_value(vm)];
        if let Some(exception) = &self.exception {
            (START..=REASON).zip(place).for_each(|(slot, value)| exception.as_value().set_slot(slot, Some(value)));
            return Ok(exception.clone());
        }
        vm.ensure_room(input.len())?;
        let (class, object) = match self.text {
            Some(text) => (vm.class::<exc::UnicodeEncodeError>(), text.to_value()),
            None => (vm.class::<exc::UnicodeDecodeError>(), input.into_value(vm)),
        };
        let [start, end, reason] = place;
        let arguments = [fault.encoding.into_value(vm), object, start, end, reason];
        Ok(self.exception.insert(vm.instantiate_exception(class.as_value(), &arguments)?).clone())
    }

    /// Calls the handler. Gives the exception, and the replacement and position if it answered with a pair.
    fn ask(&mut self, fault: &Fault, input: &[u8]) -> PyResult<(Ref<Exception>, Option<Answer>)> {
        let vm = self.vm;
        let (handler, exception) = (lookup_error(vm, self.name)?, self.exception(fault, input)?);
        vm.poll()?;
        let answer = vm.call(&handler, from_ref(exception.as_value()))?;
        let Some([replacement, position]) = answer.downcast::<Tuple>().map(|pair| pair.items()) else {
            return Ok((exception, None));
        };
        Ok((exception, Some((replacement.clone(), vm.to_i64(position, "ssize_t")? as isize))))
    }

    fn position(&self, position: isize, len: usize) -> PyResult<usize> {
        let position = if position < 0 { position + len as isize } else { position };
        let valid = usize::try_from(position).ok().filter(|&position| position <= len);
        valid.ok_or_else(|| self.vm.index_error(format!("position {position} from error handler out of bounds")))
    }
}

impl Handler for Errors<'_> {
    type Error = Raised;

    fn policy(&self) -> Option<Policy> {
        Policy::from_name(self.name)
    }

    fn ensure_room(&mut self, bytes: usize) -> PyResult<()> {
        self.vm.ensure_room(bytes)
    }

    fn decoding_fault(&mut self, input: &[u8], fault: &Fault) -> PyResult<Recovery> {
        let (exception, answer) = self.ask(fault, input)?;
        let answer = answer.and_then(|(replacement, position)| Some((replacement.into_ref::<Str>().ok()?, position)));
        let Some((replacement, position)) = answer else {
            return Err(self.vm.type_error("decoding error handler must return (str, int) tuple"));
        };
        let object = attribute::<Bytes>(self.vm, exception.as_value(), OBJECT)?;
        let is_original = exception.args.get().items().get(OBJECT).is_some_and(|first| first.is(object.as_value()));
        let unchanged = object.as_slice().len() == input.len() && (is_original || object.as_slice() == input);
        Ok(Recovery {
            replacement: replacement.as_wtf8().to_owned(),
            input: (!unchanged).then(|| object.as_slice().to_vec()),
            position: self.position(position, object.as_slice().len())?,
        })
    }

    fn encoding_fault(&mut self, fault: &Fault) -> PyResult<(Replacement, usize)> {
        let answer = self.ask(fault, &[])?.1.and_then(|(replacement, position)| {
            let text = replacement.downcast::<Str>().map(|text| Replacement::Text(text.as_wtf8().to_owned()));
            let bytes = || replacement.downcast::<Bytes>().map(|bytes| Replacement::Bytes(bytes.as_slice().to_vec()));
            Some((text.or_else(bytes)?, position))
        });
        let Some((replacement, position)) = answer else {
            return Err(self.vm.type_error("encoding error handler must return (str/bytes, int) tuple"));
        };
        Ok((replacement, self.position(position, self.text.map_or(0, |text| text.len()))?))
    }

    fn unencodable(&mut self, fault: &Fault) -> Raised {
        self.exception(fault, &[]).map_or_else(|raised| raised, |exception| self.vm.raise_exception(exception))
    }
}

fn attribute<T: keelback_core::Payload>(vm: &Vm, exception: &Value, slot: usize) -> PyResult<Ref<T>> {
    let name = if slot == ENCODING { "encoding" } else { "object" };
    let value =
        exception.slot(slot).ok_or_else(|| vm.type_error(format!("UnicodeError '{name}' attribute is not set")))?;
    let kind = if T::def().name == "str" { "string" } else { "bytes" };
    value.into_ref().map_err(|_| vm.type_error(format!("UnicodeError '{name}' attribute must be a {kind}")))
}

/// An exception's `start` and `end`, kept within its object.
fn bounds(exception: &Value, len: usize) -> Range<usize> {
    let read = |slot| exception.slot(slot).and_then(|value| value.as_int().map(|int| int.saturated())).unwrap_or(0);
    (read(START).max(0) as usize).min(len.saturating_sub(1))..(read(END).max(1) as usize).min(len)
}

fn apply(vm: &Vm, policy: Policy, exception: &Value) -> PyResult<(Value, usize)> {
    let standing = || vm.raise_exception(exception.clone().into_ref().unwrap_or_else(|_| vm.take_exception()));
    let encoding = || match policy {
        Policy::SurrogatePass => attribute::<Str>(vm, exception, ENCODING),
        _ => Ok(vm.empty_str().clone()),
    };
    let translates = matches!(policy, Policy::Ignore | Policy::Replace | Policy::BackslashReplace);
    let decodes = !matches!(policy, Policy::XmlCharRefReplace | Policy::NameReplace);
    let is_translation = translates && vm.is_of::<exc::UnicodeTranslateError>(exception);
    if decodes && vm.is_of::<exc::UnicodeDecodeError>(exception) {
        let (input, mut out) = (attribute::<Bytes>(vm, exception, OBJECT)?, Wtf8Buf::new());
        let bad = bounds(exception, input.as_slice().len());
        let position =
            policy.decode(&encoding()?.to_string(), input.as_slice(), &bad, &mut out).ok_or_else(standing)?;
        Ok((out.into_value(vm), position))
    } else if is_translation || vm.is_of::<exc::UnicodeEncodeError>(exception) {
        let text = attribute::<Str>(vm, exception, OBJECT)?;
        let bad = bounds(exception, text.len());
        let replacement =
            match policy.encode(&encoding()?.to_string(), text.substring(bad.clone())).ok_or_else(standing)? {
                _ if is_translation && policy == Policy::Replace => "\u{fffd}".repeat(bad.len()).into_value(vm),
                Replacement::Text(text) => text.into_value(vm),
                Replacement::Bytes(bytes) => bytes.into_value(vm),
            };
        Ok((replacement, bad.end))
    } else {
        Err(vm.type_error(format!("don't know how to handle {} in error callback", vm.type_name(exception))))
    }
}

macro_rules! handlers {
    ($($doc:literal $name:ident: $policy:ident;)*) => {
        #[functions("builtins")]
        mod builtin {
            /// Raise the error.
            #[function]
            fn strict_errors(vm: &Vm, exception: Value) -> PyResult {
                let refusal = |_| vm.type_error("codec must pass exception instance");
                Err(exception.into_ref().map_or_else(refusal, |exception| vm.raise_exception(exception)))
            }

            $(
                #[doc = $doc]
                #[function]
                fn $name(vm: &Vm, exception: &Value) -> PyResult<(Value, usize)> {
                    apply(vm, Policy::$policy, exception)
                }
            )*
        }
    };
}

handlers! {
    "Skip what cannot be converted." ignore_errors: Ignore;
    "Put a marker in place of what cannot be converted." replace_errors: Replace;
    "Put XML character references in place of what cannot be encoded." xmlcharrefreplace_errors: XmlCharRefReplace;
    "Put backslash escapes in place of what cannot be converted." backslashreplace_errors: BackslashReplace;
    "Put named escapes in place of what cannot be encoded." namereplace_errors: NameReplace;
    "Let surrogates through a UTF." surrogatepass: SurrogatePass;
    "Carry undecodable bytes as surrogates." surrogateescape: SurrogateEscape;
}
