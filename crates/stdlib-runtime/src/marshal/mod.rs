//! `marshal`.

mod read;
mod write;

use keelback_builtins::runtime::audit;
use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;

use self::read::{Reader, Stream};
use self::write::dump;
use crate::import::MAGIC;

const MAX_DEPTH: usize = 2000;

/// Reads a code object. `filename` takes the place of the one in the data.
pub fn load_code(vm: &Vm, data: &[u8], filename: Option<Ref<Str>>) -> PyResult<Ref<Code>> {
    let code = Reader::new(vm, data, true, filename).object()?;
    code.into_ref().map_err(|_| vm.runtime_error("Bad code object in .pyc file"))
}

/// Reads the contents of a `.pyc` file.
pub fn load_compiled_file(vm: &Vm, contents: &[u8]) -> PyResult<Ref<Code>> {
    const HEADER: usize = 16;
    if !contents.starts_with(&*MAGIC) {
        return Err(vm.runtime_error("Bad magic number in .pyc file"));
    }
    load_code(vm, contents.get(HEADER..).unwrap_or_default(), None)
}

/// Reads and writes simple values and code in a binary format, which is that of bytecode caches.
#[module("marshal")]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "version", keelback_marshal::VERSION);
        Ok(())
    }

    /// The bytes that stand for a value.
    #[function("value, version=5, /, *, allow_code=True")]
    fn dumps(vm: &Vm, value: &Value, version: i32, allow_code: bool) -> PyResult<Vec<u8>> {
        audit(vm, "marshal.dumps", &[value.clone(), Value::small(version)])?;
        dump(vm, value, version, allow_code)
    }

    /// Write a value to a binary file.
    #[function("value, file, version=5, /, *, allow_code=True", name = "dump")]
    fn dump_to(vm: &Vm, value: &Value, file: &Value, version: i32, allow_code: bool) -> PyResult {
        vm.call_method(file, name!(vm, "write"), &[dumps(vm, value, version, allow_code)?.into_value(vm)])
    }

    /// The value that some bytes begin with.
    #[function("bytes, /, *, allow_code=True")]
    fn loads(vm: &Vm, bytes: Data, allow_code: bool) -> PyResult {
        if vm.is_audited.get() {
            vm.ensure_room(bytes.len())?;
            audit(vm, "marshal.loads", &[vm.bytes(bytes.to_vec()).into()])?;
        }
        Reader::new(vm, &bytes[..], allow_code, None).object()
    }

    /// Read one value from a binary file, and no more.
    #[function("file, /, *, allow_code=True")]
    fn load(vm: &Vm, file: &Value, allow_code: bool) -> PyResult {
        let nothing = vm.call_method(file, name!(vm, "read"), &[Value::small(0)])?;
        if !nothing.is_a::<Bytes>() {
            return Err(vm.type_error(format!("file.read() returned not bytes but {}", vm.type_name(&nothing))));
        }
        audit(vm, "marshal.load", &[])?;
        Reader::new(vm, Stream::new(file), allow_code, None).object()
    }
}
