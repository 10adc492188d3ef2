"""The compiled half of tfbuf. Private: import `tfbuf` instead."""

import sys

from tfbuf_ext.former_modules import FormerModuleImporter

# Here and not in `tfbuf`, because a stored pickle may name this package first.
sys.meta_path.append(FormerModuleImporter())
