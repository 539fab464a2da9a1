"""Makes an installed program relocatable, by adding the libraries and the helper programs that it needs."""

import re
import shutil
import subprocess
from pathlib import Path

# Every Linux system has these, and a copy could clash with its loader.
RUNTIMES = re.compile(r"(ld-linux[-\w]*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so")
HELPERS = [Path("/usr/bin/shfmt")]
# The program looks for its helpers there: see cli/bundled_helpers.hpp.
HELPER_FOLDER = "libexec/lockstep"
LIBRARY_FOLDER = "lib/lockstep"


def libraries_of(program: Path) -> list[Path]:
    listing = subprocess.check_output(["ldd", program], text=True)
    return [Path(path) for name, path in re.findall(r"(\S+) => (/\S+)", listing) if not RUNTIMES.match(name)]


def bundle(prefix: Path) -> list[Path]:
    """Returns the system's files that it copied."""
    program = prefix / "bin/lockstep"
    libraries = libraries_of(program)
    for folder, files in ((LIBRARY_FOLDER, libraries), (HELPER_FOLDER, HELPERS)):
        (prefix / folder).mkdir(parents=True)
        for file in files:
            shutil.copy(file, prefix / folder)
    # Unlike RUNPATH, RPATH also serves the libraries' own needs, so they stay as Debian built them. It also
    # comes before LD_LIBRARY_PATH, which environment modules fill with other releases.
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/../{LIBRARY_FOLDER}", program],
                   check=True)
    return libraries + HELPERS


def oldest_glibc(prefix: Path) -> tuple[int, int]:
    """The first release of the C library that has every symbol which the bundle uses."""
    files = [prefix / "bin/lockstep", *(prefix / LIBRARY_FOLDER).iterdir()]
    listing = subprocess.check_output(["readelf", "--version-info", *files], text=True)
    return max((int(major), int(minor)) for major, minor in re.findall(r"GLIBC_(\d+)\.(\d+)", listing))
