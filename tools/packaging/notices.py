"""Gathers the notices of other people's code in a bundle, from the Debian packages that it came in."""

import shutil
import subprocess
from pathlib import Path

COMPILED_IN = ["libcli11-dev", "libutfcpp-dev", "nlohmann-json3-dev", "rapidjson-dev"]
# The package of Boost's headers has its release in its name.
BOOST_HEADER = Path("/usr/include/boost/version.hpp")
PREFACE = """\
Lockstep comes with parts of the Debian packages below. Their files are unchanged.

Each package's notice is the file PACKAGE.copyright in this folder. The licences that a notice finds in
/usr/share/common-licenses are in common-licenses/. On Debian, `apt-get source NAME=VERSION` fetches a source.
"""


def package_of(file: Path) -> str:
    # A package may know its file under /lib or under /usr/lib.
    pattern = "*" + str(file.resolve()).removeprefix("/usr")
    return subprocess.check_output(["dpkg-query", "--search", pattern], text=True).partition(": ")[0]


def write_notices(folder: Path, files: list[Path]) -> None:
    compiled_in = [*COMPILED_IN, package_of(BOOST_HEADER)]
    parts = {package: ["headers, compiled into the program"] for package in compiled_in}
    for file in files:
        parts.setdefault(package_of(file), []).append(file.name)
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    entries = []
    for package, names in sorted(parts.items()):
        fields = "${Package}\t${source:Package}=${source:Version}\t${Built-Using}"
        shown = subprocess.check_output(["dpkg-query", "--show", "--showformat", fields, package], text=True)
        name, source, built_using = shown.split("\t")
        shutil.copy(f"/usr/share/doc/{name}/copyright", folder / f"{name}.copyright")
        entries.append(f"{name}\n  Parts: {', '.join(names)}\n  Source: {source}\n"
                       + (f"  Built using: {built_using}\n" if built_using else ""))
    (folder / "README").write_text("\n".join([PREFACE, *entries]))
