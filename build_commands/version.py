"""Copies the version, which is written only in `tfbuf/__init__.py`, into the files for C users."""

import re
from pathlib import Path

from build_commands.settings import SOURCES


def read_version() -> str:
    """From the text, since the package cannot be imported before it is built."""
    source = Path("tfbuf", "__init__.py").read_text("utf-8")
    (version,) = re.findall(r'^__version__ = "(.+)"$', source, re.MULTILINE)
    return str(version)


def write_versioned_files() -> None:
    """Makes `NAME` from each template `NAME.in`, with the version in place of `@VERSION@`."""
    version = read_version()
    for template in SOURCES.rglob("*.in"):
        text = template.read_text("utf-8").replace("@VERSION@", version)
        product = template.with_suffix("")
        # Writing the same text again would make the next build recompile.
        if not product.exists() or product.read_text("utf-8") != text:
            product.write_text(text, "utf-8")
