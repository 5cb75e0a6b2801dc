"""Manifests that `validate` has passed."""

from callsheet.json_views.values import Json
from callsheet.manifest import Manifests


def validation_json(manifests: Manifests) -> Json:
    counts = {
        "nodes": len(manifests.nodes),
        "pools": len(manifests.pools),
        "queues": len(manifests.queues),
        "templates": len(manifests.templates),
        "bundles": len(manifests.bundles),
        "series": len(manifests.series),
        "events": len(manifests.cues),
    }
    return {"documents": counts, "warnings": [str(warning) for warning in manifests.warnings], "problems": []}
