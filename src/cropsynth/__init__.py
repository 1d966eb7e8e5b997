"""Labelled training images for new field conditions, and a report of whether they helped.

Each verb is one function, and the command line is made from its signature and docstring.
"""

from cropsynth.errors import CropsynthError
from cropsynth.workflows.adapt import adapt
from cropsynth.workflows.check import check
from cropsynth.workflows.convert import convert
from cropsynth.workflows.demo import demo
from cropsynth.workflows.evaluate import evaluate
from cropsynth.workflows.expand import expand
from cropsynth.workflows.export import export
from cropsynth.workflows.frames import frames
from cropsynth.workflows.measure import measure
from cropsynth.workflows.predict import predict
from cropsynth.workflows.quality import quality
from cropsynth.workflows.review import review
from cropsynth.workflows.study import study
from cropsynth.workflows.train import train

VERBS = (
    demo,
    adapt,
    expand,
    train,
    predict,
    evaluate,
    export,
    measure,
    review,
    quality,
    study,
    frames,
    convert,
    check,
)

__all__ = [
    "CropsynthError",
    "adapt",
    "check",
    "convert",
    "demo",
    "evaluate",
    "expand",
    "export",
    "frames",
    "measure",
    "predict",
    "quality",
    "review",
    "study",
    "train",
]
