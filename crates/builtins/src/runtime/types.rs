//! `_types`: names for the built-in classes that have none in `builtins`.

use keelback_core::class::Union;
use keelback_core::objects::{
    AsyncGenerator, ClassMethodDescriptor, ClosureCell, Coroutine, EllipsisType, Frame, Generator, GetSet,
    MemberDescriptor, Method, MethodDescriptor, MethodWrapper, NativeFunction, NoneType, NotImplementedType,
    SlotWrapper, Traceback,
};
use keelback_core::prelude::*;

use super::SimpleNamespace;
use crate::classes::{GenericAlias, MappingProxy};

/// An opaque pointer for extensions written in C. Nothing here makes one.
#[class("PyCapsule")]
#[derive(Trace)]
struct Capsule(());

/// The built-in classes that have no built-in name.
#[module("_types")]
pub mod module {
    #[setup]
    fn classes(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        for (name, class) in [
            ("AsyncGeneratorType", AsyncGenerator::def()),
            ("BuiltinFunctionType", NativeFunction::def()),
            ("BuiltinMethodType", NativeFunction::def()),
            ("CapsuleType", Capsule::def()),
            ("CellType", ClosureCell::def()),
            ("ClassMethodDescriptorType", ClassMethodDescriptor::def()),
            ("CodeType", Code::def()),
            ("CoroutineType", Coroutine::def()),
            ("EllipsisType", EllipsisType::def()),
            ("FrameType", Frame::def()),
            ("FunctionType", Function::def()),
            ("GeneratorType", Generator::def()),
            ("GenericAlias", GenericAlias::def()),
            ("GetSetDescriptorType", GetSet::def()),
            ("LambdaType", Function::def()),
            ("MappingProxyType", MappingProxy::def()),
            ("MemberDescriptorType", MemberDescriptor::def()),
            ("MethodDescriptorType", MethodDescriptor::def()),
            ("MethodType", Method::def()),
            ("MethodWrapperType", MethodWrapper::def()),
            ("ModuleType", Module::def()),
            ("NoneType", NoneType::def()),
            ("NotImplementedType", NotImplementedType::def()),
            ("SimpleNamespace", SimpleNamespace::def()),
            ("TracebackType", Traceback::def()),
            ("UnionType", Union::def()),
            ("WrapperDescriptorType", SlotWrapper::def()),
        ] {
            dict.define(vm, name, vm.class_of_def(class));
        }
        Ok(())
    }
}
