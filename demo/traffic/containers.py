"""The pcap and pcapng wrapping of Ethernet frames, for many frames at once."""

import struct

import numpy as np

from .dialogue import MICROSECONDS

_ETHERNET, _NO_SNAP_LENGTH = 1, 262_144
_PCAP_MAGIC, _BYTE_ORDER_MAGIC = 0xA1B2C3D4, 0x1A2B3C4D
_SECTION_BLOCK, _INTERFACE_BLOCK, _PACKET_BLOCK = 0x0A0D0D0A, 1, 6


def file_header(pcapng: bool, snap_length: int | None) -> bytes:
    snap_length = snap_length or _NO_SNAP_LENGTH
    if not pcapng:
        return struct.pack("<IHHiIII", _PCAP_MAGIC, 2, 4, 0, 0, snap_length, _ETHERNET)
    section = struct.pack("<IIIHHqI", _SECTION_BLOCK, 28, _BYTE_ORDER_MAGIC, 1, 0, -1, 28)
    return section + struct.pack("<IIHHII", _INTERFACE_BLOCK, 20, _ETHERNET, 0, snap_length, 20)


def blank_records(
    pcapng: bool, times: np.ndarray, kept: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Records whose frames are all zeros, and where each frame starts. Times are microseconds."""
    if pcapng:
        sizes = 32 + (kept + 3) // 4 * 4
        fields = [_PACKET_BLOCK, sizes, 0, times >> 32, times, kept, lengths]
    else:
        sizes = 16 + kept
        fields = [*np.divmod(times, MICROSECONDS), kept, lengths]
    headers = np.empty((len(times), len(fields)), "<u4")
    for column, values in enumerate(fields):
        headers[:, column] = values
    ends = np.cumsum(sizes)
    records = np.zeros(sizes.sum(), "u1")
    place(records, ends - sizes, headers)
    if pcapng:
        place(records, ends - 4, sizes.astype("<u4"))
    return records, ends - sizes + 4 * len(fields)


def place(buffer: np.ndarray, offsets: np.ndarray, rows: np.ndarray) -> None:
    """Copy the bytes of each row to its offset."""
    if rows.size:
        row = np.dtype(f"V{rows.nbytes // len(rows)}")
        at_every_byte = np.ndarray(len(buffer) - row.itemsize + 1, row, buffer, strides=(1,))
        at_every_byte[offsets] = np.frombuffer(np.ascontiguousarray(rows).data, row)
