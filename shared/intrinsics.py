"""Processor instructions that Numba has no name for."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

CACHE_LINE = 64

_BYTES = ir.IntType(8).as_pointer()
_I32 = ir.IntType(32)


def aligned_zeros(count: int, dtype: np.dtype) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = count * dtype.itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype)


def _data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


@intrinsic
def _prefetch(typing: Any, array: Any, index: Any, offset: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        element = builder.gep(_data(context, builder, array, arguments[0]), [arguments[1]])
        address = builder.gep(builder.bitcast(element, _BYTES), [arguments[2]])
        shape = ir.FunctionType(ir.VoidType(), [_BYTES, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for_reading, keep_close, as_data = _I32(0), _I32(3), _I32(1)
        builder.call(function, [address, for_reading, keep_close, as_data])

    return types.void(array, types.int64, types.int64), build


@intrinsic
def _trailing_zeros(typing: Any, word: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return word(word), build


@intrinsic
def _multiply_wide(typing: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        halves = builder.trunc(builder.lshr(product, wide(64)), word), builder.trunc(product, word)
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), build


@intrinsic
def _call_address(
    typing: Any, function: Any, first: Any, second: Any, third: Any, fourth: Any
) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(_I32, [_BYTES, _BYTES, _I32, _I32])
        pointers = [builder.inttoptr(address, _BYTES) for address in arguments[1:3]]
        target = builder.inttoptr(arguments[0], shape.as_pointer())
        return builder.call(target, [*pointers, *arguments[3:]])

    return types.uint32(types.int64, types.int64, types.int64, types.uint32, types.uint32), build


# prefetch(array, index, offset): start loading the byte `offset` into `array[index]`. Never faults.
prefetch: Any = _prefetch
# trailing_zeros(word): the position of the lowest set bit of a word that is not 0.
trailing_zeros: Any = _trailing_zeros
# multiply_wide(left, right): the high and low words of the 128-bit product.
multiply_wide: Any = _multiply_wide
# call_address(function, a, b, c, d): call C's `unsigned f(void *, void *, unsigned, unsigned)`.
# Numba can call a ctypes function too, but cannot cache the caller.
call_address: Any = _call_address
