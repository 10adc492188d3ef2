from pybind11.setup_helpers import Pybind11Extension
from setuptools import setup

import tfbuf

name = "images._native"
extension = Pybind11Extension(name, ["native.cpp"], cxx_std=17, **tfbuf.extension_options(name))
setup(packages=["images"], ext_modules=[extension])
