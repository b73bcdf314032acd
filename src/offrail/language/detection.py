"""Which language a text is in, by its script or its commonest words. What gives no sign is English."""

import re
from collections.abc import Set

from offrail.language.en.english import ENGLISH
from offrail.language.en.prose import lexicon
from offrail.language.language import Language
from offrail.language.patterns import regex
from offrail.language.registry import LANGUAGES

_SAMPLE_CHARS = 1_200
_PROSE_WORDS = 14  # this many without one common word are in no language that is known here
_STRAY_WORDS = 4  # English may hold one foreign word, such as "de" or "van", for this many common ones of its own
_LETTERS_A_WORD = 4  # of an alphabet; a Chinese or Japanese character weighs half a word

# Common words of other languages in the Latin alphabet, only to tell them from those that are read.
_UNREAD = lexicon(
    "il gli di che è non sono stato stata stati ho tuo tua suo della nel questo fatto rimborso ordine grazie tutti "
    "het een niet ik uw je zijn voor naar wordt heb geen bestelling klaar gelukt voltooid alle dat van och är att "
    "inte har jag din det ett og ikke er jeg til blevet ble på ei olen että onnistui nie się jest został została "
    "zostało zamówienie na gotowe byl byla jsem není vaše bir ve için bu ile değil başarıyla edildi tamamlandı yang "
    "dan tidak telah sudah anda saya untuk berhasil și fost este nu az hogy nem egy và của đã không bạn được ang ng "
    "mga ya kwa"
)
_FOREIGN = _UNREAD.union(*(language.common for language in LANGUAGES)) - ENGLISH.common
_ONLY_ENGLISH = ENGLISH.common.difference(*(language.common for language in LANGUAGES[1:]))
_ENDINGS = tuple(ending for language in LANGUAGES for ending in language.endings)
_NO_PROSE = regex(r"```.*?(?:```|\Z)|`[^`\n]*`|\"[^\"\n]*\"|“[^”\n]*”|[!-~]*[/_=@\\][!-~]*|\b[a-z]+\.[a-z]+", re.S)
_LATIN_WORD = regex(r"(?<![^\W\d_])[a-zß-öø-ɏḀ-ỿ]+|[a-z]+")
_OTHER_LETTER = regex(r"[^\W\d_\x00-\u036f\u1e00-\u2bff\uff00-\uff5e]")
_PLAIN_PROSE = regex(rf"(?:\b[a-z]{{2,}},? ){{{_PROSE_WORDS}}}")


def has_english(vocabulary: Set[str]) -> bool:
    return not _ONLY_ENGLISH.isdisjoint(vocabulary)


def plainly_english(text: str, vocabulary: Set[str]) -> bool:
    """A quick test that most English passes."""
    english = len(_ONLY_ENGLISH.intersection(vocabulary))
    if _STRAY_WORDS * len(_FOREIGN.intersection(vocabulary)) > english:
        return False
    if not english and (len(vocabulary) > _PROSE_WORDS or any(word.endswith(_ENDINGS) for word in vocabulary)):
        return False
    if text.isascii() or (letters := "".join(vocabulary)).isascii():
        return True
    return english >= _STRAY_WORDS and not _OTHER_LETTER.search(letters)


def detect(text: str, default: Language | None = ENGLISH) -> Language | None:
    """The language of most of the prose, or None for one that is not read. Code and quotations do not count."""
    prose = _NO_PROSE.sub(" ", text[:_SAMPLE_CHARS].lower())
    said = _LATIN_WORD.findall(prose)
    votes = {language: sum(word in language.common for word in said) for language in LANGUAGES}
    if _ONLY_ENGLISH.isdisjoint(said):
        for language in LANGUAGES:
            votes[language] += sum(len(word) > _LETTERS_A_WORD and word.endswith(language.endings) for word in said)
    if not prose.isascii() and (letters := len(_OTHER_LETTER.findall(prose))):
        written = next((each for each in LANGUAGES if each.script and re.search(each.script, prose)), None)
        if letters > (2 if written else 2 * _LETTERS_A_WORD) * votes[ENGLISH] and 2 * letters > len(said):
            return written
    best = max(votes, key=lambda language: (votes[language], language is default))
    unread = sum(word in _UNREAD for word in said)
    accented = sum(not word.isascii() for word in said)
    needed = 1 if len(said) <= 3 or accented else 2  # one foreign word in a longer text is a name or an abbreviation
    if unread > votes[best] and unread >= needed:
        return None
    if votes[best] >= (1 if best is ENGLISH else needed):
        return best
    return None if 3 * accented > len(said) > 1 or _PLAIN_PROSE.search(prose) else default
