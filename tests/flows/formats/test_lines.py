import tracemalloc

from openworld.flows.formats.frames import Frame, cut_lines


def lines(chunks, limit):
    return list(filter(None, cut_lines(chunks, limit, "long")))


def test_lines_are_numbered_from_one_and_blank_ones_are_passed_over():
    assert lines([b"a\r\n\r\n  \nb\n"], 100) == [Frame(1, b"a"), Frame(4, b"b")]


def test_a_carriage_return_does_not_count_towards_the_limit():
    assert [line.fault for line in lines([b"abc\r\nabcd\n"], 3)] == [None, "long"]


def test_an_endless_line_is_not_held_in_memory():
    chunks = [*[b"x" * 16_000] * 1000, b"\nok\n"]
    tracemalloc.start()
    found = lines(chunks, 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000
    assert [(line.position, line.fault) for line in found] == [(1, "long"), (2, None)]
