"""Check scientific claims against abstracts, and find the rewordings that flip the verdict.

The names in `__all__` are the whole Python interface. Every submodule is private and may change.
"""

import importlib as _importlib
import typing as _typing

from parevo.errors import InputError, ParevoError, TargetError
from parevo.records import Attack, Check, Evidence, Result, Verdict

__all__ = [
    "Attack",
    "Check",
    "Engine",
    "Evidence",
    "InputError",
    "Oracle",
    "ParevoError",
    "Result",
    "TargetError",
    "Verdict",
]

if _typing.TYPE_CHECKING:
    from parevo.oracle import Oracle
    from parevo.runtime import Engine
else:

    def __getattr__(name: str) -> object:
        # On first use, so that `parevo --help` does not wait for NumPy and the rest.
        modules = {"Engine": "parevo.runtime", "Oracle": "parevo.oracle"}
        if name not in modules:
            raise AttributeError(f"module 'parevo' has no attribute {name!r}")
        return getattr(_importlib.import_module(modules[name]), name)
