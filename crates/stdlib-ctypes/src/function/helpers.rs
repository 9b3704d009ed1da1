//! The C functions behind `cast`, `string_at` and their kin, which the library calls by address.

use std::cell::RefCell;

use keelback_builtins::runtime::audit;
use keelback_builtins::text::MemoryView;
use keelback_builtins::text::buffer::View;
use keelback_core::prelude::*;

use crate::data::CData;
use crate::ffi::{Abi, Closure, Signature};
use crate::info::{Kind, TypeInfo};
use crate::memory::{Address, Region, WIDE_SIZE, wide_text};
use crate::scalar::Scalar;

type Helper = fn(&Vm, &[Address]) -> PyResult;

/// Each with the letters of its parameters' types.
const HELPERS: [(&str, &[u8], Helper); 4] = [
    ("_cast_addr", b"POO", cast),
    ("_string_at_addr", b"Pi", string_at),
    ("_wstring_at_addr", b"Pi", wstring_at),
    ("_memoryview_at_addr", b"Pli", memoryview_at),
];

#[derive(Default)]
struct State {
    closures: RefCell<Vec<Closure>>,
    /// What a helper has raised, while the call returns through C.
    pending: Field<Option<Ref<Exception>>>,
}

pub fn define(vm: &Vm, module: &Dict) -> PyResult<()> {
    for (index, (name, codes, _)) in (0..).zip(HELPERS) {
        let parameters: Vec<_> = codes.iter().map(|&code| Scalar::native(code).abi()).collect();
        let signature = Signature::new(vm, parameters.iter(), parameters.len(), &Abi::Pointer)?;
        let closure = Closure::new(vm, signature, handle, &Value::small(index), false)?;
        module.define(vm, name, closure.address());
        vm.state::<State>().closures.borrow_mut().push(closure);
    }
    module.define(vm, "_memmove_addr", Address::of(libc::memmove as *const ()));
    module.define(vm, "_memset_addr", Address::of(libc::memset as *const ()));
    Ok(())
}

fn handle(vm: &Vm, index: &Value, arguments: &[Address], result: Address) {
    let (_, _, helper) = HELPERS[index.as_small_int().unwrap_or_default() as usize];
    let value = helper(vm, arguments).map_err(|_| vm.state::<State>().pending.set(Some(vm.take_exception())));
    result.point_to(value.map_or(Address::NULL, Address::give_object));
}

pub fn raise_pending(vm: &Vm) -> PyResult<()> {
    vm.state::<State>().pending.take().map_or(Ok(()), |exception| Err(vm.restore_exception(exception)))
}

fn cast(vm: &Vm, arguments: &[Address]) -> PyResult {
    let (source, class) = (Scalar::OBJECT.get(vm, arguments[1])?, Scalar::OBJECT.get(vm, arguments[2])?);
    let is_pointer = TypeInfo::of(&class).is_some_and(|info| {
        matches!(info.kind, Kind::Pointer | Kind::Function) || info.scalar().is_some_and(Scalar::is_pointer)
    });
    if !is_pointer {
        let name = class.downcast::<Class>().map_or_else(|| vm.type_name(&class), |class| class.name());
        return Err(vm.type_error(format!("cast() argument 2 must be a pointer type, not {name}")));
    }
    let result = vm.call(&class, &[])?;
    let pointer = result.downcast::<CData>().filter(|pointer| pointer.size() >= Scalar::POINTER.size());
    let pointer = pointer.ok_or_else(|| vm.type_error("cast() argument 2 must make a pointer"))?;
    if let Some(data) = source.downcast::<CData>() {
        // The two share what they keep alive, and that includes the source.
        data.kept(vm);
        let objects = data.objects.get().filter(|objects| objects.is_exactly::<Dict>() && !data.holds_object(objects));
        let objects = objects.unwrap_or_else(|| vm.new_dict().into());
        if data.objects.get().is_some_and(|kept| kept.is_none()) {
            data.objects.set(Some(objects.clone()));
        }
        vm.set_item(&objects, &source.id().into_value(vm), &source)?;
        pointer.objects.set(Some(objects));
    }
    pointer.address().point_to(arguments[0].follow());
    Ok(result)
}

/// The address, and the count unless that is -1.
fn extent(vm: &Vm, event: &str, arguments: &[Address]) -> PyResult<(Address, Option<usize>)> {
    let (address, count) = (arguments[0].follow(), Scalar::INT.widened(arguments[1]));
    audit(vm, event, &[address.into_value(vm), count.into_value(vm)])?;
    match usize::try_from(count) {
        Err(_) if count != -1 => Err(vm.system_error("Negative size passed to PyBytes_FromStringAndSize")),
        count => Ok((address, count.ok())),
    }
}

fn string_at(vm: &Vm, arguments: &[Address]) -> PyResult {
    let (address, size) = extent(vm, "ctypes.string_at", arguments)?;
    Ok(size.map_or_else(|| address.string(vm, usize::MAX), |size| address.to_vec(vm, size))?.into_value(vm))
}

fn wstring_at(vm: &Vm, arguments: &[Address]) -> PyResult {
    match extent(vm, "ctypes.wstring_at", arguments)? {
        (address, Some(count)) => wide_text(vm, (0..count).map(|index| address.plus(index * WIDE_SIZE).wide_char())),
        (address, None) => address.wide_string(vm, usize::MAX),
    }
}

fn memoryview_at(vm: &Vm, arguments: &[Address]) -> PyResult {
    let (address, size) = (arguments[0].follow(), Scalar::native(b'l').widened(arguments[1]));
    let readonly = Scalar::INT.widened(arguments[2]);
    audit(vm, "ctypes.memoryview_at", &[address.into_value(vm), size.into_value(vm), readonly.into_value(vm)])?;
    let negative = |_| vm.value_error(format!("memoryview_at: size is negative (or overflowed): {size}"));
    let size = usize::try_from(size).map_err(negative)?;
    let mut view = View::of_foreign(Value::NONE_REF, Box::new(Region::at(address, size)), "B", 1, &[size]);
    view.readonly = readonly != 0;
    Ok(vm.alloc(MemoryView::new(view)).into())
}
