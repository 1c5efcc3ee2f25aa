"""The frames of SPDY, whole, in pieces and damaged."""

import contextlib
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubeproof.runtime.streams.spdy_frames import DATA, DICTIONARY, PING, SYN_STREAM, BadFrame, Decoder, Encoder, Frame

STREAMS = st.integers(1, 2**31 - 1)
HEADERS = st.lists(st.tuples(st.text(max_size=9), st.text(max_size=9)), max_size=3).map(tuple)
FRAMES = st.lists(
    st.builds(Frame, st.just(DATA), STREAMS, st.booleans(), st.binary(max_size=40), st.just(()))
    | st.builds(Frame, st.just(SYN_STREAM), STREAMS, st.booleans(), st.just(b""), HEADERS)
    | STREAMS.map(lambda number: Frame(PING, number)),
    max_size=6,
)


def encoded(frames):
    return b"".join(map(Encoder().encode, frames))


def test_the_dictionary_is_the_one_that_clients_name():
    assert (len(DICTIONARY), zlib.adler32(DICTIONARY)) == (1423, 0xE3C6A7C2)


@given(FRAMES, st.integers(1, 50))
def test_frames_come_out_as_they_went_in_however_they_are_cut(frames, size):
    data, decoder = encoded(frames), Decoder()
    assert [each for at in range(0, len(data), size) for each in decoder.feed(data[at : at + size])] == frames


@given(FRAMES, st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=4), st.binary(max_size=30))
def test_damage_brings_no_other_error_and_no_more_than_was_sent(frames, changes, more):
    data, found = bytearray(encoded(frames) + more), []
    for position, value in changes if data else ():
        data[position % len(data)] = value
    with contextlib.suppress(BadFrame):
        found.extend(Decoder().feed(bytes(data)))
    assert sum(8 + len(each.data) for each in found) <= len(data)


def test_headers_that_unpack_to_megabytes_are_refused():
    with pytest.raises(BadFrame, match="too long"):
        [*Decoder().feed(encoded([Frame(SYN_STREAM, 1, headers=(("a", "b" * 2**22),))]))]
