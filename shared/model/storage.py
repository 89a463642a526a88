"""The `.fsm` file: a zip of the manifest and `.npy` arrays. Reading it runs no code."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

import numpy as np

from ..errors import InputError
from ..files import PathLike, replacing
from .bundle import Bundle
from .manifest import arrays_of, assemble, check_format, describe
from .predictor import Damaged, require

EMBEDDED = Path(__file__).with_name("default.fsm")
MANIFEST = "manifest.json"
MAX_BYTES = 64 << 20  # packed or unpacked; a usual model has under 1 MiB
MAX_MANIFEST_BYTES = 8 << 20
MAX_MEMBERS = 256

# All that zipfile, zlib, json and NumPy's header parser raise on bad bytes.
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
)


def save_bundle(bundle: Bundle, path: PathLike) -> None:
    """Replace `path` atomically. The same bundle always gives the same bytes."""
    members = {MANIFEST: json.dumps(describe(bundle), indent=1, allow_nan=False).encode()}
    for name, array in arrays_of(bundle).items():
        content = io.BytesIO()
        np.lib.format.write_array(content, np.ascontiguousarray(array), (1, 0), allow_pickle=False)
        members[f"{name}.npy"] = content.getvalue()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED)
    _unpack(packed.getvalue(), path)  # never replace a model with one that would be refused
    with replacing(path) as stream:
        stream.write(packed.getvalue())


def load_bundle(path: PathLike | None = None) -> Bundle:
    """Read and check a model; without a path, the embedded one."""
    path = EMBEDDED if path is None else path
    try:
        with open(path, "rb") as stream:
            packed = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the model: {error.strerror}") from error
    return _unpack(packed, path)


def _unpack(packed: bytes, path: PathLike) -> Bundle:
    if not packed.startswith(b"PK"):
        raise InputError(f"{path}: not a flowsieve model{'' if packed else ': the file is empty'}")
    try:
        _limit(len(packed), MAX_BYTES, "the file")
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            return _read(archive)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Damaged as error:
        raise InputError(f"{path}: damaged model: {error}") from error
    except _UNREADABLE as error:
        raise InputError(f"{path}: damaged model: the file is cut short or corrupt") from error


def _read(archive: zipfile.ZipFile) -> Bundle:
    members = archive.infolist()
    if MANIFEST not in archive.namelist():
        raise InputError(f"not a flowsieve model: the zip has no {MANIFEST}")
    require(len(members) <= MAX_MEMBERS, f"it has {len(members)} parts")
    _limit(sum(member.file_size for member in members), MAX_BYTES, "its content")
    _limit(archive.getinfo(MANIFEST).file_size, MAX_MANIFEST_BYTES, "its manifest")
    manifest = json.loads(_content(archive, archive.getinfo(MANIFEST)))
    check_format(manifest)
    arrays = {
        member.filename.removesuffix(".npy"): _array(_content(archive, member))
        for member in members
        if member.filename.endswith(".npy")
    }
    return assemble(manifest, arrays)


def _limit(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(f"too large for a model: {what} is over {limit >> 20} MiB")


def _content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # Only for these two does zipfile stop unpacking at the size that is asked for.
    bounded = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    require(bounded, "a part is packed in an unsupported way")
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def _array(content: bytes) -> np.ndarray:
    """Unlike `np.load`, this allocates nothing on the header's word."""
    stream = io.BytesIO(content)
    require(np.lib.format.read_magic(stream) == (1, 0), "an array has an unknown layout")
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(stream)
    require(dtype.kind in "iuf" and not by_columns, "an array is not of plain numbers")
    return np.frombuffer(stream.read(), dtype).reshape(shape)
