"""What an experiment returns. A notebook shows it as bars."""

from collections.abc import Iterable

from anthropic import Anthropic

from cleanwindow.client import api_of
from cleanwindow.errors import BadArgument
from cleanwindow.experiments.asking import DoesNotFit, model_of
from cleanwindow.experiments.display import replies_view, scores_view
from cleanwindow.experiments.scores import Score, Trial, scores_of
from cleanwindow.recorded.api import RECORDED_MODEL, RecordedAPI
from cleanwindow.views.static import StaticView
from cleanwindow.windows import Window


class Result:
    def __init__(self, client: Anthropic, title: str) -> None:
        self.title = title
        self.model = model_of(client)
        self.live = not isinstance(api_of(client), RecordedAPI)
        self.trials: dict[str, list[Trial]] = {}
        """Every reply, under the label of its row."""
        self.skipped: list[str] = []
        self.windows: dict[str, list[Window]] = {}
        """For `show_windows`, if the experiment is about windows."""

    def run(self, label: str, trials: Iterable[Trial]) -> None:
        """Add a row. `trials` makes its requests as it is read."""
        try:
            self.trials[label] = list(trials)
        except DoesNotFit:
            self.skipped.append(label)

    def scores(self, label: str) -> dict[str, Score]:
        return scores_of(self.trials[label])

    def replies(self, count: int = 1, *, having: str | None = None) -> StaticView:
        """The first `count` replies of each row, or the first that count towards one measure."""
        measures = {measure for label in self.trials for measure in self.scores(label)}
        if having is not None and having not in measures:
            raise BadArgument(f"having must be one of {sorted(measures)}.")
        samples = []
        for label, trials in self.trials.items():
            chosen = [
                (f"{label} (reply {number} of {len(trials)}{_if_cut_off(trial)})", trial)
                for number, trial in enumerate(trials, 1)
                if having is None or all(trial.marks[having])
            ]
            samples += chosen[:count]
        return replies_view(samples, self._about_the_model())

    def _about_the_model(self) -> str:
        source = f"{'Live' if self.live else 'Recorded'} replies of {self.model}"
        if self.model != RECORDED_MODEL:
            return f"{source}."
        return (
            f"{source}, a small model (1.7 billion parameters, a window of 8,192 tokens). "
            "Larger models fail later: on longer windows and harder tasks."
        )

    def _view(self) -> StaticView:
        notes = [f"Skipped {label}: too long for this model's window." for label in self.skipped]
        return scores_view(self.title, self.trials, [*notes, self._about_the_model()])

    def _repr_html_(self) -> str:
        return self._view().html

    def __repr__(self) -> str:
        return self._view().text


def _if_cut_off(trial: Trial) -> str:
    return "" if trial.answer.finished else ", cut off"
