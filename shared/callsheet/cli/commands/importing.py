"""`import`."""

import json
from collections import Counter
from collections.abc import Sequence

import click
import yaml

from callsheet.check.importing import import_cluster
from callsheet.cli import kube_options
from callsheet.cli.declare import command
from callsheet.cli.invocation import Exit, Invocation
from callsheet.cli.text import counted, plain
from callsheet.manifest import to_document

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


@command()
@click.argument("source", type=click.Choice(["kube"]), metavar="kube")
@kube_options.cluster_options
@kube_options.slack_queue_option
def import_(
    invocation: Invocation,
    source: str,
    files: Sequence[str],
    context: str | None,
    gpu_resource: str,
    slack_queue: str | None,
) -> Exit:
    """Print a Kubernetes cluster's nodes, queues and unfinished workloads as manifests. Only reads.

    What could not be carried over is listed on standard error. Try `callsheet import kube | callsheet simulate -f -`.
    """
    output = invocation.output
    cluster = kube_options.read_cluster(output, files, context, kueue=True, slack_queue=slack_queue)
    imported = import_cluster(cluster, gpu_resource, slack_queue)
    documents = list(map(to_document, imported.documents))
    counts = Counter(document["kind"].lower() for document in documents)
    carried = ", ".join(counted(counts[kind], kind) for kind in ("node", "queue", "bundle"))
    notes = [f"Imported {carried} from {cluster.source}."]
    if imported.omissions:
        notes += ["Not carried over:", *(f"  - {omission}" for omission in imported.omissions)]
    if output.as_json:
        output.write(json.dumps(documents) + "\n")
    else:
        output.write("".join(f"# {plain(note)}\n" for note in notes))
        output.write(
            yaml.dump_all(documents, Dumper=_DUMPER, explicit_start=True, sort_keys=False, default_flow_style=None)
        )
    for note in notes:
        output.note(plain(note))
    return Exit.answering(not cluster.gaps)
