from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import pytest

from openworld.flows.state import folder
from openworld.flows.state.folder import held_for_run, held_for_triage, is_running, stored_pipeline
from openworld.schemas.errors import OpenworldError


def hold_briefly(state):
    with held_for_run(state):
        return is_running(state)


def test_a_folder_that_does_not_exist_is_idle_and_stays_absent(tmp_path):
    assert (is_running(tmp_path / "state"), stored_pipeline(tmp_path / "state")) == (False, None)
    assert not (tmp_path / "state").exists()


def test_a_second_run_is_refused_and_triage_stays_queued(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_PROBE_SECONDS", 0.05)
    with held_for_run(tmp_path):
        with pytest.raises(OpenworldError, match="another run is using the state folder"):
            hold_briefly(tmp_path)
        with held_for_triage(tmp_path) as held:
            assert not held
    assert not is_running(tmp_path)


def test_a_run_waits_for_a_triage_command(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_PROBE_SECONDS", 0.01)
    with ThreadPoolExecutor() as pool:
        with held_for_triage(tmp_path) as held:
            run = pool.submit(hold_briefly, tmp_path)
            assert held
            assert not wait([run], timeout=0.2).done
        assert run.result()


def test_probing_never_refuses_a_run(tmp_path):
    done = Event()

    def probe():
        while not done.is_set():
            is_running(tmp_path)

    with ThreadPoolExecutor() as pool:
        pool.submit(probe)
        try:
            assert all(hold_briefly(tmp_path) for _ in range(20))
        finally:
            done.set()


@pytest.mark.parametrize(
    ("content", "message"),
    [(b'{"version": 4, "recovery": 7}', "has version 4"), (b"{", "is damaged"), (b"\xff", "is damaged")],
)
def test_a_newer_or_broken_manifest_is_refused_by_name(tmp_path, content, message):
    (tmp_path / "manifest.json").write_bytes(content)
    with pytest.raises(OpenworldError, match=message):
        stored_pipeline(tmp_path)
