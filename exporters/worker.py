"""The export subprocess. The last line on its standard error is the cause of a failure."""

import sys
import traceback
from functools import cache
from pathlib import Path
from typing import cast

from filelock import FileLock

from parevo.errors import InputError, ParevoError, describe
from parevo.exporters.cache import export_folder
from parevo.exporters.convert import Converter
from parevo.exporters.manifest import Precision
from parevo.formats.checkpoints import Checkpoint, find_checkpoint
from parevo.formats.files import atomic_folder, lock_path


def export(checkpoint: Checkpoint, precision: Precision, root: Path) -> None:
    fp32, wanted = export_folder(root, checkpoint, "fp32"), export_folder(root, checkpoint, precision)
    converter = cache(lambda: Converter(checkpoint))
    # This process holds the lock, not its parent: it may outlive a parent that is killed.
    with FileLock(lock_path(fp32)):
        if not fp32.exists():
            with atomic_folder(fp32) as folder:
                converter().write_fp32(folder)
        if not wanted.exists():
            with atomic_folder(wanted) as folder:
                converter().write_reduced(folder, precision, fp32)


def main(name: str, content: str, precision: str, root: str) -> int:
    try:
        checkpoint = find_checkpoint(name)
        if checkpoint.content != content:
            raise ParevoError(f"{name} changed while it was being exported. Run the command again.")
        export(checkpoint, cast(Precision, precision), Path(root))
    except Exception as error:
        traceback.print_exc()
        print(error if isinstance(error, ParevoError) else f"Cannot export {name}: {describe(error)}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
