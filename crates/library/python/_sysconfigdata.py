"""What `sysconfig` reports of this build. It names no CPython ABI, so that installers choose pure packages."""

import sys

_version = "{}.{}".format(*sys.version_info)
_multiarch = sys.implementation._multiarch
_abi = f"{sys.implementation.cache_tag}-{_multiarch}"

build_time_vars = {
    "ABIFLAGS": sys.abiflags,
    "BINDIR": sys.executable.rpartition("/")[0],
    "BINLIBDEST": f"{sys.base_prefix}/lib/python{_version}",
    "CONFIG_ARGS": "",
    "EXE": "",
    "EXT_SUFFIX": f".{_abi}.so",
    "HOST_GNU_TYPE": _multiarch,
    "INCLUDEPY": f"{sys.base_prefix}/include/python{_version}",
    "LDVERSION": _version,
    "LIBDEST": f"{sys.base_prefix}/lib/python{_version}",
    "LIBDIR": f"{sys.base_prefix}/lib",
    "MACHDEP": sys.platform,
    "MULTIARCH": _multiarch,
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
