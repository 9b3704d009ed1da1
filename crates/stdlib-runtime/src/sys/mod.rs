//! `sys`: its data is set here, at start-up.

mod functions;
pub mod records;

use std::cell::{Cell, OnceCell};
use std::env::consts::{ARCH, OS};
use std::ffi::OsStr;
use std::sync::LazyLock;

use keelback_builtins::numbers::max_str_digits;
use keelback_builtins::runtime::{BUILTINS, ScriptFolder, monitoring, namespace};
use keelback_builtins::text::codecs::fs_decode;
use keelback_core::native::ModuleDef;
use keelback_core::prelude::*;

pub use self::functions::module;
use self::records::VERSION;
use crate::Settings;
use crate::import::{modules, native_modules};

/// Names that belong to Python's library though they are neither native nor files here. Linters sort imports by them.
const OTHER_STANDARD_MODULES: &str = "_frozen_importlib _frozen_importlib_external _curses _curses_panel _dbm _gdbm \
    _interpchannels _interpqueues _interpreters _overlapped _remote_debugging _scproxy _tkinter _tracemalloc _uuid \
    _winapi _wmi curses idlelib msvcrt nt syslog tkinter turtle turtledemo winreg winsound";

/// Those that are not native. A host may start thousands of interpreters, so they are listed once.
static STANDARD_MODULES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let in_library = keelback_library::list("").map(|name| name.trim_end_matches(".py"));
    let in_library = in_library.filter(|name| !name.contains('.') && !name.ends_with("hello__"));
    OTHER_STANDARD_MODULES.split_ascii_whitespace().chain(in_library).collect()
});

/// What start-up leaves for later.
#[derive(Default)]
pub struct Started {
    settings: OnceCell<Settings>,
    pub library_folder: OnceCell<Ref<Str>>,
    /// The built-in names before any program ran.
    pub builtins: OnceCell<Dict>,
    pub is_finalising: Cell<bool>,
}

impl Started {
    pub fn settings(&self) -> &Settings {
        self.settings.get_or_init(Settings::default)
    }
}

fn os_text(vm: &Vm, text: impl AsRef<OsStr>) -> Ref<Str> {
    fs_decode(vm, text.as_ref().as_encoded_bytes())
}

fn os_list(vm: &Vm, texts: &[impl AsRef<OsStr>]) -> Vec<Value> {
    texts.iter().map(|text| os_text(vm, text).into()).collect()
}

/// `sys.version`, in the shape that `platform` parses.
pub fn version_text() -> String {
    let [major, minor, micro] = VERSION;
    format!("{major}.{minor}.{micro} (main) [Keelback {}]", env!("CARGO_PKG_VERSION"))
}

/// Fills `builtins` and `sys`.
pub fn start_sys(vm: &Vm, settings: &Settings) -> PyResult<()> {
    let started = vm.state::<Started>();
    started.settings.get_or_init(|| settings.clone());
    for (module, def) in [(vm.sys(), &module::MODULE), (vm.builtins(), &BUILTINS)] {
        modules(vm).define(vm, def.name, module);
        vm.fill_module(module, def)?;
    }
    vm.builtins().dict().define(vm, "__debug__", settings.flags.optimize == 0);
    started.builtins.get_or_init(|| vm.builtins().dict().copy());
    describe_implementation(vm, vm.sys().dict())?;
    describe_run(vm, vm.sys().dict(), settings)
}

fn describe_implementation(vm: &Vm, sys: &Dict) -> PyResult<()> {
    let parts = [env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"), env!("CARGO_PKG_VERSION_PATCH")];
    let (own_version, own_hexversion) = records::version(vm, parts.map(|part| part.parse().unwrap_or_default()));
    let (version, hexversion) = records::version(vm, VERSION);
    let platform = if OS == "macos" { "darwin" } else { OS };
    let multiarch = if OS == "linux" { format!("{ARCH}-linux-gnu") } else { platform.into() };
    let implementation = [
        ("name", "keelback".into_value(vm)),
        ("cache_tag", format!("keelback-{}{}", VERSION[0], VERSION[1]).into_value(vm)),
        ("version", own_version),
        ("hexversion", own_hexversion),
        ("_multiarch", multiarch.into_value(vm)),
        ("supports_isolated_interpreters", Value::FALSE),
    ];
    sys.define(vm, "implementation", namespace(vm, &implementation));
    sys.define(vm, "version", version_text());
    sys.define(vm, "version_info", version);
    sys.define(vm, "hexversion", hexversion);
    sys.define(vm, "api_version", 1013);
    sys.define(vm, "_git", ("Keelback", "", ""));
    sys.define(vm, "maxsize", isize::MAX);
    sys.define(vm, "maxunicode", u32::from(char::MAX));
    let texts = [
        ("platform", platform),
        ("abiflags", ""),
        ("_framework", ""),
        ("float_repr_style", "short"),
        ("byteorder", if cfg!(target_endian = "big") { "big" } else { "little" }),
        (
            "copyright",
            "Copyright (c) the Keelback authors.\n\nThe library: Copyright (c) 2001 Python Software Foundation.",
        ),
    ];
    texts.into_iter().for_each(|(name, text)| sys.define(vm, name, text));
    records::define_constants(vm, sys);
    for hook in ["displayhook", "excepthook", "breakpointhook", "unraisablehook"] {
        sys.define(vm, &format!("__{hook}__"), sys.get_str(&vm.intern(hook)));
    }
    sys.define(vm, "monitoring", submodule(vm, &monitoring::MODULE)?);
    sys.define(vm, "_jit", submodule(vm, &jit::MODULE)?);

    let mut native: Vec<_> = native_modules(vm).map(|def| def.name).collect();
    native.sort_unstable();
    let mut names: Vec<Value> = native.into_iter().map(|name| vm.intern(name).into()).collect();
    sys.define(vm, "builtin_module_names", vm.tuple_cloned(&names));
    names.extend(STANDARD_MODULES.iter().map(|&name| name.into_value(vm)));
    sys.define(vm, "stdlib_module_names", vm.frozenset(&names)?);
    Ok(())
}

fn submodule(vm: &Vm, def: &'static ModuleDef) -> PyResult<Ref<Module>> {
    let module = vm.new_module(&vm.intern(def.name));
    vm.fill_module(&module, def).map(|()| module)
}

fn describe_run(vm: &Vm, sys: &Dict, settings: &Settings) -> PyResult<()> {
    let library = vm.state::<Started>().library_folder.get_or_init(|| os_text(vm, settings.library_folder()));
    let paths = [
        ("executable", &settings.executable),
        ("_base_executable", &settings.base_executable),
        ("prefix", &settings.prefix),
        ("exec_prefix", &settings.prefix),
        ("base_prefix", &settings.base_prefix),
        ("base_exec_prefix", &settings.base_prefix),
    ];
    paths.into_iter().for_each(|(name, path)| sys.define(vm, name, os_text(vm, path)));
    sys.define(vm, "_stdlib_dir", library);
    sys.define(vm, "platlibdir", os_text(vm, settings.platform_library()));
    ["_home", "stdin", "stdout", "stderr"].into_iter().for_each(|name| sys.define(vm, name, ()));
    sys.define(vm, "path", [os_list(vm, &settings.search_path), vec![library.to_value()]].concat());
    sys.define(vm, "modules", modules(vm));
    sys.define(vm, "meta_path", Vec::<Value>::new());
    sys.define(vm, "path_hooks", Vec::<Value>::new());
    sys.define(vm, "path_importer_cache", vm.new_dict());
    sys.define(vm, "argv", os_list(vm, &settings.argv));
    sys.define(vm, "orig_argv", os_list(vm, &settings.original_argv));
    sys.define(vm, "warnoptions", os_list(vm, &settings.warn_options));
    sys.define(vm, "pycache_prefix", settings.pycache_prefix.as_ref().map(|prefix| os_text(vm, prefix)));
    sys.define(vm, "dont_write_bytecode", settings.flags.dont_write_bytecode);
    sys.define(vm, "flags", records::flags(vm, &settings.flags));
    settings.flags.int_max_str_digits.inspect(|&limit| max_str_digits(vm).set(limit));
    let x_options = vm.new_dict();
    for option in &settings.x_options {
        let mut parts =
            option.as_encoded_bytes().splitn(2, |&byte| byte == b'=').map(|part| fs_decode(vm, part).into());
        x_options.set(vm, &parts.next().unwrap_or_default(), parts.next().unwrap_or(Value::TRUE))?;
    }
    sys.define(vm, "_xoptions", x_options);
    Ok(())
}

/// Puts the program's own folder first on `sys.path`.
pub fn set_script_folder(vm: &Vm, folder: &OsStr) -> PyResult<()> {
    vm.state::<ScriptFolder>().0.get_or_init(|| folder.into());
    let path = vm.get_attr(vm.sys().as_value(), name!(vm, "path"))?;
    vm.call_method(&path, name!(vm, "insert"), &[Value::small(0), os_text(vm, folder).into()]).map(drop)
}

/// Whether CPython's experimental compiler is in use, which here it never is.
#[module("sys._jit")]
mod jit {
    /// False.
    #[function]
    #[function(name = "is_enabled")]
    #[function(name = "is_active")]
    fn is_available() -> bool {
        false
    }
}

/// What `sysconfig` asks of the interpreter itself.
#[module("_sysconfig")]
pub mod sysconfig {
    /// The build's variables.
    #[function]
    fn config_vars(vm: &Vm) -> Ref<Dict> {
        let variables = vm.new_dict();
        ["Py_GIL_DISABLED", "Py_DEBUG"].into_iter().for_each(|name| variables.define(vm, name, 0));
        variables
    }
}
