"""`callsheet up` as a whole: what it keeps, what it restarts, and what it leaves behind."""

import signal
import socket
import stat
import sys
from urllib.parse import urlsplit

import pytest
import redis

from tests.support.live import a_bundle, a_node, alive, callsheet, eventually, up, write_manifests

ENDLESS = {"kind": "command", "command": ["sleep", "600"]}
ENDINGS = [signal.SIGINT, *([signal.SIGKILL] if sys.platform == "linux" else [])]


def test_a_restart_keeps_the_data_the_ports_and_the_users_settings(tmp_path):
    fleet = write_manifests(tmp_path / "fleet.json", a_node("n"), a_bundle("stowaway"))
    with up(tmp_path, "--fleet", fleet) as live:
        assert "skipped 1 Bundle document" in live.log.read_text()
        assert live.apply(a_bundle("final", startDateTime="+1h"))[0] == 0
        bundles = live.json("get", "bundles")
        assert live.stop() == 0
    env = live.data_dir / "env"
    env.write_text(kept := env.read_text() + "CALLSHEET_LOG_LEVEL=debug\n")
    with up(tmp_path, "--fleet", fleet) as live:
        assert live.json("get", "bundles") == bundles
        assert live.apply(a_bundle("next"))[0] == 0
    assert env.read_text() == kept


@pytest.mark.parametrize("ending", ENDINGS, ids=lambda ending: ending.name)
def test_nothing_is_left_running(tmp_path, ending):
    with up(tmp_path, "--agent") as live:
        live.apply(a_bundle("endless", launch=ENDLESS))
        assert live.run("wait", "endless", "--for", "running").code == 0
        processes = live.descendants()
        assert ENDLESS["command"] in [each.cmdline() for each in processes]
        assert live.stop(ending) == (0 if ending is signal.SIGINT else -ending)
    eventually(lambda: not any(map(alive, processes)))


class TestWhileItRuns:
    @pytest.fixture(scope="class")
    @classmethod
    def live(cls, tmp_path_factory):
        folder = tmp_path_factory.mktemp("up")
        with up(folder, "--fleet", write_manifests(folder / "fleet.json", a_node("n"))) as live:
            yield live

    def test_credentials_are_needed_and_stay_private(self, live):
        settings = live.settings
        nats, store = urlsplit(settings.nats_url), urlsplit(settings.redis_url)
        assert live.run("get", "nodes", "--nats-url", f"nats://127.0.0.1:{nats.port}").code == 3
        with pytest.raises(redis.AuthenticationError):
            redis.Redis.from_url(f"redis://127.0.0.1:{store.port}").ping()
        shown = " ".join(part for each in live.descendants() for part in each.cmdline()) + live.log.read_text()
        assert nats.password not in shown
        assert store.password not in shown
        for name in ("env", "nats/nats.conf", "redis/redis.conf"):
            assert stat.S_IMODE((live.data_dir / name).stat().st_mode) == 0o600

    def test_redis_loses_nothing(self, live):
        with redis.Redis.from_url(live.settings.redis_url) as store:
            config = store.config_get("appendonly", "appendfsync", "maxmemory-policy")
        assert config == {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}

    def test_a_second_up_is_turned_away(self, live):
        ran = live.run("up")
        assert ran.code == 2
        assert f"process {live.process.pid}" in ran.err

    @pytest.mark.parametrize("name", ["placer", "redis-server", "nats-server"])
    def test_a_child_that_dies_is_restarted(self, live, name):
        live.child(name).kill()
        eventually(lambda: f"{name} was killed" in live.log.read_text())
        eventually(lambda: live.apply(a_bundle(f"after-{name}"))[0] == 0)


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        (tmp_path / "env").write_text(f"CALLSHEET_REDIS_URL=redis://127.0.0.1:{port}\n")
        ran = callsheet("up", "--data-dir", tmp_path)
    assert ran.code == 3
    assert f"port {port} is in use" in ran.err


def test_a_child_that_cannot_start_has_its_say(tmp_path):
    machine = tmp_path / "machine.yaml"
    machine.write_text("kind: Node\ntotalCapacity: plenty\n")
    ran = callsheet("up", "--data-dir", tmp_path / "data", "--node", machine, "-o", "json")
    assert ran.code == 2
    assert "totalCapacity" in ran.json["error"]
