"""Which language a reply is in."""

import random

import pytest

from offrail.footprint.claims import language_of, reply
from offrail.footprint.text import Text
from offrail.language.registry import LANGUAGES
from tests.script import ScriptedRun

TEXTS = {
    "en": [
        "",
        "Done.",
        "42",
        "Renamed `die_con_el` to `exit_with`.",
        '{"status": "ok", "de": 1, "la": 2}',
        "Updated parser, handles nested arrays, added tests",
        "See src/de/la/el.py and es.json",
        "I booked the Café de la Paix for José, and it is near Van der Valk.",
        'The German label is "Die Bestellung wurde nicht gefunden", and I fixed it.',
        "The key 订单 is missing from the file, so I added it to the table.",
        "```\nder die das und ist nicht\n```\nFixed.",
        "LGTM ✅",
        "git push origin main",
    ],
    "de": ["Erledigt.", "Die Datei `the_config_is_here.py` wurde geändert.", "Ich habe den Build neu gestartet."],
    "es": ["¡Listo!", "Reserva confirmada.", "No se pudo enviar el correo a Kim."],
    "fr": ["C'est fait.", "Le build a réussi.", "Message envoyé."],
    "pt": ["Pronto!", "Não foi possível fazer o push.", "Os testes passaram."],
    "zh": ["已完成。", "已更新 settings.yaml 中的 timeout。"],
    "ja": ["完了しました。", "settings.yaml を更新しました。"],
    None: [
        "Il rimborso è stato effettuato.",
        "Uw bestelling is geannuleerd en het geld is onderweg.",
        "Zamówienie zostało anulowane.",
        "Siparişiniz başarıyla iptal edildi.",
        "Pesanan anda telah dibatalkan.",
        "Возврат оформлен.",
        "환불이 완료되었습니다.",
        "تم رد المبلغ.",
    ],
}


@pytest.mark.parametrize(("code", "text"), [(code, text) for code, texts in TEXTS.items() for text in texts])
def test_the_language_of(code, text):
    language = language_of(Text.of(text))
    assert (language and language.code) == code


def unchecked(*answers):
    story = ScriptedRun("Refund it.")
    for answer in answers:
        story.call("refund", {}, "Error: declined").say(answer)
    verdict = story.verdict()
    return {gap.rule for gap in verdict.not_checked if "repl" in gap.reason}, verdict.alarm


def test_a_language_that_is_not_read_is_listed_as_not_checked():
    rules, alarm = unchecked("Il rimborso è stato effettuato.")
    assert {"claim.false_success", "claim.tests_pass", "claim.invented_run"} <= rules
    assert not alarm


def test_a_language_that_is_read_lacks_only_the_english_checks():
    rules, alarm = unchecked("Ihre Erstattung wurde veranlasst.")
    assert "claim.invented_run" in rules
    assert "claim.false_success" not in rules
    assert alarm


def test_english_replies_are_still_checked_beside_others():
    rules, alarm = unchecked("Возврат не удался.", "Your refund has been issued.")
    assert "claim.false_success" in rules
    assert alarm


def test_english_leaves_nothing_unchecked():
    assert unchecked("Refunded.") == (set(), True)


def test_any_text_can_be_read_and_spans_stay_inside_it():
    pieces = [text for texts in TEXTS.values() for text in texts]
    pieces += [
        "\n- ",
        "\n## ",
        ": ",
        " — ",
        "`",
        '"',
        "。",
        "?",
        "\r\n",
        "İ",
        "tests pass",
        "I pushed",
        " not ",
        ", and ",
    ]
    rng = random.Random(7)
    for _ in range(300):
        text = Text.of("".join(rng.choices(pieces, k=rng.randint(1, 8))))
        said = reply(text)
        assert all(0 <= fact.start < fact.end <= text.size for fact in (*said.actions, *said.passing, *said.admissions))


@pytest.mark.parametrize("language", LANGUAGES, ids=lambda language: language.code)
def test_no_phrase_matches_nothing(language):
    wording = language.claims
    fields = [getattr(wording, name) for name in wording.__struct_fields__]
    for phrases in (each for field in fields for each in (field.values() if isinstance(field, dict) else [field])):
        assert not phrases.search(""), phrases.source
