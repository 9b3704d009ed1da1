//! `str.format` and `str.format_map`.

use keelback_core::prelude::*;
use keelback_text::Buffer;
use keelback_text::format::Spec;
use keelback_text::format::braces::{self, Accessor, Field, Key};

use crate::numbers::{format_float, format_int};

/// A spec may have fields, but theirs may not.
const MAX_DEPTH: u8 = 2;

/// A template numbers all of its positional fields, or none.
#[derive(Clone, Copy)]
enum Numbering {
    Undecided,
    Manual,
    Automatic(usize),
}

pub(in crate::text) struct Formatter<'a> {
    vm: &'a Vm,
    arguments: Args<'a>,
    mapping: Option<&'a Value>,
    numbering: Numbering,
}

impl<'a> Formatter<'a> {
    pub fn with_arguments(vm: &'a Vm, arguments: Args<'a>) -> Self {
        Self { vm, arguments, mapping: None, numbering: Numbering::Undecided }
    }

    pub fn with_mapping(vm: &'a Vm, mapping: &'a Value) -> Self {
        Self { mapping: Some(mapping), ..Self::with_arguments(vm, Args::default()) }
    }

    pub fn render(mut self, template: &Wtf8) -> PyResult<Wtf8Buf> {
        self.expand(template, MAX_DEPTH)
    }

    fn expand(&mut self, mut template: &Wtf8, depth: u8) -> PyResult<Wtf8Buf> {
        let vm = self.vm;
        if depth == 0 {
            return Err(vm.value_error("Max string recursion exceeded"));
        }
        let mut out = Wtf8Buf::with_capacity(template.len() + super::ALLOWANCE);
        while !template.is_empty() {
            if let Some(literal) = braces::next_bare_field(&mut template) {
                out.try_grow(literal.len()).or_raise(vm)?;
                out.push_text(literal);
                write_formatted(vm, &mut out, &self.positional(None)?, Wtf8::new(""))?;
                continue;
            }
            // Borrowed where it is, since moving a fresh piece stalls the processor.
            let parsed = braces::next_piece(&mut template);
            let Some(piece) = parsed.as_ref().map_err(Clone::clone).or_raise(vm)? else { break };
            out.try_grow(piece.literal.len()).or_raise(vm)?;
            out.push_text(piece.literal);
            let Some(field) = &piece.field else { continue };
            let value = self.value_of(field)?;
            if field.spec_has_fields() {
                write_formatted(vm, &mut out, &value, &self.expand(field.spec, depth - 1)?)?;
            } else {
                write_formatted(vm, &mut out, &value, field.spec)?;
            }
        }
        Ok(out)
    }

    fn value_of(&mut self, field: &Field) -> PyResult {
        let vm = self.vm;
        if field.name.is_empty() && field.conversion.is_none() {
            return self.positional(None);
        }
        let (key, mut accessors) = braces::split_name(field.name).or_raise(vm)?;
        let mut value = match key {
            Key::Index(index) => self.positional(Some(index)),
            Key::Name(name) if name.is_empty() => self.positional(None),
            Key::Name(name) => self.named(name),
        }?;
        while let Some(accessor) = braces::next_accessor(&mut accessors).or_raise(vm)? {
            value = match accessor {
                Accessor::Attribute(name) => vm.get_attr(&value, &vm.intern(name)),
                Accessor::Item(Key::Index(index)) => vm.get_item(&value, &index.into_value(vm)),
                Accessor::Item(Key::Name(name)) => vm.get_item(&value, &name.into_value(vm)),
            }?;
        }
        let Some(conversion) = field.conversion else { return Ok(value) };
        match u8::try_from(conversion) {
            Ok(b's') => vm.to_str(&value),
            Ok(b'r') => vm.repr(&value),
            Ok(b'a') => vm.ascii(&value),
            Ok(code @ b'!'..=b'~') => Err(vm.value_error(format!("Unknown conversion specifier {}", char::from(code)))),
            _ => Err(vm.value_error(format!("Unknown conversion specifier \\x{conversion:x}"))),
        }
        .map(Value::from)
    }

    fn positional(&mut self, given: Option<usize>) -> PyResult {
        const MANUAL: &str = "manual field specification";
        const AUTOMATIC: &str = "automatic field numbering";
        let vm = self.vm;
        let switched = |from, to| Err(vm.value_error(format!("cannot switch from {from} to {to}")));
        let index;
        (index, self.numbering) = match (given, self.numbering) {
            (Some(_), Numbering::Automatic(_)) => return switched(AUTOMATIC, MANUAL),
            (Some(index), _) => (index, Numbering::Manual),
            (None, Numbering::Manual) => return switched(MANUAL, AUTOMATIC),
            (None, Numbering::Undecided) => (0, Numbering::Automatic(1)),
            (None, Numbering::Automatic(next)) => (next, Numbering::Automatic(next + 1)),
        };
        if self.mapping.is_some() {
            return Err(vm.value_error("Format string contains positional fields"));
        }
        let missing = || vm.index_error(format!("Replacement index {index} out of range for positional args tuple"));
        self.arguments.positional().get(index).cloned().ok_or_else(missing)
    }

    fn named(&self, name: &Wtf8) -> PyResult {
        if let Some(mapping) = self.mapping {
            return self.vm.get_item(mapping, &name.into_value(self.vm));
        }
        let found = self.arguments.keywords().find(|(keyword, _)| keyword.as_wtf8() == name);
        found.map(|(_, value)| value.clone()).ok_or_else(|| self.vm.key_error(name))
    }
}

/// Appends `format(value, spec)`, with no objects in between for the commonest types.
fn write_formatted(vm: &Vm, out: &mut Wtf8Buf, value: &Value, spec: &Wtf8) -> PyResult<()> {
    let text = match (value.downcast_exact::<Str>(), value.as_int(), value.as_float()) {
        (Some(text), ..) if spec.is_empty() => text.clone(),
        (Some(text), ..) => {
            return Spec::for_str(spec, "str").and_then(|spec| spec.write_str(out, text.as_wtf8())).or_raise(vm);
        }
        (_, Some(number), _) if vm.is_exactly::<Int>(value) => return format_int(vm, out, number, spec, "int"),
        (.., Some(number)) if vm.is_exactly::<Float>(value) => return format_float(vm, out, number, spec, "float"),
        _ => vm.format(value, &vm.str(spec))?,
    };
    out.try_grow(text.as_bytes().len()).or_raise(vm)?;
    out.push_wtf8(text.as_wtf8());
    Ok(())
}
