"""What `sysconfig` reports of this build. It names no CPython ABI, so that installers choose pure packages."""

import sys

_version = "{}.{}".format(*sys.version_info)
_multiarch = sys.implementation._multiarch
_abi = f"{sys.implementation.cache_tag}-{_multiarch}"
# Build tools take its failure as any compiler's, so a package whose extension is optional installs without it.
_compiler = f"'{sys.executable}' -m _no_compiler"

build_time_vars = {
    "ABIFLAGS": sys.abiflags,
    "AR": "ar",
    "ARFLAGS": "rcs",
    "BINDIR": sys.executable.rpartition("/")[0],
    "BINLIBDEST": f"{sys.base_prefix}/lib/python{_version}",
    "CC": _compiler,
    "CCSHARED": "-fPIC",
    "CFLAGS": "",
    "CONFIG_ARGS": "",
    "CXX": _compiler,
    "EXE": "",
    "EXT_SUFFIX": f".{_abi}.so",
    "HOST_GNU_TYPE": _multiarch,
    "INCLUDEPY": f"{sys.base_prefix}/include/python{_version}",
    "LDCXXSHARED": f"{_compiler} -shared",
    "LDFLAGS": "",
    "LDSHARED": f"{_compiler} -shared",
    "LDVERSION": _version,
    "LIBDEST": sys._stdlib_dir,  # type: ignore[attr-defined]
    "LIBDIR": f"{sys.base_prefix}/lib",
    "MACHDEP": sys.platform,
    "MULTIARCH": _multiarch,
    "PLATLIBDIR": sys.platlibdir,
    "PY_SSL_DEFAULT_CIPHERS": 1,
    "Py_DEBUG": 0,
    "Py_ENABLE_SHARED": 0,
    "Py_GIL_DISABLED": 0,
    "SHLIB_SUFFIX": ".so",
    "SIZEOF_LONG": 8,
    "SIZEOF_SIZE_T": 8,
    "SIZEOF_VOID_P": 8,
    "SIZEOF_WCHAR_T": 4,
    "SOABI": _abi,
    "TZPATH": "/usr/share/zoneinfo:/usr/lib/zoneinfo:/usr/share/lib/zoneinfo:/etc/zoneinfo",
    "VERSION": _version,
    "WITH_DOC_STRINGS": 1,
    "exec_prefix": sys.base_exec_prefix,
    "prefix": sys.base_prefix,
}
