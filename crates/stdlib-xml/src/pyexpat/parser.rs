//! `xmlparser`: its methods and its settings.

use std::cell::{Cell, RefCell};

use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;

use super::handlers;
use crate::driver::{self, Client, Name, Recent};
use crate::expat::{Code, Kind, Limit, ParameterEntities, Parser};

/// An XML parser, for one document or entity.
#[class("pyexpat.xmlparser", methods = [methods, handlers::attributes, handlers::defaults])]
#[derive(Trace)]
pub struct XmlParser {
    #[trace(skip)]
    pub parser: Box<Parser>,
    /// By kind.
    pub handlers: Box<[Field<Option<Value>>]>,
    pub intern: Option<Ref<Dict>>,
    pub names: Recent,
    pub buffer: RefCell<String>,
    pub buffer_size: Cell<usize>,
    pub buffers_text: Cell<bool>,
    pub orders_attributes: Cell<bool>,
    pub only_specified: Cell<bool>,
}

impl XmlParser {
    pub fn new(parser: Parser, intern: Option<Ref<Dict>>) -> Self {
        let (names, buffer, buffers_text, orders_attributes, only_specified) = Default::default();
        let (parser, handlers) = (Box::new(parser), (0..Kind::COUNT).map(|_| Field::default()).collect());
        Self {
            parser,
            handlers,
            intern,
            names,
            buffer,
            buffer_size: 8192.into(),
            buffers_text,
            orders_attributes,
            only_specified,
        }
    }

    fn check_root(&self, vm: &Vm) -> PyResult<()> {
        if self.parser.is_root() {
            Ok(())
        } else {
            Err(self.error(vm, Code::InvalidArgument, "parser must be a root parser"))
        }
    }

    fn set_threshold(&self, vm: &Vm, limit: &Limit, threshold: IBig) -> PyResult<()> {
        if threshold < IBig::ZERO {
            return Err(vm.value_error("Cannot convert negative int"));
        }
        let threshold = threshold.try_into().map_err(|_| vm.overflow_error("int too big to convert"))?;
        self.check_root(vm).map(|()| limit.threshold.set(threshold))
    }

    fn set_factor(&self, vm: &Vm, limit: &Limit, factor: f64) -> PyResult<()> {
        if factor.is_nan() || factor < 1.0 {
            return Err(self.error(vm, Code::InvalidArgument, "'max_factor' must be at least 1.0"));
        }
        self.check_root(vm).map(|()| limit.factor.set(factor as f32))
    }
}

fn flag(vm: &Vm, value: Option<&Value>) -> PyResult<bool> {
    vm.is_true(value.ok_or_else(|| vm.runtime_error("Cannot delete attribute"))?)
}

#[methods(XmlParser)]
mod methods {
    /// Parse the next piece of the document. The last call must say that it is the last.
    #[method("data, isfinal=False, /", name = "Parse")]
    fn parse(vm: &Vm, this: &XmlParser, data: &Value, is_final: bool) -> PyResult<i32> {
        driver::feed(vm, this, data, is_final).and_then(|()| this.flush(vm)).map(|()| 1)
    }

    /// Parse all that a binary file's read() gives.
    #[method(name = "ParseFile")]
    fn parse_file(vm: &Vm, this: &XmlParser, file: &Value) -> PyResult<i32> {
        const SIZE: i32 = 2048;
        if this.parser.is_busy() {
            return Err(vm.runtime_error("cannot call ParseFile() from within a handler"));
        }
        let read = vm
            .find_attr(file, name!(vm, "read"))?
            .ok_or_else(|| vm.type_error("argument must have 'read' attribute"))?;
        loop {
            let piece = vm.call(&read, &[Value::small(SIZE)])?;
            let data = Data::of_builtin(&piece).ok_or_else(|| {
                vm.type_error(format!("read() did not return a bytes object (type={})", vm.type_name(&piece)))
            })?;
            if data.len() > SIZE as usize {
                let message = format!("read() returned too much data: {SIZE} bytes requested, {} returned", data.len());
                return Err(vm.value_error(message));
            }
            driver::feed_bytes(vm, this, &data, data.is_empty())?;
            if data.is_empty() {
                return this.flush(vm).map(|()| 1);
            }
        }
    }

    /// Set the base that handlers are given for relative system ids.
    #[method(name = "SetBase")]
    fn set_base(this: &XmlParser, base: &str) {
        this.parser.settings.base.replace(Some(base.into()));
    }

    /// The base for relative system ids.
    #[method(name = "GetBase")]
    fn base(this: &XmlParser) -> Option<String> {
        this.parser.settings.base.borrow().as_deref().map(String::from)
    }

    /// In a handler, the input from the current event on.
    #[method(name = "GetInputContext")]
    fn input_context(this: &XmlParser) -> Option<Vec<u8>> {
        this.parser.input_context()
    }

    /// A parser with the same handlers and settings, for the entity that ExternalEntityRefHandler was asked for.
    #[method(name = "ExternalEntityParserCreate")]
    fn for_entity(vm: &Vm, this: &XmlParser, context: &Value, encoding: Option<Name>) -> PyResult<Ref<XmlParser>> {
        let refusal = || {
            vm.type_error(format!(
                "ExternalEntityParserCreate() argument 1 must be str or None, not {}",
                vm.type_name(context)
            ))
        };
        let context = context.some().map(|it| it.downcast::<Str>().ok_or_else(refusal)?.to_utf8(vm)).transpose()?;
        Ok(vm.alloc(XmlParser {
            handlers: this.handlers.iter().map(|handler| handler.get().into()).collect(),
            buffer_size: this.buffer_size.clone(),
            buffers_text: this.buffers_text.clone(),
            orders_attributes: this.orders_attributes.clone(),
            only_specified: this.only_specified.clone(),
            ..XmlParser::new(this.parser.for_entity(context, encoding.map(|it| it.0)), this.intern.clone())
        }))
    }

    /// Choose when parameter entities and the external subset are read. The result is 0 if it is too late.
    #[method(name = "SetParamEntityParsing")]
    fn set_parameter_entities(this: &XmlParser, flag: i32) -> i32 {
        let choice = [ParameterEntities::Never, ParameterEntities::UnlessStandalone, ParameterEntities::Always]
            .get(flag as usize);
        let choice = choice.filter(|_| !this.parser.is_under_way());
        choice.map(|&choice| this.parser.settings.parameter_entities.set(choice)).is_some().into()
    }

    /// Ask ExternalEntityRefHandler for an external subset even if the document names none.
    #[method("flag=True, /", name = "UseForeignDTD")]
    fn use_foreign_dtd(vm: &Vm, this: &XmlParser, flag: bool) -> PyResult<()> {
        if this.parser.is_under_way() {
            return Err(this.fault(vm, Code::CantChangeFeatureOnceParsing));
        }
        this.parser.uses_foreign_dtd.set(flag);
        Ok(())
    }

    /// Set how many bytes of text there must be, with entities expanded, before their amplification is limited.
    #[method(name = "SetBillionLaughsAttackProtectionActivationThreshold")]
    fn set_expansion_threshold(vm: &Vm, this: &XmlParser, threshold: IBig) -> PyResult<()> {
        this.set_threshold(vm, &this.parser.budget.expansion, threshold)
    }

    /// Set how many times its own size a document may expand to.
    #[method(name = "SetBillionLaughsAttackProtectionMaximumAmplification")]
    fn set_expansion_factor(vm: &Vm, this: &XmlParser, max_factor: f64) -> PyResult<()> {
        this.set_factor(vm, &this.parser.budget.expansion, max_factor)
    }

    /// Set how many bytes of memory the parser must hold before their amplification is limited.
    #[method(name = "SetAllocTrackerActivationThreshold")]
    fn set_memory_threshold(vm: &Vm, this: &XmlParser, threshold: IBig) -> PyResult<()> {
        this.set_threshold(vm, &this.parser.budget.memory, threshold)
    }

    /// Set how many times the document's size the parser's memory may be.
    #[method(name = "SetAllocTrackerMaximumAmplification")]
    fn set_memory_factor(vm: &Vm, this: &XmlParser, max_factor: f64) -> PyResult<()> {
        this.set_factor(vm, &this.parser.budget.memory, max_factor)
    }

    /// Choose whether an unfinished token waits for much more input before it is scanned again.
    #[method(name = "SetReparseDeferralEnabled")]
    fn set_deferral(this: &XmlParser, enabled: bool) {
        this.parser.settings.defers.set(enabled);
    }

    /// Whether an unfinished token waits for much more input before it is scanned again.
    #[method(name = "GetReparseDeferralEnabled")]
    fn deferral(this: &XmlParser) -> bool {
        this.parser.settings.defers.get()
    }

    /// The dict through which equal names become one string.
    #[member]
    fn intern(this: &XmlParser) -> Option<&Ref<Dict>> {
        this.intern.as_ref()
    }

    /// The number of the error, or 0.
    #[getter(name = "ErrorCode")]
    fn error_code(this: &XmlParser) -> i32 {
        this.parser.error().map_or(0, Code::number)
    }

    /// The line of the current event or error, from 1.
    #[getter(name = "ErrorLineNumber")]
    #[getter(name = "CurrentLineNumber")]
    fn line(this: &XmlParser) -> u64 {
        this.parser.position().line + 1
    }

    /// The column of the current event or error, from 0.
    #[getter(name = "ErrorColumnNumber")]
    #[getter(name = "CurrentColumnNumber")]
    fn column(this: &XmlParser) -> u64 {
        this.parser.position().column
    }

    /// The offset in bytes of the current event or error, or -1 before any input.
    #[getter(name = "ErrorByteIndex")]
    #[getter(name = "CurrentByteIndex")]
    fn byte_index(this: &XmlParser) -> i64 {
        if this.parser.has_started() { this.parser.position().byte as i64 } else { -1 }
    }

    /// The most bytes of character data that `buffer_text` holds back.
    #[getter]
    fn buffer_size(this: &XmlParser) -> usize {
        this.buffer_size.get()
    }

    #[setter]
    fn set_buffer_size(vm: &Vm, this: &XmlParser, size: Option<&Value>) -> PyResult<()> {
        let size = size.ok_or_else(|| vm.runtime_error("Cannot delete attribute"))?;
        size.as_int().ok_or_else(|| vm.type_error("buffer_size must be an integer"))?;
        let size = match vm.to_i64(size, "long")? {
            ..=0 => return Err(vm.value_error("buffer_size must be greater than zero")),
            size if size > i32::MAX.into() => {
                return Err(vm.value_error(format!("buffer_size must not be greater than {}", i32::MAX)));
            }
            size => size as usize,
        };
        if size != this.buffer_size.get() {
            this.flush(vm)?;
            this.buffer_size.set(size);
            this.buffers_text.set(true);
        }
        Ok(())
    }

    /// How many bytes of character data are being held back.
    #[getter]
    fn buffer_used(this: &XmlParser) -> usize {
        this.buffer.borrow().len()
    }

    /// Whether adjacent character data is given in one piece.
    #[getter]
    fn buffer_text(this: &XmlParser) -> bool {
        this.buffers_text.get()
    }

    #[setter]
    fn set_buffer_text(vm: &Vm, this: &XmlParser, value: Option<&Value>) -> PyResult<()> {
        this.buffers_text.set(flag(vm, value)?);
        if this.buffers_text.get() { Ok(()) } else { this.flush(vm) }
    }

    /// Whether a name that has a prefix ends with the separator and that prefix.
    #[getter]
    fn namespace_prefixes(this: &XmlParser) -> bool {
        this.parser.settings.reports_prefixes.get()
    }

    #[setter]
    fn set_namespace_prefixes(vm: &Vm, this: &XmlParser, value: Option<&Value>) -> PyResult<()> {
        flag(vm, value).map(|flag| this.parser.settings.reports_prefixes.set(flag))
    }

    /// Whether attributes come as a list of names and values in turn, and not as a dict.
    #[getter]
    fn ordered_attributes(this: &XmlParser) -> bool {
        this.orders_attributes.get()
    }

    #[setter]
    fn set_ordered_attributes(vm: &Vm, this: &XmlParser, value: Option<&Value>) -> PyResult<()> {
        flag(vm, value).map(|flag| this.orders_attributes.set(flag))
    }

    /// Whether the defaults of attributes are left out.
    #[getter]
    fn specified_attributes(this: &XmlParser) -> bool {
        this.only_specified.get()
    }

    #[setter]
    fn set_specified_attributes(vm: &Vm, this: &XmlParser, value: Option<&Value>) -> PyResult<()> {
        flag(vm, value).map(|flag| this.only_specified.set(flag))
    }
}
