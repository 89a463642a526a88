"""The frozen model and its compiled scorer. Needs NumPy and Numba only."""

from .bundle import PERCENTILES, Bundle, HeldOut, Reference
from .inputs import Input, encode
from .predictor import Predictor, probabilities
from .storage import load_bundle, save_bundle

__all__ = [
    "PERCENTILES",
    "Bundle",
    "HeldOut",
    "Input",
    "Predictor",
    "Reference",
    "encode",
    "load_bundle",
    "probabilities",
    "save_bundle",
]
