"""The openb trace as manifests, the check of every result, and the peers."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.bench import openb
from tests.support import verify

PEERS = {"kube": ("kube-scheduler", "--score-percent", "5"), "nomad": ("nomad",)}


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
        path = os.pathsep.join([os.environ.get("PEERS_BIN", ""), os.environ["PATH"]])
        for name, (program, *flags) in PEERS.items():
            if shutil.which(program, path=path):
                script = Path(__file__).parent / "peers" / f"{name}.py"
                flags += ["--measure", measure, "--nodes", self.node_csv, "--pods", self.pod_csv]
                flags += ["--size", str(size)] if size else []
                yield name, json.loads(subprocess.check_output([sys.executable, script, *flags]))


def write_lines(path, documents):
    path.write_text("".join(json.dumps(each) + "\n" for each in documents))
    return path


def count_booked(result, documents):
    """Raises if the independent checker finds any fault."""
    faults = list(verify.faults(result, documents))
    assert not faults, faults[:10]
    return sum(bool(bundle["bookings"]) for bundle in result["bundles"])
