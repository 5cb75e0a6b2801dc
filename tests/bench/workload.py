"""The openb trace as manifests, the check of every result, and the peers."""

import json
import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.bench import openb
from tests.support import verify
from tests.support.kube_server import program

PEERS = {"kube": "kube-scheduler", "nomad": "nomad"}
SUBMISSIONS_PER_S = 20


@dataclass(frozen=True)
class Trace:
    folder: Path

    @property
    def node_csv(self):
        return self.folder / "openb_node_list_all_node.csv"

    @property
    def pod_csv(self):
        return self.folder / "openb_pod_list_default.csv"

    def documents(self, nodes=None, bundles=None):
        """The trace, cut or repeated to these counts."""
        node_rows, pod_rows = openb.rows(self.node_csv), openb.rows(self.pod_csv)
        return (
            [openb.node_doc(n, node_rows[n % len(node_rows)]) for n in range(nodes or len(node_rows))],
            [openb.bundle_doc(n, pod_rows[n % len(pod_rows)]) for n in range(bundles or len(pod_rows))],
        )

    def peers(self, measure, size=None):
        """What each installed peer reports."""
        for name, needed in PEERS.items():
            if program(needed):
                command = [sys.executable, "-m", f"tests.bench.peers.{name}", self.folder, measure]
                yield name, json.loads(subprocess.check_output([*command, str(size)] if size else command))


def percentiles(values):
    """p50 and p99."""
    values = sorted(values)
    return [values[math.ceil(len(values) * share) - 1] for share in (0.5, 0.99)]


def peak_mib(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def write_lines(path, documents):
    path.write_text("".join(json.dumps(each) + "\n" for each in documents))
    return path


def count_booked(result, documents):
    """Raises if the independent checker finds any fault."""
    faults = list(verify.faults(result, documents))
    assert not faults, faults[:10]
    return sum(bool(bundle["bookings"]) for bundle in result["bundles"])
