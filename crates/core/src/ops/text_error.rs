//! The exceptions that stand for the text crate's errors.

use keelback_text::Error;

use crate::{Raised, ToException, Vm};

impl ToException for Error {
    #[cold]
    fn raise(self, vm: &Vm) -> Raised {
        match self {
            Self::Value(message) => vm.value_error(message),
            Self::Overflow(message) => vm.overflow_error(message),
            Self::Memory => vm.memory_error(),
        }
    }
}
