"""The `flowsieve` command. Each module here is one subcommand and imports its work lazily."""

from .app import main

__all__ = ["main"]
