"""The searches, by the names that users give. A search only proposes masks to the evaluator."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..evaluator import Evaluator
from ..task import Mask
from .bat import bat
from .black_hole import bha, gba
from .firefly import firefly
from .ga import ga
from .ga_b import ga_b
from .pso import pso
from .sbs import sbs
from .sfs import sfs

Search = Callable[[Evaluator, np.random.Generator], Mask]

SEQUENTIAL: dict[str, Search] = {"sfs": sfs, "sbs": sbs}
SEARCHES: dict[str, Search] = SEQUENTIAL | {
    "ga": ga,
    "gba": gba,
    "bha": bha,
    "pso": pso,
    "ga-b": ga_b,
    "firefly": firefly,
    "bat": bat,
}


def search_named(name: str, population: int | None = None, iterations: int | None = None) -> Search:
    """None leaves a search its own setting. The sequential ones have neither."""
    sizes = {} if name in SEQUENTIAL else {"population": population, "iterations": iterations}
    return partial(SEARCHES[name], **{key: size for key, size in sizes.items() if size})
