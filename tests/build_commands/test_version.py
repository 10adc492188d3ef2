"""The version is written in one place, and the others follow it."""

import shutil
import sys
from pathlib import Path

import tfbuf
from tests.support import native


def test_a_new_version_reaches_every_file(tmp_path, monkeypatch):
    templates = [path.relative_to(native.ROOT) for path in native.ROOT.glob("tfbuf_ext/**/*.in")]
    for name in [*templates, "tfbuf/__init__.py", "setup.py", "pyproject.toml", "README.md"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(native.ROOT / name, tmp_path / name)
    shutil.copytree(native.ROOT / "build_commands", tmp_path / "build_commands")
    monkeypatch.chdir(tmp_path)
    source = Path("tfbuf/__init__.py")
    source.write_text(source.read_text().replace(f'"{tfbuf.__version__}"', '"98.7.6"'))

    assert native.run(sys.executable, "setup.py", "--version").strip() == "98.7.6"
    assert len(templates) == 4
    for template in templates:
        text = template.with_suffix("").read_text()
        assert "98.7.6" in text and tfbuf.__version__ not in text
