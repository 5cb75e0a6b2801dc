import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """No test reaches the fleet, the cluster, the data folder or the trace collector of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("CALLSHEET_", "OTEL_"))]:
            patch.delenv(name)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("KUBECONFIG", str(tmp_path_factory.mktemp("kube") / "none"))
        yield
