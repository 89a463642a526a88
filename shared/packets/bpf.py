"""Capture filters. libpcap compiles and runs them, so they mean just what they do to tcpdump."""

import ctypes
import ctypes.util
import struct
import tempfile
import weakref
from functools import cache
from typing import Any

import numpy as np

from ..compiled import RecordArray, kernel
from ..errors import InputError
from ..intrinsics import call_address
from .capture import Frames
from .decode import FILTERED_OUT
from .framing import LONGEST_FRAME
from .links import Link, is_supported

_ERROR_BUFFER = 256
_UNKNOWN_NETMASK = 0xFFFFFFFF


class Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_uint), ("instructions", ctypes.c_void_p))


@cache
def libpcap() -> Any:
    name = ctypes.util.find_library("pcap")
    if name is None:
        raise InputError("a filter needs libpcap, which is not installed (Debian: libpcap0.8)")
    library = ctypes.CDLL(name)
    library.pcap_open_offline.restype = ctypes.c_void_p
    library.pcap_geterr.restype = ctypes.c_char_p
    return library


def compile_filter(expression: str, link: int, snap_length: int = LONGEST_FRAME) -> Program:
    """Compile for a file of that link type: only then does libpcap map the file's numbers."""
    library, program = libpcap(), Program()
    with tempfile.NamedTemporaryFile() as empty_capture:
        empty_capture.write(struct.pack("=IHH8xII", 0xA1B2C3D4, 2, 4, snap_length, link))
        empty_capture.flush()
        errors = ctypes.create_string_buffer(_ERROR_BUFFER)
        handle = ctypes.c_void_p(library.pcap_open_offline(empty_capture.name.encode(), errors))
    if not handle:
        raise InputError(f"filter {expression!r}: {errors.value.decode(errors='replace')}")
    try:
        text, netmask = expression.encode(errors="replace"), ctypes.c_uint(_UNKNOWN_NETMASK)
        if library.pcap_compile(handle, ctypes.byref(program), text, 1, netmask):
            cause = library.pcap_geterr(handle).decode(errors="replace")
            raise InputError(f"filter {expression!r} on {Link(link).name.lower()}: {cause}")
    finally:
        library.pcap_close(handle)
    weakref.finalize(
        program, library.pcap_freecode, ctypes.byref(Program.from_buffer_copy(program))
    )
    return program


class Filter:
    """Marks the frames that an expression rejects."""

    def __init__(self, expression: str) -> None:
        self._expression = expression
        self._programs: dict[int, Program] = {}
        self._run = ctypes.cast(libpcap().bpf_filter, ctypes.c_void_p).value
        try:
            compile_filter(expression, Link.ETHERNET)
        except InputError as error:  # some words, such as `inbound`, need another link
            try:
                compile_filter(expression, Link.LINUX_COOKED_V2)
            except InputError:
                raise error from None

    def apply(self, frames: Frames, links: set[int]) -> None:
        for link in filter(is_supported, links):
            if link not in self._programs:
                self._programs[link] = compile_filter(self._expression, link)
            _mark_rejected(*frames, link, self._run, self._programs[link].instructions)


@kernel
def _mark_rejected(
    data: np.ndarray, places: RecordArray, link: int, run: int, program: int
) -> None:
    start = np.int64(data.ctypes.data)
    for place in places:
        if place.link == link and not call_address(
            run, program, start + place.offset, place.length, place.captured
        ):
            place.link = FILTERED_OUT
