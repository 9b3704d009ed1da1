//! Runs what the command line names, as `__main__`.

use std::ffi::OsStr;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::slice::from_ref;
use std::{env, fs, io};

use keelback_builtins::runtime::audit;
use keelback_builtins::text::codecs::fs_decode;
use keelback_core::prelude::*;
use keelback_explain::hints::Hint;
use keelback_stdlib_runtime::{embedded_file, load_compiled_file, path_importer, report, set_script_folder, shutdown};
use keelback_stdlib_syntax::{compile, compile_script};

use crate::environment::absolute;
use crate::options::{Options, Program};

pub enum Ending {
    Status(u8),
    /// By a `KeyboardInterrupt`, which the parent should see as the signal.
    Interrupted,
}

fn text(vm: &Vm, text: impl AsRef<OsStr>) -> Ref<Str> {
    fs_decode(vm, text.as_ref().as_encoded_bytes())
}

fn main_globals(vm: &Vm) -> PyResult<Ref<Dict>> {
    let globals = vm.import_attr("__main__", "__dict__")?;
    globals.into_ref().map_err(|_| vm.type_error("__main__.__dict__ is not a dictionary"))
}

pub fn run(vm: &Vm, options: &Options) -> Ending {
    let flags = &options.settings.flags;
    let has_user = || flags.interactive > 0 || io::stdin().is_terminal();
    if matches!(options.program, Program::StandardInput) && has_user() {
        return conclude(vm, add_to_path(vm, options, Path::new("")).and_then(|()| interact(vm, true)), true);
    }
    let result = run_program(vm, options);
    // The program itself may have set the variable.
    let is_asked = || !flags.ignore_environment && env::var_os("PYTHONINSPECT").is_some_and(|value| !value.is_empty());
    let inspects = (flags.inspect > 0 || is_asked()) && has_user();
    let ending = conclude(vm, result, flags.inspect == 0);
    if inspects { conclude(vm, interact(vm, false), true) } else { ending }
}

fn add_to_path(vm: &Vm, options: &Options, folder: &Path) -> PyResult<()> {
    if options.settings.flags.safe_path { Ok(()) } else { set_script_folder(vm, folder.as_os_str()) }
}

fn run_program(vm: &Vm, options: &Options) -> PyResult<()> {
    match &options.program {
        Program::Command(command) => {
            add_to_path(vm, options, Path::new(""))?;
            run_command(vm, &text(vm, command))
        }
        Program::Module(module) => {
            env::current_dir().map_or(Ok(()), |here| add_to_path(vm, options, &here))?;
            if module == "pip" && options.settings.prefix == options.settings.base_prefix {
                vm.call(&vm.import_attr("_startup", "offer_bundled_pip")?, &[])?;
            }
            run_module(vm, text(vm, module), true)
        }
        Program::Path(path) if let Some(version) = options.listing => {
            let name = text(vm, path);
            let source = fs::read(path).map_err(|error| cannot_open(vm, options, &name.to_string(), &error))?;
            keelback_stdlib_syntax::print_listing(vm, &source, &name, version)
        }
        Program::Path(path) => run_path(vm, options, &absolute(path.as_ref())),
        Program::StandardInput => {
            add_to_path(vm, options, Path::new(""))?;
            audit(vm, "cpython.run_stdin", &[])?;
            let mut source = Vec::new();
            io::stdin().read_to_end(&mut source).map_err(|error| cannot_open(vm, options, "<stdin>", &error))?;
            let name = vm.str("<stdin>");
            run_file_code(vm, as_code(vm, compile_script(vm, &source, &name))?, &name)
        }
    }
}

fn as_code(vm: &Vm, compiled: PyResult) -> PyResult<Ref<Code>> {
    compiled?.into_ref().map_err(|_| vm.system_error("the compiler gave no code"))
}

fn execute(vm: &Vm, code: Ref<Code>) -> PyResult<()> {
    audit(vm, "exec", from_ref(code.as_value()))?;
    let globals = main_globals(vm)?;
    vm.run_in_namespace(&vm.new_function(code, &globals), globals.as_value()).map(drop)
}

fn run_command(vm: &Vm, command: &Ref<Str>) -> PyResult<()> {
    audit(vm, "cpython.run_command", from_ref(command.as_value()))?;
    let text = command.to_utf8(vm);
    let text =
        text.inspect_err(|_| report::write_error(vm, "Unable to decode the command from the command line:\n"))?;
    let (source, name) = (dedent(text).into_value(vm), vm.str("<string>"));
    let code = as_code(vm, compile(vm, &source, &name, "exec", 0, -1, -1))?;
    // This lets tracebacks show its lines.
    vm.call(&vm.import_attr("linecache", "_register_code")?, &[code.to_value(), source, name.into()])?;
    execute(vm, code)
}

/// Takes away the indentation that all lines share.
fn dedent(source: &str) -> String {
    fn indentation(line: &str) -> Option<&str> {
        let rest = line.trim_start_matches([' ', '\t']);
        (!rest.is_empty()).then(|| &line[..line.len() - rest.len()])
    }
    let shared = source.split('\n').filter_map(indentation).reduce(|shared, other| {
        &shared[..shared.bytes().zip(other.bytes()).take_while(|(left, right)| left == right).count()]
    });
    let margin = shared.unwrap_or_default().len();
    let lines =
        source.split('\n').map(|line| if margin > 0 && indentation(line).is_none() { "" } else { &line[margin..] });
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn run_module(vm: &Vm, name: Ref<Str>, sets_argv: bool) -> PyResult<()> {
    audit(vm, "cpython.run_module", from_ref(name.as_value()))?;
    vm.call(&vm.import_attr("runpy", "_run_module_as_main")?, &[name.into(), sets_argv.into()]).map(drop)
}

fn cannot_open(vm: &Vm, options: &Options, name: &str, error: &io::Error) -> Raised {
    let (number, reason) = (error.raw_os_error().unwrap_or_default(), error.to_string());
    let reason = reason.trim_end_matches(&format!(" (os error {number})"));
    let command = options.settings.original_argv.first().map(|name| name.to_string_lossy()).unwrap_or_default();
    report::write_error(vm, format!("{command}: can't open file '{name}': [Errno {number}] {reason}\n"));
    vm.raise_with::<exc::SystemExit>(&[Value::small(2)])
}

/// The script may be a file of the embedded library, which the system knows nothing of.
fn read_script(vm: &Vm, path: &Path) -> io::Result<Vec<u8>> {
    fs::read(path).or_else(|error| embedded_file(vm, &text(vm, path)).map(|file| file.contents()).ok_or(error))
}

fn run_path(vm: &Vm, options: &Options, path: &Path) -> PyResult<()> {
    let (name, contents) = (text(vm, path), read_script(vm, path));
    // Looking for the mark that ends a zip file spares every plain script the import of `zipimport`.
    let may_be_importable = |contents: &Vec<u8>| contents.windows(4).any(|bytes| bytes == b"PK\x05\x06");
    if contents.as_ref().map_or(true, may_be_importable) && !path_importer(vm, name.as_value())?.is_none() {
        set_script_folder(vm, path.as_os_str())?;
        return run_module(vm, name!(vm, "__main__").clone(), false);
    }
    let mut contents = contents.map_err(|error| cannot_open(vm, options, &name.to_string(), &error))?;
    let real: PathBuf = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    add_to_path(vm, options, real.parent().unwrap_or(&real))?;
    audit(vm, "cpython.run_file", from_ref(name.as_value()))?;
    if options.skips_first_line {
        contents.drain(..contents.iter().position(|&byte| byte == b'\n').unwrap_or(contents.len()));
    }
    let (code, loader) = if path.extension().is_some_and(|extension| extension == "pyc") {
        (load_compiled_file(vm, &contents)?, "SourcelessFileLoader")
    } else {
        (as_code(vm, compile_script(vm, &contents, &name))?, "SourceFileLoader")
    };
    let loader = vm.import_attr("_frozen_importlib_external", loader)?;
    let loader = vm.call(&loader, &[name!(vm, "__main__").to_value(), name.to_value()])?;
    main_globals(vm)?.define(vm, "__loader__", loader);
    run_file_code(vm, code, &name)
}

fn run_file_code(vm: &Vm, code: Ref<Code>, name: &Ref<Str>) -> PyResult<()> {
    let globals = main_globals(vm)?;
    globals.define(vm, "__file__", name);
    globals.define(vm, "__cached__", ());
    execute(vm, code)
}

fn interact(vm: &Vm, is_whole_session: bool) -> PyResult<()> {
    vm.call(&vm.import_attr("_prompt", "run")?, &[is_whole_session.into()]).map(drop)
}

/// Reports how a program ended. Unless it `may_exit`, `SystemExit` is an exception like any other.
fn conclude(vm: &Vm, result: PyResult<()>, may_exit: bool) -> Ending {
    if result.is_ok() {
        return Ending::Status(0);
    }
    let exception = vm.take_exception().into();
    if may_exit && vm.is_of::<exc::SystemExit>(&exception) {
        return Ending::Status(exit_status(vm, exception));
    }
    shutdown::flush_quietly(vm);
    match report::uncaught(vm, &exception).inspect(|()| add_hint(vm, &exception)) {
        Err(_) => Ending::Status(exit_status(vm, vm.take_exception().into())),
        Ok(()) if vm.is_exactly::<exc::KeyboardInterrupt>(&exception) => Ending::Interrupted,
        Ok(()) => Ending::Status(1),
    }
}

/// Follows a traceback with the cause of a failure in the class mechanism, unless the program reports in its own way.
fn add_hint(vm: &Vm, exception: &Value) {
    let [hook, usual, stream] = [name!(vm, "excepthook"), name!(vm, "__excepthook__"), name!(vm, "stderr")]
        .map(|name| vm.sys_attr(name).unwrap_or_default());
    if hook.is(&usual)
        && !stream.is_none()
        && let Some(hint) = exception.downcast().and_then(|exception| Hint::about(vm, exception))
    {
        report::write_error(vm, hint.lines());
    }
}

fn exit_status(vm: &Vm, request: Value) -> u8 {
    let code = report::attempt(vm, vm.get_attr(&request, name!(vm, "code"))).unwrap_or(request);
    match code.as_int() {
        Some(number) => number.small().unwrap_or(-1) as u8,
        None if code.is_none() => 0,
        None => {
            shutdown::flush_quietly(vm);
            report::attempt(vm, vm.to_str(&code)).inspect(|message| report::write_error(vm, message));
            report::write_error(vm, "\n");
            1
        }
    }
}
