"""Runs a data set on all cores. Each thread reads a sample and runs it alone, so none waits for another."""

import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from threading import Event
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from bitlane._data.errors import counted, warn
from bitlane._errors import InputError, ModelError, Unpredictable
from bitlane._eval.dataset import Dataset
from bitlane._eval.deviation import Deviation
from bitlane._eval.layers import is_float_model, rank_layers
from bitlane._eval.rival import Rival, has_real_values
from bitlane._eval.scores import Prediction, Scorer, real_values
from bitlane._eval.tallies import Accuracy, Agreement, Report, comparable
from bitlane._session import Session
from bitlane._tensors import Array, TensorInfo, as_real

Result = TypeVar("Result")
LAYER_SAMPLES = 32  # Each is traced three times. A layer has thousands of values, so its error settles quickly.
# Handing a chunk to a thread takes some 0.1 ms. A longer chunk would make the progress bar jump, and Ctrl-C lose more.
_CHUNK_SECONDS, _LARGEST_CHUNK = 0.1, 32


def in_parallel(work: Callable[[int], Result], count: int, threads: int) -> Generator[Result, None, None]:
    """`work` on 0, 1 and so on, in order. The threads run only a few chunks ahead."""
    chunk, start, stopped = 1, 0, Event()
    pending: deque[Future[list[Result]]] = deque()

    def work_on(rows: range) -> list[Result]:
        nonlocal chunk
        began = time.perf_counter()
        results = [work(row) for row in rows if not stopped.is_set()]
        chunk = max(1, min(_LARGEST_CHUNK, int(len(rows) * _CHUNK_SECONDS / (time.perf_counter() - began + 1e-9))))
        return results

    with ThreadPoolExecutor(threads) as pool:
        try:
            while start < count:
                rows = range(start, min(start + chunk, count))
                pending.append(pool.submit(work_on, rows))
                start = rows.stop
                if len(pending) > 3 * threads:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            stopped.set()


@dataclass(slots=True)
class _Outcome:
    predictions: list[Prediction | None] = field(default_factory=list)  # The model's, then the rival's.
    deviations: list[Deviation] = field(default_factory=list)
    error: str | None = None


class Evaluation:
    """If `run` is interrupted, `report` covers the samples that were finished."""

    def __init__(self, scorer: Scorer, dataset: Dataset, against: Session | None) -> None:
        self._scorer, self._dataset = scorer, dataset
        self._rival = Rival(against, scorer, dataset) if against else None
        self._accuracies = [Accuracy(), Accuracy()]
        self._agreement = Agreement(self._rival.outputs if self._rival else [])
        self._predicted: Counter[int] = Counter()
        self._failures: dict[int, str] = {}
        self._layers: list[Report] = []
        self.finished = self._with_nan = 0

    def run(self, threads: int, progress: bool, on_failure: Callable[[int, str], None]) -> None:
        count = self._dataset.samples.count
        with (
            closing(in_parallel(self._try, count, threads)) as outcomes,
            tqdm(
                outcomes, total=count, unit=" samples", delay=0.5, leave=False, disable=None if progress else True
            ) as bar,
        ):
            for row, outcome in enumerate(bar):
                if outcome.error is None:
                    self._add(row, outcome)
                    continue
                self._failures[row] = outcome.error
                if count > 1:
                    on_failure(row, outcome.error)
        if not self.finished:
            raise InputError(self._failures[0] if count == 1 else f"all {count:,} samples failed; {self._failures[0]}")
        if self._with_nan:
            warn(f"the scores of {counted(self._with_nan, 'sample')} hold NaN, which counts as the lowest")
        if self._rival:
            self._layers = self._rank_layers(self._rival)

    def report(self) -> Report:
        name, ours, theirs = self._dataset.samples.name, *self._accuracies
        classes = {
            *self._predicted,
            *(c for pair in ours.confusion for c in pair),
            *(f[3] for f in self._agreement.flips),
        }
        return {
            "samples": self.finished,
            **ours.shares(),
            "agreement": self._agreement.share(),
            "failed": [{"row": row, "sample": name(row), "error": error} for row, error in self._failures.items()],
            "predicted": [[best, count] for best, count in self._predicted.most_common()],
            **ours.details(name),
            "against": theirs.shares() if self._rival else None,
            **self._agreement.details(name),
            "layers": self._layers,
            "class_names": {str(c): text for c in sorted(classes) if (text := self._dataset.classes.name(c))},
        }

    def _label(self, row: int) -> int | None:
        return None if self._dataset.labels is None else int(self._dataset.labels[row])

    def _try(self, row: int) -> _Outcome:
        try:
            inputs = self._dataset.samples.read(row)
            rival_inputs = self._rival.inputs(row, inputs) if self._rival else []
        except InputError as error:
            return _Outcome(error=str(error))
        try:
            return self._compute(inputs, rival_inputs, self._label(row))
        except (InputError, ModelError, Unpredictable) as error:  # A ModelError: the model cannot take this size.
            return _Outcome(error=f"{self._dataset.samples.name(row)}: {error}")

    def _compute(self, inputs: list[Array], rival_inputs: list[Array], label: int | None) -> _Outcome:
        outputs = self._scorer.session.run(inputs)
        outcome = _Outcome([self._scorer.predict(outputs, label)])
        if rival := self._rival:
            theirs = rival.session.run(rival_inputs)
            outcome.predictions.append(rival.scorer.predict(theirs, label))
            arrays = zip(outputs, rival.in_first_order(theirs), strict=True)
            outcome.deviations = [_deviation(*pair) for pair in zip(rival.outputs, arrays, strict=True)]
        return outcome

    def _add(self, row: int, outcome: _Outcome) -> None:
        label = self._label(row)
        for accuracy, prediction in zip(self._accuracies, outcome.predictions, strict=False):
            if prediction and label is not None:
                accuracy.add(row, label, prediction)
        if ours := outcome.predictions[0]:
            self._predicted[ours.best] += 1
            self._with_nan += ours.has_nan
        if self._rival:
            self._agreement.add(row, label, outcome.predictions, outcome.deviations)
        self.finished += 1

    def _rank_layers(self, rival: Rival) -> list[Report]:
        samples, session, positions = self._dataset.samples, self._scorer.session, rival.input_positions

        def pairs() -> Iterator[tuple[list[Array], list[Array]]]:
            spread = np.linspace(0, samples.count - 1, min(samples.count, LAYER_SAMPLES)).astype(int).tolist()
            for row in (row for row in spread if row not in self._failures):
                yield (inputs := samples.read(row)), rival.inputs(row, inputs)

        if not self._agreement.differs():
            return []
        if is_float_model(rival.session):
            return rank_layers(session, rival.session, positions, pairs())
        if is_float_model(session):
            return rank_layers(rival.session, session, np.argsort(positions).tolist(), ((b, a) for a, b in pairs()))
        return []


def _deviation(infos: tuple[TensorInfo, TensorInfo], arrays: Sequence[Array]) -> Deviation:
    if not comparable(*infos) or arrays[0].size != arrays[1].size:
        return Deviation()
    if not all(map(has_real_values, infos)):
        return Deviation.between(*(as_real(x).astype(np.float64) for x in arrays))
    return Deviation.between(*map(real_values, infos, arrays))
