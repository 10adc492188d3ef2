"""Names the extension modules and the commands that build them."""

import sys
from pathlib import Path

from setuptools import setup

sys.path.insert(0, str(Path(__file__).parent))  # which a build backend leaves out

from build_commands.native import BuildNative, InstallStripped, binding
from build_commands.settings import binding_sources
from build_commands.symbols import write_names_header
from build_commands.variants import BuildCross, BuildSanitized
from build_commands.version import write_versioned_files

if __name__ == "__main__":
    write_versioned_files()
    write_names_header()
    setup(
        ext_modules=[binding(source) for source in binding_sources()],
        cmdclass={
            "build_cross": BuildCross,
            "build_ext": BuildNative,
            "build_sanitized": BuildSanitized,
            "install_lib": InstallStripped,
        },
    )
