"""The columns of a batch of `FLOW` records, worked out only when they are asked for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from ..features import FEATURES, Kind
from .arithmetic import VALUES, compute_features
from .layout import Family

_POSITIONS = {name: at for at, name in enumerate(VALUES.names or ())}
_PARTS_OF_ENDS = ("src_port", "dst_port", "protocol")
_SIGN_BITS = np.uint64(0x8080808080808080)


def families_for(features: Iterable[str]) -> Family:
    named = {FEATURES[name].family for name in features} - {""}
    return Family(sum(Family[family.upper()] for family in named))


@lru_cache(maxsize=32)
def _plan(features: tuple[str, ...]) -> tuple[int, np.ndarray]:
    return int(families_for(features)), np.array([_POSITIONS[name] for name in features], np.uint64)


class FlowColumns(Mapping[str, np.ndarray]):
    """`flow_id` is whether the id faces the other way than the ends; as text it is made of them."""

    def __init__(self, rows: np.ndarray, state: np.ndarray, names: Sequence[str]) -> None:
        self._rows, self._state, self._names = rows, state, names
        self._columns: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._columns:
            if name not in self._names:
                raise KeyError(name)
            together = [name] if _is_identity(name) else self._names  # one pass gives them all
            missing = [each for each in together if each not in self._columns]
            for each, column in self.compute(np.arange(len(self._rows)), missing).items():
                is_count = FEATURES[each].kind == Kind.COUNT
                self._columns[each] = column.astype(np.int64) if is_count else column
        return self._columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def compute(self, chosen: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        """These columns of the rows with these indices. Features are floats, counts too."""
        chosen = np.arange(len(self._rows))[chosen]  # the kernel checks no bounds
        names = [name for name in names if name in self._names]
        columns = {name: self._identity(name, chosen) for name in names if _is_identity(name)}
        if features := tuple(name for name in names if name not in columns):
            families, wanted = _plan(features)
            # An odd stride keeps the columns from competing for one set of the cache.
            matrix = np.empty((len(features), len(chosen) + -len(chosen) % 16 + 8))
            scratch = np.zeros(1, VALUES)
            compute_features(
                self._rows,
                chosen,
                self._state,
                families,
                scratch,
                scratch.view("f8"),
                wanted,
                matrix,
            )
            columns |= zip(features, matrix[:, : len(chosen)], strict=True)
        return columns

    def _identity(self, name: str, chosen: np.ndarray) -> np.ndarray:
        origin = self._rows["origin"]
        if name in _PARTS_OF_ENDS:
            return origin["ends"][name][chosen].astype(np.int64)
        if name == "timestamp":
            return origin["start"][chosen]
        if name != "flow_id":
            words = (origin["ends"][name.replace("ip", half)][chosen] for half in ("high", "low"))
            return np.stack(list(words), axis=1)
        if not self._state["sorted_key"][0]:
            return origin["id_reversed"][chosen]
        # Java's bytes are signed, so 128 to 255 sort first.
        src, dst = (self._identity(end, chosen) ^ _SIGN_BITS for end in ("src_ip", "dst_ip"))
        return np.where(src[:, 0] == dst[:, 0], src[:, 1] > dst[:, 1], src[:, 0] > dst[:, 0])


def _is_identity(name: str) -> bool:
    return name in _PARTS_OF_ENDS or name not in _POSITIONS
