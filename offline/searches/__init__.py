"""The searches, by the names that users give. A search only proposes masks to the evaluator."""

from collections.abc import Callable

import numpy as np

from ..evaluator import Evaluator
from ..fitness import Mask
from .sfs import sfs

# Takes the most features that it may choose, which is no more than there are.
Search = Callable[[Evaluator, int, np.random.Generator], Mask]

SEARCHES: dict[str, Search] = {"sfs": sfs}
