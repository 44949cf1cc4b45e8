"""The `parevo` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import io
import logging
import os
import signal
import sqlite3
import sys
import warnings
from typing import Annotated, NoReturn

import typer

from parevo.cli import attack, check, evaluate, prepare, train, verify
from parevo.errors import InputError, ParevoError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(attack.attack)
app.command()(verify.verify)
app.command()(check.check)
app.command("eval")(evaluate.evaluate)
app.command()(prepare.export)
app.command()(prepare.index)
app.command()(prepare.data)
_train = typer.Typer(no_args_is_help=True, help="Train a model.")
_train.command()(train.verifier)
app.add_typer(_train, name="train")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"parevo {version('parevo')}")
        raise typer.Exit


@app.callback()
def _start(
    context: typer.Context,
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Check scientific claims against abstracts, and find the rewordings that flip the verdict."""
    from parevo.cli.terminal import NoticeHandler

    log = logging.getLogger("parevo")
    log.handlers, log.propagate = [NoticeHandler()], False
    log.setLevel(logging.DEBUG if os.environ.get("PAREVO_DEBUG") else logging.INFO)
    warnings.filterwarnings("ignore", category=FutureWarning, module="peft")
    resumable = context.invoked_subcommand in ("attack", "train")
    # All that is stored survives a kill, so Ctrl-C need not wait for a thread that is deep in a model.
    signal.signal(signal.SIGINT, lambda *_: _interrupt(resumable))


def _interrupt(resumable: bool) -> NoReturn:
    show_cursor = "\x1b[?25h" if os.isatty(2) else ""
    os.write(2, f"{show_cursor}\nStopped.{' Run the same command to resume.' if resumable else ''}\n".encode())
    os._exit(130)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that cannot show β should not end a finished run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="parevo")
    except (ParevoError, OSError, sqlite3.Error) as error:
        if os.environ.get("PAREVO_DEBUG"):
            raise
        from parevo.cli.terminal import notices, plain

        notices.print(plain(f"Error: {error}", "red"))
        sys.exit(2 if isinstance(error, InputError) else 1)
