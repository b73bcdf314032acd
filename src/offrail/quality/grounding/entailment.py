"""The entailment tier of grounding: a small local model says whether the evidence implies each claim."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from offrail.model.errors import ConfigError, MissingExtra
from offrail.quality.grounding.premises import Premises
from offrail.rules.grounding.assessment import Assessment
from offrail.rules.grounding.statement import Doubt, Statement

# A small model fails to see much that is true, so its disbelief counts for little and only a sure contradiction flags.
NOT_ENTAILED = 0.02
CONTRADICTED = 0.45
SURENESS = 8  # the power of the probability of a contradiction
ENTAILED_SHARE = 0.3  # what is left of the doubts about its wording once a claim is entailed

_TOKENS = 512
_BATCH = 8
_CLAIM_CHARS = 800


class Inference(NamedTuple):
    entailment: float
    contradiction: float


class Entailment:
    """Any sequence classifier with the labels "entailment" and "contradiction", by hub name or folder."""

    def __init__(self, model: str) -> None:
        try:
            import torch
            from transformers import AutoModelForSequenceClassification, AutoTokenizer
        except ImportError:
            raise MissingExtra("nli", "The entailment tier") from None
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(model)
            self._model = AutoModelForSequenceClassification.from_pretrained(model, use_safetensors=True).eval()
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise ConfigError(f"cannot load the entailment model {model}: {cause}") from None
        labels = {str(label).lower(): int(index) for index, label in self._model.config.id2label.items()}
        if not {"entailment", "contradiction"} <= labels.keys():
            raise ConfigError(f"{model} is not an entailment model: its labels are {', '.join(labels)}")
        self._columns = [labels["entailment"], labels["contradiction"]]
        self._torch = torch
        self._lock = threading.Lock()  # a fast tokenizer may not be shared by threads

    def infer(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        """The model's probabilities for each premise and claim."""
        found: list[Inference] = []
        with self._lock, self._torch.inference_mode():
            for start in range(0, len(pairs), _BATCH):
                premises, claims = map(list, zip(*pairs[start : start + _BATCH], strict=True))
                tokens = self._tokenizer(
                    premises, claims, padding=True, truncation=True, max_length=_TOKENS, return_tensors="pt"
                )
                rows = self._model(**tokens).logits.softmax(-1)[:, self._columns].tolist()
                found += [Inference(*row) for row in rows]
        return found

    def review(self, assessment: Assessment, earlier: Sequence[str]) -> str | None:
        premises = Premises(assessment.evidence)
        pairs = [(premises.of(statement), statement.text[:_CLAIM_CHARS]) for statement in assessment.statements]
        for statement, inference in zip(assessment.statements, self.infer(pairs), strict=True):
            # The model takes any "no" among a record's fields for a contradiction, and those are checked exactly.
            _revise(statement, inference._replace(contradiction=0.0) if assessment.evidence.structured else inference)
        return None


def _revise(statement: Statement, inference: Inference) -> None:
    """Weigh the doubts about a claim's wording by how little the model believes it, and add the model's own."""
    disbelief = 1 - inference.entailment
    share = ENTAILED_SHARE + disbelief
    statement.doubts = [
        replace(doubt, weight=doubt.weight * share) if doubt.kind is None else doubt for doubt in statement.doubts
    ]
    statement.doubts += [
        Doubt(NOT_ENTAILED * disbelief, "the evidence does not imply it"),
        Doubt(CONTRADICTED * inference.contradiction**SURENESS, "the evidence implies the opposite", contradicts=True),
    ]
