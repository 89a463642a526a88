"""Lets kernels pass a named tuple of arrays to each other as one pointer.

By default Numba passes seven words for each array at every call, and spells all their types out
in every symbol's name. For the flow table that doubled the time to compile and to load.
"""

import hashlib
from typing import Any, TypeVar

from numba import typeof
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

Arrays = TypeVar("Arrays", bound=type)


class _Reference(types.Type):
    def __init__(self, name: str, fields: tuple[str, ...], members: list[Any]) -> None:
        self.fields, self.members = fields, types.Tuple(members)
        shape = hashlib.sha256(str((fields, members)).encode()).hexdigest()[:12]
        super().__init__(f"{name}_{shape}")


def by_reference(named_tuple: Arrays) -> Arrays:
    @typeof_impl.register(named_tuple)
    def _(value: Any, context: Any) -> _Reference:
        return _Reference(named_tuple.__name__, value._fields, [typeof(each) for each in value])

    return named_tuple


@register_model(_Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, manager.lookup(kind.members).get_value_type().as_pointer())


@unbox(_Reference)
def _unbox(kind: Any, value: Any, context: Any) -> Any:
    members = context.unbox(kind.members, value)
    pointer = cgutils.alloca_once_value(context.builder, members.value)
    return NativeValue(pointer, is_error=members.is_error, cleanup=members.cleanup)


@infer_getattr
class _Members(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return kind.members[kind.fields.index(name)] if name in kind.fields else None


@lower_getattr_generic(_Reference)
def _member(context: Any, builder: Any, kind: Any, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, kind.fields.index(name)))
