import json

import pytest

from offrail.engine.backtest import auroc, backtest
from offrail.formats.labels import read_labels
from offrail.model.errors import InputError
from offrail.model.labels import Label
from tests.learned.fitting.test_fit import looping, write
from tests.learned.tickets import labelled
from tests.learned.trips import healthy, trip, trips_profile
from tests.outside import offrail


def test_fit_says_what_it_left_out_and_show_prints_sentences(tmp_path):
    runs = write(tmp_path / "runs.jsonl", [*healthy(20), looping("\x1b[2Jloop")])
    done = offrail("fit", runs, "--out", tmp_path / "p")
    assert "from 20 of 21 runs" in done.stdout
    assert r"\x1b[2Jloop: critical finding: loop.repeat" in done.stdout
    assert "get_flight was called twice, in all 20 healthy runs." in offrail("profile", "show", tmp_path / "p").stdout
    refused = offrail("profile", "export", tmp_path / "p", "--out", runs)
    assert (refused.returncode, "it exists" in refused.stderr) == (2, True)


@pytest.mark.parametrize(("out", "cause"), [("p", "needs 19 healthy runs"), ("runs.jsonl", "would overwrite")])
def test_fit_refuses(tmp_path, out, cause):
    runs = write(tmp_path / "runs.jsonl", healthy(12))
    before = runs.read_bytes()
    done = offrail("fit", runs, "--out", tmp_path / out)
    assert (done.returncode, cause in done.stderr) == (2, True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_backtest_counts_by_rule_and_does_not_credit_an_early_alarm():
    faults = {100: {}, 101: {"off_by": 40}, 102: {"stray": "Atlantis"}, 103: {"stray": "Atlantis"}, 104: {}, 105: {}}
    labels = {
        "trip-100": Label(False),
        "trip-101": Label(False),
        "trip-102": Label(True, 0, "drift"),
        "trip-103": Label(True, 4, "drift"),
        "trip-104": Label(True),
        "absent": Label(True),
    }
    result = backtest((trip(seed, **fault).verdict(profile=trips_profile()) for seed, fault in faults.items()), labels)
    overall = result.overall
    assert (overall.caught.count, overall.caught.total, overall.early, overall.delay.median) == (1, 3, 1, 1)
    assert str(overall.false_alarms) == "1/2 50.0% (9.4% to 90.5%)"
    assert (result.wrongly_flagged, result.missed) == (["trip-101"], ["trip-103", "trip-104"])
    assert result.rules["learned.total"].false_alarms.count == result.rules["learned.provenance"].caught.count == 1
    assert (result.kinds["drift"].count, result.unlabelled, result.unmatched) == (1, 1, 1)


def test_auroc_counts_ties_as_half():
    assert auroc([2, 1], [1, 0]) == 0.875
    assert auroc([], [1]) is None


def test_backtest_command(tmp_path):
    runs = write(tmp_path / "runs.jsonl", [trip(1).recording(), looping("loop")])
    (tmp_path / "labels.csv").write_text("id,failed\nloop,yes\ntrip-1,no\n")
    done = offrail("backtest", runs, "--labels", tmp_path / "labels.csv")
    assert done.returncode == 0
    assert "loop.repeat 1/1 100.0% (20.6% to 100.0%) 0/1" in " ".join(done.stdout.split())
    (tmp_path / "labels.csv").write_text("id,failed\nother,yes\n")
    assert "no label has the id of a run" in offrail("backtest", runs, "--labels", tmp_path / "labels.csv").stderr


ROWS = [{"id": "a", "failed": True, "onset": 2, "kind": "loop"}, {"id": 7, "failed": False, "onset": None}]


@pytest.mark.parametrize(
    "content",
    [
        "\n\n".join(map(json.dumps, ROWS)),
        json.dumps(ROWS, indent=2),
        "id,failed,onset,kind\na,true,2,loop\n7,false,,\n",
        '\ufeff"ID"; Failed ;Onset;Kind\r\n\r\na;TRUE;2.0;loop\r\n7;0\r\n;;;\r\n',
        "id\tfailed\tonset\tkind\ra\tYes\t2\tloop\r7\tno\r",
    ],
)
def test_labels_as_people_save_them(tmp_path, content):
    (tmp_path / "labels").write_bytes(content.encode())
    assert read_labels(tmp_path / "labels") == {"a": Label(True, 2, "loop"), "7": Label(False)}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no labels"),
        (b'{"id": "a", "failed": true}\n{"id"', "labels:2"),
        (b"id,ok\na,1", "`failed` is missing"),
        (b"id,failed\na,maybe", "true or false"),
        (b"id,failed,onset\na,1,-1", "counted from 0"),
        (b"id,failed\na,1\na,0", "another label"),
        (b"March labels\nid,failed\na,1", "first row must name"),
        (b"[1]", "is an object"),
        ("id,failed".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_labels_name_the_cause(tmp_path, content, cause):
    (tmp_path / "labels").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path / "labels")


def test_fit_learns_from_labels_and_keeps_corrections(tmp_path):
    recordings, labels = labelled()
    runs, known, out = write(tmp_path / "runs.jsonl", recordings), tmp_path / "labels.csv", tmp_path / "p"
    known.write_text("ID;Success;Group\n" + "".join(f"{k};{not v.failed};{v.group}\n" for k, v in labels.items()))
    fit = ("fit", runs, "--labels", known, "--out", out)
    assert "Risk model, from 30 failed and 60 healthy runs. On new tasks expect" in offrail(*fit).stdout
    shown = offrail("profile", "show", out).stdout
    assert "get_order returned sale = final, in 30 of 30 failed runs" in shown
    name = next(line.split()[0] for line in shown.splitlines() if "was blender or" in line)
    assert "a person allowed toaster" in offrail("profile", "loosen", out, name, "--allow", "toaster").stdout
    assert "It keeps 1 correction" in offrail(*fit).stdout


@pytest.mark.parametrize(
    "text",
    [
        '{"id": 7, "failed": true, "group": 3}',
        '{"id": "7", "success": true}\n{"id": "7", "success": false, "group": "3"}',
        '{"items": [\n{"id": "7", "success": false, "group": "3"}]}',
        "id,success,group\r\n7,no,3\r\n",
    ],
)
def test_every_form_of_label_reads_the_same(tmp_path, text):
    (tmp_path / "labels").write_text(text)
    assert read_labels(tmp_path / "labels") == {"7": Label(True, group="3")}
