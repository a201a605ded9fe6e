"""pip builds the package and the commands, and installs them into environments outside the checkout.

CMAKE_ARGS holds the settings of the development build. With those, and the same relative paths, ccache
already has every object.
"""

import os
import shutil
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from processes import ROOT, run, run_python

BUILD = Path(os.environ.get("GRIDGEMM_BUILD", ROOT / "build")).resolve()
PIP_OPTIONS = [
    "--no-index",
    "--no-build-isolation",
    "--no-cache-dir",
    f"--config-settings=build-dir={BUILD.relative_to(ROOT) if BUILD.is_relative_to(ROOT) else 'build'}",
]


@pytest.fixture
def repository(tmp_path):
    """The working tree as it is now, committed."""

    def unwanted(folder, names):
        top = Path(folder) == ROOT
        return [
            name
            for name in names
            if (top and name.startswith((".", "build")))
            or Path(folder, name) == BUILD
            or name == "__pycache__"  # where other tests make and rename files meanwhile
        ]

    copy = shutil.copytree(ROOT, tmp_path / "repository", ignore=unwanted)
    shutil.copy(ROOT / ".gitignore", copy)
    git = [
        "git",
        "-C",
        copy,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "-c",
        "commit.gpgsign=false",
    ]
    for command in ["init"], ["add", "."], ["commit", "--no-verify", "--message=Snapshot"]:
        run(*git, *command)
    return copy


class Environment:
    """A new one. It borrows pip and the dependencies from ours, so that it needs no network."""

    def __init__(self, scratch):
        self.scratch = scratch
        self.folder = scratch / "environment"
        venv.create(self.folder, symlinks=True)
        self.python = self.folder / "bin/python"
        self.site = Path(sysconfig.get_path("purelib", vars={"base": self.folder}))
        (self.site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        # pip clones into TMPDIR, and ccache makes paths below its base relative.
        self.variables = {"PYTHONPATH": "", "TMPDIR": str(scratch), "CCACHE_BASEDIR": str(scratch)}

    def pip(self, *arguments):
        run(self.python, "-m", "pip", *arguments, limit=800, environment=self.variables, cwd=self.scratch)

    def expect_a_working_package(self):
        script = """
            import importlib.metadata, gridgemm
            assert gridgemm.__version__ == importlib.metadata.version("gridgemm")
            print(gridgemm.__file__, gridgemm.matmul([[1, 2], [3, 4]], [5, 6]))
        """
        output = run_python(script, python=self.python, environment={"PYTHONPATH": ""}, cwd=self.scratch)
        assert output == f"{self.site}/gridgemm/__init__.py [17. 39.]\n"

    def expect_working_commands(self):
        def command(name, *arguments):
            variables = {"PYTHONPATH": "", "GRIDGEMM_RANKS": "2"}
            return run(self.folder / "bin" / name, *arguments, environment=variables, cwd=self.scratch).stdout

        command("gridgemm", "generate", "a.h5:A", "--shape=9x9", "--backend=cpu")
        assert "in 2 ranks" in command(
            "gridgemm-local", "multiply", "a.h5:A", "a.h5:A", "-oc.h5", "--backend=cpu"
        )

        shared = self.folder / "share/gridgemm"
        assert (shared / "jobs/multiply.sbatch").is_file()
        assert os.access(self.folder / "bin/gridgemm-slurm", os.X_OK)
        study = shared / "configs/studies/workstation.toml"
        assert "gridgemm-local multiply" in command("gridgemm-study", "run", study, "--dry-run")

        dropin = Path(command("gridgemm-dropin-path").strip())
        assert dropin.parent == (self.site / "gridgemm").resolve()
        assert " T pdgemm_" in run("nm", "--dynamic", dropin).stdout
        assert "not found" not in run("ldd", dropin).stdout


def test_installs_from_a_wheel(repository, tmp_path):
    environment = Environment(tmp_path)
    environment.pip("wheel", *PIP_OPTIONS, "--no-deps", repository)
    shutil.rmtree(repository)
    (wheel,) = tmp_path.glob("gridgemm-*.whl")
    environment.pip("install", "--no-index", wheel)
    environment.expect_a_working_package()

    with zipfile.ZipFile(wheel) as archive:
        files = {name for name in archive.namelist() if name.startswith("gridgemm/") and name[-1] != "/"}
    package = environment.site / "gridgemm"
    libraries = [path.name for path in BUILD.glob("libgridgemm_*.so")]  # the drop-in's, and the CUDA module
    compiled = [package / "gridgemm", *package.glob("_core.*.so"), *(package / name for name in libraries)]
    assert files == {f"gridgemm/{path.name}" for path in (*compiled, *ROOT.glob("src/python/gridgemm/*.*"))}
    for path in compiled:
        assert "[$ORIGIN" in run("readelf", "--dynamic", path).stdout
    environment.expect_working_commands()


def test_installs_from_a_git_url(repository, tmp_path):
    environment = Environment(tmp_path)
    environment.pip("install", *PIP_OPTIONS, f"git+{repository.as_uri()}")
    shutil.rmtree(repository)
    environment.expect_a_working_package()
