"""The report of a `train` run."""

from cropsynth.data.target import spread
from cropsynth.data.types import Dataset
from cropsynth.report.page import picture, write_page
from cropsynth.runs.folder import Run


def write_train_report(run: Run, dataset: Dataset) -> None:
    pictures = [picture(sample) for sample in spread(dataset.samples, 6)]
    write_page(run, "train.html", names=dataset.names, pictures=pictures)
