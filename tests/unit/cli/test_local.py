import stat

import pytest

from callsheet.cli.local import packages
from callsheet.cli.local.addresses import settle_addresses
from callsheet.cli.local.data_dir import update_env_file
from callsheet.cli.local.log_file import LogFile
from callsheet.errors import InvalidInput, Unreachable
from callsheet.settings import load_settings


def test_the_env_file_keeps_the_users_lines_and_is_private(tmp_path):
    path = tmp_path / "env"
    path.write_text("# mine\nexport CALLSHEET_NATS_URL=old\nCALLSHEET_LOG_LEVEL=debug")
    update_env_file(tmp_path, {"CALLSHEET_NATS_URL": "a", "CALLSHEET_REDIS_URL": "b"})
    assert path.read_text() == "# mine\nCALLSHEET_NATS_URL=a\nCALLSHEET_LOG_LEVEL=debug\nCALLSHEET_REDIS_URL=b\n"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


async def test_up_does_not_take_over_a_url_that_it_cannot_serve(tmp_path):
    settings = load_settings({"data_dir": tmp_path, "nats_url": "tls://127.0.0.1:20001"})
    with pytest.raises(InvalidInput, match="CALLSHEET_NATS_URL"):
        await settle_addresses(settings)
    assert not (tmp_path / "env").exists()


def test_a_log_keeps_only_its_newest_lines(tmp_path):
    log = LogFile(tmp_path / "placer.log", max_bytes=100)
    for number in range(1005):
        log.write(f"line {number:04}")
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 200
    assert (tmp_path / "placer.log").read_text().endswith("line 1004\n")


@pytest.mark.parametrize(
    ("installer", "line"),
    [
        ("apt-get", "sudo apt-get update && sudo apt-get install -y nats-server redis-server"),
        ("brew", "  brew install nats-server redis"),
        ("unknown", "nats.io"),
    ],
)
def test_missing_servers_come_with_this_systems_install_line(monkeypatch, installer, line):
    monkeypatch.setattr(packages.shutil, "which", lambda name, path=None: name if name == installer else None)
    monkeypatch.setattr(packages.os, "geteuid", lambda: 1000)
    with pytest.raises(Unreachable, match=line):
        packages.require_programs()
