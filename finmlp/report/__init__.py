"""Plots and the HTML page."""

from importlib import import_module

_SLOW_IMPORTS = ("finmlp.report.page", "arch.bootstrap", "statsmodels.tsa.stattools")


def preload() -> None:
    """Do the part of a report's work that needs no run, so that a thread can do it while the networks train."""
    for module in _SLOW_IMPORTS:
        import_module(module)
    import_module("finmlp.report.layout").template()
