"""From a failed call to its cause."""

import tomllib
from functools import reduce
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offrail.fleet.problems.error_line import error_line
from offrail.fleet.problems.grouping import failure_cause, shared_wording

CASES = tomllib.loads(Path(__file__).with_name("errors.toml").read_text("utf-8"))["case"]


def cause(result, tool="Bash", arguments=None, shell=False):
    return failure_cause(tool, arguments, error_line(result, output=shell), program="" if shell else None)


def causes(case):
    given = case.get("given", [None] * len(case["results"]))
    return [
        cause(result, case.get("tool", "Bash"), arguments, case.get("shell", False))
        for result, arguments in zip(case["results"], given, strict=True)
    ]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["title"])
def test_the_wordings_of_an_error_are_one_problem_named_by_its_line(case):
    found = causes(case)
    assert len({each.id for each in found}) == 1, [each.pattern for each in found]
    title = reduce(lambda title, each: shared_wording(title, each.wording, found[0].pattern), found, found[0].wording)
    assert title == case["title"]


def test_different_errors_are_different_problems():
    assert len({causes(case)[0].id for case in CASES}) == len(CASES)


def test_ids_stay_as_they_are_since_configurations_and_databases_hold_them():
    assert cause("Error: Order A-1 not found", "get_order").id == "30555fbedb"


@given(st.text(), st.booleans(), st.dictionaries(st.text(), st.text()))
def test_any_text_has_a_cause_with_a_short_title_on_one_line(text, shell, arguments):
    found = cause(text, arguments=arguments, shell=shell)
    assert 0 < len(found.wording) <= 160
    assert "\n" not in found.wording


@given(
    st.integers(0, 10**12),
    st.uuids(),
    st.from_regex(r"(/[a-z_]{1,8}){1,4}", fullmatch=True),
    st.text("ab c.", max_size=20),
)
def test_ids_paths_numbers_and_quoted_text_do_not_split_a_problem(number, name, path, quoted):
    said = 'Error: job {} of {} cannot move "{}" to {} in time'
    assert cause(said.format(number, name, quoted, path)).id == cause(said.format(1, "x1", "y", "/z")).id
