"""How kernels are compiled, and where the machine code is kept between runs."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import config, event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

log = logging.getLogger(__name__)

Record = Any  # one element of a structured array, read and written by attribute in kernels
RecordArray = Any

_OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parents[1]


class _QuickCache(FunctionCache):
    """Loads machine code without first setting up the compiler, which is half of start-up."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls.

    Kernels work on arrays that the caller owns and cannot allocate. That lets them run without
    reference counting, which would otherwise cost more than the per-packet work.
    """
    folder = _cache_folder(Path(function.__code__.co_filename).parent)
    settings: Any = config
    usual_folder, settings.CACHE_DIR = settings.CACHE_DIR, str(folder or "")
    try:
        compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
        if folder:
            compiled._cache = _QuickCache(function)
        return compiled
    finally:
        settings.CACHE_DIR = usual_folder


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that kernels call. It becomes part of its caller."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def routine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `step`, for a function too large or too seldom called to copy into each caller."""
    return register_jitable(**_OPTIONS)(function)


def awaits_first_compile(source: Path) -> bool:
    """Whether a file's kernels could be cached, and none is yet."""
    folder = _cache_folder(source.parent)
    return folder is not None and not any(folder.glob(f"*/{source.stem}.*.nbc"))


@cache
def _cache_folder(package: Path) -> Path | None:
    """A folder named for the sources, since Numba misses edits to a kernel's callees."""
    root = _cache_root()
    if root is None:
        return None
    digest = hashlib.sha256(str(os.environ.get("NUMBA_BOUNDSCHECK")).encode())
    for source in _sources_behind(package):
        digest.update(source.read_bytes())
    return root / digest.hexdigest()[:16]


def _sources_behind(package: Path) -> list[Path]:
    """Kernels may use their own package, the top of `shared`, record layouts and the catalogue."""
    shared = _PACKAGE / "shared"
    common = [*shared.glob("*.py"), *shared.glob("*/layout.py"), *shared.glob("features/*.*")]
    return sorted({*package.glob("*.py"), *common})


@cache
def _cache_root() -> Path | None:
    """The first writable place that belongs to this user: cached code is code that we run."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for parent in (os.environ.get("NUMBA_CACHE_DIR"), home_cache, tempfile.gettempdir()):
        if not parent or not os.path.isabs(parent):
            continue
        root = Path(parent, f"flowsieve-{user}")
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if root.lstat().st_uid == user and os.access(root, os.W_OK):
                return root
        except OSError:
            continue
    return None


class _CompileNotice(event.Listener):
    """Explains the pause of a first run."""

    said = False

    def on_start(self, event: Any) -> None:
        source = Path(event.data["dispatcher"].py_func.__code__.co_filename)
        if not self.said and source.is_relative_to(_PACKAGE):
            self.said = True
            log.info("compiling for this machine, which each part needs only once")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
