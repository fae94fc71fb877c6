import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from inkveil.mpc import randomness
from inkveil.mpc.kernels import vectors
from inkveil.mpc.kernels.bits import from_plane, to_planes
from inkveil.mpc.kernels.dot import dot, to_panels
from inkveil.mpc.kernels.packing import pack, packed_size, unpack
from inkveil.mpc.randomness import Stream, new_key, split
from inkveil.mpc.ring import encode, join
from tests.support.noise import looks_uniform


def words(*shape):
    return Stream(b"test", str(shape)).draw(int(np.prod(shape))).reshape(shape)


@given(st.integers(1, 140), st.integers(1, 70), st.integers(1, 40))
def test_dot_matches_numpy_modulo_2_to_the_64(rows, terms, filters):
    x, w = words(rows, terms), words(1, terms, filters)
    assert np.array_equal(
        dot(x, np.arange(rows) * terms, np.zeros(1, np.int64), to_panels(w), filters), x @ w[0]
    )


@pytest.mark.parametrize("kind", [vectors._Sum, vectors._SplitSum])
def test_a_tile_is_right_as_built_for_either_kind_of_processor(kind, monkeypatch):
    monkeypatch.setattr(vectors, "_sum_for", lambda context: kind)
    x, w, tile = words(4, 300), words(300, 16), njit(lambda *given: vectors.tile(*given))
    for width in range(1, 17):
        out, written = np.zeros((4, 16), np.int64), np.arange(16) // 4 * 4 < width
        tile(x, (0, 300, 600, 900), np.array([0, 150]), 150, w, out, (0, 16, 4, width))
        assert np.array_equal(out, x @ w * written)
    paired = njit(lambda *given: vectors.paired_tile(*given))
    paired(x, (0, 300, 600, 900), np.array([0, 150]), 150, w, out, (0, 16, 4, 16))
    excess = (x[:, ::2] * x[:, 1::2]).sum(1, keepdims=True) + (w[::2] * w[1::2]).sum(0)
    assert np.array_equal(out, x @ w + excess)


@given(*(st.integers(*ends) for ends in [(1, 140), (1, 3), (1, 3), (14, 40), (30, 70)]))
def test_dot_is_right_in_pairs_for_any_groups_and_runs(rows, groups, taps, run, filters):
    x, w = words(rows, taps, groups, run), words(groups, taps * run, filters)
    starts, offsets = np.arange(rows) * x[0].size, np.arange(taps) * groups * run
    expected = np.einsum("rtgc,gtcf->rgf", x, w.reshape(groups, taps, run, filters))
    assert np.array_equal(dot(x, starts, offsets, to_panels(w), groups * filters), expected.reshape(rows, -1))


def test_machines_draw_the_same_masks_whichever_mode_is_faster_there(monkeypatch):
    drawn = []
    for mode in randomness._MODES:
        monkeypatch.setattr(randomness, "_faster_mode", lambda mode=mode: mode)
        stream = Stream(b"key")
        drawn.append(np.concatenate([stream.draw(count) for count in (1, 40_001, 0, 6)]))
        with pytest.raises(OverflowError, match="used up"):
            stream.draw(2**33)
    assert np.array_equal(*drawn)


def test_dot_refuses_to_read_outside_its_input():
    with pytest.raises(ValueError, match="do not fit"):
        dot(words(2, 4), np.array([0, 5]), np.zeros(1, np.int64), to_panels(words(1, 4, 3)), 3)


@given(st.integers(1, 5000), st.integers(1, 64))
def test_packing_keeps_the_low_bits_and_no_others(count, width):
    values = words(count)
    low = (values.view(np.uint64) & np.uint64(2**width - 1)).view(np.int64)
    packed = pack(values, width)
    assert packed.size == packed_size(count, width)
    assert np.array_equal(packed, pack(low, width))
    assert np.array_equal(unpack(packed, count, width), low)


@given(st.integers(1, 5000), st.integers(1, 64))
def test_packing_and_unpacking_add_modulo_the_width(count, width):
    values, mask = words(count), words(packed_size(count, width))[::-1].copy()
    masks = unpack(mask, count, width)
    assert np.array_equal(pack(values, width, mask), pack(values + masks, width))
    assert np.array_equal(pack(values, width, mask, subtract=True), pack(values - masks, width))
    assert np.array_equal(
        pack(unpack(pack(values, width), count, width, mask), width), pack(values, width, mask)
    )


@given(st.integers(1, 5000), st.integers(1, 63))
def test_packing_sends_nothing_of_what_its_memory_held(count, width):
    zeros = np.zeros(count, np.int64)
    np.full(packed_size(count, width), -1)
    assert not pack(zeros, width).any()


@given(st.integers(1, 9000), st.integers(0, 63), st.data())
def test_planes_hold_one_bit_of_every_value(count, low, data):
    values = words(count)
    for bit, plane in enumerate(to_planes(values, low, data.draw(st.integers(1, 64 - low))), low):
        assert np.array_equal(from_plane(plane, count), values >> bit & 1)


def test_streams_agree_only_on_both_key_and_label():
    key = new_key()
    first = Stream(key, "a").draw(20_000)
    again = Stream(key, "a")
    assert np.array_equal(first, np.concatenate([again.draw(3), again.draw(19_997)]))
    assert looks_uniform(first) and len(np.unique(first)) == len(first)
    assert not np.isin(first, [Stream(key, "b").draw(20_000), Stream(new_key(), "a").draw(20_000)]).any()


def test_shares_are_uniform_and_fresh_and_add_up():
    values = encode(np.full(5000, 1.5))
    shares = split(values, 3)
    assert np.array_equal(join(shares), np.full(5000, 98304))
    assert all(map(looks_uniform, shares)) and not looks_uniform(values)
    assert not np.isin(shares, split(values, 3)).any()


@pytest.mark.parametrize("value", [np.nan, np.inf, 2.0**47])
def test_encoding_refuses_what_does_not_fit(value):
    with pytest.raises(OverflowError):
        encode([value])
