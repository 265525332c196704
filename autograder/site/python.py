"""Python for the browser: Pyodide, and one archive with the standard library and every package."""

import gzip
import hashlib
import json
import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import autograder
import cleanwindow
from autograder.course import COURSE, COURSE_LIST, lessons
from autograder.site.tools import run

FILES = Path(__file__).with_name("lab_files")

_PYODIDE = "314.0.8"
_PYTHON = "3.14"
_LIBRARY = f"lib/python{_PYTHON}"
# markupsafe and pyyaml have no wheel for the first platform, but work without their C parts.
_PLATFORMS = ("pyemscripten_2026_0_wasm32", "manylinux2014_x86_64")
_ON_DEMAND = ("numpy",)
_KERNEL_WHEELS = ("ipykernel-*", "piplite-*", "pyodide_kernel-*")
_RUNTIME = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm")
_NOT_FOR_THE_BROWSER = {
    autograder: ("classroom", "commands", "runner", "site", "extensions"),
    cleanwindow: ("course",),
}
_FILE_TIME = 1_700_000_000


def build_python(target: Path, kernel_extension: Path, scratch: Path) -> None:
    """`kernel_extension` is the folder of JupyterLite's Pyodide kernel."""
    shutil.copytree(FILES / "python", target)
    runtime, library = target / "pyodide", scratch / "library"
    packages = library / "site-packages"
    pyodide = _fetch_pyodide(scratch)
    runtime.mkdir()
    for name in _RUNTIME:
        shutil.copyfile(pyodide / name, runtime / name)
    # The standard library goes in as plain files, which the lessons can search.
    _unzip(pyodide / "python_stdlib.zip", library)
    zipfile.ZipFile(runtime / "python_stdlib.zip", "w").close()

    lock = json.loads((pyodide / "pyodide-lock.json").read_bytes()) | {"packages": {}}
    for wheel in _fetch_wheels(scratch):
        name = wheel.name.split("-")[0]
        if name in _ON_DEMAND:
            lock["packages"][name] = _lock_entry(wheel)
            shutil.copyfile(wheel, runtime / wheel.name)
        else:
            _unzip(wheel, packages)
    (runtime / "pyodide-lock.json").write_text(json.dumps(lock), encoding="utf-8")
    for pattern in _KERNEL_WHEELS:
        _unzip(next((kernel_extension / "static" / "pypi").glob(pattern)), packages)
    _copy_course(packages)

    for path in library.rglob("*.py"):
        os.utime(path, (_FILE_TIME, _FILE_TIME))
    compiling = ("node", FILES / "compile.mjs", runtime, library, f"/{_LIBRARY}")
    run("start the course in the browser's Python", *compiling, cwd=scratch)
    _slim(packages)
    # Not named .tar.gz, which some hosts would tell the browser to unpack.
    _archive(library, target / "library.bin")


def _fetch_pyodide(scratch: Path) -> Path:
    npm = shutil.which("npm") or "npm"
    fetching = (npm, "pack", f"pyodide@{_PYODIDE}", "--pack-destination", scratch)
    run("fetch Pyodide with npm", *fetching, cwd=Path.cwd())
    folder = scratch / "pyodide"
    folder.mkdir()
    with tarfile.open(scratch / f"pyodide-{_PYODIDE}.tgz") as archive:
        for name in (*_RUNTIME, "python_stdlib.zip", "pyodide-lock.json"):
            if file := archive.extractfile(f"package/{name}"):
                (folder / name).write_bytes(file.read())
    return folder


def _fetch_wheels(scratch: Path) -> list[Path]:
    folder = scratch / "wheels"
    run(
        "fetch the browser's packages with pip",
        *(sys.executable, "-Pm", "pip", "download", "--no-deps", "--only-binary=:all:"),
        *(f"--platform={platform}" for platform in _PLATFORMS),
        *("--python-version", _PYTHON, "-r", FILES / "requirements.txt", "--dest", folder),
        cwd=Path.cwd(),
    )
    return sorted(folder.glob("*.whl"))


def _unzip(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        unused = ("-linux-gnu.so", ".dist-info/RECORD", ".pyi")
        archive.extractall(folder, [n for n in archive.namelist() if not n.endswith(unused)])


def _lock_entry(wheel: Path) -> dict[str, object]:
    name, version = wheel.name.split("-")[:2]
    return {
        "name": name,
        "version": version,
        "file_name": wheel.name,
        "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest(),
        "imports": [name],
        "depends": [],
        "install_dir": "site",
        "package_type": "package",
    }


def _copy_course(packages: Path) -> None:
    for package, unused in _NOT_FOR_THE_BROWSER.items():
        ignore = shutil.ignore_patterns(".*", "__pycache__", *unused)
        shutil.copytree(package.__path__[0], packages / package.__name__, ignore=ignore)
    (packages / "autograder" / "site").mkdir()
    for name in ("__init__.py", "kernel.py"):
        shutil.copy(FILES.with_name(name), packages / "autograder" / "site")
    copy_solutions(packages / "cleanwindow" / "course")
    shutil.copy(COURSE_LIST, packages / "cleanwindow" / "course")


def copy_solutions(course: Path) -> None:
    for path in (path for lesson in lessons() for path in lesson.solution_files(COURSE)):
        (course / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(COURSE / path, course / path)


def _slim(packages: Path) -> None:
    """Saves two megabytes: the SDK's source where there is bytecode, and other languages."""
    for compiled in list((packages / "anthropic").rglob("__pycache__/*.pyc")):
        source = compiled.parent.with_name(f"{compiled.name.split('.')[0]}.py")
        compiled.replace(source.with_suffix(".pyc"))
        source.unlink()
    for lexer in list(packages.glob("pygments/lexers/*.py")):
        if not any(lexer.parent.glob(f"__pycache__/{lexer.stem}.*")):
            lexer.unlink()


def _archive(library: Path, target: Path) -> None:
    with (
        gzip.GzipFile(target, "wb", mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as archive,
    ):
        for path in sorted(filter(Path.is_file, library.rglob("*"))):
            entry = tarfile.TarInfo(f"{_LIBRARY}/{path.relative_to(library).as_posix()}")
            entry.size, entry.mtime = path.stat().st_size, _FILE_TIME
            with path.open("rb") as file:
                archive.addfile(entry, file)
