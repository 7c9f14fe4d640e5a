"""Raw pointers and vector registers for numba kernels.

The lasso's loops are a few dozen entries long, too short for a compiler's own vectoriser. LLVM
maps these vectors to whatever registers the processor has. Nothing here checks bounds: callers
pad their arrays with `padded`. Under NUMBA_DISABLE_JIT=1 pointers and vectors are NumPy arrays,
so that the kernels can be debugged, and a read past the end of an array raises.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, register_model

from sparsesweep.core.arrays import Floats
from sparsesweep.core.compilation import Function, compiled
from sparsesweep.models.dictionaries import MAX_ATOMS

Pointer = Any
Operation = Callable[..., Any]

LANES = 8
# Four wide vectors and their operand must fit in the registers.
WIDE_LANES = 16 if "+avx512f" in codegen.get_host_cpu_features() else 8
WIDE_PADDING = 16
INDEX_BITS = (MAX_ATOMS - 1).bit_length()
_MAGNITUDE_BITS, _CACHE_LINE = 2**63 - 2**INDEX_BITS, 64
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def inlined(function: Function) -> Function:
    """Compile into each caller, for steps so short that a call would be much of their cost."""
    kernel = compiled(function)
    vars(kernel).get("targetoptions", {})["forceinline"] = True
    return kernel


@compiled
def padded(rows: int, columns: int) -> Floats:
    """Return zeros whose rows start on cache lines and hold whole vectors."""
    width = -(-columns // LANES) * LANES
    memory = np.zeros(rows * width + LANES)
    start = -np.intp(memory.ctypes.data) % _CACHE_LINE // memory.itemsize
    return memory[start : start + rows * width].reshape(rows, width)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        self.llvm = ir.VectorType(ir.DoubleType(), lanes)
        super().__init__(name=f"float64x{lanes}")


register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def _instruction(in_numpy: Operation) -> Callable[[Operation], Operation]:
    """Decorate the function that emits an operation's machine code, with what it computes."""
    return lambda emitter: in_numpy if vars(config)["DISABLE_JIT"] else intrinsic(emitter)


def _spread(builder: Any, scalar: Any, lanes: int) -> Any:
    blank = ir.VectorType(scalar.type, lanes)(ir.Undefined)
    first = builder.insert_element(blank, scalar, _INT32(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INT32, lanes)(None))


def _address(builder: Any, start: Any, offset: Any, kind: Vector) -> Any:
    return builder.bitcast(builder.gep(start, [offset]), kind.llvm.as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _constructors(lanes: int) -> tuple[Operation, Operation]:
    kind = Vector(lanes)

    @_instruction(lambda start, offset: start[offset + np.arange(lanes)])
    def load(typing: Any, start: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_address(builder, values[0], values[1], kind), align=8)

        return kind(start, types.intp), emit

    @_instruction(lambda: np.zeros(lanes))
    def zeros(typing: Any) -> Any:
        return kind(), lambda *_: kind.llvm(None)

    return load, zeros


load, zeros = _constructors(LANES)
load_wide, zeros_wide = _constructors(WIDE_LANES)


@_instruction(lambda array, index: array[index:].reshape(-1))
def row(typing: Any, array: Any, index: Any) -> Any:
    """A pointer to `array[index]` of a C-ordered array; it costs no reference counting.

    So it does not keep the array alive, and numba frees one that it made after its last mention.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fields = context.make_array(array)(context, builder, values[0])
        length = builder.extract_value(fields.shape, 1) if array.ndim == 2 else values[1].type(1)
        return builder.gep(fields.data, [builder.mul(values[1], length)])

    return types.CPointer(array.dtype)(array, types.intp), emit


@_instruction(lambda start, offset, vector: start.put(offset + np.arange(len(vector)), vector))
def store(typing: Any, start: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(builder, values[0], values[1], vector), align=8)

    return types.void(start, types.intp, vector), emit


@_instruction(lambda factor, vector, addend: factor * vector + addend)
def multiply_add(typing: Any, factor: Any, vector: Any, addend: Any) -> Any:
    """factor · vector + addend, where `factor` is a number or a vector."""
    lanes = vector.llvm.count

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = values[0] if factor == vector else _spread(builder, values[0], lanes)
        return _call(builder, f"llvm.fmuladd.v{lanes}f64", vector.llvm, first, *values[1:])

    return vector(factor, vector, addend), emit


@_instruction(np.reciprocal)
def reciprocal(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fdiv(vector.llvm([1.0] * vector.llvm.count), values[0])

    return vector(vector), emit


@_instruction(np.sum)
def total(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{vector.llvm.count}f64"
        result = _call(builder, name, ir.DoubleType(), ir.DoubleType()(0), values[0])
        result.fastmath.add("reassoc")
        return result

    return types.float64(vector), emit


def _track_largest(leaders: Floats, vector: Floats, offset: int) -> Any:
    keys = vector.view(np.int64) & _MAGNITUDE_BITS | offset + np.arange(len(vector))
    return np.maximum(leaders.view(np.int64), keys).view(np.float64)


@_instruction(_track_largest)
def track_largest(typing: Any, leaders: Any, vector: Any, offset: Any) -> Any:
    """Keep each lane's largest magnitude, with its index written over its last INDEX_BITS bits."""
    lanes = vector.llvm.count
    integers = ir.VectorType(_INT64, lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        old, new = (builder.bitcast(value, integers) for value in values[:2])
        magnitude = builder.and_(new, integers([_MAGNITUDE_BITS] * lanes))
        index = builder.add(_spread(builder, values[2], lanes), integers(list(range(lanes))))
        keys = builder.or_(magnitude, index)
        best = _call(builder, f"llvm.smax.v{lanes}i64", integers, old, keys)
        return builder.bitcast(best, vector.llvm)

    return vector(leaders, vector, types.intp), emit


@_instruction(lambda leaders: leaders.view(np.int64).max() % 2**INDEX_BITS)
def index_of_largest(typing: Any, leaders: Any) -> Any:
    """The index that `track_largest` found: its entry is the largest but for INDEX_BITS, or NaN."""
    lanes = leaders.llvm.count

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        keys = builder.bitcast(values[0], ir.VectorType(_INT64, lanes))
        best = _call(builder, f"llvm.vector.reduce.smax.v{lanes}i64", _INT64, keys)
        return builder.and_(best, _INT64(2**INDEX_BITS - 1))

    return types.int64(leaders), emit
