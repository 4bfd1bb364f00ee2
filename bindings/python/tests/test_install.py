import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from kit import PROGRAMS, ROOT, launch, need, run, running

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
OFFLINE = ["--no-build-isolation", "--no-index", "--no-cache-dir"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Builds the working tree from a git URL."""
    need("git", "go")
    scratch = tmp_path_factory.mktemp("install")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", f"--git-dir={scratch / 'sennit.git'}"]
    run([*git, "init", "--quiet", "--bare"], quiet=False)
    for step in ["add", "--all"], ["commit", "--quiet", "--message=test"]:
        run([*git, f"--work-tree={ROOT}", *step], cwd=ROOT, quiet=False)
    url = f"git+{(scratch / 'sennit.git').as_uri()}#subdirectory=bindings/python"
    run([*PIP, "wheel", *OFFLINE, "--wheel-dir", scratch, url], quiet=False)
    (built,) = scratch.glob("sennit-*-cp310-abi3-*.whl")
    return built


def test_the_wheel_needs_no_go_and_no_other_package(wheel, tmp_path):
    assert {"sennit/py.typed", "sennit/libsennit.so", "sennit/_native.abi3.so"} <= set(
        zipfile.ZipFile(wheel).namelist()
    )
    run([sys.executable, "-m", "venv", "--without-pip", tmp_path])
    bare, python = os.environ | {"PATH": str(tmp_path / "bin")}, tmp_path / "bin" / "python"
    run([*PIP, "--python", python, "install", *OFFLINE, wheel], env=bare, quiet=False)
    source = (
        "import array, sennit; a = array.array('d', [2]); sennit.join(listen='127.0.0.1:0').allreduce(a); print(a[0])"
    )
    assert run([python, "-I", "-c", source], env=bare) == "2.0\n"


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_the_same_wheel_serves_other_pythons(wheel, tmp_path, version):
    python = Path(os.environ.get("TOOLS", ""), f"python-{version}", "bin", "python")
    if not python.exists():
        pytest.skip(f"needs Python {version}, which make test-python installs")
    zipfile.ZipFile(wheel).extractall(tmp_path)
    env = os.environ | {"PYTHONPATH": str(tmp_path), "SENNIT_TRANSPORTS": "shm"}
    assert "hello" in run([python, "-X", "dev", ROOT / "examples" / "python" / "pair.py"], env=env)
    for program in "uneven.py", "sharing.py":
        assert run(launch("-n", 3, python, "-X", "dev", PROGRAMS / program), env=env).split() == ["done"] * 3


def test_building_without_go_says_so(tmp_path):
    shutil.copytree(ROOT / "bindings", tmp_path / "bindings", ignore=shutil.ignore_patterns("build", ".*", "*.so"))
    command = [*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, tmp_path / "bindings" / "python"]
    with running(command, env=os.environ | {"PATH": str(tmp_path)}) as process:
        assert "needs Go on PATH" in process.communicate()[1]
