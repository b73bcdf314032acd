"""The shape of ``offrail.toml``. The configuration reference is generated from the descriptions here."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from offrail.model.config.grounding import GroundingSettings
from offrail.model.config.guard import GuardSettings
from offrail.model.config.preconditions import Precondition
from offrail.model.config.quality import QualitySettings
from offrail.model.config.section import Section
from offrail.model.config.server import ServerSettings
from offrail.model.findings import Action, Severity

ToolKind = Literal[
    "shell", "script", "edit", "write", "read", "search", "todo", "wait", "answer", "message", "ask", "delegate",
    "other",
]  # fmt: skip


class ToolSettings(Section, frozen=True):
    """`[tools.NAME]`: what a tool does and what it returns. NAME may be a glob such as `"db_*"`."""

    writes: Annotated[bool | None, Meta(description="The tool changes something. Unset: guessed from its name.")] = None
    polls: Annotated[bool | None, Meta(description="The tool is meant to be called again. Unset: guessed.")] = None
    high_impact: Annotated[bool, Meta(description="The guard asks for approval first, and fails closed.")] = False
    result_schema: Annotated[dict[str, Any] | None, Meta(description="JSON Schema of a successful result.")] = None
    result_pattern: Annotated[str | None, Meta(description="Regular expression for a whole successful result.")] = None
    kind: Annotated[ToolKind | None, Meta(description="Which of an agent's usual tools it is. Unset: by name.")] = None


class Requirement(Section, frozen=True):
    """`[[require]]`: a call that every finished run makes."""

    tool: Annotated[str, Meta(description="The tool's name.")]
    min: Annotated[int, Meta(ge=0, description="Fewest successful calls with distinct arguments.")] = 1
    max: Annotated[int | None, Meta(description="Most successful calls with distinct arguments.")] = None
    after: Annotated[tuple[str, ...], Meta(description="Tools that must succeed before this one is called.")] = ()

    def __post_init__(self) -> None:
        if self.max is not None and self.max < self.min:
            raise ValueError(f"`max` is below `min`, which is {self.min}, so no run could pass; set `min` too")


class Total(Section, frozen=True):
    """`[[totals]]`: a figure that the answer states, recomputed from tool results."""

    terms: Annotated[dict[str, float], Meta(description="Multiplier for each tool, or `tool.field` in JSON results.")]
    name: Annotated[str, Meta(description="What to call the figure in findings.")] = "total"
    tolerance: Annotated[float, Meta(ge=0, description="Largest absolute difference that still matches.")] = 0.01


class Budget(Section, frozen=True):
    """`[budget]`: limits for one run with its child runs. They never reset."""

    steps: Annotated[Annotated[int, Meta(ge=0)] | None, Meta(description="Model replies.")] = None
    calls: Annotated[Annotated[int, Meta(ge=0)] | None, Meta(description="Tool calls.")] = None
    tokens: Annotated[Annotated[int, Meta(ge=0)] | None, Meta(description="Input plus output tokens.")] = None
    usd: Annotated[Annotated[float, Meta(ge=0)] | None, Meta(description="Model cost in US dollars.")] = None
    seconds: Annotated[Annotated[float, Meta(ge=0)] | None, Meta(description="Time since the first event.")] = None
    concurrency: Annotated[Annotated[int, Meta(ge=1)] | None, Meta(description="Tool calls open at once.")] = None


class ModelSettings(Section, frozen=True):
    """`[models.NAME]`: facts about a model that the bundled price list lacks. NAME may be a glob."""

    context_window: Annotated[Annotated[int, Meta(gt=0)] | None, Meta(description="In tokens.")] = None
    input_usd_per_mtok: Annotated[float | None, Meta(description="Price of a million input tokens.")] = None
    output_usd_per_mtok: Annotated[float | None, Meta(description="Price of a million output tokens.")] = None


class Tuning(Section, frozen=True):
    """`[rules."ID".tools.NAME]`: a rule's settings for one tool."""

    mute: Annotated[bool | None, Meta(description="Report nothing.")] = None
    severity: Annotated[Severity | None, Meta(description="Report at this severity.")] = None
    action: Annotated[Action | None, Meta(description="What an enforcing host does, in place of the default.")] = None
    thresholds: Annotated[dict[str, float], Meta(description="Values for the names that `offrail rules` lists.")] = {}


class RuleSettings(Tuning, frozen=True):
    """`[rules."ID"]`: a rule's settings. ID may be a glob such as `"loop.*"`."""

    tools: Annotated[dict[str, Tuning], Meta(description="The same settings for single tools.")] = {}


class Settings(Section, frozen=True):
    """What applies to one agent and task type, once the scopes are merged."""

    tools: dict[str, ToolSettings] = {}
    require: tuple[Requirement, ...] = ()
    totals: tuple[Total, ...] = ()
    preconditions: tuple[Precondition, ...] = ()
    budget: Budget = Budget()
    models: dict[str, ModelSettings] = {}
    rules: dict[str, RuleSettings] = {}
    guard: GuardSettings = GuardSettings()
    grounding: GroundingSettings = GroundingSettings()


class AgentScope(Settings, frozen=True):
    """`[agents.NAME]`: any of the tables above, for one agent."""

    tasks: Annotated[dict[str, Settings], Meta(description="The same, for one task type of this agent.")] = {}


class Redaction(Section, frozen=True):
    """`[redact]`: what is kept out of evidence and storage."""

    enabled: Annotated[bool, Meta(description="Mask keys, tokens and card numbers.")] = True
    patterns: Annotated[tuple[str, ...], Meta(description="More regular expressions to mask.")] = ()


class ProblemSettings(Section, frozen=True):
    """`[problems]`: what `offrail problems` and the server list."""

    mute: Annotated[tuple[str, ...], Meta(description="Problems to leave out: ids, or globs for titles.")] = ()


class ConfigFile(Settings, frozen=True):
    """The top level of `offrail.toml`."""

    version: Annotated[Literal[1], Meta(description="The version of this file's format.")] = 1
    plugins: Annotated[tuple[str, ...], Meta(description="Your own rules, each as `module:Class`.")] = ()
    agents: dict[str, AgentScope] = {}
    tasks: Annotated[dict[str, Settings], Meta(description="Settings for one task type of any agent.")] = {}
    redact: Redaction = Redaction()
    problems: ProblemSettings = ProblemSettings()
    server: ServerSettings = ServerSettings()
    quality: QualitySettings = QualitySettings()
