"""Print the flags that build C and C++ against tfbuf; both kinds, unless one is asked for."""

import argparse
import shlex

from tfbuf._paths import cmake_dir, compile_flags, link_flags
from tfbuf_ext.bindings.base.errors import BadValue


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cflags", action="store_true", help="the compiler's flags")
    parser.add_argument("--libs", action="store_true", help="the linker's flags, with the run path")
    parser.add_argument(
        "--tensorflow", action="store_true", help="for the libtensorflow drop-in, not libtfbuf.so"
    )
    parser.add_argument(
        "--cmakedir", action="store_true", help="in place of flags, the folder for -Dtfbuf_DIR"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.cmakedir:
        if arguments.cflags or arguments.libs:
            raise BadValue("--cmakedir prints a folder, so it cannot go with --cflags or --libs")
        print(cmake_dir())
        return 0
    flags = []
    if arguments.cflags or not arguments.libs:
        flags += compile_flags(tensorflow=arguments.tensorflow)
        if arguments.tensorflow:
            flags.append("-DTFBUF_TENSORFLOW_NAMES")  # so that the program runs on TensorFlow too
    if arguments.libs or not arguments.cflags:
        flags += link_flags(tensorflow=arguments.tensorflow)
    print(shlex.join(flags))
    return 0
