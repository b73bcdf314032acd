"""An action, which is a call with its result or an answer, as the numbers that the temporal layers read."""

from bisect import bisect
from hashlib import shake_128
from math import log1p

from offrail.footprint.text import Text

TEXT_BUCKETS = 10
ACTION_MEASURES = 5  # size of the input, size of the output, failed, repeated, query words missing
UNCERTAINTY_MEASURES = 4  # of token surprisal: mean, maximum, slope, high share

Features = tuple[float, ...]

_WINDOW_CHARS = 40  # of each end of the text
_UNSURE_LOGPROB = -1.0
_LOWEST_LOGPROB = -30.0  # providers write -9999 for a token that they would never have chosen

# Multiplying the text, as one long number, by three bytes leaves in each byte a hash of the three before it. That
# hashes every trigram at once, and for so short a text several times faster than numpy can be called.
_NOISE = shake_128(b"trigrams").digest(256)
_FOLDED = bytes(ord("9") if byte in b"0123456789" else byte for byte in range(256)).lower()
_SCRAMBLED = _FOLDED.translate(_NOISE)
_MULTIPLIER = 0x9E3779
_BUCKET_OF = bytes(byte % TEXT_BUCKETS for byte in range(256))
_BUCKETS = range(TEXT_BUCKETS)


def action_features(text: Text, input_chars: int, failed: bool, repeated: bool, match: float | None) -> Features:
    """The measures of an action, and then the counts of its text's hashed trigrams."""
    raw = text.raw
    if len(raw) > 2 * _WINDOW_CHARS:
        raw = raw[:_WINDOW_CHARS] + raw[-_WINDOW_CHARS:]
    window = raw.encode().translate(_SCRAMBLED)
    hashes = (int.from_bytes(window) * _MULTIPLIER).to_bytes(len(window) + 3).translate(_BUCKET_OF)
    missing = 0.5 if match is None else 1.0 - match
    return (log1p(input_chars), log1p(text.size), float(failed), float(repeated), missing, *map(hashes.count, _BUCKETS))


def sum_logprobs(logprobs: list[float]) -> float:
    total = sum(logprobs)
    if _LOWEST_LOGPROB < total <= 0.0 or (total <= 0.0 and min(logprobs) >= _LOWEST_LOGPROB):
        return total
    return sum((max(value, _LOWEST_LOGPROB) for value in logprobs if value <= 0.0), 0.0)


def uncertainty_features(logprobs: list[float], total: float) -> Features:
    """``total`` is their `sum_logprobs`."""
    count = len(logprobs)
    unsure = sorted(filter(None, logprobs)) or [0.0]
    early = sum(logprobs[: count // 2])
    slope = (2 * early - total) / count if total <= early <= 0.0 else 0.0
    worst = -unsure[0] if _LOWEST_LOGPROB <= unsure[0] <= 0.0 else -_LOWEST_LOGPROB
    return -total / count, log1p(worst), slope, bisect(unsure, _UNSURE_LOGPROB) / count
