"""Texts as vectors: by hashed n-grams, a local sentence model, or an embeddings endpoint."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from offrail.model.config.quality import EmbedderSettings
from offrail.model.errors import ConfigError, MissingExtra, OffrailError
from offrail.quality.endpoint import openai_client
from offrail.stats.windows import Array

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_HASHED_DIMENSIONS = 256
_GRAM_BYTES = (3, 5)
_DIGIT = re.compile(r"\d")
_MODEL_TOKENS = 256  # a longer text is read in pieces of this size
_ENDPOINT_CHARS = 6000  # under the token limit of the usual models


class EmbedderError(OffrailError):
    """The model could not be loaded, or the endpoint failed."""


class Embedder(Protocol):
    name: str  # vectors compare only with others of the same name

    def embed(self, texts: Sequence[str]) -> Array:
        """A row for each text, none of which is empty. Only a row's direction matters."""


def load_embedder(settings: EmbedderSettings) -> Embedder:
    if settings.kind == "model":
        return SentenceModel(settings.model or DEFAULT_MODEL)
    if settings.kind == "endpoint":
        return EmbeddingsEndpoint(settings)
    return HashedNgrams()


class HashedNgrams:
    """Which character n-grams a text has, each hashed to a signed dimension. It sees wording, not paraphrase."""

    name = "hashed-1"

    def embed(self, texts: Sequence[str]) -> Array:
        return np.array([self._vector(text) for text in texts])

    def _vector(self, text: str) -> Array:
        padded = f"\x02\x02{_DIGIT.sub('0', text.lower())}\x03\x03"
        octets = np.frombuffer(padded.encode("utf-8", "replace"), np.uint8).astype(np.uint64)
        rolling, grams = octets, []
        for size in range(2, max(_GRAM_BYTES) + 1):
            rolling = rolling[:-1] << np.uint64(8) | octets[size - 1 :]
            if size in _GRAM_BYTES:
                grams.append(rolling)
        # Multiply, fold and multiply again, as SplitMix64 does, so that the top bits depend on every byte.
        mixed = np.unique(np.concatenate(grams)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
        top = (mixed >> np.uint64(40)).astype(int)
        return np.bincount((top >> 1) % _HASHED_DIMENSIONS, (top & 1) * 2 - 1, _HASHED_DIMENSIONS)


class SentenceModel:
    """A mean-pooled ONNX encoder, from the Hugging Face hub or a folder with tokenizer.json and onnx/model.onnx."""

    def __init__(self, model: str) -> None:
        try:
            import onnxruntime
            from huggingface_hub import hf_hub_download
            from tokenizers import Tokenizer
        except ImportError:
            raise MissingExtra("embed", "A sentence model") from None
        self.name = f"model:{model}"
        onnxruntime.disable_telemetry_events()
        try:
            tokenizer, weights = (
                str(Path(model, file)) if Path(model).is_dir() else hf_hub_download(model, file)
                for file in ("tokenizer.json", "onnx/model.onnx")
            )
            unbounded = json.loads(Path(tokenizer).read_bytes()) | {"padding": None, "truncation": None}
            rules = Tokenizer.from_str(json.dumps(unbounded))
            self._tokenizer = rules.compile() if hasattr(rules, "compile") else rules  # from tokenizers 1.0 on
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1  # it works in the background, beside what it watches
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # the three libraries share no error type
            raise EmbedderError(f"cannot load the sentence model {model}: {str(error).partition(chr(10))[0]}") from None
        self._inputs = {entry.name for entry in self._session.get_inputs()}

    def embed(self, texts: Sequence[str]) -> Array:
        return np.array([self._vector(text) for text in texts])

    def _vector(self, text: str) -> Array:
        first, *body, last = self._tokenizer.encode(text).ids
        states = []
        for start in range(0, max(len(body), 1), _MODEL_TOKENS - 2):
            ids = np.array([[first, *body[start : start + _MODEL_TOKENS - 2], last]], np.int64)
            feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            states.append(self._session.run(None, {name: feed[name] for name in self._inputs})[0][0])
        mean: Array = np.concatenate(states).mean(axis=0)
        return mean


class EmbeddingsEndpoint:
    def __init__(self, settings: EmbedderSettings) -> None:
        if not settings.model:
            raise ConfigError("`quality.embedder.model` must name the endpoint's embedding model")
        self.name = f"endpoint:{settings.model}"
        self._model = settings.model
        self._client = openai_client(settings.base_url, settings.api_key_env, settings.timeout_s, "quality.embedder")

    def embed(self, texts: Sequence[str]) -> Array:
        try:
            reply = self._client.embeddings.create(
                model=self._model, input=[text[:_ENDPOINT_CHARS] for text in texts], encoding_format="float"
            )
            vectors = np.array([item.embedding for item in sorted(reply.data, key=lambda item: item.index)], float)
        except Exception as error:  # an endpoint may answer with anything, and the client does not validate it
            raise EmbedderError(f"the embeddings endpoint failed: {type(error).__name__}: {error}") from None
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise EmbedderError("the embeddings endpoint did not return one vector for each text")
        return vectors
