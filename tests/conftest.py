import json

import pytest
from click.testing import CliRunner
from hypothesis import settings

from cubetools.commands.main import cli
from tests.support.paths import SHARED

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def shared():
    """The measurements that are too large, or not ours, to ship."""
    if not SHARED.is_dir():
        pytest.skip("../shared/data is absent")
    return SHARED


@pytest.fixture
def run():
    """Runs the command line in this process; the result has exit_code, stdout and stderr."""
    return lambda *words: CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def run_json(run):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    def parsed(*words):
        outcome = run(*words, "--format", "json")
        assert outcome.exit_code == 0, outcome.stderr
        return json.loads(outcome.stdout, parse_constant=refuse)

    return parsed
