import pytest


@pytest.fixture(scope="session")
def dask_client():
    from distributed import Client

    with Client(
        n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    ) as client:
        yield client
