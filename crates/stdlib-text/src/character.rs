use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;
use keelback_text::Text;

/// An argument that is a string of one character.
pub struct Character(pub u32);

impl FromArg<'_> for Character {
    fn from_arg(vm: &Vm, value: &Value, parameter: Parameter) -> PyResult<Self> {
        match value.downcast::<Str>() {
            Some(text) if text.len() == 1 => Ok(Self(text.as_wtf8().unit_at(0).0)),
            _ => Err(parameter.mismatch(vm, "a unicode character", value)),
        }
    }
}
