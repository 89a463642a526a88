"""Records in, frozen model out. The searches are also here as scikit-learn selectors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .naive_bayes import MDLNaiveBayes
    from .selectors import BHA, GA, GBA, PSO, SBS, SFS, Bat, Firefly

__all__ = ["BHA", "GA", "GBA", "PSO", "SBS", "SFS", "Bat", "Firefly", "MDLNaiveBayes"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = ".naive_bayes" if name == "MDLNaiveBayes" else ".selectors"
    return getattr(import_module(home, __name__), name)
