"""Gets from whatever a user passed to the census of its tasks."""

from cubetools.analysis.tasks.census import DEPTH, Census
from cubetools.analysis.tasks.from_profile import profile_census
from cubetools.api.load import load
from cubetools.model.profile import Profile
from cubetools.readers.experiment import StrPath


def take_census(run: StrPath | Profile, by: str = DEPTH) -> Census:
    return profile_census(load(run), by)
