"""`python -m tests.crash LOG FUNCTION CALL ARGUMENTS...`: the parevo command, killed on entering a function.

The kill comes at that function's CALL-th call. Each query that goes to the target is appended to LOG.
"""

import itertools
import json
import os
import pkgutil
import signal
import sys
from pathlib import Path

from parevo.cli.main import main
from parevo.verification.function import FunctionTarget


def precede(owner, name, action):
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **keywords: action(*arguments) or original(*arguments, **keywords))


def crash(log, function, call):
    calls = itertools.count(1)

    def record(_, claim):
        with Path(log).open("a") as file:
            print(json.dumps(claim), file=file)

    precede(FunctionTarget, "verify", record)
    owner, _, name = function.rpartition(".")
    precede(pkgutil.resolve_name(owner), name, lambda *_: next(calls) == call and os.kill(os.getpid(), signal.SIGKILL))


if __name__ == "__main__":
    crash(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    del sys.argv[1:4]
    main()
