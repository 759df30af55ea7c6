import tracemalloc

from openworld.flows.formats.frames import Frame, LineFramer


def test_lines_are_numbered_from_one_and_blank_ones_are_passed_over():
    assert LineFramer(100, "long").feed(b"a\r\n\r\n  \nb\n") == [Frame(1, b"a"), Frame(4, b"b")]


def test_a_carriage_return_does_not_count_towards_the_limit():
    assert [line.fault for line in LineFramer(3, "long").feed(b"abc\r\nabcd\n")] == [None, "long"]


def test_an_endless_line_is_not_held_in_memory():
    framer, chunk = LineFramer(1000, "long"), b"x" * 16_000
    tracemalloc.start()
    for _ in range(1000):
        framer.feed(chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000
    assert [(line.position, line.fault) for line in framer.feed(b"\nok\n")] == [(1, "long"), (2, None)]
