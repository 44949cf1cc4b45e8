"""A user's Python function as the target."""

import importlib
import inspect
import reprlib
import sys
from collections.abc import Callable, Mapping
from functools import partial, reduce
from pathlib import Path
from typing import Any

import orjson

from parevo.errors import InputError, TargetError, describe
from parevo.formats.files import digest
from parevo.formats.scifact import parse_evidence
from parevo.records import Result, Verdict, read_verdict
from parevo.scheduling.batcher import Batcher, Limits
from parevo.scheduling.scheduler import Scheduler
from parevo.scheduling.workers import Workers
from parevo.store.answers import AnswerCache

PREFIX = "python:"
Function = Callable[[list[str]], Any]

_Answer = dict[str, Any]
# A failed call is not repeated in halves: the function may be slow, paid for, or dead.
_LIMITS = Limits(isolate=False)


class FunctionTarget:
    def __init__(
        self, function: Function, name: str, version: str | None, thread: Workers, scheduler: Scheduler, *, cache: bool
    ) -> None:
        self.identity = {"kind": "a Python function", "function": name, "version": version}
        self._function, self._name, self._thread = function, name, thread
        self._cache = AnswerCache(digest(self.identity)) if version and cache else None
        self._queries: Batcher[str, _Answer] = scheduler.batcher("target", self._call, _LIMITS, workers=thread)
        self._confirmations: Batcher[str, _Answer] = scheduler.batcher(
            "confirmations", self._call, _LIMITS, workers=thread
        )
        self._answers = scheduler.memo("target", self._answer, cache=False)

    @classmethod
    async def open(
        cls, target: str | Function, version: str | None, scheduler: Scheduler, *, cache: bool
    ) -> "FunctionTarget":
        thread = scheduler.own_thread()
        if isinstance(target, str):
            # On the thread that will call it, so that what the module opens on import belongs to that thread.
            function, name = await thread.run(partial(_import, target)), target
        else:
            named = target if hasattr(target, "__qualname__") else type(target)
            function, name = target, f"{PREFIX}{named.__module__}:{named.__qualname__}"
        return cls(function, name, version, thread, scheduler, cache=cache)

    async def verify(self, claim: str) -> Result:
        return _result(claim, await self._answers(claim))

    async def confirm(self, claim: str) -> Result:
        return _result(claim, await self._confirmations(claim))

    def close(self) -> None:
        if self._cache:
            self._cache.close()

    async def _answer(self, claim: str) -> _Answer:
        answer: _Answer | None = self._cache.get(claim) if self._cache else None
        if answer is None:
            answer = await self._queries(claim)
            if self._cache:
                self._cache.put(claim, answer)
        return answer

    async def _call(self, claims: list[str]) -> list[_Answer | Exception]:
        try:
            answers = await self._thread.run(partial(self._invoke, list(claims)))
            if inspect.isawaitable(answers):
                answers = await answers
        except (Exception, SystemExit) as error:
            raise TargetError(f"The target {self._name} failed with {describe(error)}") from error
        answers = _plain(answers) if hasattr(answers, "tolist") else answers
        if not isinstance(answers, list | tuple) or len(answers) != len(claims):
            raise TargetError(
                f"The target {self._name} must return a list with one answer for each claim; "
                f"for {len(claims)} it returned {reprlib.repr(answers)}."
            )
        return [self._read(claim, answer) for claim, answer in zip(claims, answers, strict=True)]

    def _invoke(self, claims: list[str]) -> Any:
        answers = self._function(claims)
        return list(answers) if inspect.isgenerator(answers) or isinstance(answers, map) else answers

    def _read(self, claim: str, answer: object) -> _Answer | Exception:
        fields = answer if isinstance(answer, Mapping) else {"label": answer}
        verdict = read_verdict(fields.get("label"))
        if verdict is None:
            return TargetError(
                f"The target {self._name} answered {reprlib.repr(answer)} for {claim!r}. "
                f'An answer is one of {", ".join(Verdict)}, or a mapping with such a "label".'
            )
        whole = {"label": verdict, "scores": fields.get("scores"), "evidence": fields.get("evidence")}
        try:
            return dict(orjson.loads(orjson.dumps(whole, default=_plain, option=orjson.OPT_NON_STR_KEYS)))
        except TypeError as error:
            return TargetError(f"The target {self._name} gave scores or evidence that JSON cannot hold: {error}.")


def _plain(value: Any) -> Any:
    """NumPy's and torch's numbers and arrays as Python's."""
    return value.tolist()


def _result(claim: str, answer: _Answer) -> Result:
    try:
        evidence, details = parse_evidence(answer["evidence"]), None
    except InputError:
        evidence, details = (), answer["evidence"]
    verdict = Verdict(answer["label"])
    return Result(claim=claim, verdict=verdict, evidence=evidence, scores=answer["scores"], details=details)


def _import(target: str) -> Function:
    module, _, name = target.removeprefix(PREFIX).partition(":")
    if not module or not name:
        raise InputError(f"The target {target!r} must have the form python:module:function.")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        function: Any = reduce(getattr, name.split("."), importlib.import_module(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load the target {target}: {describe(error)}") from error
    if not callable(function):
        raise InputError(f"The target {target} is not a function.")
    return function  # type: ignore[no-any-return]
