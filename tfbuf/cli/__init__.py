"""The `tfbuf` command. Each subcommand is a module with a docstring, `configure` and `run`."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from tfbuf.cli import bench, config, convert, inspect
from tfbuf.cli._terminal import complain
from tfbuf.errors import Error
from tfbuf_ext.bindings.base.errors import escaped

COMMANDS = {"config": config, "inspect": inspect, "convert": convert, "bench": bench}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(escaped(message))  # it quotes arguments, which may be any file's name


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="tfbuf")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = COMMANDS[arguments.command].run(arguments)
        sys.stdout.flush()
    except Error as error:
        complain(str(error))
        return 1
    except OSError as error:
        # Output that is still buffered would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 128 + signal.SIGPIPE
        complain(str(error))
        return 1
    except KeyboardInterrupt:
        complain("interrupted")
        return 128 + signal.SIGINT
    return status
