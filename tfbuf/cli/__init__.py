"""The `tfbuf` command. Each subcommand is a module with a docstring, `configure` and `run`."""

import argparse
from collections.abc import Sequence

from tfbuf.cli import config

COMMANDS = {"config": config}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="tfbuf")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    arguments = parser.parse_args(argv)
    status: int = COMMANDS[arguments.command].run(arguments)
    return status
