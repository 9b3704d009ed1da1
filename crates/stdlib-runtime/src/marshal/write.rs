//! Marshals objects.

use std::collections::HashMap;

use keelback_builtins::text::buffer::BytesLike;
use keelback_core::objects::set::{FrozenSet, Set};
use keelback_core::objects::{Complex, Slice};
use keelback_core::prelude::*;
use keelback_marshal::{Output, REMEMBER, tag};

use super::MAX_DEPTH;

/// More than the bytes of any tag with a count, or of a number of fixed size.
const SMALL_ITEM: usize = 128;

pub fn dump(vm: &Vm, value: &Value, version: i32, allows_code: bool) -> PyResult<Vec<u8>> {
    Writer::new(vm, version, allows_code, 0).finish(value)
}

struct Writer<'a> {
    vm: &'a Vm,
    output: Output,
    /// By id, with the object kept so that no other can take that id.
    numbers: HashMap<usize, (usize, Value)>,
    /// The ids of the immutable containers that are being written, which no reader could refer to yet.
    unfinished: Vec<usize>,
    depth: usize,
    allows_code: bool,
}

impl<'a> Writer<'a> {
    fn new(vm: &'a Vm, version: i32, allows_code: bool, depth: usize) -> Self {
        Self { vm, output: Output::new(version), numbers: HashMap::new(), unfinished: Vec::new(), depth, allows_code }
    }

    fn finish(mut self, value: &Value) -> PyResult<Vec<u8>> {
        self.object(value).map(|()| self.output.bytes)
    }

    fn unmarshallable(&self) -> Raised {
        self.vm.value_error("unmarshallable object")
    }

    /// Checks that the format can hold a length, and that memory can hold as many bytes.
    fn fit(&mut self, len: usize) -> PyResult<usize> {
        i32::try_from(len).map_err(|_| self.unmarshallable())?;
        self.output.bytes.make_room(self.vm, len + SMALL_ITEM).map(|()| len)
    }

    fn object(&mut self, value: &Value) -> PyResult<()> {
        self.vm.check_stack(" while marshalling")?;
        if self.depth >= MAX_DEPTH {
            return Err(self.vm.value_error("object too deeply nested to marshal"));
        }
        self.output.bytes.make_room(self.vm, SMALL_ITEM)?;
        let singletons = [
            (Value::NONE, tag::NONE),
            (Value::TRUE, tag::TRUE),
            (Value::FALSE, tag::FALSE),
            (Value::ELLIPSIS, tag::ELLIPSIS),
            (self.vm.class::<exc::StopIteration>().to_value(), tag::STOP_ITERATION),
        ];
        if let Some(&(_, tag)) = singletons.iter().find(|(singleton, _)| singleton.is(value)) {
            self.output.tag(tag);
            return Ok(());
        }
        if let Some(&(number, _)) = self.numbers.get(&value.id()) {
            if self.unfinished.contains(&value.id()) {
                let kind = self.vm.type_name(value);
                return Err(self.vm.value_error(format!("cannot marshal recursion {kind} objects")));
            }
            self.output.counted(tag::REFERENCE, number);
            return Ok(());
        }
        // Counts are left out of this choice, so that equal code gives equal bytes in every run.
        let is_remembered = self.output.version >= 3 && value.reference_count().is_some();
        if is_remembered {
            keelback_core::refusably(|| self.numbers.try_reserve(1)).or_raise(self.vm)?;
            self.numbers.insert(value.id(), (self.numbers.len(), value.clone()));
        }
        let is_immutable = value.is_a::<Tuple>() || value.is_a::<Code>() || value.is_a::<Slice>();
        self.unfinished.extend(is_immutable.then(|| value.id()));
        let start = self.output.bytes.len();
        self.depth += 1;
        self.contents(value)?;
        self.depth -= 1;
        self.unfinished.pop_if(|_| is_immutable);
        if is_remembered {
            self.output.bytes[start] |= REMEMBER;
        }
        Ok(())
    }

    fn objects<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) -> PyResult<()> {
        values.into_iter().try_for_each(|value| self.object(value))
    }

    fn sequence(&mut self, tag: u8, items: &[Value]) -> PyResult<()> {
        let len = self.fit(items.len())?;
        self.output.counted(tag, len);
        self.objects(items)
    }

    fn contents(&mut self, value: &Value) -> PyResult<()> {
        let vm = self.vm;
        if let Some(tuple) = value.downcast_exact::<Tuple>() {
            let len = self.fit(tuple.len())?;
            self.output.begin_tuple(len);
            self.objects(tuple.items())
        } else if let Some(list) = value.downcast_exact::<List>() {
            self.vm.ensure_room(8 * list.len())?;
            self.sequence(tag::LIST, &list.to_vec())
        } else if let Some(dict) = value.downcast_exact::<Dict>() {
            self.output.tag(tag::DICT);
            dict.iter().try_for_each(|(key, value)| self.objects([&key, &value]))?;
            self.output.tag(tag::NULL);
            Ok(())
        } else if vm.is_exactly::<Set>(value) {
            self.set(tag::SET, value)
        } else if vm.is_exactly::<FrozenSet>(value) {
            self.set(tag::FROZENSET, value)
        } else if let Some(code) = value.downcast::<Code>() {
            self.code(code)
        } else if let Some(slice) = value.downcast::<Slice>().filter(|_| self.output.version >= 5) {
            self.output.tag(tag::SLICE);
            self.objects([&slice.start, &slice.stop, &slice.step])
        } else {
            self.leaf(value)
        }
    }

    #[inline(never)]
    fn leaf(&mut self, value: &Value) -> PyResult<()> {
        let vm = self.vm;
        if let Some(text) = value.downcast_exact::<Str>() {
            self.fit(text.as_bytes().len())?;
            self.output.text(text.as_bytes(), text.is_interned());
        } else if let Some(number) = value.as_int().filter(|_| vm.is_exactly::<Int>(value)) {
            let number = number.as_big();
            let size = 2 * keelback_numeric::int::heap_size(&number);
            self.fit(size).and_then(|size| vm.ensure_room(size))?;
            self.output.int(&number);
        } else if let Some(number) = value.as_float().filter(|_| vm.is_exactly::<Float>(value)) {
            self.floats(tag::FLOAT, tag::TEXT_FLOAT, &[number]);
        } else if let Some(number) = value.downcast_exact::<Complex>() {
            self.floats(tag::COMPLEX, tag::TEXT_COMPLEX, &[number.0.re, number.0.im]);
        } else {
            let buffer = vm.catch::<exc::Exception, _>(BytesLike::new(vm, value))?;
            let bytes = buffer.ok_or_else(|| self.unmarshallable())?;
            let bytes = bytes.data();
            self.fit(bytes.len())?;
            self.output.block(tag::BYTES, &bytes);
        }
        Ok(())
    }

    fn floats(&mut self, binary_tag: u8, text_tag: u8, numbers: &[f64]) {
        if self.output.version > 1 {
            return self.output.doubles(binary_tag, numbers);
        }
        self.output.tag(text_tag);
        for text in numbers.iter().map(|&number| keelback_text::float::repr(number)) {
            self.output.bytes.push(text.len() as u8);
            self.output.bytes.extend(text.bytes());
        }
    }

    /// Members go in the order of their encodings, so that hash seeds do not show in the result.
    #[inline(never)]
    fn set(&mut self, tag: u8, set: &Value) -> PyResult<()> {
        let alone =
            |member: &Value| Self::new(self.vm, self.output.version, self.allows_code, self.depth).finish(member);
        let (members, mut keyed) = (self.vm.collect(set)?, Vec::new());
        keyed.make_exact_room(self.vm, members.len())?;
        for member in members {
            keyed.push((Box::<[u8]>::from(alone(&member)?), member));
        }
        // The sort takes as much again.
        self.vm.ensure_room(size_of_val(&keyed[..]))?;
        keyed.sort_by(|(left, _), (right, _)| left.cmp(right));
        self.sequence(tag, &keyed.into_iter().map(|(_, member)| member).collect::<Vec<_>>())
    }

    #[inline(never)]
    fn code(&mut self, code: &Code) -> PyResult<()> {
        if !self.allows_code {
            return Err(self.vm.value_error("marshalling code objects is disallowed"));
        }
        self.output.tag(tag::CODE);
        let counts = [code.arg_count, code.positional_only_count, code.keyword_only_count, code.stack_size];
        counts.into_iter().chain([code.flags.bits()]).for_each(|word| self.output.word(word as i32));
        self.objects([code.bytecode.as_value(), code.constants.as_value(), code.names.as_value()])?;
        self.objects([code.local_names.as_value(), code.local_kinds.as_value()])?;
        self.objects([code.filename.get().as_value(), code.name.as_value(), code.qualname.as_value()])?;
        self.output.word(code.first_line);
        self.objects([code.line_table.as_value(), code.exception_table.as_value()])
    }
}
