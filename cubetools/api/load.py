from cubetools.model.profile import Profile
from cubetools.readers.cube.profile import read_profile
from cubetools.readers.experiment import StrPath, find_experiment


def load(run: StrPath | Profile) -> Profile:
    """Opens a `scorep-*` folder or a `.cubex` file. Values are read when they are asked for."""
    return run if isinstance(run, Profile) else read_profile(find_experiment(run).profile)
