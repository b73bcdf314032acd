"""Results that arrived broken."""

import json
import re

from offrail.footprint.rule import Rule
from offrail.footprint.run import RunView
from offrail.footprint.steps import Call
from offrail.footprint.text import Text
from offrail.footprint.traits import name_words, traits
from offrail.language.tables.calls import CallWording
from offrail.model.events import Data, Status
from offrail.model.findings import Check, Severity

MALFORMED = Check(
    "result.malformed",
    "A tool's result is broken: JSON that is cut off or does not parse, or text that was decoded wrongly.",
    needs=(Data.RESULTS,),
    advice="The agent went on with part of the data. Look for a size limit between the tool and the model, and page "
    "long results. It is only a note where the result says that it was cut, or is a file or a command's output.",
)

_OPENS_AS_JSON = re.compile(r'\s*(?:\[\s*)*\{\s*"|\s*\[\s*"|\s*\[\s*-?\d[\d.]*,\s*-?\d')
_VERBATIM = ("shell", "script", "wait", "edit", "write", "read")  # these pass on what a file or a program holds
_EDGE_CHARS = 200
_GARBLED_SHARE = 0.1
_GARBLED_CHARS = 4
_parse_start = json.JSONDecoder(strict=False, parse_int=str).raw_decode


class BrokenResults(Rule):
    checks = (MALFORMED,)

    def on_result(self, run: RunView, call: Call) -> None:
        result = call.result
        if result is None or result.data is not None or call.status is not Status.OK:
            return
        fault = _broken_json(result) if _OPENS_AS_JSON.match(result.raw, 0, _EDGE_CHARS) else _garbled(result.raw)
        if fault is None:
            return
        verbatim = traits(run.plan, call.tool).kind in _VERBATIM or _reads_file(call, run.plan.language.calls)
        expected = verbatim or run.plan.language.calls.says_cut.search(result.lower[-_EDGE_CHARS:])
        run.report(
            MALFORMED,
            f"{run.quote(call.tool)} returned {fault}: {run.quote(result, 80)}",
            tool=call.tool,
            severity=Severity.INFO if expected else Severity.WARNING,
            evidence={"chars": result.size, "result": run.quote(result)},
        )


def _reads_file(call: Call, wording: CallWording) -> bool:
    words = name_words(call.tool)
    return wording.file in words or (bool(words) and wording.file_readers.issuperset(words))


def _broken_json(result: Text) -> str | None:
    """One whole value is enough: JSON Lines, NaN, and a remark after the value are all in common use."""
    text = result.whole.strip()
    try:
        _parse_start(text)
    except RecursionError:
        return None
    except json.JSONDecodeError as error:
        if error.pos >= len(text) - len("false") or error.msg.startswith("Unterminated"):
            return "JSON that breaks off"
        if text.startswith(("True", "False", "None", "'"), error.pos):
            return None  # as Python prints it
        return f"JSON that does not parse at character {error.pos}"
    return None


def _garbled(raw: str) -> str | None:
    if "\ufffd" not in raw and "\0" not in raw:
        return None
    unreadable = raw.count("\ufffd") + raw.count("\0")
    return "unreadable text" if unreadable >= max(_GARBLED_CHARS, _GARBLED_SHARE * len(raw)) else None
