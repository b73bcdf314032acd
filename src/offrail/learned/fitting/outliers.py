"""Bad runs that no rule named. Left in a fit, they would raise the threshold over their own kind of fault.

Bad runs vouch for each other, so the suspects are set aside together and scored by a model of the rest. Where healthy
runs vary widely nobody is suspected, since nothing then tells a bad run from an unusual one.
"""

from collections.abc import Sequence

from offrail.learned.evidence.checks import COVERAGE, LAYERS, TOTAL
from offrail.learned.evidence.score import Calibration
from offrail.learned.evidence.support import MIN_NATS
from offrail.learned.fitting.calibration import Rises, scale_scores
from offrail.stats.quantiles import quantile

_SUSPECT_SHARE = 0.15
_UNIFORM_CROWD_NATS = 1.5  # the other runs score no more than this if they all do the same
_VARIED_CROWD_NATS = 6.0
_VARIED_NOVEL_SHARE = 0.5
_FAR_NATS = 6.0  # about the most that one odd event gives
_FAR_TIMES_CROWD = 3.0  # on top of that
_UNDONE_NATS = 4.0  # of a contract that some thirty runs have kept


class Outliers:
    def __init__(self, held_out: Sequence[Rises], novel_share: float) -> None:
        scales = scale_scores(held_out).scales
        # Contracts count at their full worth, which the bad runs would have lowered.
        self._score = Calibration(scales={check.id: scales[check.id] for check in LAYERS}).score
        scores = [self._score(rises) for rises in held_out]
        self._crowd = quantile(sorted(scores), 1 - _SUSPECT_SHARE)
        least = max(self._crowd, MIN_NATS)
        varied = self._crowd > _VARIED_CROWD_NATS or novel_share > _VARIED_NOVEL_SHARE
        self.suspects = [] if varied else [index for index, score in enumerate(scores) if score > least]

    def confirms(self, rises: Rises) -> bool:
        """Whether a suspect stands far from the crowd, or leaves undone what a uniform crowd does."""
        if self._score(rises) > _FAR_NATS + _FAR_TIMES_CROWD * self._crowd:
            return True
        return self._crowd <= _UNIFORM_CROWD_NATS and any(
            rise.check in (COVERAGE.id, TOTAL.id) and rise.after - rise.before >= _UNDONE_NATS for rise in rises
        )
