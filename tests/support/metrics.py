"""A page of metrics, as Prometheus reads it."""

from prometheus_client.parser import text_string_to_metric_families


def figures(page: str) -> dict[str, float]:
    """By name and label values, such as `pool_usable default gpu`. The prefix and the label `service` are left out."""
    return {
        " ".join(
            [name.removeprefix("callsheet_"), *(labels[key] for key in sorted(labels.keys() - {"service"}))]
        ): value
        for family in text_string_to_metric_families(page)
        for name, labels, value, *_ in family.samples
    }
