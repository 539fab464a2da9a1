#!/usr/bin/env python3
"""Makes the two packages that install without root, a tarball and a wheel, in build/."""

import platform
import subprocess
import tempfile
from pathlib import Path

from bundle import bundle, oldest_glibc
from notices import write_notices
from wheel_file import BUILD, install_program, version_of, write_wheel


def write_tarball(prefix: Path) -> Path:
    name = f"lockstep-{version_of(prefix)}"
    tarball = BUILD / f"{name}-linux-{platform.machine()}.tar.gz"
    subprocess.run(["tar", "--create", "--gzip", "--file", tarball, "--owner=0", "--group=0", "--mode=go=rX",
                    "--directory", prefix, f"--transform=s,^[.],{name},", "."], check=True)
    return tarball


def main() -> None:
    for earlier in [*BUILD.glob("lockstep-*.whl"), *BUILD.glob("lockstep-*.tar.gz")]:
        earlier.unlink()
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder)
        install_program(prefix)
        write_notices(prefix / "share/doc/lockstep/notices", bundle(prefix))
        major, minor = oldest_glibc(prefix)
        wheel = write_wheel(prefix, f"manylinux_{major}_{minor}_{platform.machine()}", BUILD)
        for package in (write_tarball(prefix), wheel):
            print(f"{package}: {package.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
