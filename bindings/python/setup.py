"""Builds libsennit.so from the Go module above this directory, and the C extension that calls it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

MODULE = Path(__file__).resolve().parent.parent.parent
LIBRARY = "sennit.libsennit"


class BuildLibrary(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        if fullname in (LIBRARY, "libsennit"):
            return os.path.join(*fullname.split(".")) + ".so"
        return super().get_ext_filename(fullname)

    def build_extension(self, ext: Extension) -> None:
        if ext.name != LIBRARY:
            return super().build_extension(ext)
        if not (MODULE / "bindings" / "libsennit").is_dir():
            raise CompileError("build sennit in a whole checkout of its repository, or from its git URL")
        go = shutil.which("go")
        if go is None:
            raise CompileError("building sennit needs Go on PATH, and a C compiler; a built wheel needs neither")
        # By its soname, a process that also uses the MPI library loads only one copy.
        flags = "-s" if sys.platform == "darwin" else "-s -extldflags=-Wl,-soname,libsennit.so"
        flags += " " + (MODULE / "bindings" / "libsennit" / "ldflags").read_text().strip()
        options = ["-buildmode=c-shared", "-buildvcs=false", "-trimpath", f"-ldflags={flags}"]
        target = Path(self.get_ext_fullpath(ext.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:  # for generated code, and the header that Go writes
            built = Path(scratch, target.name)
            for command in (
                [go, "run", "-C", "bindings/mpi", "./generate", scratch],
                [go, "build", *options, f"-overlay={scratch}/overlay.json", f"-o={built}", "./bindings/libsennit"],
            ):
                if subprocess.run(command, cwd=MODULE, env=os.environ | {"CGO_ENABLED": "1"}).returncode != 0:
                    raise CompileError("building with Go failed, as it says above")
            shutil.move(built, target)


setup(
    ext_modules=[
        Extension(LIBRARY, sources=[]),
        Extension(
            "sennit._native",
            sources=sorted(map(str, Path("extension").glob("*.c"))),
            depends=["extension/native.h", str(MODULE / "bindings" / "internal" / "python" / "call.h")],
            include_dirs=[str(MODULE / "bindings" / "internal" / "python")],
            extra_compile_args=["-fvisibility=hidden"],
            py_limited_api=True,
        ),
    ],
    cmdclass={"build_ext": BuildLibrary},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
