"""Shows sessions' metrics to Prometheus. It needs the extra `bitlane[prometheus]`."""

import itertools
from collections.abc import Iterator, Mapping

from prometheus_client import registry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from bitlane._session import Session

__all__ = ["Collector"]

_HISTOGRAMS = {
    "queue_seconds": "How long a submitted request waited to start",
    "batch_size": "How many requests ran as one",
    "compute_seconds": "How long a run took, of one request or several merged",
}


class Collector(registry.Collector):
    """Collects from sessions by name, which is the label `model`. The mapping may change between scrapes."""

    def __init__(self, sessions: Mapping[str, Session]) -> None:
        self._sessions = sessions

    def collect(self) -> Iterator[Metric]:
        by_model = {model: session.metrics() for model, session in list(self._sessions.items())}
        requests = CounterMetricFamily("bitlane_requests", "Requests by outcome", labels=["model", "outcome"])
        depth = GaugeMetricFamily("bitlane_queue_depth", "Submitted requests that wait to start", labels=["model"])
        for model, metrics in by_model.items():
            depth.add_metric([model], metrics["queue_depth"])
            for outcome, count in metrics["requests"].items():
                requests.add_metric([model, outcome], count)
        yield requests
        yield depth

        for name, meaning in _HISTOGRAMS.items():
            histogram = HistogramMetricFamily(f"bitlane_{name}", meaning, labels=["model"])
            for model, metrics in by_model.items():
                buckets = metrics[name]["buckets"]
                cumulative = zip(map(floatToGoString, buckets), itertools.accumulate(buckets.values()), strict=True)
                histogram.add_metric([model], list(cumulative), metrics[name]["sum"])
            yield histogram
