"""Stands for the C compiler in `sysconfig`, so that building an extension ends with the reason."""

if __name__ == "__main__":
    raise SystemExit("error: Keelback cannot load C extensions, so it does not compile them. For other C code, set CC.")
