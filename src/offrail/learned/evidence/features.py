"""What fitting keeps of one run: small, and the same whichever other runs it is mined with."""

from msgspec import Struct

from offrail.learned.evidence.actions import Features


class RunFeatures(Struct, dict=True):
    """Tables are keyed by tool, or by tool and place. The tool "" stands for the model's own replies."""

    id: str = ""
    source: str = ""
    kept: bool = False  # a person vouched for the run
    likeness: int = 0  # a min-hash of its calls with their results: near-identical runs tend to share it
    group: int = 0  # shared by near-identical runs once all runs are known
    finished: bool = False
    models: set[str] = set()
    warnings: set[str] = set()  # the built-in rules that warned

    called: dict[str, int] = {}
    succeeded: dict[str, int] = {}  # calls with distinct arguments
    earlier: dict[str, set[str]] = {}  # the tools that had succeeded when a tool was first called
    actors: set[str] = set()  # the tools with a call that may have done more than read
    failed: dict[str, bool] = {}
    error_kinds: set[str] = set()

    facets: dict[tuple[str, str], set[str]] = {}
    fields: dict[tuple[str, str], set[str]] = {}  # those that every object at a path had
    origins: dict[tuple[str, str], int] = {}  # the weakest origin of an argument's values
    stray_numbers: dict[tuple[str, str], set[str]] = {}
    answer_traced: dict[str, bool] = {}  # whether the context held every id, and every figure
    on_topic: dict[str, bool] = {}
    phrase_pairs: set[str] = set()  # the pairs of tools whose results shared a phrase
    passages: dict[str, list[str]] = {}

    amounts: dict[str, float] = {}  # sums, by term
    amount_counts: dict[str, int] = {}
    stated: list[tuple[float, float]] = []  # the last answer's figures, each with its precision

    contents: dict[str, list[tuple[float, ...]]] = {}
    actions: list[tuple[str, Features, Features | None]] = []  # tool, features, uncertainty
    peaks: dict[str, int] = {}
    measures: dict[str, float] = {}
    step_s: dict[str, list[float]] = {}
