"""Makes a wheel of the Python package and an installed program."""

import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = ROOT / "build"


def install_program(prefix: Path) -> None:
    """With the examples and the manual, and without the C++ library."""
    subprocess.run(["cmake", "--install", BUILD, "--component", "program", "--strip", "--prefix", prefix],
                   check=True, stdout=subprocess.DEVNULL)


def version_of(prefix: Path) -> str:
    return subprocess.check_output([prefix / "bin/lockstep", "--version"], text=True).split()[-1]


def write_wheel(prefix: Path, platform_tag: str, destination: Path) -> Path:
    version = version_of(prefix)
    tag = f"py3-none-{platform_tag}"
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "lockstep")
        shutil.copytree(ROOT / "python/lockstep", package, ignore=shutil.ignore_patterns("__pycache__"))
        # The package has the examples already.
        shutil.copytree(prefix, package / "bundle", ignore=shutil.ignore_patterns("examples"))
        info = Path(folder, f"lockstep-{version}.dist-info")
        info.mkdir()
        (info / "METADATA").write_text((HERE / "METADATA.in").read_text().format(version=version))
        (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
        (info / "entry_points.txt").write_text("[console_scripts]\nlockstep = lockstep.__main__:main\n")
        # The system's Python has the package `wheel`, and -I undoes pip's hiding of it.
        subprocess.run(["/usr/bin/python3", "-I", "-m", "wheel", "pack", "--dest-dir", destination, folder],
                       check=True, stdout=subprocess.DEVNULL)
    return destination / f"lockstep-{version}-{tag}.whl"
