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
                            return _compile_bytecode(bytes_data, fullname, bytecode_path, source_path)
                        except (EOFError, SystemError, TypeError, ValueError):
                            pass
",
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
