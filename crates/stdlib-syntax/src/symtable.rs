//! `_symtable`: the compiler's scopes, for `symtable`.

use keelback_builtins::runtime::file_name;
use keelback_compiler::scopes::{self, Flags, Resolution, Scope, ScopeKind, SymbolTable};
use keelback_compiler::{Mode, simplify};
use keelback_core::CodeFlags;
use keelback_core::prelude::*;

use crate::compile::{find_mode, parse_options, source_text};
use crate::report::Reporter;

/// How far up a symbol's resolution is stored, above its flags.
const RESOLUTION_SHIFT: u32 = 12;

/// What the compiler knows of one scope.
#[class("symtable entry", methods = [entry])]
#[derive(Trace)]
struct Entry {
    name: Ref<Str>,
    #[trace(skip)]
    kind: ScopeKind,
    line: i32,
    nested: bool,
    symbols: Ref<Dict>,
    varnames: Ref<List>,
    children: Ref<List>,
}

impl Entry {
    fn build(vm: &Vm, table: &SymbolTable, scope: &Scope) -> PyResult {
        vm.check_stack(" during compilation")?;
        let symbols = vm.new_dict();
        for (name, symbol) in &scope.symbols {
            let resolution = symbol.resolution.map_or(0, |resolution| resolution as i64);
            symbols.define(vm, name, i64::from(symbol.flags.bits()) | resolution << RESOLUTION_SHIFT);
        }
        let children = scope.children.iter().map(|&child| Self::build(vm, table, &table[child]));
        let entry = Self {
            name: vm.intern(&*scope.name),
            kind: scope.kind,
            line: scope.span.line,
            nested: scope.nested,
            symbols,
            varnames: vm.list(scope.varnames.iter().map(|name| vm.intern(&**name).into()).collect()),
            children: vm.list(children.collect::<PyResult<_>>()?),
        };
        Ok(vm.alloc(entry).into())
    }
}

#[methods(Entry)]
mod entry {
    #[slot(repr)]
    fn repr(this: &Ref<Entry>) -> String {
        format!("<symtable entry {}({}), line {}>", this.name, id(this), this.line)
    }

    #[getter]
    fn id(this: &Ref<Entry>) -> usize {
        this.as_value().id()
    }

    #[getter]
    fn name(this: &Entry) -> &Ref<Str> {
        &this.name
    }

    #[getter(name = "type")]
    fn kind(this: &Entry) -> i64 {
        this.kind as i64
    }

    #[getter]
    fn lineno(this: &Entry) -> i32 {
        this.line
    }

    #[getter]
    fn nested(this: &Entry) -> i64 {
        this.nested.into()
    }

    #[getter]
    fn symbols(this: &Entry) -> &Ref<Dict> {
        &this.symbols
    }

    #[getter]
    fn varnames(this: &Entry) -> &Ref<List> {
        &this.varnames
    }

    #[getter]
    fn children(this: &Entry) -> &Ref<List> {
        &this.children
    }
}

/// The scopes of a program, and the names in each.
#[module("_symtable")]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        for (name, flag) in Flags::all().iter_names().chain([("BOUND", Flags::BOUND)]) {
            let prefix = if flag == Flags::USE { "" } else { "DEF_" };
            dict.define(vm, &format!("{prefix}{name}"), i64::from(flag.bits()));
        }
        for (name, number) in [
            ("TYPE_FUNCTION", ScopeKind::Function as i64),
            ("TYPE_CLASS", ScopeKind::Class as i64),
            ("TYPE_MODULE", ScopeKind::Module as i64),
            ("TYPE_ANNOTATION", ScopeKind::Annotation as i64),
            ("TYPE_TYPE_ALIAS", ScopeKind::TypeAlias as i64),
            ("TYPE_TYPE_PARAMETERS", ScopeKind::TypeParameters as i64),
            ("TYPE_TYPE_VARIABLE", ScopeKind::TypeVariable as i64),
            ("LOCAL", Resolution::Local as i64),
            ("GLOBAL_EXPLICIT", Resolution::GlobalExplicit as i64),
            ("GLOBAL_IMPLICIT", Resolution::GlobalImplicit as i64),
            ("FREE", Resolution::Free as i64),
            ("CELL", Resolution::Cell as i64),
            ("SCOPE_OFF", RESOLUTION_SHIFT.into()),
            ("SCOPE_MASK", 0xf),
        ] {
            dict.define(vm, name, number);
        }
        Ok(())
    }

    /// The entry for the top level of the source.
    #[function]
    fn symtable(vm: &Vm, source: &Value, filename: &Value, startstr: &str) -> PyResult {
        let filename = &file_name(vm, filename)?;
        let reporter = Reporter { vm, filename, source: None };
        let text = source_text(reporter, source, "symtable", "string or bytes")?;
        let mode = find_mode(startstr).filter(|&mode| mode != Mode::FuncType);
        let mode = mode.ok_or_else(|| vm.value_error("symtable() arg 3 must be 'exec' or 'eval' or 'single'"))?;
        let tree = reporter.parse(&text, &parse_options(vm, mode))?;
        let future_annotations =
            reporter.check(simplify::futures(&tree))?.flags.contains(CodeFlags::FUTURE_ANNOTATIONS);
        let table =
            reporter.check(scopes::analyse(&tree, scopes::Settings { future_annotations, top_level_await: false }))?;
        Entry::build(vm, &table, table.top())
    }
}
