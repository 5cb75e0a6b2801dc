"""Self-contradictions in a document."""

from callsheet.model.bundle import Bundle
from callsheet.model.launch import ProductTemplate
from callsheet.model.problems import Problem


def bundle_problems(bundle: Bundle) -> list[Problem]:
    """What is wrong whenever the bundle is submitted."""
    return []


def timing_problems(bundle: Bundle, submitted_ms: int, now_ms: int) -> list[Problem]:
    """What is wrong once `+10m` counts from `submitted_ms`: a stop in the past, or before its start."""
    return []


def template_problems(template: ProductTemplate) -> list[Problem]:
    return []
