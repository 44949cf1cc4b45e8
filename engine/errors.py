"""Failures whose message is meant for the user."""


class ParevoError(Exception):
    """Something failed for a cause that the message names."""


class InputError(ParevoError, ValueError):
    """A file, argument, setting or model that the user gave cannot be used."""


class TargetError(ParevoError):
    """The verifier under test failed or gave an unreadable answer."""


def describe(error: BaseException) -> str:
    """One line that names a foreign exception."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__
