//! Keelback's core: values, the heap, classes, the layouts of built-in types, frames and the interpreter.
//!
//! It knows nothing above it. The methods of built-in types, the compiler and the importer arrive through [`Hooks`].

extern crate self as keelback_core;

pub mod class;
mod error;
pub mod exc;
mod field;
pub mod heap;
mod hooks;
pub mod interpreter;
pub mod native;
mod object;
pub mod objects;
pub mod ops;
mod registry;
mod room;
mod states;
mod supervision;
mod thread;
mod trace;
mod value;
mod vm;

pub use keelback_bytecode::{BinaryOp, CodeFlags, CompareOp};
pub use keelback_macros::{Trace, class, functions, methods, module};
pub use keelback_meter::refusably;
pub use keelback_numeric::IBig;
pub use rustpython_wtf8::{CodePoint, Wtf8, Wtf8Buf};

pub use crate::class::{Class, Object, Slot};
pub use crate::error::{OrRaise, PyResult, Raised, ToException};
pub use crate::field::Field;
pub use crate::hooks::{Hooks, Numbers, Service};
pub use crate::native::{Args, IntoValue, Keywords, NativeType, Payload};
pub use crate::object::Ref;
pub use crate::objects::{Bytes, Code, Dict, Exception, Float, Function, Int, List, Module, Str, Tuple};
pub use crate::room::MakeRoom;
pub use crate::supervision::{Supervision, Supervisor, Termination};
pub use crate::thread::{Door, ThreadState};
pub use crate::trace::{Trace, Visitor};
pub use crate::value::Value;
pub use crate::vm::{Interrupt, Vm};

/// What nearly every file of natives needs.
pub mod prelude {
    pub use crate::native::{Clamped, Index};
    pub use crate::{
        Args, BinaryOp, Bytes, Class, Code, CompareOp, Dict, Exception, Field, Float, Function, IBig, Int, IntoValue,
        Keywords, List, MakeRoom, Module, NativeType, Object, OrRaise, PyResult, Raised, Ref, Slot, Str, Trace, Tuple,
        Value, Vm, Wtf8, Wtf8Buf, class, exc, functions, methods, module, name,
    };
}
