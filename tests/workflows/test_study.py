import csv
import logging

import pytest

import cropsynth
from cropsynth.data.datasets import read_dataset, write_dataset

pytestmark = [pytest.mark.usefixtures("brief"), pytest.mark.long]


@pytest.fixture
def options(scenes, tmp_path):
    for split, count in (("source", 5), ("test", 2)):
        whole = read_dataset(scenes / split)
        write_dataset(whole.with_samples(whole.samples[:count]), tmp_path / split, ["yolo"])
    paths = {name: tmp_path / name for name in ("source", "test", "out")}
    return paths | {"target": scenes / "target", "effort": 0.004, "seeds": 1}


def test_estimates_first_then_fills_the_table_and_shares_work(options, caplog):
    with caplog.at_level(logging.WARNING):
        assert cropsynth.study(**options, counts=[1], estimate=True)["estimated_seconds"] > 0
    assert "3 trainings: about" in caplog.text and not (options["out"] / "cells").exists()

    first = cropsynth.study(**options, counts=[1, 2], ablations=True)["cells"]
    names = [cell["dataset"] for cell in first]
    assert names[:4] == ["a: source", "b: style-transferred", "c: + 1", "d: + 2"]
    assert names[4:] == ["+ 2, no selection", "+ 2, bare prompts"]
    done = {path: path.stat().st_mtime_ns for path in options["out"].glob("cells/*/result.json")}

    more = cropsynth.study(**options | {"seeds": 2}, counts=[2])["cells"]
    assert more[0]["ap50"]["seeds"][:1] == first[0]["ap50"]["seeds"]
    assert len(more[0]["ap50"]["seeds"]) == 2
    assert all(path.stat().st_mtime_ns == time for path, time in done.items())
    assert len(list(csv.DictReader((options["out"] / "results.csv").read_text().splitlines()))) == 3
    assert "Gain in AP50" in (options["out"] / "report.html").read_text()


def test_the_papers_recipe_validates_on_transferred_images(options, monkeypatch):
    cells = []
    monkeypatch.setattr("cropsynth.workflows.experiments.Study.announce", lambda _: 0)
    result = cropsynth.workflows.experiments.Cell.result
    monkeypatch.setattr(
        "cropsynth.workflows.experiments.Cell.result", lambda c: cells.append(c) or result(c)
    )
    cropsynth.study(**options, counts=[1], recipe="paper")
    names = [[sample.path.name for sample in cell.validation.samples] for cell in cells[:2]]
    assert names == [["night_000.jpg"], ["transferred_00000.jpg"]]
    assert not {s.path for s in cells[1].training.samples} & {
        s.path for s in cells[1].validation.samples
    }
