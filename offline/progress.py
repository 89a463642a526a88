"""How long jobs say where they are."""

from collections.abc import Callable

# What is being done, with any detail after a tab, and the share of it that is done.
Progress = Callable[[str, float], None]


def silent(doing: str, share: float) -> None:
    pass
