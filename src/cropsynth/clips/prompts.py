"""Structured prompts, with the six fields of the strawberry paper's Table 1."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import yaml

from cropsynth.data.files import read_yaml, write_text
from cropsynth.errors import CropsynthError, blame

HEADER = (
    "# Edit these and repeat the command. Only the clips whose prompt changed are made again.\n"
)


@dataclass(frozen=True)
class Prompt:
    object: str
    condition: str
    environment: str
    lighting: str
    camera: str
    variation: str

    def __str__(self) -> str:
        return "\n".join(f"{name.capitalize()}: {words}" for name, words in asdict(self).items())


def default_prompt(name: str) -> Prompt:
    words = re.sub(r"[\s_-]+", " ", name).strip()
    healthy = "healthy" in words.lower().split()
    return Prompt(
        object=f"A real leaf ({words}) with the shape and texture of the one in the photo.",
        condition="Free of spots, discolouration and wilting."
        if healthy
        else f"Shows {words}, with the same kind of symptoms as in the photo.",
        environment="The original background, or a plain grey surface.",
        lighting="Changes between soft daylight, sun with shadows, and dim overcast.",
        camera="Slow pans, zooms, tilts and rotation, with the leaf in view.",
        variation="The leaf bends a little, and its "
        + ("texture varies." if healthy else "symptoms vary in place and amount."),
    )


def load_prompts(path: Path, names: Sequence[str]) -> list[Prompt]:
    """The prompt of each class from the file. Classes that it lacks are added at its end."""
    stored = read_yaml(path) if path.exists() else {}
    with blame(path):
        if not isinstance(stored, dict):
            raise CropsynthError("expected a prompt under each class name")
        wanted = [field.name for field in fields(Prompt)]
        for name, entry in stored.items():
            if not isinstance(entry, dict) or sorted(entry) != sorted(wanted):
                raise CropsynthError(f"{name} must have exactly the fields {', '.join(wanted)}")
    if new := {name: asdict(default_prompt(name)) for name in names if name not in stored}:
        start = path.read_text("utf-8") + "\n" if stored else HEADER
        write_text(
            path, start + yaml.safe_dump(new, sort_keys=False, allow_unicode=True, width=100)
        )
    return [Prompt(**{k: str(v) for k, v in (stored | new)[name].items()}) for name in names]
