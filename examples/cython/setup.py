"""Build with `python setup.py build_ext --inplace`."""

import shlex
import subprocess
import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

import tfbuf

libs = subprocess.check_output([sys.executable, "-m", "tfbuf", "config", "--libs"], text=True)
extension = Extension(
    "row_norms",
    ["row_norms.pyx"],
    include_dirs=[tfbuf.get_include()],
    extra_link_args=shlex.split(libs),
)
setup(ext_modules=cythonize([extension], language_level=3))
