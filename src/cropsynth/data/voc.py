"""Pascal VOC datasets: one XML file of boxes for each image.

VOC counts pixels from 1 and includes the last one, so `xmin` is our left edge plus 1.
"""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from cropsynth.data.files import read_annotation, read_text, replacing
from cropsynth.data.geometry import clip
from cropsynth.data.image_index import ImageIndex, require_size
from cropsynth.data.images import image_size
from cropsynth.data.splits import SPLITS
from cropsynth.data.types import Dataset, Objects, Sample, require_few
from cropsynth.errors import CropsynthError, blame, noting

CORNERS = {"xmin": 1, "ymin": 1, "xmax": 0, "ymax": 0}


def read_voc(files: list[Path], index: ImageIndex, problems: list[str]) -> Dataset:
    samples, labels = [], dict[str, int]()
    for file in files:
        with noting(problems):
            content = read_annotation(file)
            with blame(file, ElementTree.ParseError, ValueError, LookupError, OverflowError):
                root = ElementTree.fromstring(content)
                if root.tag == "annotation":
                    samples.append(_sample(root, file, index, labels))
    lists = [(split, index.root / "ImageSets" / "Main" / f"{split}.txt") for split in SPLITS[::-1]]
    listed = {
        name.strip(): split
        for split, file in lists
        if file.is_file()
        for name in read_text(file).splitlines()
    }
    samples = [replace(sample, split=listed.get(sample.path.stem, "")) for sample in samples]
    return Dataset(samples, list(labels)).with_names(sorted(labels))


def _text(element: ElementTree.Element, path: str) -> str:
    if not (text := (element.findtext(path) or "").strip()):
        raise CropsynthError(f"an <{element.tag}> has no <{path}>")
    return text


def _sample(
    root: ElementTree.Element, file: Path, index: ImageIndex, labels: dict[str, int]
) -> Sample:
    # People rename an image and its XML file together, and leave <filename> as it was.
    image = index.locate(file.stem if index.has(file.stem) else _text(root, "filename"), file)
    size = image_size(image)
    require_size(image, size, root.findtext("size/width"), root.findtext("size/height"))
    items = root.findall("object")
    require_few(len(items))
    objects = Objects.of(
        [[float(_text(i, f"bndbox/{tag}")) - base for tag, base in CORNERS.items()] for i in items],
        [labels.setdefault(_text(item, "name"), len(labels)) for item in items],
        crowd=[(item.findtext("difficult") or "").strip() == "1" for item in items],
    )
    return Sample(image, size, clip(objects, size))


def write_voc(dataset: Dataset, root: Path) -> None:
    """Write `Annotations/` for a dataset whose images are in `root/JPEGImages`."""
    for sample in dataset.samples:
        top = ElementTree.Element("annotation")
        _add(top, folder="JPEGImages", filename=sample.path.name)
        width, height = sample.size
        _add(ElementTree.SubElement(top, "size"), width=width, height=height, depth=3)
        objects = sample.objects
        for box, label, crowd in zip(objects.boxes, objects.classes, objects.crowd, strict=True):
            item = ElementTree.SubElement(top, "object")
            _add(item, name=dataset.names[label], difficult=int(crowd))
            corners = {
                tag: f"{round(value + base, 2):.10g}"
                for (tag, base), value in zip(CORNERS.items(), box, strict=True)
            }
            _add(ElementTree.SubElement(item, "bndbox"), **corners)
        ElementTree.indent(top)
        with replacing(root / "Annotations" / f"{sample.path.stem}.xml") as temporary:
            ElementTree.ElementTree(top).write(temporary, encoding="utf-8")


def _add(parent: ElementTree.Element, **children: object) -> None:
    for tag, value in children.items():
        ElementTree.SubElement(parent, tag).text = str(value)
