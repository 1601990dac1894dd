"""Every operation of the vector vocabulary, on every target, against NumPy."""

import itertools
import operator

import harness
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastpool import _simd as simd
from fastpool._runtime import launch
from fastpool._runtime.arguments import Buffer
from fastpool._runtime.compiler import compile_kernel
from fastpool._runtime.records import Bits, Count, Real, Record
from fastpool._simd import targets

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

VERSION = harness.source_digest(__file__)
INTEGERS, FLOATS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], ["f4", "f8"]
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
ROWS = 64


def run(emit, choices, *arrays, job=b"", tasks=1):
    kernel = compile_kernel(emit, VERSION, *choices)
    return launch.launcher(kernel, job, tasks, 1e-6)(arrays)


def pointers(arguments, *dtypes):
    return [Buffer(arguments.arrays, n).pointer(dtype) for n, dtype in enumerate(dtypes)]


def numbers(dtype, shape, seed=0):
    """Draw values of every size, with many ties, limits and special values."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        drawn = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        drawn >>= rng.integers(0, limits.bits, shape).astype(dtype)
        special = np.array([limits.min, limits.max, 0, 1], dtype)
    else:
        drawn = np.round(rng.standard_normal(shape) * 2.0 ** rng.integers(2, 70, shape) ** 0.8) / 4
        special = [np.nan, np.inf, -np.inf, 0, 0.5, 2.5, 1e-40, 2.0**31, 2.0**63, -(2.0**65)]
    return np.where(rng.random(shape) < 0.3, rng.choice(special, shape), drawn).astype(dtype)


class Cases:
    """Gathers calls of the vocabulary, and makes them all in one kernel.

    Each row of an operand is one vector. Compiling a kernel for each would take many times as long.
    """

    pending = None

    def __init__(self, name):
        self.name, self.cases = name, []

    def add(self, label, function, want, *operands):
        self.cases.append((label, function, operands, np.asarray(want)))

    def check(self, compare=assert_array_equal):
        arrays, results = [], []
        for _, _, operands, want in self.cases:
            results.append(np.zeros(want.shape, want.dtype))
            arrays += [*map(np.ascontiguousarray, operands), results[-1]]
        Cases.pending = self.cases
        run(emit_cases, [self.name], *arrays, tasks=len(results[0]))
        for (label, _, _, want), got in zip(self.cases, results, strict=True):
            compare(got, want, err_msg=str(label))


def emit_cases(arguments, version, name):
    buffers = (Buffer(arguments.arrays, n) for n in itertools.count())
    for row in simd.loop(arguments.first_task, arguments.end_task):
        for label, function, operands, want in Cases.pending:
            vectors = [
                next(buffers).pointer(each.dtype).load(row * each[0].size, lanes_in(each))
                for each in operands
            ]
            result = function(*vectors)
            assert result.lanes == lanes_in(want), label
            assert result.dtype in (want.dtype, simd.register_dtype(want.dtype)), label
            next(buffers).pointer(want.dtype).store(row * want[0].size, result)


def lanes_in(array):
    return array.shape[1] if array.ndim > 1 else simd.SCALAR


def vectors(dtype, count, registers=1):
    shape = ROWS, max(int(simd.lanes_of(dtype) * registers), 2)
    return [numbers(dtype, shape, seed) for seed in range(count)]


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u8", *FLOATS])
def test_operators(dtype):
    cases, (a, b) = Cases(f"operators {dtype}"), vectors(dtype, 2)
    for name in "add", "sub", "mul", "lt", "le", "gt", "ge":
        function = getattr(operator, name)
        cases.add(name, function, function(a, b), a, b)
        cases.add(name, lambda x, function=function: function(3, x), function(3, a), a)
        cases.add(name, function, function(a[:, :1], b), a[:, 0], b)
    cases.add("equals", simd.Vector.equals, a == b, a, b)
    cases.add("differs", simd.Vector.differs, a != b, a, b)
    cases.add("negative", operator.neg, -a, a)
    cases.add("abs", abs, abs(a), a)
    cases.add("maximum", simd.maximum, np.where(a > b, a, b), a, b)
    cases.add("minimum", simd.minimum, np.where(a < b, a, b), a, b)
    cases.add("clamp", lambda x: simd.clamp(x, 1, 9), np.fmin(np.fmax(a, 1), 9), a)
    cases.add("where", lambda x, y: simd.where(~(x < y), x, 7), np.where(a < b, 7, a), a, b)
    cases.add("any", lambda x, y: x.equals(y).any(), (a == b).any(1), a, b)
    cases.add("all", lambda x, y: x.differs(y).all(), (a != b).all(1), a, b)
    bits = ((a < b) << np.arange(a.shape[1])).sum(1)
    cases.add("bits", lambda x, y: (x < y).bits(), bits, a, b)
    cases.add("lane", lambda x: x[1], a[:, 1], a)
    cases.add("view", lambda x: x.view("u1"), a.view("u1"), a)
    if dtype in FLOATS:
        cases.add("divide", operator.truediv, a / b, a, b)
        cases.add("isnan", simd.Vector.isnan, np.isnan(a), a)
        for name in "floor", "ceil", "rint", "sqrt":
            cases.add(name, lambda x, name=name: simd.math(name, x), getattr(np, name)(a), a)
    else:
        for name in "and_", "or_", "xor":
            cases.add(name, getattr(operator, name), getattr(operator, name)(a, b), a, b)
        divisor = b % 100 + 1
        cases.add("invert", operator.invert, ~a, a)
        cases.add("shifts", lambda x: (x >> 2) + (x << 3), (a >> 2) + (a << 3), a)
        cases.add("floor", operator.floordiv, a // divisor, a, divisor)
        cases.add("floor of 8", lambda x: x // 8, a // 8, a)
        cases.add("remainder", operator.mod, np.fmod(a, divisor), a, divisor)
        cases.add("divide", operator.truediv, (a - np.fmod(a, divisor)) // divisor, a, divisor)
    cases.check()


def test_casts():
    cases = Cases("casts")
    for old, new in itertools.product([*INTEGERS, *FLOATS], [*INTEGERS, *FLOATS, "?"]):
        a = numbers(old, (ROWS, 4))
        a = np.fmin(abs(a), 127) if old in FLOATS and new in INTEGERS else a
        cases.add((old, new), lambda x, new=new: x.astype(new), a.astype(new), a)
    cases.check()


def test_rearranging():
    cases, (a, b, c) = Cases("rearranging"), (numbers("i2", (ROWS, 6), seed) for seed in range(3))
    picks, joined = [11, 0, 0, 5, 6], np.hstack([a, b, c])
    cases.add("shuffle", lambda x, y: simd.shuffle(x, picks, y), joined[:, picks], a, b)
    for count in range(1, 8):
        parts = [a, b, c, -a, -b, -c, ~a][:count]
        cases.add(count, lambda *x: simd.concatenate(x), np.hstack(parts), *parts)
        cases.add(count, lambda *x: simd.interleave(x), np.dstack(parts).reshape(ROWS, -1), *parts)
    cases.add("split", lambda x: simd.split(x, 3)[1], b, joined)
    cases.add("deinterleave", lambda x: simd.deinterleave(x, 3)[2], joined[:, 2::3], joined)
    cases.add("scalars", lambda *x: simd.from_scalars(x), a, *a.T)
    cases.add("spread", lambda x: simd.spread(x, 6), a[:, [0] * 6], a[:, 0])
    cases.add("arange", lambda x: x + simd.arange(6), a + np.arange(6, dtype="i2"), a)
    cases.add("lane", operator.getitem, a[range(ROWS), b[:, 0] % 6], a, b[:, 0] % 6)
    cases.check()


def test_constants_keep_the_sign_of_zero():
    cases = Cases("zeros")
    want = np.tile(np.float32([0.0, -0.0]).view("u4"), (ROWS, 1))
    cases.add("zeros", lambda: simd.constant([0.0, -0.0], "f4").view("u4"), want)
    cases.check()


def test_first_lanes(target):
    cases, counts = Cases("first lanes"), np.r_[-(2**40), -1:200, 255:258, 2**32, 2**62]
    for dtype, registers in itertools.product(["u1", "i2", "f4", "f8"], [0.5, 1, 3]):
        lanes = int(simd.lanes_of(dtype) * registers)
        cases.add(
            (dtype, lanes),
            lambda count, lanes=lanes, dtype=dtype: simd.first_lanes(count, lanes, dtype),
            np.arange(lanes) < counts[:, None],
            counts,
        )
    cases.check()


def test_extremes(target):
    cases = Cases("extremes")
    for dtype, largest in itertools.product(["u1", "i2", "u8", *FLOATS], [True, False]):
        fold = np.maximum if largest else np.minimum
        for count in 1, 2, 3, 4, 5:
            operands = vectors(dtype, count)
            want = fold.reduce(operands)
            cases.add((dtype, count), lambda *x, up=largest: simd.extreme(x, up), want, *operands)
        scalars = [each[:, 0] for each in operands]
        cases.add(dtype, lambda *x, up=largest: simd.extreme(x, up), want[:, 0], *scalars)
        pair = operands[:2] if simd.quick_extreme_keeps_nan() else np.nan_to_num(operands[:2])
        cases.add(dtype, lambda *x, up=largest: simd.quick_extreme(*x, up), fold(*pair), *pair)
    cases.check()


def test_rounding(target):
    cases = Cases("rounding")
    for dtype, registers in itertools.product(FLOATS, [0.5, 1, 2]):
        a = np.fmax(np.fmin(vectors(dtype, 1, registers)[0], 2e9), -2e9)
        cases.add((dtype, registers), simd.round_to_int32, np.rint(a).astype("i4"), a)
    cases.add("scalar", simd.round_to_int32, np.rint(a[:, 0]).astype("i4"), a[:, 0])
    cases.check()


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4", "u8", "f8"])
def test_permute(target, dtype):
    cases, itemsize = Cases(f"permute {dtype}"), np.dtype(dtype).itemsize
    for nbytes, registers in [(16, 1), (32, 2), (64, 0.5), (64, 1), (128, 1), (256, 1)]:
        table = numbers(dtype, (ROWS, nbytes // itemsize))
        (picks,) = vectors(f"i{itemsize}", 1, registers)
        want = np.take_along_axis(table, picks.astype("i8") % table.shape[1], 1)
        cases.add((nbytes, registers), simd.permute, want, table, picks)
    cases.check()


def test_byte_and_pair_operations(target):
    cases = Cases("bytes and pairs")

    def in_pairs(x, dtype):
        return (x[:, ::2].astype(dtype) + x[:, 1::2]).astype(dtype)

    for nbytes in sorted({16, 48, simd.vector_bytes(), 2 * simd.vector_bytes()}):
        table, picks = numbers("u1", (ROWS, nbytes)), numbers("i1", (ROWS, nbytes))
        picks = np.where(picks < 0, picks, picks % 16)
        found = np.take_along_axis(table, picks % 16 + np.arange(nbytes) // 16 * 16, 1)
        cases.add(
            ("look up", nbytes), simd.lookup_bytes, np.where(picks < 0, 0, found), table, picks
        )
        for old, new in ("i2", "u1"), ("i2", "i1"), ("i4", "u2"), ("i4", "i2"):
            a, b = (numbers(old, (ROWS, nbytes // int(old[1])), seed) for seed in (1, 2))
            blocks = np.concatenate([each.reshape(ROWS, nbytes // 16, -1) for each in (a, b)], 2)
            want = blocks.reshape(ROWS, -1).clip(np.iinfo(new).min, np.iinfo(new).max).astype(new)
            cases.add((new, nbytes), lambda x, y, new=new: simd.pack_blocks(x, y, new), want, a, b)
    for nbytes in sorted({8, 16, 48, simd.vector_bytes(), 2 * simd.vector_bytes()}):
        for first, second, wide in ("u1", "i1", "i2"), ("i2", "i2", "i4"):
            shape = ROWS, nbytes // int(first[1])
            a, b = numbers(first, shape), numbers(second, shape, 1) >> 1
            want = in_pairs(a.astype(wide) * b, wide)
            cases.add((first, nbytes), simd.multiply_add_pairs, want, a, b)
        for dtype in INTEGERS[:6]:
            a = numbers(dtype, (ROWS, nbytes // int(dtype[1])))
            cases.add(
                (dtype, nbytes), simd.add_pairs, in_pairs(a, f"{dtype[0]}{2 * a.itemsize}"), a
            )
    cases.check()


def test_every_half_is_decoded(target):
    cases, bits = Cases("decode"), np.arange(2**16, dtype="u2").reshape(-1, simd.lanes_of("f4"))
    for dtype in np.dtype("f2"), BFLOAT16:
        want = bits.view(dtype).astype("f4")
        cases.add(dtype, lambda x: x, want, bits.view(dtype))
        cases.add(dtype, lambda x: x, want[:, 1], bits[:, 1].view(dtype))
        cases.add(dtype, lambda x: x, want, bits.byteswap().view(dtype.newbyteorder()))
    for dtype in "i2", "u4", "f4", "f8":
        a = numbers(dtype, bits.shape)
        cases.add(dtype, lambda x: x, a, a.astype(a.dtype.newbyteorder()))
    cases.add(bool, lambda x: x, (bits % 256 > 0).astype("u1"), bits.astype("u1").view(bool))
    cases.check()


def test_halves_are_rounded_to_nearest(target):
    cases, bits = Cases("encode halves"), np.arange(2**16, dtype="u2")
    for dtype in np.dtype("f2"), BFLOAT16:
        exact = bits.view(dtype).astype("f4")
        ties = exact / 2 + np.roll(exact, -1) / 2
        near = [exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), exact * 1.0003]
        a = np.concatenate(near).reshape(-1, simd.lanes_of("f4"))
        want = a.astype(dtype).astype("f4")
        cases.add(dtype, lambda x, to=dtype: simd.decode(simd.encode(x, to), to), want, a)
    cases.check()


@pytest.mark.parametrize("old", ["f4", "f8", "i2", "i4", "i8", "u8"])
def test_encoding_rounds_and_saturates(target, old):
    cases, (a,) = Cases(f"encode {old}"), vectors(old, 1)
    whole = np.nan_to_num(np.rint(a)) if old in FLOATS else a
    for new in map(np.dtype, INTEGERS):
        limits = np.iinfo(new)
        want = [[min(max(int(n), limits.min), limits.max) for n in row] for row in whole]
        cases.add(new, lambda x, new=new: simd.encode(x, new), np.array(want, new), a)
    cases.add(bool, lambda x: simd.encode(x, np.dtype(bool)), (a != 0).astype("u1"), a)
    cases.add("f4", lambda x: simd.encode(x, np.dtype("f4")), a.astype("f4"), a)
    cases.check()


def test_halves_of_long_sums():
    cases = Cases("long sums")
    high, low = (numbers("i8", (ROWS, 4), seed) >> 12 for seed in (0, 1))
    total = high.astype(object) * 2**32 + low.astype(object)
    for dtype in map(np.dtype, ("i8", "u8")):
        want = np.clip(total, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
        cases.add(dtype, lambda *x, to=dtype: simd.join_halves(*x, to), want, high, low)
    cases.check()


def test_power(target):
    cases, (base,) = Cases("power"), vectors("f8", 1)
    for exponent in 0.5, 2.0, 3.0, -1.0, -2.5, 17.0, 200.0, 1e300:
        exponents = np.full(ROWS, exponent)
        cases.add(exponent, simd.power, np.float_power(base, exponents[:, None]), base, exponents)
    cases.check(lambda got, want, err_msg: assert_allclose(got, want, 1e-12, err_msg=err_msg))


def emit_partial_moves(arguments, version, dtype, lanes):
    source, copy, mixed = pointers(arguments, dtype, dtype, dtype)
    count = Buffer(arguments.arrays, 0).length(0)
    source = simd.Pointer(source.address, dtype, limit=count)
    source.prefetch(2**40, 100)
    for at in simd.loop(0, count, lanes):
        value = source.moved(at).load(0, lanes, count - at)
        copy.store(at, value, count - at)
        mixed.store_interleaved(3 * at, [value, value * 0, value], count - at)
    copy.store(-1, source.load(-1, lanes, count * 0), count * 0 - 1)


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8"])
def test_partial_vectors_stay_inside_their_arrays(target, guarded, dtype):
    for lanes in simd.lanes_of("f4" if dtype == "f2" else dtype), 3:
        for count in range(1, 2 * lanes + 2):
            source = (np.arange(count) + 1).astype(dtype)
            copy, mixed = np.zeros_like(source), np.ones((count, 3), dtype)
            run(emit_partial_moves, [source.dtype, lanes], source, copy, mixed)
            assert_array_equal(copy, source)
            assert_array_equal(mixed, source[:, None] * [1, 0, 1])


LENGTHS = 1, 2, 3, 4, 7, 9


def emit_gathers(arguments, version, dtype, points):
    places = Buffer(arguments.arrays, 0).pointer("i8")
    offsets = [places.load(point) for point in range(points)]
    for n, length in enumerate(LENGTHS):
        source, found = (Buffer(arguments.arrays, 2 * n + k).pointer(dtype) for k in (1, 2))
        for position, vector in enumerate(source.gather(offsets, length)):
            found.store(position * points, vector)


@pytest.mark.parametrize("dtype", ["u1", "f2", "i4", "f4", "f8"])
def test_gather(target, guarded, dtype):
    points = simd.lanes_of("f8" if dtype == "f8" else "f4")
    places = np.r_[20, 0, np.random.default_rng(0).integers(0, 20, points - 2)]
    pairs = [(np.arange(20 + n).astype(dtype), np.zeros((n, points), dtype)) for n in LENGTHS]
    run(emit_gathers, [np.dtype(dtype), points], places, *itertools.chain(*pairs))
    for source, found in pairs:
        assert_array_equal(found, source[places + np.arange(len(found))[:, None]])


class Inner(Record):
    scale: Real


class Outer(Record):
    start: Count
    inner: Inner
    bits: Bits


def emit_control(arguments, version):
    """Write the length and peak of Collatz's sequence from each start, and a record's fields."""
    found, fields = pointers(arguments, "i8", "f8")
    job, table = Outer.read(arguments.job, 1), Buffer(arguments.arrays, 0)
    for row in simd.loop(0, table.length(0)):
        number, state = simd.Variable(job.start + row), simd.Variable((0, [job.start + row]))
        for _ in simd.loop_while(lambda number=number: number.get() > 1):
            n, (steps, (peak,)) = number.get(), state.get()
            simd.assume(n > 0)
            n, step = simd.branch(
                (n & 1).equals(0), lambda n=n: (n >> 1, 1), lambda n=n: (3 * n + 1, 1)
            )
            number.set(n)
            with simd.when(n > peak, likely=False):
                state.set((steps, [n]))
            state.set((steps + step, state.get()[1]))
        steps, (peak,) = state.get()
        found.store(row * table.stride(0) // 8, simd.from_scalars([steps, peak]))
    fields.store(0, simd.from_scalars([job.inner.scale, job.bits.astype("f8")]))
    return job.inner.scale * 1 > job.bits


def test_control_flow_and_records():
    found, fields = np.zeros((3, 2), "i8"), np.zeros(2)
    for bits in 5, 0, -5:
        job = Outer.pack(start=26, inner=Inner.pack(scale=0.25), bits=bits)
        assert run(emit_control, [], found, fields, job=bytes(Outer.nbytes) + job) == (bits <= 0)
        assert found.tolist() == [[10, 40], [111, 9232], [18, 52]]
        assert fields.tolist() == [0.25, bits]


@pytest.mark.parametrize(
    ("cpu", "features", "want"),
    [("haswell", "", targets.Avx2()), ("znver3", "", targets.Avx2()),
     ("x86-64-v3", "", targets.Avx2()), ("haswell", "-avx2", targets.Generic()),
     ("ivybridge", "", targets.Generic()), ("generic", "", targets.Generic()),
     ("generic", "+avx2,+f16c", targets.Avx2()), ("icelake-server", "", targets.Avx512()),
     ("icelake-server", "-avx512f", targets.Avx2()),
     ("x86-64-v4", "", targets.Avx512(permutes_bytes=False))],
)  # fmt: skip
def test_a_cpu_gets_the_widest_target_that_its_name_implies(cpu, features, want):
    assert targets.target_for(harness.X86, cpu, features) == want
    assert targets.target_for(harness.ARM, "apple-m1", "") == targets.Neon()
