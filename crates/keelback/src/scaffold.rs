//! The least that start-up needs of the system's modules.

use std::io::Write;

use keelback_core::native::ModuleDef;
use keelback_core::prelude::*;

pub static MODULES: &[&ModuleDef] = &[&thread::MODULE, &posix::MODULE, &io::MODULE, &errno::MODULE];

#[class("Stream", methods = [stream])]
#[derive(Trace)]
pub struct Stream(i32);

#[methods(Stream)]
mod stream {
    #[method]
    fn write(this: &Stream, text: &Str) {
        let _ = if this.0 == 1 {
            std::io::stdout().write_all(text.as_bytes())
        } else {
            std::io::stderr().write_all(text.as_bytes())
        };
    }
    #[method]
    #[method(name = "acquire")]
    #[method(name = "release")]
    #[method(name = "__enter__")]
    #[method(name = "__exit__")]
    fn flush(_this: &Stream, _: Args) {}
}

pub fn standard_stream(vm: &Vm, fd: i32, _: &str, _: &str, _: bool) -> PyResult {
    Ok(vm.alloc(Stream(fd)).into())
}
pub fn install_signal_handlers(_: &Vm) -> PyResult<()> {
    Ok(())
}
pub fn begin_finalization(_: &Vm) {}
pub fn exit_by_interrupt() -> ! {
    std::process::exit(130)
}

#[module("_thread")]
mod thread {
    #[function]
    #[function(name = "RLock")]
    fn allocate_lock(vm: &Vm) -> Ref<Stream> {
        vm.alloc(Stream(0))
    }
    #[function]
    fn get_ident() -> i32 {
        1
    }
}

#[module("posix")]
mod posix {
    #[function]
    #[function(name = "getcwd")]
    fn stat(vm: &Vm, _: Args) -> PyResult {
        Err(keelback_builtins::runtime::os_error(vm, 2, None, None))
    }
    #[function]
    fn access(_: Args) -> bool {
        false
    }
    #[function]
    fn fspath(path: Value) -> Value {
        path
    }
    #[setup]
    fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "F_OK", 0);
        dict.define(vm, "environ", vm.new_dict());
        dict.define(vm, "_have_functions", Vec::<Value>::new());
        Ok(())
    }
}

#[module("_io")]
mod io {
    #[function]
    fn open() {}
}

#[module("errno")]
mod errno {}
