//! The rules of one kind of CSV.

use keelback_core::CodePoint;
use keelback_core::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    Minimal,
    All,
    NonNumeric,
    Never,
    Strings,
    NotNull,
}

impl Quoting {
    pub const ALL: [(&str, Self); 6] = [
        ("QUOTE_MINIMAL", Self::Minimal),
        ("QUOTE_ALL", Self::All),
        ("QUOTE_NONNUMERIC", Self::NonNumeric),
        ("QUOTE_NONE", Self::Never),
        ("QUOTE_STRINGS", Self::Strings),
        ("QUOTE_NOTNULL", Self::NotNull),
    ];

    /// Whether an empty field without quotes stands for `None`.
    pub fn has_nulls(self) -> bool {
        matches!(self, Self::Strings | Self::NotNull)
    }
}

/// A checked and immutable set of rules for reading and writing CSV.
#[class("_csv.Dialect", subclassable, methods = [methods])]
#[derive(Trace)]
pub(super) struct Dialect {
    #[trace(skip)]
    pub delimiter: CodePoint,
    #[trace(skip)]
    pub quote: Option<CodePoint>,
    #[trace(skip)]
    pub escape: Option<CodePoint>,
    #[trace(skip)]
    pub quoting: Quoting,
    pub terminator: Ref<Str>,
    pub doubles_quotes: bool,
    pub skips_spaces: bool,
    pub strict: bool,
    /// The bytes that a character with a meaning can begin with.
    #[trace(skip)]
    notable: Box<[bool; 256]>,
}

impl Dialect {
    /// Splits off the leading characters that can only be data.
    #[inline]
    pub fn split_plain<'a>(&self, text: &'a Wtf8) -> (&'a Wtf8, &'a Wtf8) {
        let plain = text.as_bytes().iter().position(|&byte| self.notable[usize::from(byte)]).unwrap_or(text.len());
        (&text[..plain], &text[plain..])
    }

    pub fn ends_lines_with(&self, character: CodePoint) -> bool {
        self.terminator.as_wtf8().code_points().any(|each| each == character)
    }

    fn validated(mut self, vm: &Vm) -> PyResult<Self> {
        if self.quote.is_none() && self.quoting != Quoting::Never {
            return Err(vm.type_error("quotechar must be set if quoting enabled"));
        }
        let marks = [("delimiter", Some(self.delimiter)), ("escapechar", self.escape), ("quotechar", self.quote)];
        let marks: Vec<_> = marks.into_iter().filter_map(|(name, mark)| Some((name, mark?))).collect();
        for (index, &(name, mark)) in marks.iter().enumerate() {
            if is_newline(mark) || mark == ' ' && index > 0 && self.skips_spaces {
                return Err(vm.value_error(format!("bad {name} value")));
            } else if self.ends_lines_with(mark) {
                return Err(vm.value_error(format!("bad {name} or lineterminator value")));
            } else if let Some((earlier, _)) = marks[..index].iter().find(|(_, earlier)| *earlier == mark) {
                return Err(vm.value_error(format!("bad {earlier} or {name} value")));
            }
        }
        let endings = self.terminator.as_wtf8().code_points().chain(['\r', '\n'].map(CodePoint::from));
        for character in marks.into_iter().map(|(_, mark)| mark).chain(endings) {
            self.notable[usize::from(character.encode_wtf8(&mut [0; 4]).as_bytes()[0])] = true;
        }
        Ok(self)
    }
}

#[inline]
pub(super) fn is_newline(character: CodePoint) -> bool {
    character == '\n' || character == '\r'
}

fn character(vm: &Vm, name: &str, value: &Value, alternative: &str) -> PyResult<CodePoint> {
    let text = value.downcast::<Str>();
    text.filter(|text| text.len() == 1).and_then(|text| text.as_wtf8().code_points().next()).ok_or_else(|| {
        let kind =
            text.map_or_else(|| vm.qualified_type_name(value), |text| format!("a string of length {}", text.len()));
        vm.type_error(format!("\"{name}\" must be a unicode character{alternative}, not {kind}"))
    })
}

fn quoting_from(vm: &Vm, value: &Value) -> PyResult<Quoting> {
    if !vm.is_exactly::<Int>(value) {
        return Err(vm.type_error(format!("\"quoting\" must be an integer, not {}", vm.qualified_type_name(value))));
    }
    let known = usize::try_from(vm.to_i32(value)?).ok().and_then(|index| Quoting::ALL.get(index));
    known.map(|(_, quoting)| *quoting).ok_or_else(|| vm.type_error("bad \"quoting\" value"))
}

#[methods(Dialect)]
mod methods {
    #[new(
        "dialect=?, delimiter=?, doublequote=?, escapechar=?, lineterminator=?, quotechar=?, quoting=?, \
           skipinitialspace=?, strict=?"
    )]
    #[expect(clippy::too_many_arguments, reason = "the signature is Python's")]
    fn new(
        vm: &Vm,
        class: &Ref<Class>,
        dialect: Option<Value>,
        delimiter: Option<Value>,
        doublequote: Option<Value>,
        escapechar: Option<Value>,
        lineterminator: Option<Value>,
        quotechar: Option<Value>,
        quoting: Option<Value>,
        skipinitialspace: Option<Value>,
        strict: Option<Value>,
    ) -> PyResult {
        let base = match dialect {
            Some(name) if name.is_a::<Str>() => Some(crate::csv::module::get_dialect(vm, &name)?),
            other => other,
        };
        let options =
            [&delimiter, &doublequote, &escapechar, &lineterminator, &quotechar, &quoting, &skipinitialspace, &strict];
        if let Some(base) = base.as_ref().filter(|base| base.is_a::<Dialect>() && options.iter().all(|it| it.is_none()))
        {
            return Ok(base.clone());
        }
        let option = |given: Option<Value>, name: &str| match (given, &base) {
            (None, Some(base)) => vm.find_attr(base, &vm.intern(name)),
            (given, _) => Ok(given),
        };
        let flag = |given, name, default| option(given, name)?.map_or(Ok(default), |value| vm.is_true(&value));
        let optional_mark = |given, name, default| match option(given, name)? {
            Some(value) => value.some().map(|value| character(vm, name, value, " or None")).transpose(),
            None => Ok(default),
        };
        let delimiter =
            option(delimiter, "delimiter")?.map_or(Ok(','.into()), |it| character(vm, "delimiter", &it, ""))?;
        let escape = optional_mark(escapechar, "escapechar", None)?;
        let terminator = option(lineterminator, "lineterminator")?.map_or_else(|| Ok(vm.str("\r\n")), Value::into_ref);
        let terminator = terminator.map_err(|other| {
            vm.type_error(format!("\"lineterminator\" must be a string, not {}", vm.qualified_type_name(&other)))
        })?;
        let quote = optional_mark(quotechar, "quotechar", Some('"'.into()))?;
        let usual_quoting = if quote.is_some() { Quoting::Minimal } else { Quoting::Never };
        let dialect = Dialect {
            delimiter,
            quote,
            escape,
            quoting: option(quoting, "quoting")?.map_or(Ok(usual_quoting), |value| quoting_from(vm, &value))?,
            terminator,
            doubles_quotes: flag(doublequote, "doublequote", true)?,
            skips_spaces: flag(skipinitialspace, "skipinitialspace", false)?,
            strict: flag(strict, "strict", false)?,
            notable: Box::new([false; 256]),
        };
        Ok(vm.alloc_as(class, dialect.validated(vm)?)?.into())
    }

    #[getter]
    fn delimiter(vm: &Vm, this: &Dialect) -> Ref<Str> {
        vm.char(this.delimiter)
    }

    #[getter]
    fn quotechar(vm: &Vm, this: &Dialect) -> Option<Ref<Str>> {
        this.quote.map(|quote| vm.char(quote))
    }

    #[getter]
    fn escapechar(vm: &Vm, this: &Dialect) -> Option<Ref<Str>> {
        this.escape.map(|escape| vm.char(escape))
    }

    #[getter]
    fn lineterminator(this: &Dialect) -> &Ref<Str> {
        &this.terminator
    }

    #[getter]
    fn quoting(this: &Dialect) -> i32 {
        this.quoting as i32
    }

    #[member]
    fn doublequote(this: &Dialect) -> bool {
        this.doubles_quotes
    }

    #[member]
    fn skipinitialspace(this: &Dialect) -> bool {
        this.skips_spaces
    }

    #[member]
    fn strict(this: &Dialect) -> bool {
        this.strict
    }

    #[method]
    #[method(name = "__reduce_ex__")]
    fn __reduce__(vm: &Vm, this: &Value, _arguments: &[Value]) -> PyResult {
        Err(vm.type_error(format!("cannot pickle '{}' instances", vm.type_of(this).name())))
    }
}
