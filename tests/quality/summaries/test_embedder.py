import random

import numpy as np
import pytest

from offrail.model.config.quality import EmbedderSettings
from offrail.quality.summaries.embedder import EmbedderError, HashedNgrams, load_embedder
from tests.endpoint import Endpoint
from tests.fleet.drift.runs import drifted, report_of, shop, summarise
from tests.outside import missing


def cosines(embedder, *texts):
    vectors = embedder.embed(texts)
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors[1:] @ vectors[0]


@pytest.fixture(scope="module")
def model():
    try:
        return load_embedder(EmbedderSettings("model"))
    except EmbedderError as error:
        missing(str(error))


def test_hashed_ngrams_see_wording_and_not_digits():
    same, near, far = cosines(
        HashedNgrams(), "Order 12 is late.", "order 98 is LATE.", "Order 12 is lost.", "注文が遅い"
    )
    assert same == pytest.approx(1)
    assert near > 0.4 > far


def test_the_real_model_sees_through_a_paraphrase(model):
    texts = ["Your parcel will arrive tomorrow.", "The package gets delivered the next day.", "Your parrot will sing."]
    paraphrase, lookalike = cosines(model, *texts)
    assert paraphrase > 0.6 > lookalike
    paraphrase, lookalike = cosines(HashedNgrams(), *texts)
    assert paraphrase < lookalike


def test_the_real_model_reads_a_long_text_to_its_end(model):
    start = "The parcel is on its way. " * 40
    assert cosines(model, start, start + "Volcanoes erupt molten rock. " * 80)[0] < 0.9


def test_drift_in_meaning_with_the_real_model(model):
    dice = random.Random(0)

    def window(*answers):
        return summarise([shop(dice, answer=dice.choice(answers)) for _ in range(30)], model)

    usual = ("It is on its way.", "We sent it out.", "It has been dispatched.")
    assert "meaning" not in drifted(report_of(window(*usual), window(*usual)))
    assert "meaning" in drifted(report_of(window(*usual), window("Try our sale!", "Join the loyalty club.")))


def test_a_folder_with_no_model_is_a_clear_error(tmp_path):
    with pytest.raises(EmbedderError, match="cannot load the sentence model"):
        load_embedder(EmbedderSettings("model", str(tmp_path)))


def test_an_endpoint_embeds_a_batch_in_one_request():
    with Endpoint(lambda request: [[len(text), 1] for text in request["input"]]) as endpoint:
        summaries = summarise(
            [shop(random.Random(0))] * 3, load_embedder(EmbedderSettings("endpoint", "e", endpoint.url))
        )
    assert len(endpoint.requests) == 1
    assert [(run.embedder, len(run.vectors["meaning"])) for run in summaries] == [("endpoint:e", 2)] * 3


@pytest.mark.parametrize("reply", [400, b"{}", [[1.0]], [[1.0], [1.0, 2.0]]])
def test_a_failing_endpoint_is_a_clear_error(reply):
    with Endpoint(reply) as endpoint, pytest.raises(EmbedderError, match="embeddings endpoint"):
        load_embedder(EmbedderSettings("endpoint", "e", endpoint.url)).embed(["a", "b"])
