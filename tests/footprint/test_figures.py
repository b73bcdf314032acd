import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offrail.footprint.numbers.figures import figures, identifiers, mentions, numbers
from offrail.footprint.numbers.numerals import folded


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("It costs $1,234.50.", [1234.5]),
        ("1.234,50 € or 12,5 €", [1234.5, 12.5]),
        ("1\u202f234 and 1'234 and 12,34,567", [1234, 1234, 1234567]),
        ("1.2 million, $3bn, 40k and $5m but 5m of rope", [1.2e6, 3e9, 40e3, 5e6, 5]),
        (
            "1.234 €, 1 234,56, 2,5 Mio., 7,431元, １２，５００円, ٤٬٥٢٠٫٧٥",
            [1234, 1234.56, 2.5e6, 7431, 12500, 4520.75],
        ),
        ("1億2345万円, 七千四百三十一元, 3,2 mil millones, 12€50", [123_450_000, 7431, 3.2e9, 12.5]),
        ("order A1001, version 1.2.3", []),
        ("from 3 to 4.", [3, 4]),
    ],
)
def test_figures_are_read_in_any_spelling(text, values):
    assert [figure.value for figure in figures(text)] == pytest.approx(values)


def test_money_and_percent_are_marked():
    text = "$5, 6 USD, EUR 7, 8 dollars, 9%, 10"
    assert [(text[f.start : f.end], f.money, f.percent) for f in figures(text)] == [
        ("$5", True, False),
        ("6 USD", True, False),
        ("7", True, False),
        ("8 dollars", True, False),
        ("9%", False, True),
        ("10", False, False),
    ]


@pytest.mark.parametrize(
    ("text", "value", "same"),
    [
        ("50", 49.99, True),
        ("49", 49.99, True),
        ("49.9", 49.99, True),
        ("49.98", 49.99, False),
        ("51", 50, False),
        ("49", 50, False),
        ("1.2 million", 1_234_567, True),
        ("12.5%", 0.125, True),
        ("1.234", 1234, True),
        ("1.234", 1.234, True),
        ("0.234", 234, False),
        ("123456789012345678", 123456789012345678, True),
        ("123456789012345678", 123456789012345679, False),
        ("20", -20, True),
        ("6117189161", 6117189161, True),
    ],
)
def test_a_figure_may_be_rounded(text, value, same):
    assert figures(text)[0].states(value) is same


def test_evidence_is_read_generously():
    assert {120, 450, 120450, 1001} <= set(numbers('{"a":[120,450],"id":"A1001"}'))


def test_identifiers():
    ids = ["INV-2041", "R-77", "#48213", "4WQ150", "ch_3Nk8x2", "3fa85f64-5717-4562-b3fc-2c963f66afa6", "mia_li_3668"]
    others = "2024-05-15T10:00 1920x1080 128GB 3rd 24-hour 100-year-old utf-8 12345 v2 mp3 #1 1h30m 10000MB"
    found = [match[0] for match in identifiers(f"({'), ('.join(ids)}) {others}")]
    assert found == ids


def test_an_identifier_is_found_however_it_is_separated():
    assert mentions("INV-2041", "nothing", "invoice inv2041")
    assert mentions("#A1001", "order a-1001")
    assert not mentions("INV-2042", "invoice inv-2041")
    assert not mentions("INV-204", "invoice inv-2041")
    assert mentions("A-1001", "订单ａ－１００１")
    assert mentions("3fa85f6", "commit 3fa85f6457174562")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("0123456789.,'$%kMm A-_#\u202f٣²万千三折€ ，１", max_size=60))
def test_any_text_can_be_read(text):
    assert all(0 <= figure.start < figure.end <= len(text) for figure in figures(text))
    assert all(value >= 0 for value in numbers(text))
    assert all(match[0] in folded(text) for match in identifiers(text))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(0, 10**11), st.sampled_from([",.", ".,", " ,", "\u202f,", "'."]), st.sampled_from("0０٠०"))
def test_an_amount_is_read_in_every_locale(cents, marks, zero):
    digits = {ord("0") + digit: ord(zero) + digit for digit in range(10)}
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks) | digits)
    assert [figure.value for figure in figures(f"{text} €")] == pytest.approx([cents / 100])
    assert cents / 100 in numbers(text)
