"""The languages that offrail reads."""

from offrail.language.de import GERMAN
from offrail.language.en.english import ENGLISH
from offrail.language.es import SPANISH
from offrail.language.fr import FRENCH
from offrail.language.ja import JAPANESE
from offrail.language.pt import PORTUGUESE
from offrail.language.zh import CHINESE

# Japanese is written with Chinese characters too, so it is tried first.
LANGUAGES = (ENGLISH, GERMAN, SPANISH, FRENCH, PORTUGUESE, JAPANESE, CHINESE)
