//! CPython 3.14's bytecode as plain data: instructions, constants, and the location and exception tables.
//!
//! Python programs can build code objects from any bytes, so no decoder here panics on bad input.
//! Every offset counts two-byte code units.

mod arguments;
mod code;
mod constant;
pub mod exceptions;
mod instruction;
pub mod locations;
mod opcode;
mod private;

pub use arguments::{
    BinaryOp, CommonConstant, CompareOp, Conversion, FunctionAttribute, Intrinsic1, Intrinsic2, ResumePoint,
    SpecialMethod,
};
pub use code::{CodeData, CodeFlags, LocalKind};
pub use constant::Constant;
pub use instruction::{DecodeError, Instruction, decode, encode, encoded_len};
pub use opcode::Opcode;
pub use private::mangle;
