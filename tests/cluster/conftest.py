import pytest

from tests.support.dask_cluster import DaskCluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """A scheduler and two workers, whose working directory is not the test's."""
    with DaskCluster(tmp_path_factory.mktemp("cluster")) as started:
        started.add_workers(2)
        yield started


@pytest.fixture
def empty_cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started
