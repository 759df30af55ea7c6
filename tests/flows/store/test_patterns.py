from msgspec.structs import replace

from openworld.schemas.pattern import PatternChanges
from tests.flows.store.rows import update
from tests.operators.patterns.scene import Scene


def test_patterns_are_overwritten_removed_and_rewound(store):
    scene, first = Scene(), update(1)
    for topic in ("refunds", "invoices", "returns"):
        scene.follow(topic, 2)
    a, b, c = (
        replace(each, pattern=replace(each.pattern, context_hash=first.context_hash))
        for each in sorted(scene.learned.values(), key=lambda each: each.pattern.id)
    )

    def after(revision, changes, **fields):
        store.write([update(revision, patterns=changes, **fields)])
        with store.reading() as reader:
            return reader.patterns.learned()

    assert after(1, PatternChanges([a, b], [])) == [a, b]
    assert after(2, PatternChanges([c], [a.pattern.id])) == [b, c]
    assert after(3, PatternChanges([a]), full=True) == [a]
