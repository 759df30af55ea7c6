"""Every test runs apart from the user's own settings, with the same random examples each time."""

import os
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # as in a run, also for tests that start no flow

pytest.register_assert_rewrite("tests.flows.embedding.contract")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _no_user_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("OPENWORLD_")]:
            patch.delenv(name)
        yield


@pytest.fixture
def arrived_long_ago(monkeypatch):
    """Leaves retention to the outcomes' own times."""
    monkeypatch.setattr("openworld.flows.store.write.retention.time", SimpleNamespace(time=lambda: 1e12))


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nFAILED: a test was skipped, and --no-skips forbids it", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
