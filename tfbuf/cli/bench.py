"""Times exchanges and small ops against whichever frameworks are installed."""

import argparse
import sys

from tfbuf_ext.bindings.base.errors import BadValue


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-k", "--filter", default="", metavar="TEXT", help="only cases whose name has this text"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument(
        "--seconds", type=float, default=0.2, help="for each candidate (default: %(default)s)"
    )


def run(arguments: argparse.Namespace) -> int:
    # Here, so that the other commands do not pay to load them.
    import json

    from tfbuf.timing._cases import EXCHANGES, OPS
    from tfbuf.timing._measuring import ROUNDS, measure
    from tfbuf.timing._results import environment

    available = [case for case in EXCHANGES + OPS if case.runnable()]
    cases = [case for case in available if arguments.filter.strip().lower() in case.name]
    if not cases:
        names = ", ".join(case.name for case in available)
        raise BadValue(f"no case matches {arguments.filter!r}; these can run here: {names}")
    results = {}
    for number, case in enumerate(cases, 1):
        print(f"[{number}/{len(cases)}] {case.name}", file=sys.stderr, flush=True)
        statements = case.runnable()
        comparison = measure(statements, case.names(statements), arguments.seconds, ROUNDS)
        results[case.name] = comparison._data()
        if not arguments.json:
            print(f"{case.name}: {statements['tfbuf']}\n{comparison}\n", flush=True)
    if arguments.json:
        print(json.dumps(environment() | {"results": results}, indent=1))
    return 0
