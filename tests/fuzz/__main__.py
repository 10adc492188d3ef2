"""Fuzzes the core's parsers under AddressSanitizer and UBSan. `make fuzz` builds and runs it.

Checksums always pass here. A finding is left in build/fuzz: fix it, and add it to the tests.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tfbuf
from tests.fuzz.seeds import SEEDS
from tests.support import native

OUTPUT = native.ROOT / "build" / "fuzz"
LIBRARY = native.ROOT / "build/sanitized/address-undefined/tfbuf_ext/lib/libtfbuf-traced.a"
SETTINGS = {
    "TFBUF_NUM_THREADS": "1",
    # A function may ask for any amount of memory, and should then fail with a status.
    "ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=64:handle_abort=1",
    "UBSAN_OPTIONS": "print_stacktrace=1:abort_on_error=1",
}


def build():
    OUTPUT.mkdir(parents=True, exist_ok=True)
    flags = ["-O1", "-g1", "-fsanitize=address,undefined", f"-I{tfbuf.get_include()}", LIBRARY]
    flags += ["-Wl,--gc-sections,--wrap=tfbuf_check_crc", "-ldl"]
    flags += ["-DTFBUF_TENSORFLOW_NAMES"]  # the archive has no others
    return native.build(Path(__file__).with_name("targets.cc"), OUTPUT / "fuzzer", *flags)


def fuzz(program, target, options):
    """Returns whether it found nothing."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs = [path.resolve() for path in options.input]
        for number, content in enumerate(SEEDS[target](folder)):
            inputs.append(folder / f"seed-{number}")
            inputs[-1].write_bytes(content)
        command = [program, target, str(options.seed), str(options.runs), *inputs]
        done = subprocess.run(command, cwd=folder, env=os.environ | SETTINGS, capture_output=True)
        if done.returncode == 0:
            print(f"{target}: {done.stdout.decode()}", end="", flush=True)
            return True
        print(f"{target}: FAILED\n{done.stderr[-8000:].decode(errors='replace')}", flush=True)
        if (folder / "finding").exists():
            kept = shutil.copy(folder / "finding", OUTPUT / f"{target}-{options.seed}")
            print(f"Repeat it with: make fuzz ARGS='--target {target} --runs 0 --input {kept}'")
        return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", action="append", choices=SEEDS, help="default: all")
    parser.add_argument("--runs", type=int, default=30_000, help="mutants for each target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--input", action="append", type=Path, default=[], help="one more seed")
    options = parser.parse_args()
    program = build()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda name: fuzz(program, name, options), options.target or SEEDS))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
