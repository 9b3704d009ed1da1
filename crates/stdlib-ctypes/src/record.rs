//! `Structure` and `Union`. The library's `ctypes._layout` decides where their fields go.

use keelback_builtins::classes::set_class_attribute;
use keelback_core::prelude::*;

use crate::data::CData;
use crate::field::CField;
use crate::info::{Kind, TypeInfo};
use crate::meta::CType;

/// The metaclass of structures.
#[class("_ctypes.PyCStructType", base = CType, subclassable, methods = [structure_metaclass])]
pub struct StructureType;

/// The metaclass of unions.
#[class("_ctypes.UnionType", base = CType, subclassable, methods = [union_metaclass])]
pub struct UnionType;

/// The base of structures, each of which lists its `_fields_`.
#[class("_ctypes.Structure", base = CData, subclassable, methods = [structure])]
pub struct Structure;

/// The base of unions, each of which lists its `_fields_`.
#[class("_ctypes.Union", base = CData, subclassable, methods = [union])]
pub struct Union;

fn base_info(class: &Class) -> Option<Ref<TypeInfo>> {
    TypeInfo::of(class.base()?.as_value()).filter(|info| info.kind == Kind::Record)
}

fn describe(vm: &Vm, class: &Ref<Class>) -> PyResult<()> {
    if class.dict().get_str(name!(vm, "_abstract_")).is_some() {
        return Ok(());
    }
    let info = TypeInfo::new(Kind::Record, 0, 0, 0, Some("B".into())).install(vm, class)?;
    if let Some(fields) = class.dict().get_str(name!(vm, "_fields_")) {
        return vm.set_attr(class.as_value(), name!(vm, "_fields_"), &fields);
    }
    if let Some(base) = base_info(class) {
        base.is_final.set(true);
        info.format.replace(base.format.borrow().clone());
        set_layout(&info, base.size.get(), base.alignment.get(), base.fields.borrow().clone());
    }
    Ok(())
}

fn set_layout(info: &TypeInfo, size: usize, alignment: usize, fields: Vec<Ref<CField>>) {
    info.size.set(size);
    info.alignment.set(alignment);
    info.length.set(fields.len());
    info.has_pointer.set(fields.iter().any(|field| field.info.has_pointer.get()));
    info.fields.replace(fields);
}

fn set_fields(vm: &Vm, class: &Ref<Class>, declared: &Value) -> PyResult<()> {
    let info = TypeInfo::of(class.as_value()).filter(|info| info.kind == Kind::Record);
    let info = info.ok_or_else(|| vm.type_error("ctypes state is not initialized"))?;
    if info.is_final.get() {
        return Err(vm.attribute_error("_fields_ is final"));
    }
    let (base, options) = (base_info(class), vm.new_dict());
    options.define(vm, "is_struct", vm.is_of::<StructureType>(class.as_value()));
    options.define(vm, "base", base.as_ref().and(class.base()));
    let get_layout = vm.import_attr("ctypes._layout", "get_layout")?;
    let layout = vm.call_with_dict(&get_layout, &[class.to_value(), declared.clone()], Some(&options))?;
    let number = |name| vm.to_isize::<exc::OverflowError>(&vm.get_attr(&layout, name)?).map(isize::unsigned_abs);
    let (size, alignment) = (number(name!(vm, "size"))?, number(name!(vm, "align"))?);
    let format = vm.to_str(&vm.get_attr(&layout, name!(vm, "format_spec"))?)?.to_utf8(vm)?.to_owned();
    let mut fields = base.as_ref().map(|base| base.fields.borrow().clone()).unwrap_or_default();
    let inherited = fields.len() as isize;
    for field in vm.collect(&vm.get_attr(&layout, name!(vm, "fields"))?)? {
        let wrong = || vm.type_error(format!("fields must be of type CField, got {}", vm.type_name(&field)));
        let field: &CField = field.downcast::<CField>().ok_or_else(wrong)?;
        let mut field = field.clone();
        // What a field keeps alive is filed under its index, which must differ from those of the inherited ones.
        field.index += inherited;
        field.info.is_final.set(true);
        let field = vm.alloc(field);
        vm.set_attr(class.as_value(), &field.name, field.as_value())?;
        fields.push(field);
    }
    if info.is_final.replace(true) {
        return Err(vm.attribute_error("Structure or union cannot contain itself"));
    }
    base.inspect(|base| base.is_final.set(true));
    info.format.replace(Some(format));
    set_layout(&info, size, alignment, fields);
    expose_anonymous(vm, class.as_value())
}

fn expose_anonymous(vm: &Vm, class: &Value) -> PyResult<()> {
    let Some(names) = vm.find_attr(class, name!(vm, "_anonymous_"))? else { return Ok(()) };
    if !vm.is_iterable(&names) {
        return Err(vm.type_error("_anonymous_ must be a sequence"));
    }
    vm.for_each(&names, |name| {
        let wrong = || vm.type_error(format!("attribute name must be string, not '{}'", vm.type_name(&name)));
        let name = name.downcast::<Str>().ok_or_else(wrong)?;
        let unknown = |_| vm.attribute_error(format!("'{name}' is specified in _anonymous_ but not in _fields_"));
        let field = vm.get_attr(class, name)?.into_ref::<CField>().map_err(unknown)?;
        field.is_anonymous.set(true);
        expose_members(vm, class, &field)
    })
}

/// Gives `class` the fields of one of its fields.
fn expose_members(vm: &Vm, class: &Value, outer: &CField) -> PyResult<()> {
    vm.check_stack("")?;
    vm.get_attr(outer.class.as_value(), name!(vm, "_fields_"))?;
    let members = outer.info.fields.borrow().clone();
    members.iter().try_for_each(|member| {
        let mut member = CField::clone(member);
        (member.offset, member.index) = (member.offset + outer.offset, member.index + outer.index);
        if member.is_anonymous.get() {
            return expose_members(vm, class, &member);
        }
        vm.set_attr(class, &member.name.clone(), vm.alloc(member).as_value())
    })
}

fn set_attribute(vm: &Vm, class: &Ref<Class>, name: &Ref<Str>, value: Option<&Value>) -> PyResult<()> {
    if let Some(fields) = value.filter(|_| name.as_bytes() == b"_fields_") {
        set_fields(vm, class, fields)?;
    }
    set_class_attribute(vm, class, name, value)
}

fn initialise(vm: &Vm, this: &Ref<CData>, args: Args) -> PyResult<()> {
    let fields = this.info.fields.borrow().clone();
    for (field, value) in fields.iter().zip(args.positional()) {
        if args.keywords().any(|(name, _)| **name == *field.name) {
            return Err(vm.type_error(format!("duplicate values for field {}", vm.repr(field.name.as_value())?)));
        }
        vm.set_attr(this.as_value(), &field.name, value)?;
    }
    if args.positional().len() > fields.len() {
        return Err(vm.type_error("too many initializers"));
    }
    args.keywords().try_for_each(|(name, value)| vm.set_attr(this.as_value(), name, value))
}

/// Structures and unions differ only in their layout, but neither derives from the other.
macro_rules! record {
    ($metaclass:ident in $class_methods:ident, $class:ident in $methods:ident) => {
        #[methods($metaclass)]
        mod $class_methods {
            #[init]
            fn init(vm: &Vm, this: &Ref<Class>, _args: Args) -> PyResult<()> {
                describe(vm, this)
            }

            #[slot(setattr)]
            fn setattr(vm: &Vm, this: &Ref<Class>, name: &Ref<Str>, value: Option<&Value>) -> PyResult<()> {
                set_attribute(vm, this, name, value)
            }
        }

        #[methods($class)]
        mod $methods {
            #[new]
            fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<CData>> {
                CData::zeroed(vm, class)
            }

            #[init]
            fn init(vm: &Vm, this: &Ref<CData>, args: Args) -> PyResult<()> {
                initialise(vm, this, args)
            }
        }
    };
}

record!(StructureType in structure_metaclass, Structure in structure);
record!(UnionType in union_metaclass, Union in union);
