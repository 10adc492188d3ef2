# The hooks run the tools in .venv, at the versions that pyproject.toml pins, so they agree with
# `make lint`. To turn them on: `make hooks`.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, pyi]
      - id: clang-format
        name: clang-format
        entry: .venv/bin/clang-format -i
        language: system
        files: \.(c|cc|cpp|h|hpp)$
      - id: cython-lint
        name: cython-lint
        entry: .venv/bin/cython-lint
        language: system
        files: \.(pyx|pxd)$
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        types_or: [python, pyi]
        pass_filenames: false
