"""Runs pytest on an emulated processor with AVX-512: `python -m tests.release.on_avx512 KERNEL ...`

QEMU lacks those instructions, and Bochs emulates only whole machines. So this boots Linux there,
with the interpreter, the packages and the checkout at their own paths in its initial file system.
"""

import importlib.metadata
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ["numpy", "ml_dtypes", "pytest", "hypothesis"]
BOOT_LOADER = ["/usr/lib/ISOLINUX/isolinux.bin", "/usr/lib/syslinux/modules/bios/ldlinux.c32"]
# Linux rejects Bochs's sizes for the compact form of saved registers, and would turn AVX off.
KERNEL_OPTIONS = "console=ttyS0,115200 quiet mitigations=off clearcpuid=xsaves,xsavec"
PASSED = "the tests passed"

MACHINE = """
cpu: model=corei7_skylake_x, ips=200000000
memory: guest=2048, host=2048
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.txt
display_library: term
sound: driver=dummy
log: /dev/null
panic: action=fatal
"""

# `reruns` fails unless the library really chose that target.
INIT = """#!/bin/busybox sh
/bin/busybox mkdir -p /proc /dev /tmp
/bin/busybox mount -t proc proc /proc
/bin/busybox mount -t devtmpfs dev /dev
cd {root}
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 TFBUF_CPU=avx512 TFBUF_NUM_THREADS=1
{python} -m tests.support.reruns direct --color=no {arguments} && echo {passed}
/bin/busybox sleep 1
/bin/busybox poweroff -f
"""


def package_folders(name):
    """Those of a distribution, and of all that it needs and is installed."""
    try:
        package = importlib.metadata.distribution(name)
    except importlib.metadata.PackageNotFoundError:
        return
    yield from {
        package.locate_file(path.parts[0]) for path in package.files if ".." not in path.parts
    }
    for requirement in package.requires or []:
        if "extra ==" not in requirement:
            yield from package_folders(re.match(r"[\w.-]+", requirement)[0])


def files_in(path, leaving_out=()):
    if path.is_file():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name not in leaving_out]
        yield from (Path(folder, name) for name in names if ".opt-" not in name)


def guest_files():
    files = {Path(sys.executable), Path("/bin/busybox"), ROOT / "pyproject.toml"}
    files.update(files_in(Path(sys.prefix, "pyvenv.cfg")))
    unused = ["site-packages", "test", "idlelib", Path(sysconfig.get_config_var("LIBPL")).name]
    files.update(files_in(Path(sysconfig.get_path("stdlib")), unused))
    for package in PACKAGES:
        for folder in package_folders(package):
            files.update(files_in(folder, ["tests"]))
    for folder in ("docs", "tfbuf", "tfbuf_ext", "tests"):
        files.update(files_in(ROOT / folder))
    binaries = [sys.executable, *(path for path in files if path.suffix == ".so")]
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=False)
    libraries = re.findall(r"(/\S+) \(0x", listing.stdout)
    return files | {Path(os.path.normpath(path)) for path in libraries}


def make_disc(folder, kernel, arguments):
    tree, disc = folder / "tree", folder / "disc"
    for path in guest_files():
        copy = tree / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)
    words = {"root": shlex.quote(str(ROOT)), "python": shlex.quote(sys.executable)}
    (tree / "init").write_text(INIT.format(**words, arguments=shlex.join(arguments), passed=PASSED))
    (tree / "init").chmod(0o755)
    disc.mkdir()
    subprocess.run(
        "find . | cpio --quiet -oH newc >../disc/files", shell=True, cwd=tree, check=True
    )
    shutil.copy(kernel, disc / "linux")
    for path in BOOT_LOADER:
        shutil.copy(path, disc)
    (disc / "isolinux.cfg").write_text(f"default linux initrd=files {KERNEL_OPTIONS}\n")
    bootable = ["-b", "isolinux.bin", "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table"]
    subprocess.run(
        ["genisoimage", "-quiet", *bootable, "-o", folder / "disc.iso", disc], check=True
    )


def boot(folder):
    """Returns what the machine wrote to its console, which is also shown as it comes."""
    (folder / "machine").write_text(MACHINE)
    console = folder / "console.txt"
    console.touch()
    with subprocess.Popen(["tail", "-f", console]) as echo:
        try:
            # Debian's build starts in its debugger, and always exits with a failure.
            subprocess.run(
                ["bochs", "-f", "machine"],
                input=b"continue\nquit\n",
                cwd=folder,
                env=os.environ | {"TERM": "dumb"},
                capture_output=True,
                check=False,
            )
        finally:
            echo.terminate()
    return console.read_text(errors="replace")


def main(kernel, *arguments):
    # Collecting leaves the compiled tests in their caches, which saves the guest minutes.
    collect = [sys.executable, "-m", "pytest", "--collect-only", *arguments]
    subprocess.run(collect, cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
    with tempfile.TemporaryDirectory() as name:
        make_disc(Path(name), kernel, arguments)
        return 0 if PASSED in boot(Path(name)) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
