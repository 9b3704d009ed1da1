//! Names: which instruction reaches a variable, and which table numbers it.

use keelback_bytecode::{Opcode, Opcode::*};
use keelback_syntax::ast::{ExprContext, Identifier};

use super::unit::{CLASS_DICT_CELL, Emitter, IMPLICIT_CELLS, UnitKind};
use crate::scopes::Resolution;

impl Emitter<'_, '_> {
    pub fn load(self, name: &Identifier) -> Self {
        self.variable(name, ExprContext::Load)
    }

    pub fn store(self, name: &Identifier) -> Self {
        self.variable(name, ExprContext::Store)
    }

    pub fn variable(self, name: &Identifier, context: ExprContext) -> Self {
        let name = &self.unit.mangle(name);
        let unit = &*self.unit;
        let pick = |load, store, delete| match context {
            ExprContext::Load => load,
            ExprContext::Store => store,
            ExprContext::Del => delete,
        };
        let (is_load, in_function) = (context == ExprContext::Load, unit.scope.is_function_like());
        let (in_class, sees_class) = (unit.kind == UnitKind::Class, unit.scope.can_see_class_scope);
        let resolution = unit.symbol(name).resolution;
        let is_global = match resolution {
            Some(Resolution::Local) if in_function || unit.visible_hidden.contains(name) => {
                return self.local(pick(LoadFast, StoreFast, DeleteFast), name);
            }
            Some(Resolution::Cell | Resolution::Free) => {
                // A class's namespace is tried before the variables of the functions around it.
                let (emitter, opcode) = match is_load {
                    true if in_class && unit.inlined_depth == 0 => (self.op(LoadLocals), LoadFromDictOrDeref),
                    true if sees_class => (self.class_namespace(), LoadFromDictOrDeref),
                    _ => (self, pick(LoadDeref, StoreDeref, DeleteDeref)),
                };
                let is_free = resolution == Some(Resolution::Free);
                return if is_free { emitter.free(opcode, name) } else { emitter.cell(opcode, name) };
            }
            Some(Resolution::GlobalImplicit) if in_function && sees_class && is_load => {
                return self.class_namespace().unmangled(LoadFromDictOrGlobals, name, 0, 0);
            }
            Some(Resolution::GlobalImplicit) if in_function => true,
            Some(Resolution::GlobalExplicit) => true,
            // A comprehension cannot see the namespace of the class that it is inlined into.
            _ => is_load && in_class && unit.inlined_depth > 0,
        };
        let opcode =
            if is_global { pick(LoadGlobal, StoreGlobal, DeleteGlobal) } else { pick(LoadName, StoreName, DeleteName) };
        self.unmangled(opcode, name, (opcode == LoadGlobal).into(), 0)
    }

    fn class_namespace(self) -> Self {
        self.free(LoadDeref, &CLASS_DICT_CELL.into())
    }

    pub fn local(self, opcode: Opcode, name: &Identifier) -> Self {
        let index = self.unit.variables.locals.intern(name);
        self.with(opcode, index)
    }

    pub fn cell(self, opcode: Opcode, name: &Identifier) -> Self {
        let index = self.unit.variables.cell(name);
        self.with(opcode, index)
    }

    pub fn free(self, opcode: Opcode, name: &Identifier) -> Self {
        let index = self.unit.variables.free(name);
        self.with(opcode, index)
    }

    /// Loads the cell that nested code knows as the free variable `name`.
    pub fn capture(self, name: &str) -> Self {
        let is_own = self.unit.kind == UnitKind::Class && IMPLICIT_CELLS.contains(&name)
            || self.unit.symbol(name).resolution == Some(Resolution::Cell);
        if is_own { self.cell(LoadClosure, &name.into()) } else { self.free(LoadClosure, &name.into()) }
    }

    /// Emits an instruction whose argument is an index into `co_names`, above `flag_count` bits of `flags`.
    pub fn unmangled(self, opcode: Opcode, name: &Identifier, flag_count: u32, flags: u32) -> Self {
        let index = self.unit.names.intern(name);
        self.with(opcode, index << flag_count | flags)
    }

    fn mangled(self, opcode: Opcode, name: &Identifier, flag_count: u32, flags: u32) -> Self {
        let name = self.unit.mangle(name);
        self.unmangled(opcode, &name, flag_count, flags)
    }

    pub fn name(self, opcode: Opcode, name: &Identifier) -> Self {
        self.mangled(opcode, name, 0, 0)
    }

    pub fn attribute(self, name: &Identifier, is_method: bool) -> Self {
        self.mangled(LoadAttr, name, 1, is_method.into())
    }

    pub fn super_attribute(self, name: &Identifier, is_method: bool, has_arguments: bool) -> Self {
        self.mangled(LoadSuperAttr, name, 2, u32::from(has_arguments) << 1 | u32::from(is_method))
    }

    /// Loads the mangled form of `name` as a string.
    pub fn key(self, name: &Identifier) -> Self {
        let name = self.unit.mangle(name);
        self.constant(&*name)
    }
}
