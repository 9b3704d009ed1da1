//! What we leave out of the library that we depend on, and what we change in it.

/// Toolkits that need Tk, and files that are no part of CPython's library.
pub const LEFT_OUT: [&str; 11] = [
    "idlelib",
    "tkinter",
    "turtle.py",
    "turtledemo",
    "README.md",
    "_dummy_os.py",
    "_dummy_thread.py",
    "dummy_threading.py",
    "_pycodecs.py",
    "_library.pyi",
    "__pycache__",
];

/// A file, a text that it holds once, and what takes that text's place.
const PATCHES: &[(&str, &str, &str)] = &[
    // Packages live where CPython's virtual environments have them.
    ("site.py", "'RustPython' # XXX: RUSTPYTHON; for site-packages", "'Python'"),
    ("site.py", "    # XXX: RUSTPYTHON\n    return f'{userbase}/lib/rustpython", "    return f'{userbase}/lib/python"),
    ("sysconfig/__init__.py", "'RustPython'  # XXX: RUSTPYTHON; For site-packages", "'Python'"),
    // One module describes every platform's build.
    ("sysconfig/__init__.py", "f'_sysconfigdata_{sys.abiflags}_{sys.platform}_{multiarch}'", "'_sysconfigdata'"),
    // Tools tell the library's modules from a program's by this folder.
    (
        "sysconfig/__init__.py",
        "# For the OS-native venv scheme",
        "for _scheme in 'posix_prefix', 'posix_venv':
    _INSTALL_SCHEMES[_scheme]['stdlib'] = sys._stdlib_dir.replace('{', '{{').replace('}', '}}')

# For the OS-native venv scheme",
    ),
    // Start-up does not import `site` when it would find nothing. A later import must leave `sys.path` alone.
    (
        "site.py",
        "if not sys.flags.no_site:\n    main()\n",
        "if __import__('_startup').site_was_skipped:\n    ENABLE_USER_SITE = check_enableusersite()\n    \
         getusersitepackages()\nelif not sys.flags.no_site:\n    main()\n",
    ),
    (
        "platform.py",
        "# XXX: RUSTPYTHON support\n        if \"RustPython\" in sys_version:\n            name = \"RustPython\"",
        "if \"Keelback\" in sys_version:\n            name = \"Keelback\"",
    ),
    // Start-up makes these objects, and should not import `os` for them.
    ("_sitebuiltins.py", "        import os\n        self.__name", "        self.__name"),
    ("_sitebuiltins.py", "os.path.join(dir, filename)", "f'{dir}/{filename}'"),
    // A damaged cache is made again, like a stale one.
    (
        "importlib/_bootstrap_external.py",
        "                        return _compile_bytecode(bytes_data, name=fullname,
                                                 bytecode_path=bytecode_path,
                                                 source_path=source_path)
",
        "                        try:
                            if not _imp._is_cache_damaged(bytes_data):
                                return _compile_bytecode(bytes_data, fullname, bytecode_path, source_path)
                        except (EOFError, SystemError, TypeError, ValueError):
                            pass
",
    ),
    (
        "importlib/_bootstrap_external.py",
        "(bytecode_path, data, _mode",
        "(bytecode_path, _imp._seal_cache(data), _mode",
    ),
    ("py_compile.py", "(cfile, bytecode, mode)", "(cfile, __import__('_imp')._seal_cache(bytecode), mode)"),
    // A C extension is a missing module, so that packages fall back on their pure code, but the error says why.
    (
        "importlib/_bootstrap.py",
        "        raise ModuleNotFoundError(f'{_ERR_MSG_PREFIX}{name!r}', name=name)\n",
        "        found = _extension_file(name, path)
        reason = f': {found} is a C extension, which Keelback cannot load' if found else ''
        raise ModuleNotFoundError(f'{_ERR_MSG_PREFIX}{name!r}{reason}', name=name, path=found)\n",
    ),
    ("importlib/_bootstrap.py", "(exc.name == from_name and", "(exc.name == from_name and exc.path is None and"),
    (
        "importlib/_bootstrap.py",
        "def _find_and_load_unlocked(",
        "def _extension_file(name, path):
    stem = name.rpartition('.')[2] + '.'
    try:
        for entry in sys.path if path is None else path:
            finder = sys.path_importer_cache.get(entry or _bootstrap_external._os.getcwd())
            for file in getattr(finder, '_path_cache', ()):
                if file.startswith(stem) and file.endswith('.so'):
                    return f'{finder.path}/{file}'
    except (AttributeError, OSError, TypeError):
        pass

def _find_and_load_unlocked(",
    ),
    // The environment may be one that is only activated, and does not hold the executable.
    (
        "site.py",
        "    exe_dir = os.path.dirname(os.path.abspath(executable))\n",
        "    exe_dir = os.path.dirname(os.path.abspath(executable))
    if sys.prefix != sys.base_prefix and sys.prefix != os.path.dirname(exe_dir):
        exe_dir = os.path.join(sys.prefix, 'bin')\n",
    ),
    // `-m asyncio` gives its prompt without the means to look into other processes.
    ("asyncio/tools.py", "from _remote_debugging import RemoteUnwinder, FrameInfo\n", ""),
    ("asyncio/tools.py", "= RemoteUnwinder(", "= __import__('_remote_debugging').RemoteUnwinder("),
    // The library is read-only, but what is copied from it should not be.
    (
        "venv/__init__.py",
        "shutil.copymode(srcfile, dstfile)\n",
        "shutil.copymode(srcfile, dstfile)\n                os.chmod(dstfile, os.stat(dstfile).st_mode | 0o200)\n",
    ),
];

pub fn apply(path: &str, mut contents: Vec<u8>) -> Vec<u8> {
    for (_, old, new) in PATCHES.iter().filter(|(file, ..)| *file == path) {
        let text = String::from_utf8(contents).expect("a patched file is UTF-8");
        assert_eq!(text.matches(old).count(), 1, "{path} should hold {old:?} once");
        contents = text.replace(old, new).into_bytes();
    }
    contents
}
