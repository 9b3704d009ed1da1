//! Code objects: CPython's bytecode and tables, which Python can see, and the register code that really runs.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Deref;

use keelback_bytecode::{CodeData, Constant, LocalKind, locations};

use super::{Complex, Slice};
use crate::interpreter::Executable;
use crate::{Bytes, CodeFlags, Field, PyResult, Ref, Str, Trace, Tuple, Value, Visitor, Vm, class};

#[derive(Clone)]
pub struct CodeParts {
    pub name: Ref<Str>,
    pub qualname: Ref<Str>,
    pub first_line: i32,
    pub flags: CodeFlags,
    /// The positional parameters, the positional-only ones among them.
    pub arg_count: u32,
    pub positional_only_count: u32,
    pub keyword_only_count: u32,
    pub stack_size: u32,
    pub bytecode: Ref<Bytes>,
    pub constants: Ref<Tuple>,
    pub names: Ref<Tuple>,
    /// Locals, then cells, then free variables.
    pub local_names: Ref<Tuple>,
    /// A `LocalKind` for each of `local_names`.
    pub local_kinds: Ref<Bytes>,
    pub line_table: Ref<Bytes>,
    pub exception_table: Ref<Bytes>,
}

#[class("code", weakrefs)]
/// Compiled Python: bytecode with its constants, names and tables.
#[repr(C)]
pub struct Code {
    pub(crate) executable: Executable,
    parts: CodeParts,
    pub filename: Field<Ref<Str>>,
    lines: OnceCell<Box<Lines>>,
}

/// Where each run of instructions on one line ends, with that line.
struct Lines(Vec<(u32, Option<i32>)>);

/// A line table up to this many bytes is scanned. Doing that to a longer one would make tracing it quadratic.
const LONGEST_SCANNED: usize = 48;

impl Code {
    /// The line of the instruction at an offset in bytes. Before the first, it is the code's first line.
    pub fn line_at(&self, offset: i32) -> Option<i32> {
        let Ok(offset) = u32::try_from(offset) else { return Some(self.first_line) };
        let (table, offset) = (self.line_table.as_slice(), offset / 2);
        if table.len() <= LONGEST_SCANNED {
            return locations::line_at(table, self.first_line, offset);
        }
        let runs = locations::lines(table, self.first_line).map(|(range, line)| (range.end, line));
        let Lines(lines) = &**self.lines.get_or_init(|| Box::new(Lines(runs.collect())));
        lines.get(lines.partition_point(|&(end, _)| end <= offset))?.1
    }
}

impl Deref for Code {
    type Target = CodeParts;

    #[inline(always)]
    fn deref(&self) -> &CodeParts {
        &self.parts
    }
}

/// As in CPython, the collector does not look into code.
impl Trace for Code {
    const HOLDS_OBJECTS: bool = false;

    fn trace(&self, _: &mut Visitor) {}
}

impl CodeParts {
    /// All the parameters, `*args` and `**kwargs` among them.
    #[inline]
    pub fn parameter_count(&self) -> usize {
        let starred =
            u8::from(self.flags.contains(CodeFlags::VARARGS)) + u8::from(self.flags.contains(CodeFlags::VARKEYWORDS));
        self.arg_count as usize + self.keyword_only_count as usize + starred as usize
    }

    /// Each local, cell and free variable, in the order of their indices.
    pub fn variables(&self) -> impl Iterator<Item = (&Ref<Str>, LocalKind)> {
        let kinds = self.local_kinds.as_slice().iter().map(|&kind| LocalKind::from_bits_retain(kind));
        self.local_names.items().iter().filter_map(Value::downcast).zip(kinds)
    }

    pub fn free_count(&self) -> usize {
        self.variables().filter(|(_, kind)| kind.contains(LocalKind::FREE)).count()
    }
}

impl Vm {
    /// Checks how the parts fit together. The instructions are checked when they first run.
    pub fn new_code(&self, mut parts: CodeParts, filename: Ref<Str>) -> PyResult<Ref<Code>> {
        if parts.arg_count < parts.positional_only_count
            || parts.local_kinds.as_slice().len() != parts.local_names.len()
        {
            return Err(self.system_error("bad argument to internal function"));
        }
        if !parts.bytecode.as_slice().len().is_multiple_of(2) {
            return Err(self.value_error("code: co_code is malformed"));
        }
        parts.names = self.interned_names(&parts.names)?;
        parts.local_names = self.interned_names(&parts.local_names)?;
        if parts.parameter_count() > parts.variables().filter(|(_, kind)| kind.contains(LocalKind::LOCAL)).count() {
            return Err(self.value_error("code: co_varnames is too small"));
        }
        Ok(self.alloc(Code {
            executable: Executable::default(),
            parts,
            filename: filename.into(),
            lines: OnceCell::new(),
        }))
    }

    fn interned_names(&self, names: &Ref<Tuple>) -> PyResult<Ref<Tuple>> {
        if names.items().iter().all(|name| name.downcast::<Str>().is_some_and(|name| name.is_interned())) {
            return Ok(names.clone());
        }
        let interned = names.items().iter().map(|name| Some(self.intern(name.downcast::<Str>()?.as_wtf8()).into()));
        let interned =
            interned.collect::<Option<_>>().ok_or_else(|| self.system_error("non-string found in code slot"))?;
        Ok(self.tuple_from(interned))
    }

    pub fn code_from_data(&self, data: &CodeData, filename: &Ref<Str>) -> PyResult<Ref<Code>> {
        Importer { vm: self, filename, made: HashMap::default() }.code(data)
    }

    /// `filename` is for the code objects in it.
    pub fn constant(&self, constant: &Constant, filename: &Ref<Str>) -> PyResult {
        Importer { vm: self, filename, made: HashMap::default() }.make(constant)
    }
}

/// Makes objects of the compiler's output. As in CPython, equal constants of one compilation are one object.
struct Importer<'a> {
    vm: &'a Vm,
    filename: &'a Ref<Str>,
    made: HashMap<&'a Constant, Value, foldhash::fast::RandomState>,
}

impl<'a> Importer<'a> {
    fn code(&mut self, data: &'a CodeData) -> PyResult<Ref<Code>> {
        let vm = self.vm;
        let names =
            |names: &[String]| vm.tuple_from(names.iter().map(|name| vm.intern(name.as_str()).into()).collect());
        let parts = CodeParts {
            name: vm.intern(data.name.as_str()),
            qualname: vm.intern(data.qualname.as_str()),
            first_line: data.first_line,
            flags: data.flags,
            arg_count: data.arg_count,
            positional_only_count: data.positional_only_count,
            keyword_only_count: data.keyword_only_count,
            stack_size: data.stack_size,
            bytecode: vm.bytes(&*data.code),
            constants: vm.tuple_from(self.constants(&data.constants)?),
            names: names(&data.names),
            local_names: names(&data.locals_plus_names),
            local_kinds: vm.bytes(data.locals_plus_kinds.iter().map(LocalKind::bits).collect::<Vec<_>>()),
            line_table: vm.bytes(&*data.line_table),
            exception_table: vm.bytes(&*data.exception_table),
        };
        vm.new_code(parts, self.filename.clone())
    }

    fn constants(&mut self, constants: &'a [Constant]) -> PyResult<Vec<Value>> {
        self.vm.check_stack(" during compilation")?;
        constants.iter().map(|constant| self.constant(constant)).collect()
    }

    fn constant(&mut self, constant: &'a Constant) -> PyResult {
        if matches!(constant, Constant::Code(_) | Constant::None | Constant::Bool(_)) {
            return self.make(constant);
        }
        if let Some(known) = self.made.get(constant) {
            return Ok(known.clone());
        }
        self.make(constant).inspect(|value| drop(self.made.insert(constant, value.clone())))
    }

    fn make(&mut self, constant: &'a Constant) -> PyResult {
        let vm = self.vm;
        let is_name = |text: &[u8]| text.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
        Ok(match constant {
            Constant::None => Value::NONE,
            Constant::Ellipsis => Value::ELLIPSIS,
            Constant::Bool(flag) => Value::bool(*flag),
            Constant::Int(number) => vm.big(number.clone()),
            Constant::Float(number) => vm.float(*number),
            Constant::Complex(re, im) => vm.alloc(Complex(keelback_numeric::complex::Complex::new(*re, *im))).into(),
            Constant::Str(text) if is_name(text.as_bytes()) => vm.intern(text).into(),
            Constant::Str(text) => vm.str(text).into(),
            Constant::Bytes(bytes) => vm.bytes(&**bytes).into(),
            Constant::Tuple(items) => vm.tuple_from(self.constants(items)?).into(),
            Constant::FrozenSet(items) => vm.frozenset(&self.constants(items)?)?.into(),
            Constant::Slice(bounds) => {
                let [start, stop, step] = (**bounds).each_ref().map(|bound| self.constant(bound));
                vm.alloc(Slice { start: start?, stop: stop?, step: step? }).into()
            }
            Constant::Code(data) => self.code(data)?.into(),
        })
    }
}
