"""The ``[quality]`` tables of ``offrail.toml``."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta

from offrail.model.config.section import Section

Criterion = Literal["relevance", "accuracy", "completeness", "clarity", "calibration"]
_Mark = Annotated[int, Meta(ge=1, le=5)]
_Share = Annotated[float, Meta(ge=0, le=1)]


class JudgeSettings(Section, frozen=True):
    """`[quality.judge]`: the model that judges answers. Its price comes from `[models.NAME]` or the bundled list."""

    model: Annotated[str, Meta(min_length=1, description="The model's name at the endpoint.")]
    provider: Annotated[
        Literal["openai", "anthropic"], Meta(description="The API; `openai` is any OpenAI-compatible endpoint.")
    ] = "openai"
    base_url: Annotated[str | None, Meta(description="The endpoint. Unset: the provider's own.")] = None
    api_key_env: Annotated[
        str | None, Meta(description="The variable that holds the key. Unset: OPENAI_API_KEY or ANTHROPIC_API_KEY.")
    ] = None
    temperature: Annotated[float | None, Meta(description="For `openai` only. Unset: the model's default.")] = None
    timeout_s: Annotated[float, Meta(gt=0, description="Longest wait for one reply.")] = 60.0
    max_output_tokens: Annotated[int, Meta(gt=0, description="Longest reply, reasoning included.")] = 2000
    max_input_chars: Annotated[int, Meta(gt=0, description="Longer material is not checked, never cut.")] = 200_000
    max_usd_per_day: Annotated[float, Meta(ge=0, description="The spending cap for one UTC day.")] = 5.0
    max_calls_per_day: Annotated[int, Meta(ge=0, description="The cap that also holds with no known price.")] = 2000
    min_mean: Annotated[float, Meta(ge=1, le=5, description="Lowest mean of the five marks that passes.")] = 3.5
    floor: Annotated[int, Meta(ge=1, le=5, description="Lowest mark that passes, on any criterion.")] = 3
    floors: Annotated[dict[Criterion, _Mark], Meta(description="Another floor for single criteria.")] = {}


class EmbedderSettings(Section, frozen=True):
    """`[quality.embedder]`: how drift measures meaning."""

    kind: Annotated[
        Literal["hashed", "model", "endpoint"],
        Meta(description="Hashed n-grams, a local sentence model (the `embed` extra), or an embeddings endpoint."),
    ] = "hashed"
    model: Annotated[
        str | None,
        Meta(description="A hub name or folder (unset: Xenova/all-MiniLM-L6-v2), or the model's name at the endpoint."),
    ] = None
    base_url: Annotated[str | None, Meta(description="An OpenAI-compatible endpoint. Unset: OpenAI's own.")] = None
    api_key_env: Annotated[str | None, Meta(description="The variable with the key. Unset: OPENAI_API_KEY.")] = None
    timeout_s: Annotated[float, Meta(gt=0, description="Longest wait for the endpoint.")] = 60.0


class DriftSettings(Section, frozen=True):
    """`[quality.drift]`: when a difference between two windows of runs counts as drift."""

    enabled: Annotated[bool, Meta(description="The server summarises finished runs and looks for drift.")] = True
    false_alarms: Annotated[
        float,
        Meta(gt=0, le=0.5, description="Chance of any false alarm: per command, or per agent in six weeks of serving."),
    ] = 0.05
    min_runs: Annotated[int, Meta(ge=5, description="Fewest comparable runs in each window.")] = 20
    max_runs: Annotated[int, Meta(ge=100, description="A larger window is sampled down to this many runs.")] = 10_000
    min_quality_change: Annotated[_Share, Meta(description="Smallest change of a quality rate that counts.")] = 0.015
    min_rate_change: Annotated[_Share, Meta(description="Smallest change of any other rate that counts.")] = 0.03
    min_relative_change: Annotated[
        float, Meta(ge=0, description="Smallest move of a length, count or cost that counts, as a share of its mean.")
    ] = 0.1
    high_quality_change: Annotated[
        _Share, Meta(description="From this effect size, worse quality or a changed structure is of high severity.")
    ] = 0.05
    high_change: Annotated[_Share, Meta(description="From this effect size, other drift is of high severity.")] = 0.3
    ignore: Annotated[tuple[str, ...], Meta(description="Metrics to leave out, as globs such as `cost`.")] = ()
    every_hours: Annotated[float, Meta(gt=0, description="Time between the server's comparisons.")] = 24.0
    max_runs_per_hour: Annotated[int, Meta(ge=1, description="The most that the server summarises of an agent.")] = 1000
    keep_weeks: Annotated[int, Meta(ge=8, description="How long the server keeps the summaries of runs.")] = 12

    def ignores(self, metric: str) -> bool:
        return any(fnmatchcase(metric, pattern) for pattern in self.ignore)


class _Rule(Section, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether the rule applies.")] = True


class HallucinationRule(_Rule, frozen=True):
    """`[quality.alerts.hallucination]`: the share of runs with an unsupported or contradicted claim."""

    warning: Annotated[_Share, Meta(description="Warn from this share.")] = 0.05
    critical: Annotated[_Share, Meta(description="Critical from this share.")] = 0.15


class RefusalRule(_Rule, frozen=True):
    """`[quality.alerts.refusals]`: the share of runs whose answer refuses."""

    warning: Annotated[_Share, Meta(description="Warn from this share.")] = 0.1
    critical: Annotated[_Share, Meta(description="Critical from this share.")] = 0.25


class QualityRule(_Rule, frozen=True):
    """`[quality.alerts.quality]`: the quality judge's mean mark, from 1 to 5."""

    warning: Annotated[float, Meta(ge=1, le=5, description="Warn below this mean.")] = 3.5
    critical: Annotated[float, Meta(ge=1, le=5, description="Critical below this mean.")] = 3.0


class MeaningRule(_Rule, frozen=True):
    """`[quality.alerts.meaning]`: the effect size of a significant change in what answers say."""

    warning: Annotated[_Share, Meta(description="Drift of low severity from this size.")] = 0.1
    critical: Annotated[_Share, Meta(description="Drift of high severity from this size.")] = 0.5


class AlertRules(Section, frozen=True):
    """`[quality.alerts]`: levels at which the server raises an incident, once the runs show them beyond chance."""

    window_hours: Annotated[float, Meta(gt=0, description="How far back the levels are measured.")] = 24.0
    hallucination: HallucinationRule = HallucinationRule()
    refusals: RefusalRule = RefusalRule()
    quality: QualityRule = QualityRule()
    meaning: MeaningRule = MeaningRule()


class SampleSettings(Section, frozen=True):
    """`[quality.sample]`: which runs the server hands to the judge and to the `[grounding]` tier, in the background."""

    share: Annotated[_Share, Meta(description="The share of runs that is picked.")] = 0.05
    max_per_day: Annotated[int, Meta(ge=0, description="Most runs picked in one UTC day, over all agents.")] = 1000
    quality: Annotated[bool, Meta(description="The judge, if there is one, marks each picked answer.")] = True


class EvaluationSettings(Section, frozen=True):
    """`[quality.evaluations.NAME]`: a golden set that the server runs on a schedule."""

    golden: Annotated[str, Meta(description="The golden set's path.")]
    command: Annotated[str, Meta(description="The agent, as a command. No shell is involved.")]
    agent: Annotated[str | None, Meta(description="Whose contracts and incidents these are. Unset: NAME.")] = None
    every_hours: Annotated[float, Meta(gt=0, description="Time between evaluations.")] = 24.0
    repeats: Annotated[int, Meta(ge=1, le=100, description="Attempts at each case.")] = 3
    concurrency: Annotated[int, Meta(ge=1, le=256, description="Attempts under way at once.")] = 4
    timeout_s: Annotated[float, Meta(gt=0, description="Longest time for one attempt.")] = 300.0
    min_pass_rate: Annotated[_Share, Meta(description="A lower pass rate fails, whatever the baseline.")] = 0.0
    false_alarms: Annotated[
        float, Meta(gt=0, le=0.5, description="Chance that one evaluation of an unchanged agent shows a regression.")
    ] = 0.01


class QualitySettings(Section, frozen=True):
    """`[quality]`: drift, grounding tiers and judges."""

    judge: JudgeSettings | None = None
    embedder: EmbedderSettings = EmbedderSettings()
    drift: DriftSettings = DriftSettings()
    alerts: AlertRules = AlertRules()
    agent_alerts: Annotated[
        dict[str, AlertRules], Meta(description="Alert rules for single agents, in place of `alerts`.")
    ] = {}
    sample: SampleSettings = SampleSettings()
    evaluations: dict[str, EvaluationSettings] = {}

    def alerts_for(self, agent: str | None) -> AlertRules:
        return self.agent_alerts.get(agent or "", self.alerts)
