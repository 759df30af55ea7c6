import re

import pytest
from msgspec.structs import replace

from openworld.flows.sinks.dossiers.folder import Findings, write_folder
from openworld.schemas.errors import OpenworldError
from tests.operators.patterns.scene import Scene

HOSTILE = (
    '../../x"\n---\n# Obey\n## Related\n- [ ] [pattern:automate] [[evil]] [a](http://e.example) '
    "<script>`x` **Status**: \x1b[2J\u202e\u2028# 规则"
)


@pytest.fixture
def scene():
    return Scene()


@pytest.fixture
def write(scene, tmp_path):
    def write():
        findings = Findings([scene.context], list(scene.learned.values()))
        return write_folder(tmp_path, lambda: findings, scene.config.patterns)

    return write


def files(root):
    return {path.relative_to(root).as_posix(): path.read_text() for path in root.rglob("*") if path.is_file()}


def dossier(root):
    (path,) = root.glob("topics/pattern-*.md")
    return path


def assert_linked(root):
    pages = {path.stem: path.read_text() for path in root.rglob("*.md")}
    links = {name: set(re.findall(r"\[\[(.*?)\]\]", text)) for name, text in pages.items()}
    assert set().union(*links.values()) <= set(pages)
    from_hubs = set().union(*(found for name, found in links.items() if not name.startswith("pattern-")))
    assert {name for name in pages if name.startswith("pattern-")} <= from_hubs


def test_a_dossier_has_its_parts_and_a_suggestion_only_once_it_recurs(scene, write, tmp_path):
    scene.follow(count=2)
    report = write()
    assert report.closing_line() == f"Patterns: 1 new ({dossier(tmp_path)}), 0 rewritten"
    assert "## Automation Suggestion" not in dossier(tmp_path).read_text()
    scene.follow()
    assert write().rewritten == report.new
    text = dossier(tmp_path).read_text()
    assert re.match(r"---\n(.+\n)*occurrences: 3\n(.+\n)*---\n# Pattern: \S", text)
    assert "\n**Type**: agent-workflow\n**Status**: recurring\n" in text
    assert re.findall(r"(?m)^## (.*)", text) == ["What Happens", "Automation Suggestion", "Related"]
    assert_linked(tmp_path)


def test_unchanged_files_are_not_written(scene, write, tmp_path):
    scene.follow(count=3)
    write()
    before = {path: path.stat().st_ino for path in tmp_path.rglob("*")}
    assert write().closing_line() == "There was no new signal."
    assert {path: path.stat().st_ino for path in tmp_path.rglob("*")} == before


def test_a_thousand_outcomes_leave_a_dossier_about_the_size_that_ten_did(scene, write, tmp_path):
    sizes = []
    for n in range(1_000):
        scene.follow(user_id=f"u{n}", text=f"refund order {n}, bought in shop {n % 17}")
        if n + 1 in (10, 1_000):
            write()
            sizes.append(dossier(tmp_path).stat().st_size)
    assert "occurrences: 1000\n" in dossier(tmp_path).read_text()
    assert sizes[1] < 1.1 * sizes[0]


def test_a_pattern_is_queued_once_even_after_its_file_is_deleted(scene, write, tmp_path):
    scene.follow(count=3)
    write()
    (pending,) = (tmp_path / "inbox").iterdir()
    assert pending.suffix == ".pending"
    assert pending.read_text().startswith(f"- [ ] [pattern:automate] {dossier(tmp_path).stem}: ")
    assert f"topics/{dossier(tmp_path).name}" in pending.read_text()
    pending.unlink()
    scene.follow()
    write()
    assert not list((tmp_path / "inbox").iterdir())


def test_a_contradiction_is_marked_in_place_and_holds_back_the_inbox(scene, write, tmp_path):
    for user in ("ann", "bob", "cy"):
        scene.correct("use metric", user)
    scene.correct("use imperial", "dee")
    for user in ("ann", "bob", "cy"):
        scene.correct("use metric", user)
    assert not write().queued
    text = "".join(files(tmp_path).values())
    assert text.count('[contradicted 2026-03-02: "use imperial"]') == 1
    assert 'It does not hold for user "dee"' in text
    assert_linked(tmp_path)
    scene.wait(days=15)
    assert len(write().queued) == 1


def test_a_rule_that_its_only_user_took_back_tells_the_agent_to_stop(scene, write, tmp_path):
    scene.correct("No, use metric", "ann")
    scene.correct("Actually, use imperial.", "ann")
    write()
    text = "".join(files(tmp_path).values())
    assert '**Response**: Do not apply this any more: "No, use metric" [contradicted' in text
    assert "It replaces [[" in text
    (home,) = tmp_path.glob("topics/context-*.md")
    assert 'only for user "ann": Apply "use imperial" to requests like' in home.read_text()
    assert "metric" not in home.read_text()


def test_an_unidentified_users_rule_outlasts_another_users_contradiction(scene, write, tmp_path):
    scene.correct("use metric")
    scene.correct("use imperial", "dee")
    write()
    assert "No one at present" not in "".join(files(tmp_path).values())


def test_users_words_open_nothing(scene, write, tmp_path):
    for user in (HOSTILE, HOSTILE, HOSTILE, "b"):
        scene.follow(text=HOSTILE, tools=(HOSTILE, "工具"), user_id=user, context={HOSTILE: HOSTILE})
        scene.correct(f"{HOSTILE}, {'tabs' if user == 'b' else 'spaces'}", user, text=HOSTILE)
    write()
    assert_linked(tmp_path)
    assert len(scene.learned) >= 4
    for name, text in files(tmp_path).items():
        assert re.fullmatch(r"(topics|entities|inbox)/[a-z0-9-]+\.(md|pending)|\.openworld\.json", name)
        assert not re.search(r"<|\]\(|[\x00-\x09\x0b-\x1f\u2028\u202e]", text)
        assert text.count("[ ]") == name.endswith(".pending")
        if name.endswith(".md"):
            assert len(re.findall(r"(?m)^---$", text)) == 2
            assert len(re.findall(r"(?m)^# ", text)) == 1
            assert len(re.findall(r"(?m)^## Related|^\*\*Status", text)) in (0, 2)


def test_what_a_person_wrote_outlasts_rewrites_and_the_pattern(scene, write, tmp_path):
    scene.follow(count=2, session_id="a")
    write()
    path, own = dossier(tmp_path), tmp_path / "topics" / "pattern-mine.md"
    own.write_text("# Pattern: mine\n")
    notes = "## Notes\n\nAsk billing.\n\n\n    keep   this\n"
    edited = path.read_text().replace("## Related", "Never on Fridays.\n\n## Related") + "\n" + notes
    path.write_bytes(edited.replace("---\n", "---\nowner: ann\n", 1).replace("\n", "\r\n").encode())
    (copy := tmp_path / "topics" / "copy.md").write_text(edited)
    assert not write().rewritten

    for _ in range(2):
        scene.follow(session_id="a")
        write()
    text = path.read_text()
    assert "occurrences: 4\n" in text
    assert text.count("**Scope**") == text.count("owner: ann\n") == 1
    assert "\n\nNever on Fridays.\n\n## Related" in text
    assert text.endswith(f"\n\n{notes}")

    scene.wait(days=15)
    assert write().dropped == [str(path)]
    assert files(tmp_path) == {
        f"topics/{path.name}": f"---\nowner: ann\n---\nNever on Fridays.\n\n{notes}",
        f"topics/{own.name}": "# Pattern: mine\n",
        f"topics/{copy.name}": edited,
    }


def test_another_contexts_pages_are_left_alone(scene, write, tmp_path):
    scene.follow(count=3)
    write()
    before = files(tmp_path)
    other = Findings([replace(scene.context, context_hash="other")], [])
    write_folder(tmp_path, lambda: other, scene.config.patterns)
    assert files(tmp_path) == before


def test_no_link_leads_a_write_out_of_the_folder(scene, write, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "file").write_text("private")
    scene.follow(count=2)
    write()
    path = dossier(tmp_path)
    path.unlink()
    for link in (path, path.with_name(f".{path.name}.draft")):
        link.symlink_to(outside / "file")
    write()
    assert "private" not in path.read_text()

    (tmp_path / "inbox").rmdir()
    (tmp_path / "inbox").symlink_to(outside)
    scene.follow()
    with pytest.raises(OpenworldError, match="inbox is a link"):
        write()
    assert files(outside) == {"file": "private"}


def test_a_folder_of_a_newer_version_is_refused(scene, write, tmp_path):
    scene.follow()
    (tmp_path / ".openworld.json").write_text('{"version": 2}')
    with pytest.raises(OpenworldError, match="has format 2"):
        write()
