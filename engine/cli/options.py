"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class BackendName(StrEnum):
    onnx = "onnx"
    torch = "torch"


class PrecisionName(StrEnum):
    int8 = "int8"
    fp32 = "fp32"


class MethodName(StrEnum):
    lora = "lora"
    full = "full"


_ENGINE = "Engine"

Corpus = Annotated[str | None, Option(metavar="FILE", help="Abstracts, in SciFact's JSON Lines format.")]
Limit = Annotated[int | None, Option(min=1, metavar="N", help="Take the first N claims of the file.")]
Out = Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Write here instead of standard output.")]
Target = Annotated[
    str | None, Option(help="The verifier: default, rerrfact, verisci, a trained folder, or python:module:function.")
]
TargetVersion = Annotated[str | None, Option(help="Name a function's version, so its answers are cached across runs.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="Settings in TOML; flags win.", rich_help_panel=_ENGINE)]
Backend = Annotated[BackendName | None, Option(help="Default: onnx.", rich_help_panel=_ENGINE)]
Precision = Annotated[PrecisionName | None, Option(help="Default: int8.", rich_help_panel=_ENGINE)]
Threads = Annotated[int | None, Option(min=1, help="Default: every core.", rich_help_panel=_ENGINE)]
NoCache = Annotated[bool, Option("--no-cache", help="Reuse no result.", rich_help_panel=_ENGINE)]
Stats = Annotated[bool, Option("--stats", help="Show each stage's counts and times.", rich_help_panel=_ENGINE)]
