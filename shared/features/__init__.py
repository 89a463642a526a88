"""The feature catalogue and the dialects. Light enough for `--help` to import."""

from .catalogue import FEATURES, Feature, Kind, Soundness, features_of
from .dialects import DEFAULT_DIALECT, DIALECTS, MICROS, Dialect, Metering

__all__ = [
    "DEFAULT_DIALECT",
    "DIALECTS",
    "FEATURES",
    "MICROS",
    "Dialect",
    "Feature",
    "Kind",
    "Metering",
    "Soundness",
    "features_of",
]
