//! The built-in exception classes. All share the payload [`crate::Exception`]; a class's own attributes are slots.

pub use crate::Exception as BaseException;
use crate::class;
use crate::native::{NativeType, TypeDef};

macro_rules! exceptions {
    ($($class:ident $name:literal ($base:ident) [$($slot:literal),*] $doc:tt;)*) => {
        $(
            #[class($name, base = $base, subclassable, slots = [$($slot),*])]
            #[doc = $doc]
            pub struct $class;
        )*

        pub static ALL: &[fn() -> &'static TypeDef] = &[BaseException::def, ExceptionGroup::def, $($class::def),*];
    };
}

#[class("ExceptionGroup", base = [BaseExceptionGroup, Exception], subclassable, weakrefs)]
pub struct ExceptionGroup;

exceptions! {
    BaseExceptionGroup "BaseExceptionGroup" (BaseException) [".message", ".exceptions", ".exceptions_text"]
        "Several unrelated exceptions, raised together.";
    GeneratorExit "GeneratorExit" (BaseException) [] "Asks a generator to finish.";
    KeyboardInterrupt "KeyboardInterrupt" (BaseException) [] "The user interrupted the program.";
    SystemExit "SystemExit" (BaseException) ["code"] "Asks the interpreter to exit.";
    Exception "Exception" (BaseException) [] "The base of the exceptions that do not ask for an exit.";
    ArithmeticError "ArithmeticError" (Exception) [] "The base of errors in arithmetic.";
    FloatingPointError "FloatingPointError" (ArithmeticError) [] "A floating-point operation failed.";
    OverflowError "OverflowError" (ArithmeticError) [] "A result is too large to represent.";
    ZeroDivisionError "ZeroDivisionError" (ArithmeticError) [] "The divisor was zero.";
    AssertionError "AssertionError" (Exception) [] "An assertion did not hold.";
    AttributeError "AttributeError" (Exception) ["name", "obj"] "There is no such attribute.";
    BufferError "BufferError" (Exception) [] "A buffer cannot do what was asked.";
    EOFError "EOFError" (Exception) [] "The input ended early.";
    ImportError "ImportError" (Exception) ["msg", "name", "path", "name_from"]
        "A module, or a name in one, could not be imported.";
    ModuleNotFoundError "ModuleNotFoundError" (ImportError) [] "There is no such module.";
    LookupError "LookupError" (Exception) [] "The base of failed lookups.";
    IndexError "IndexError" (LookupError) [] "An index is outside its sequence.";
    KeyError "KeyError" (LookupError) [] "A mapping has no such key.";
    MemoryError "MemoryError" (Exception) [] "There is not enough memory.";
    NameError "NameError" (Exception) ["name"] "There is no such variable.";
    UnboundLocalError "UnboundLocalError" (NameError) [] "A local variable has no value yet.";
    OSError "OSError" (Exception) ["errno", "strerror", "filename", "filename2", ".written"]
        "The operating system reported an error.";
    BlockingIOError "BlockingIOError" (OSError) [] "The operation would have to wait.";
    ChildProcessError "ChildProcessError" (OSError) [] "An operation on a child process failed.";
    ConnectionError "ConnectionError" (OSError) [] "The base of errors in connections.";
    BrokenPipeError "BrokenPipeError" (ConnectionError) [] "The other end is closed.";
    ConnectionAbortedError "ConnectionAbortedError" (ConnectionError) [] "The connection was aborted.";
    ConnectionRefusedError "ConnectionRefusedError" (ConnectionError) [] "The connection was refused.";
    ConnectionResetError "ConnectionResetError" (ConnectionError) [] "The connection was reset.";
    FileExistsError "FileExistsError" (OSError) [] "The file is already there.";
    FileNotFoundError "FileNotFoundError" (OSError) [] "There is no such file.";
    InterruptedError "InterruptedError" (OSError) [] "A signal interrupted the call.";
    IsADirectoryError "IsADirectoryError" (OSError) [] "The operation needs a file, and this is a directory.";
    NotADirectoryError "NotADirectoryError" (OSError) [] "The operation needs a directory.";
    PermissionError "PermissionError" (OSError) [] "The operation is not permitted.";
    ProcessLookupError "ProcessLookupError" (OSError) [] "There is no such process.";
    TimeoutError "TimeoutError" (OSError) [] "The time allowed ran out.";
    ReferenceError "ReferenceError" (Exception) [] "The object behind a weak proxy is gone.";
    RuntimeError "RuntimeError" (Exception) [] "An error that fits no other class.";
    NotImplementedError "NotImplementedError" (RuntimeError) [] "The operation has not been written.";
    PythonFinalizationError "PythonFinalizationError" (RuntimeError) [] "The interpreter is shutting down.";
    RecursionError "RecursionError" (RuntimeError) [] "Calls are nested too deeply.";
    StopAsyncIteration "StopAsyncIteration" (Exception) [] "An asynchronous iterator has no more items.";
    StopIteration "StopIteration" (Exception) ["value"] "An iterator has no more items.";
    SyntaxError "SyntaxError" (Exception) ["msg", "filename", "lineno", "offset", "text", "end_lineno", "end_offset", "print_file_and_line", "_metadata"]
        "The source is not valid Python.";
    IndentationError "IndentationError" (SyntaxError) [] "The indentation is wrong.";
    TabError "TabError" (IndentationError) [] "Tabs and spaces are mixed.";
    IncompleteInputError "_IncompleteInputError" (SyntaxError) [] "The source stops in the middle of a statement.";
    SystemError "SystemError" (Exception) [] "The interpreter found a fault in itself or in bytecode.";
    TypeError "TypeError" (Exception) [] "A value has the wrong type.";
    ValueError "ValueError" (Exception) [] "A value has the right type, and is still wrong.";
    UnicodeError "UnicodeError" (ValueError) [] "The base of errors in encoding and decoding.";
    UnicodeDecodeError "UnicodeDecodeError" (UnicodeError) ["encoding", "object", ".start", ".end", "reason"]
        "Bytes could not be decoded.";
    UnicodeEncodeError "UnicodeEncodeError" (UnicodeError) ["encoding", "object", ".start", ".end", "reason"]
        "Text could not be encoded.";
    UnicodeTranslateError "UnicodeTranslateError" (UnicodeError) ["encoding", "object", ".start", ".end", "reason"]
        "Text could not be translated.";
    Warning "Warning" (Exception) [] "The base of the warning categories.";
    BytesWarning "BytesWarning" (Warning) [] "Bytes were used where text may have been meant.";
    DeprecationWarning "DeprecationWarning" (Warning) [] "A feature is going away.";
    EncodingWarning "EncodingWarning" (Warning) [] "An encoding was left to the locale.";
    FutureWarning "FutureWarning" (Warning) [] "The meaning of something will change.";
    ImportWarning "ImportWarning" (Warning) [] "An import is probably a mistake.";
    PendingDeprecationWarning "PendingDeprecationWarning" (Warning) [] "A feature will be deprecated.";
    ResourceWarning "ResourceWarning" (Warning) [] "A resource was not released.";
    RuntimeWarning "RuntimeWarning" (Warning) [] "Something dubious happened while running.";
    SyntaxWarning "SyntaxWarning" (Warning) [] "The source is valid, and dubious.";
    UnicodeWarning "UnicodeWarning" (Warning) [] "Something dubious happened to Unicode text.";
    UserWarning "UserWarning" (Warning) [] "A warning from the program itself.";
}
