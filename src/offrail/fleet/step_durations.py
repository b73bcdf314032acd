"""How long an agent's steps usually take."""

from msgspec import Struct

from offrail.model.bounded import keep_newest

BETWEEN_CALLS = ""  # in place of a tool's name: the time that the model takes
TOOLS_KEPT = 256
SAMPLES_KEPT = 40
SAMPLES_NEEDED = 10
USUAL_QUANTILE = 0.9  # step times have a long tail, so five medians would call healthy steps stuck


class StepDurations(Struct, omit_defaults=True):
    """Recent durations for each tool of one agent, shared by its instances."""

    samples: dict[str, list[float]] = {}

    def add(self, tool: str, seconds: float) -> None:
        recent = self.samples.pop(tool, [])
        recent.append(seconds)
        del recent[:-SAMPLES_KEPT]
        self.samples[tool] = recent
        keep_newest(self.samples, TOOLS_KEPT)

    def usual_s(self, tool: str, default_s: float) -> float:
        """A few samples may lengthen the default, but only enough of them shorten it."""
        recent = self.samples.get(tool, [])
        if len(recent) < SAMPLES_NEEDED:
            return max([default_s, *recent])
        return sorted(recent)[int(USUAL_QUANTILE * len(recent))]
