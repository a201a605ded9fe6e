"""A small disk that really fills."""

import contextlib
import errno
import os
import subprocess
import tempfile
from pathlib import Path


@contextlib.contextmanager
def small_disk():
    """Yields the folder of an empty tmpfs, or None where this user cannot mount one."""
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
        if os.geteuid() != 0 or subprocess.run(mount, capture_output=True).returncode != 0:
            yield None
            return
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk, leave=0):
    """Takes all but that many bytes of a small disk. Returns the file that has them."""
    assert disk.is_mount()
    ballast = disk / "ballast"
    with ballast.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        file.truncate(max(file.tell() - leave, 0))
    return ballast
