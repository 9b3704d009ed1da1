use std::collections::TryReserveError;

/// A failure, named for the Python exception that reports it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Value(String),
    Overflow(&'static str),
    Memory,
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::Memory
    }
}

#[cold]
pub(crate) fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Value(message.into()))
}
