"""flowsieve: a streaming network intrusion detector.

import flowsieve

model = flowsieve.load_bundle()
frame = flowsieve.Flows("my.pcap", model.metering).to_pandas()
frame["score"] = model.score(frame)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .shared.batch import FlowBatch
    from .shared.captures import Flows
    from .shared.errors import FlowsieveError, InputError
    from .shared.features import Metering
    from .shared.model import Bundle, load_bundle

__all__ = [
    "Bundle",
    "FlowBatch",
    "Flows",
    "FlowsieveError",
    "InputError",
    "Metering",
    "load_bundle",
]
__version__ = "0.1.0"

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Bundle": "model",
    "FlowBatch": "batch",
    "Flows": "captures",
    "FlowsieveError": "errors",
    "InputError": "errors",
    "Metering": "features",
    "load_bundle": "model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".shared.{_HOMES[name]}", __name__), name)
