import re

from hypothesis import given, settings
from hypothesis import strategies as st

from offrail.footprint.haystack import Haystack
from offrail.footprint.numbers.figures import figures, is_written, unwritten

quick = settings(max_examples=200, derandomize=True, deadline=None)


@quick
@given(st.lists(st.text("ab é世\n", max_size=80), max_size=3), st.text("ab é世", max_size=4))
def test_it_finds_what_python_finds(parts, needle):
    haystack = Haystack(*parts)
    assert (needle in haystack) == (needle in "\n".join(parts)) != haystack.lacks([needle])[0]


def test_a_lone_surrogate_and_a_long_string_are_searched_like_any_other():
    haystack = Haystack("a \ud800 b", Haystack("c" * 1000))
    assert ("a \ud800" in haystack, "\udc00z" in haystack) == (True, False)
    assert ("c" * 1000 in haystack, "c" * 1001 in haystack) == (True, False)


@quick
@given(st.text("12. a", max_size=8), st.text("12", min_size=2, max_size=3))
def test_a_part_of_a_longer_number_is_not_whole(text, digits):
    alone = [found for found in re.findall(r"\d+(?:\.\d+)*", text) if found == digits]
    assert Haystack(text).has_whole(digits) == bool(alone)


@quick
@given(*[st.lists(st.sampled_from(["12", "1,200", "3.5", "500", "$", "€", "%", " ", " million", "万", "٣", "A"]))] * 2)
def test_the_quick_way_to_unwritten_figures_gives_the_same(said, seen):
    text, evidence = "".join(said), Haystack("".join(seen))
    expected = [figure for figure in figures(text) if not is_written(text[figure.start : figure.end], evidence)]
    assert unwritten(text, evidence) == expected
