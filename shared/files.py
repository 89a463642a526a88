"""Replacing a file so that readers see the old content or the new, never a part."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import FlowsieveError, InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` if the block succeeds. "-" is standard output."""
    if path == "-":
        yield sys.stdout.buffer
        return
    path = Path(path)
    if path.exists() and not path.is_file():  # a device or a pipe is written in place
        with open_for_writing(path, "wb") as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        with open_for_writing(draft, "xb", shown_as=path) as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def open_for_writing(path: PathLike, mode: str, shown_as: PathLike | None = None) -> BinaryIO:
    try:
        return open(path, mode)  # pyright: ignore[reportReturnType]
    except OSError as error:
        raise InputError(f"{shown_as or path}: cannot write: {error.strerror}") from error


@contextmanager
def naming_errors(path: PathLike) -> Iterator[None]:
    """Name the file when writing fails, as it does on a full disk. `| head` is not a failure."""
    try:
        yield
    except OSError as error:
        if error.filename or (isinstance(error, BrokenPipeError) and path == "-"):
            raise
        name = "standard output" if path == "-" else path
        raise FlowsieveError(f"{name}: cannot write: {error.strerror or error}") from error


def refuse_overlap(inputs: Iterable[PathLike | None], outputs: Iterable[PathLike | None]) -> None:
    """Refuse an output that is also an input or another output."""
    taken = {os.path.realpath(path) for path in inputs if path and path != "-"}
    for output in outputs:
        if output and output != "-" and not Path(output).is_char_device():
            if os.path.realpath(output) in taken:
                raise InputError(f"{output}: is named twice, and writing it would destroy data")
            taken.add(os.path.realpath(output))
