"""Real processes, through a real `callsheet up --agent`."""

from datetime import UTC, datetime, timedelta

from tests.support.builders import a_bundle, a_command, a_node
from tests.support.live import up, write_manifests

SLOW_TO_LEAVE = """trap 'sleep 1; echo a leaves >> "$0"; exit' TERM; echo a airs >> "$0"; sleep 600 & wait"""


def test_the_next_job_on_a_card_launches_once_the_last_has_exited(tmp_path):
    node, diary = write_manifests(tmp_path / "node.json", a_node(cards=1)), tmp_path / "diary"
    with up(tmp_path, "--node", node) as live:
        change = (datetime.now(UTC) + timedelta(seconds=6)).isoformat(timespec="milliseconds")
        a = a_bundle("a", cards=1, stopDateTime=change, launch=a_command("sh", "-c", SLOW_TO_LEAVE, str(diary)))
        b = a_bundle(
            "b", cards=1, startDateTime=change, launch=a_command("sh", "-c", 'echo b airs >> "$0"', str(diary))
        )
        code, verdicts = live.apply(a, b)
        (first,), (second,) = (each["bookings"] for each in verdicts["bundles"])
        assert (code, first["to"], first["gpus"]) == (0, second["from"], second["gpus"])
        assert live.run("wait", "b", "--for", "completed").code == 0
    assert diary.read_text().splitlines() == ["a airs", "a leaves", "b airs"]
