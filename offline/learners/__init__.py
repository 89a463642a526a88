"""The learners, by the names that users give. Each is built from a seed."""

from collections.abc import Callable

from .boost import Boost
from .learner import Learner

LEARNERS: dict[str, Callable[[int], Learner]] = {"boost": Boost}

__all__ = ["LEARNERS", "Boost", "Learner"]
