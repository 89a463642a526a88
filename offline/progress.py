"""How long jobs say where they are."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is done


def silent(doing: str, share: float) -> None:
    pass
