"""The learners, by the names that users give. Each is built from a seed."""

from collections.abc import Callable

from .bayes import Bayes
from .boost import Boost
from .learner import Learner, out_of_fold
from .mlp import Mlp
from .svm import Svm
from .tree import Tree

LEARNERS: dict[str, Callable[[int], Learner]] = {
    "boost": Boost,
    "svm": Svm,
    "mlp": Mlp,
    "nb": Bayes,
    "tree": Tree,
}

__all__ = ["LEARNERS", "Bayes", "Boost", "Learner", "Mlp", "Svm", "Tree", "out_of_fold"]
