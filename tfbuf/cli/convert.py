"""Convert a tensor file to another format, one tensor at a time."""

import argparse
import os

from tfbuf.cli._terminal import ProgressBar, complain, total_text
from tfbuf.io._errors import place
from tfbuf.io._faults import is_damage, renewed
from tfbuf.io._formats import format_of_suffix, path_text
from tfbuf.io._loading import TensorFile
from tfbuf.io._saving import Selection, metadata_refusal, tensor_refusal, write
from tfbuf_ext.bindings.base.blocks import release_cached_memory
from tfbuf_ext.bindings.base.errors import BadValue, escaped
from tfbuf_ext.bindings.tensor.tensor import Tensor


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", help="a .npy, .npz or .safetensors file, a sharded model, or a checkpoint"
    )
    parser.add_argument(
        "target", help="ends in .npy, .npz, .safetensors, or .index for a checkpoint"
    )
    parser.add_argument(
        "--skip-unsupported",
        action="store_true",
        help="leave out what the target cannot hold, and list it, instead of stopping",
    )


def run(arguments: argparse.Namespace) -> int:
    source, target = path_text(arguments.source), path_text(arguments.target)
    format = format_of_suffix(target)
    with TensorFile(source) as file:
        listing, metadata, refusals = {}, file.metadata, []
        for name, info in file._source.listing.items():
            if fault := file._source.faults.get(name):
                if is_damage(fault):
                    raise renewed(fault)
                refusals.append(str(fault))
            elif why := tensor_refusal(format, name, info):
                refusals.append(f"{place(source, name)}: {why}")
            else:
                listing[name] = info
        if why := metadata_refusal(format, metadata):
            refusals.append(f"{source}: {why}")
            metadata = {}
        if refusals and not arguments.skip_unsupported:
            more = f" (and {len(refusals) - 1} more)" if len(refusals) > 1 else ""
            raise BadValue(f"{refusals[0]}{more}; --skip-unsupported converts the rest")
        real_target = os.path.realpath(target)
        if real_target in map(os.path.realpath, file._source.shard_paths):
            raise BadValue(f"{target}: this is a shard of the source: give the target another name")
        if refusals and os.path.realpath(file._format.main_file(source)) == real_target:
            raise BadValue(f"{refusals[0]}; nothing is skipped when the target is the source")

        total = sum(info.nbytes for info in listing.values())
        with ProgressBar(total) as bar:

            def fetch(name: str) -> Tensor:
                bar.begin(name, listing[name].nbytes)
                release_cached_memory()
                return file[name]

            write(target, format, Selection(listing, metadata, fetch))
    for refusal in refusals:
        complain(f"skipped: {refusal}")
    print(f"{escaped(target)}: {total_text(len(listing), total)}")
    return 0
