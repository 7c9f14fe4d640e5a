"""The command line."""

from sparsesweep.cli.commands import main

__all__ = ["main"]
