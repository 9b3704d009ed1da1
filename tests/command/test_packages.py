"""Virtual environments and pip, with packages that are made here, so that no index is needed."""

import os
import shutil
import sys
import zipfile

from support import CommandTest

WHERE = "import sys; print(sys.prefix, sys.base_prefix)"
# The least that builds a wheel from source.
BACKEND = """
    import shutil
    def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
        return shutil.copy("built-1-py3-none-any.whl", wheel_directory).rpartition("/")[2]
"""


class Packages(CommandTest):
    def setUp(self):
        super().setUp()
        self.environment |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(self.folder), "PIP_CONFIG_FILE": os.devnull}

    def wheel(self, name, version, tag):
        path, about = self.folder / f"{name}-{version}-{tag}.whl", f"{name}-{version}.dist-info"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
            wheel.writestr(f"{name}.py", f"def main(): print({name!r}, {tag!r})")
            wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            wheel.writestr(f"{about}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
            wheel.writestr(f"{about}/entry_points.txt", f"[console_scripts]\n{name} = {name}:main\n")
            wheel.writestr(f"{about}/RECORD", "")
        return path

    def test_pip_installs_pure_wheels_and_builds_source(self):
        self.wheel("tool", 1, "py3-none-any")
        for tag in "cp314-cp314", "cp39-abi3":
            self.wheel("tool", 2, f"{tag}-linux_{os.uname().machine}")
        self.write("source/backend.py", BACKEND)
        self.write("source/pyproject.toml", "[build-system]\nrequires=[]\nbuild-backend='backend'\nbackend-path=['.']")
        shutil.move(self.wheel("built", 1, "py3-none-any"), self.folder / "source")
        self.python("-m", "venv", "env")
        self.command("env/bin/pip", "install", "tool", "./source")
        session = self.command("sh", "-c", ". env/bin/activate && tool && built")
        self.assertEqual(session, "tool py3-none-any\nbuilt py3-none-any\n")

    def test_pip_runs_without_being_installed(self):
        self.wheel("tool", 1, "py3-none-any")
        self.python("-m", "pip", "install", "--target", "here", "tool")
        self.assertEqual(self.python("-c", "import tool; tool.main()", PYTHONPATH="here"), "tool py3-none-any\n")

    def test_environments_know_their_base(self):
        for kind in "--symlinks", "--copies":
            for _ in range(2):
                self.python("-m", "venv", "--without-pip", kind, kind[2:])
            where = self.command(f"{kind[2:]}/bin/python", "-c", WHERE)
            self.assertEqual(where, f"{self.folder / kind[2:]} {sys.base_prefix}\n")
            self.assertTrue((self.folder / kind[2:] / "bin/activate").stat().st_mode & 0o200)

    def test_an_activated_environment_is_used(self):
        self.python("-m", "venv", "--without-pip", "env")
        self.write("env/lib/python3.14/site-packages/inside.py", "print('found')")
        activated = {"VIRTUAL_ENV": str(self.folder / "env")}
        self.assertEqual(self.python("-c", "import inside", **activated), "found\n")
        self.python("-I", "-c", "import inside", status=1, **activated)
