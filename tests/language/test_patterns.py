"""Patterns are compiled on first use, so a fault in one would otherwise show only then."""

import gc
import re

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import offrail.rules  # noqa: F401
from offrail.language.patterns import CuedPattern, LazyPattern, regex


def every(kind):
    gc.unfreeze()  # the command line freezes what it has loaded, which hides it from the list
    return [each for each in gc.get_objects() if type(each) is kind]


def test_every_pattern_compiles():
    patterns = every(LazyPattern)
    assert len(patterns) > 100
    assert all(isinstance(each.compiled, re.Pattern) for each in patterns)


def test_a_pattern_is_compiled_only_when_used():
    pattern = regex("a+", re.IGNORECASE)
    assert "compiled" not in vars(pattern)
    assert (pattern.search("bAa").span(), pattern.sub("-", "bab")) == ((1, 3), "b-b")


def test_cues_rule_a_text_out_and_change_no_match():
    pattern = regex(r"\b(?:ran|run) \w+", cues=("ran", "run"))
    assert (pattern.search("we walked"), pattern.findall("we walked"), [*pattern.finditer("no")]) == (None, [], [])
    assert pattern.findall("ran it, rerun it, run all") == ["ran it", "run all"]
    assert (pattern.search("ran it, run all", 4).span(), pattern.search("so ran it", 0, 3)) == ((8, 15), None)


def test_every_match_of_a_pattern_holds_one_of_its_cues():
    patterns = every(CuedPattern)
    assert len(patterns) > 10
    for pattern in patterns:

        @settings(max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
        @given(st.just(pattern), st.from_regex(pattern.plain.compiled, fullmatch=True))
        def finds(pattern, text):
            assert pattern.search(text)

        finds()
