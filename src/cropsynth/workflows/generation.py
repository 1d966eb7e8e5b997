"""The steps of `adapt` that train the generator and make images."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cropsynth.data import augment
from cropsynth.data.files import find
from cropsynth.data.target import spread
from cropsynth.data.types import Dataset, Objects, Sample
from cropsynth.errors import CropsynthError
from cropsynth.generators import prompts, recipes, stages
from cropsynth.generators.choice import Choice
from cropsynth.generators.drafts import Backdrop, Drafter
from cropsynth.generators.examples import Domain
from cropsynth.image_quality import metrics
from cropsynth.image_quality.embeddings import embedder
from cropsynth.image_quality.selection import Selector
from cropsynth.layouts.borrowed import borrowed
from cropsynth.layouts.procedural import procedural
from cropsynth.layouts.vary import Layouts
from cropsynth.runs.candidates import Attempt, Generated, Record, generate_until, read_generated
from cropsynth.runs.device import device
from cropsynth.runs.executors import InTurn
from cropsynth.runs.folder import Step, fingerprint
from cropsynth.runs.progress import log
from cropsynth.teacher.check import MOST_DOUBT, check_labels
from cropsynth.workflows.plan import Plan
from cropsynth.workflows.teaching import Target, Teaching

SEAM_EFFORT = 0.15
"""Melting seams is all that `guided` asks of `compact`, and it learns that early."""
LEAST_KNOWN_SHARE = 0.25
DISTRUSTED_COUNT = 12
"""Images that will be left out are made only for the report and for review."""
BLANK = 1.0
"""The deviation of pixel values below which a picture shows nothing."""

Entry = tuple[Sample, dict[str, Any]]
"""An image for the dataset, and its line in the manifest."""


class Generation:
    def __init__(self, teaching: Teaching, plan: Plan | None = None, prefix: str = "") -> None:
        """Another `plan` may share the teacher; its steps then start with `prefix`."""
        self.run, self.plan, self.prefix = teaching.run, (plan := plan or teaching.plan), prefix
        base = plan.base_model if plan.generator == "controlnet" else None
        self.choice = Choice(base, plan.controlnet if base else "", plan.sampling, plan.compile)
        self.trained, self.learned = None, list[str]()
        if isinstance(folder := plan.generator, Path):
            if plan.recipe == "paper" and not (folder.parent / "stage-1").is_dir():
                raise CropsynthError(f"{folder.parent}: has no stage 1 for the style transfer")
            self.choice, self.learned = self.choice.as_stored(folder)
            self.trained = folder
        if self.choice.base and device().type == "cpu":
            log.warning("Stable Diffusion takes weeks on a CPU; --generator compact takes minutes")
        self.executor = InTurn() if self.choice.base and not plan.ray else teaching.executor
        self.metric = plan.checkpoint_metric or ("lpips" if base else "loss")
        # A missing model or an overlong prompt shows now, and not after minutes of work.
        for footage in plan.targets:
            self.choice.require_prompt(footage.prompt or prompts.TARGET)
        if self.metric != "loss":
            metrics.load_metric(self.metric)
        self.captioner = prompts.Captioner(plan.captioner) if plan.captioner else None
        self.layouts = _layouts(plan)

    def domains(self, targets: Sequence[Target]) -> tuple[Domain, list[Domain]]:
        """The source and the targets, as the generator sees them."""
        source, captioner = self.plan.source, self.captioner

        def domain(samples: list[Sample], scale: float, prompt: str | None, words: str) -> Domain:
            if not prompt and captioner:
                prompt = captioner.describe(samples, words)
            self.choice.require_prompt(
                prompt := prompt or prompts.describe(samples, source.names, words)
            )
            side = self.choice.side(
                samples, augment.relative_side(source.samples) * scale, source.task
            )
            return Domain(samples, prompt, side, source.flip_idx)

        learned = self.learned if len(self.learned) == len(targets) else [""] * len(targets)
        return domain(source.samples, 1, None, prompts.SOURCE), [
            domain(
                t.frames + t.known, t.findings["scale"], f.prompt or old, prompts.TARGET + t.suffix
            )
            for t, f, old in zip(targets, self.plan.targets, learned, strict=True)
        ]

    def stage_1(self, source: Domain, more_source: list[Sample], targets: list[Domain]) -> Step:
        domains = [replace(source, samples=[*source.samples, *more_source]), *targets]
        return self._train("stage-1", None, domains, targets)

    def stage_2(self, stage_1: Step, source: Domain, targets: list[Domain]) -> Step:
        domains = [source, *targets] if self.plan.recipe == "guided" else [source]
        return self._train("stage-2", stage_1, domains, targets)

    def _train(
        self, place: str, earlier: Step | None, domains: list[Domain], targets: list[Domain]
    ) -> Step:
        if self.trained:
            folder = self.trained.with_name(place)
            return Step(folder, fingerprint(find(folder, {".safetensors"})))
        choice, seams = (
            self.choice.for_training(),
            self.plan.recipe == "guided" and not self.choice.base,
        )
        effort = self.plan.effort * (SEAM_EFFORT if seams else 1)
        judge = None if self.metric == "loss" else partial(metrics.error, self.metric)
        training = stages.Training(choice, self.plan.seed, effort, judge, seams)

        def work(folder: Path) -> None:
            training.run(domains, earlier.folder if earlier else None, folder)
            choice.write_card(folder, [target.prompt for target in targets])

        needs = (earlier, domains, choice, self.metric, self.plan.seed, effort)
        return self.run.step(self.prefix + place, needs, work)

    def transfer(self, stage_1: Step, source: Domain, targets: list[Domain]) -> list[Entry]:
        """The source in the style of the first target."""
        prompt, seed = targets[0].prompt, self.plan.seed
        step = self.run.step(
            self.prefix + "transferred",
            (stage_1, source, prompt, self.choice),
            lambda f: stages.transfer_style(
                self.choice.open(stage_1.folder), source, prompt, f, seed=seed
            ),
        )
        pairs = zip(stages.read_transferred(source, step.folder), source.samples, strict=True)
        note = {"origin": "transferred", "labels": "source", "prompt": prompt}
        return [
            (new, note | {"seed": seed + n, "from": old.path.name})
            for n, (new, old) in enumerate(pairs)
        ]

    def generate(
        self, stage_2: Step | None, targets: Sequence[Target], domains: Sequence[Domain]
    ) -> list[list[Generated]]:
        """Every try for each target. Without `stage_2` drafts stay as they are: an ablation."""
        plan, generated = self.plan, []
        for number, (target, domain) in enumerate(zip(targets, domains, strict=True)):
            count = len(range(number, plan.count, len(targets)))
            if target.findings["distrust"]:
                count = min(count, DISTRUSTED_COUNT)
            selector = Selector(target.embeddings)
            trained = stage_2.folder if stage_2 else None
            build = partial(
                _attempts, plan, self.choice, trained, self.layouts, target, domain, selector
            )
            work = partial(
                generate_until,
                count,
                build,
                selector.repeats,
                seed=plan.seed + (number << 32),
                executor=self.executor,
                stem=f"generated{target.suffix}",
            )
            needs = (
                stage_2,
                target.step,
                domain,
                self.choice,
                self.layouts,
                plan.recipe,
                count,
                plan.embedding,
            )
            step = self.run.step(f"{self.prefix}generated{target.suffix}", needs, work)
            generated.append(read_generated(step.folder))
        return generated


def _layouts(plan: Plan) -> Layouts:
    if isinstance(plan.layouts, Dataset):
        return borrowed(plan.layouts, plan.source, plan.seed)
    if plan.layouts == "procedural":
        return Layouts(procedural(plan.source, plan.seed))
    return Layouts(plan.source, varied=plan.layouts == "varied")


def _backdrops(source: Dataset, target: Target) -> list[Backdrop]:
    """The frames, mixed with images whose labels are true. Without a shift, the source's are."""
    known = target.known + ([] if target.findings["shifted"] else spread(source.samples, 200))
    known = [sample for sample in known if not sample.objects.crowd.any()]
    repeats = max(1, round(LEAST_KNOWN_SHARE * len(target.frames) / max(len(known), 1)))
    groups = [target.backdrops, [Backdrop(sample, Objects.of()) for sample in known] * repeats]
    # In an order of which every beginning is an even sample of both.
    places = [(i * 0.618034 % 1, backdrop) for group in groups for i, backdrop in enumerate(group)]
    return [backdrop for _, backdrop in sorted(places, key=lambda pair: pair[0])]


def _attempts(
    plan: Plan,
    choice: Choice,
    trained: Path | None,
    layouts: Layouts,
    target: Target,
    domain: Domain,
    selector: Selector,
) -> Callable[[tuple[int, int]], Attempt]:
    """Load the networks, in whichever process this runs, and give the maker of one try."""
    generator, scale = choice.open(trained) if trained else None, target.findings["scale"]
    embed, teacher = embedder(plan.embedding), target.load_teacher()
    if generator and plan.recipe == "paper":
        propose = recipes.from_noise(generator, layouts, domain, scale)
    else:
        drafter = Drafter(_backdrops(plan.source, target), plan.source, domain.side)
        propose = recipes.from_drafts(generator, drafter, layouts, domain.prompt, scale)

    def attempt(entry: tuple[int, int]) -> Attempt:
        image = propose(*entry)
        (embedding,) = embed([image.pixels])
        nearest, distance = selector.nearest(embedding)
        labels, findings, doubt = image.objects, "", distance / max(selector.limit, 1e-6)
        rejected = (
            "blank" if image.pixels.std((0, 1)).max() < BLANK else selector.objection(distance)
        )
        if plan.recipe == "guided" and not rejected:
            verdict = check_labels(teacher, image.pixels, labels)
            labels, findings, rejected = verdict.labels, verdict.findings, verdict.objection
            doubt = max(doubt, verdict.doubt / MOST_DOUBT)
        record = Record(
            domain.prompt,
            entry[1],
            image.backdrop,
            distance,
            labels.to_json(),
            len(labels) - len(image.objects),
            rejected,
            target.frames[nearest].path.name,
            round(doubt, 3),
            findings,
        )
        return Attempt(image.pixels, image.control, embedding, record)

    return attempt
