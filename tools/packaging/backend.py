"""The hooks of PEP 517, through which pip builds a checkout. Its wheel uses this machine's libraries."""

import subprocess
import sysconfig
import tempfile
from pathlib import Path

from wheel_file import ROOT, install_program, write_wheel


class UnsupportedOperation(Exception):
    """By this name, pip and its kin know a hook that they should do without."""


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    subprocess.run([ROOT / "tools/build.sh", "lockstep"], check=True)
    with tempfile.TemporaryDirectory() as prefix:
        install_program(Path(prefix))
        platform_tag = sysconfig.get_platform().replace("-", "_")
        return write_wheel(Path(prefix), platform_tag, Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("Lockstep's source is its git repository; build a wheel, as with --wheel")
