//! `BufferedRWPair`: a reader and a writer that pose as one stream.

use keelback_core::prelude::*;

use super::{Buffered, BufferedWriter};
use crate::io::base::{BufferedIoBase, require};
use crate::io::finally;

/// Buffers over two raw streams, one to read and one to write, as the two ends of a connection need.
#[class("_io.BufferedRWPair", base = BufferedIoBase, subclassable, methods = [methods])]
#[derive(Default, Trace)]
pub struct BufferedRwPair {
    reader: Field<Option<Value>>,
    writer: Field<Option<Value>>,
}

fn forward(vm: &Vm, half: &Field<Option<Value>>, method: &Ref<Str>, arguments: &[Value]) -> PyResult {
    let half = half.get().ok_or_else(|| vm.value_error("I/O operation on uninitialized object"))?;
    vm.call_method(&half, method, arguments)
}

#[methods(BufferedRwPair)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _arguments: Args) -> PyResult<Ref<BufferedRwPair>> {
        vm.alloc_as(class, BufferedRwPair::default())
    }

    #[init("reader, writer, buffer_size=131072, /")]
    fn init(vm: &Vm, this: &BufferedRwPair, reader: Value, writer: Value, buffer_size: isize) -> PyResult<()> {
        require(vm, &reader, name!(vm, "readable"))?;
        require(vm, &writer, name!(vm, "writable"))?;
        let reader = vm.call(vm.class::<Buffered>().as_value(), &[reader, buffer_size.into_value(vm)])?;
        let writer = vm.call(vm.class::<BufferedWriter>().as_value(), &[writer, buffer_size.into_value(vm)])?;
        this.reader.set(Some(reader));
        this.writer.set(Some(writer));
        Ok(())
    }

    #[method]
    fn read(vm: &Vm, this: &BufferedRwPair, args: &[Value]) -> PyResult {
        forward(vm, &this.reader, name!(vm, "read"), args)
    }

    #[method]
    fn peek(vm: &Vm, this: &BufferedRwPair, args: &[Value]) -> PyResult {
        forward(vm, &this.reader, name!(vm, "peek"), args)
    }

    #[method]
    fn read1(vm: &Vm, this: &BufferedRwPair, args: &[Value]) -> PyResult {
        forward(vm, &this.reader, name!(vm, "read1"), args)
    }

    #[method]
    fn readinto(vm: &Vm, this: &BufferedRwPair, args: &[Value]) -> PyResult {
        forward(vm, &this.reader, name!(vm, "readinto"), args)
    }

    #[method]
    fn readinto1(vm: &Vm, this: &BufferedRwPair, args: &[Value]) -> PyResult {
        forward(vm, &this.reader, name!(vm, "readinto1"), args)
    }

    #[method]
    fn readable(vm: &Vm, this: &BufferedRwPair) -> PyResult {
        forward(vm, &this.reader, name!(vm, "readable"), &[])
    }

    #[method]
    fn write(vm: &Vm, this: &BufferedRwPair, args: &[Value]) -> PyResult {
        forward(vm, &this.writer, name!(vm, "write"), args)
    }

    #[method]
    fn flush(vm: &Vm, this: &BufferedRwPair) -> PyResult {
        forward(vm, &this.writer, name!(vm, "flush"), &[])
    }

    #[method]
    fn writable(vm: &Vm, this: &BufferedRwPair) -> PyResult {
        forward(vm, &this.writer, name!(vm, "writable"), &[])
    }

    #[method]
    fn close(vm: &Vm, this: &BufferedRwPair) -> PyResult {
        let close = |half| forward(vm, half, name!(vm, "close"), &[]);
        finally(vm, close(&this.writer), || close(&this.reader))
    }

    #[method]
    fn isatty(vm: &Vm, this: &BufferedRwPair) -> PyResult {
        let ask = |half| forward(vm, half, name!(vm, "isatty"), &[]);
        ask(&this.writer).and_then(|answer| if answer.is(&Value::FALSE) { ask(&this.reader) } else { Ok(answer) })
    }

    #[getter]
    fn closed(vm: &Vm, this: &BufferedRwPair) -> PyResult {
        let gone = || vm.runtime_error("the BufferedRWPair object is being garbage-collected");
        vm.get_attr(&this.writer.get().ok_or_else(gone)?, name!(vm, "closed"))
    }
}
