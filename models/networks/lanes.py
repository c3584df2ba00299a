"""A numba value that holds `LANES` floats in vector registers, with arithmetic lane by lane.

numba vectorises a loop by itself only if it is the innermost, so a running sum would pass through memory at each term.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
VECTOR = ir.VectorType(ir.FloatType(), LANES)
intrinsic: Any = extending.intrinsic  # callers leave out the first argument, which numba's type hints do not know


class Lanes(types.Type):
    pass


lanes = Lanes("lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, places = signature.args[0], [*arguments[1:3], context.get_constant(types.intp, 0)]
    first = cgutils.get_item_pointer(
        context, builder, kind, context.make_array(kind)(context, builder, arguments[0]), places
    )
    return builder.bitcast(first, VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column]`. The last axis must hold `LANES` adjacent float32s: nothing checks that."""
    return lanes(array, types.intp, types.intp), lambda *call: call[1].load(_address(*call), align=4)


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.none(array, types.intp, types.intp, lanes), build


@intrinsic
def every(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return lanes(types.float32), build


def _define(function: Callable, instruction: Callable) -> None:
    type_callable(function)(lambda _: lambda left, right: lanes if left == right == lanes else None)
    lower_builtin(function, Lanes, Lanes)(lambda _, builder, __, pair: instruction(builder, *pair))


_define(operator.add, lambda builder, left, right: builder.fadd(left, right, flags=["contract"]))
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, lambda builder, left, right: builder.fmul(left, right, flags=["contract"]))
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(max, lambda builder, left, right: builder.select(builder.fcmp_ordered(">", left, right), left, right))
