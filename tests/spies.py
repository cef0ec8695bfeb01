"""Recording what a function is given, while it goes on working."""

from inspect import signature
from types import SimpleNamespace


def calls_to(monkeypatch, name, *owners):
    """A list that gains each call's arguments by name, and what it `returned`."""
    calls, real = [], getattr(owners[0], name)

    def recording(*arguments, **keywords):
        given = signature(real).bind(*arguments, **keywords).arguments
        calls.append(SimpleNamespace(**given, returned=real(*arguments, **keywords)))
        return calls[-1].returned

    for owner in owners:
        monkeypatch.setattr(owner, name, recording)
    return calls
