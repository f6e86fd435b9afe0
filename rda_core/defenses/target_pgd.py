"""Our robust stage: adversarial training (Madry et al. 2018) on the target, labelled by the earlier stages."""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from rda_core import catalog
from rda_core.attacks.evasion.gradient import cross_entropy
from rda_core.attacks.evasion.tone_steps import curve_of, through_curve
from rda_core.defenses.relabel import StudentRecipe, student_optimization, surest
from rda_core.defenses.stage import Context, Trained
from rda_core.defenses.teachers import class_probabilities, consult, explain, trusted_network
from rda_core.models.layers import Shrink
from rda_core.models.network import Network
from rda_core.training.augmentation import under_attack
from rda_core.training.loop import Job, Samples, Step, fit

KEPT = 0.99
RAMP = 0.15  # The share of training over which ε grows.
STEP_SIZES = (0.5, 0.5)  # Two long steps did as well as more and shorter ones, for each second spent.
OVERSHOOT = 1.1  # A short attack finds less than a long one, so it gets a little more room.
STEEPNESS = 40.0
THRESHOLD_FROM = 0.2  # The ε from which thresholding the pixels gains more than the grey levels are worth.


class RobustRecipe(StudentRecipe):
    stream = "RobustRecipe"
    train_epsilon: float
    robust_steps: int


def train(context: Context) -> Trained:
    """Continue from the relabelled student. Without one, a fresh student learns from the best of the earlier models.

    A head on a frozen encoder cannot be made robust, so it hands its labels to a fresh network that sees the pixels.
    """
    others = dict(context.earlier)
    relabelled = others.pop("relabel", None)
    if relabelled and any(relabelled.key == each.key for each in others.values()):
        relabelled = None  # That stage kept one of its teachers, which has seen the source.
    recipe = RobustRecipe.of(context.settings, trusted=trusted_network(context))
    spec, target = context.spec(catalog.stage(context.stage).network(context.settings)), context.data.target
    taught = None if relabelled else consult(context)

    def work(_: int, job: Job) -> Network:
        if taught:
            labelled = surest(taught.images, taught.labelling.probabilities, KEPT)
        else:
            assert relabelled
            labelled = surest(target, class_probabilities(relabelled.model(), target, job), KEPT)
        student = relabelled.member(0) if relabelled and relabelled.spec == spec else spec.fresh(job.seed)
        return train_robustly(student, _as_seen(student, labelled, job), recipe, job)

    trained = context.train(recipe, work, spec, after=list(context.earlier.values()))
    return replace(trained, notes=[explain(taught.labelling, context)]) if taught else trained


def _as_seen(student: Network, target: Samples, job: Job) -> Samples:
    """The images at the size to which the student first shrinks them, where attacks are as strong and cheaper."""
    shrink = next(student.body.children(), None)
    if not isinstance(shrink, Shrink):
        return target
    (images,) = job.scan(lambda pixels: (shrink(pixels).float().mul(255).round().byte(),), target)
    return Samples.whole(images.cpu().numpy(), target.labels)


def train_robustly(student: Network, target: Samples, recipe: RobustRecipe, job: Job) -> Network:
    """Train on labelled target images. `student` is never a model that has seen the source.

    Each batch is attacked one step ahead, so that another core can do that while the student learns from the last.
    """
    if (curve := curve_of(student)) and recipe.train_epsilon >= THRESHOLD_FROM:
        background = float(np.median(target.images[target.rows[:1000]])) / 255
        curve.centre.fill_(0.5 + 0.15 * (background - 0.5))  # Strokes are blurred, and backgrounds flat.
        curve.steepness.fill_(STEEPNESS)
    batches = job.batches("target", target, recipe.batch_size, under_attack(recipe.student_augment))
    noise, victim = job.generator("attack"), copy.deepcopy(student).eval().requires_grad_(False)
    weights = list(zip(victim.state_dict().values(), student.state_dict().values(), strict=True))
    coming: list[tuple[Callable[[], Tensor], Tensor]] = []

    def attack(number: int, total: int) -> None:
        """Start on a step's batch, against the student as it stands."""
        images, labels, _ = next(batches)
        epsilon = OVERSHOOT * recipe.train_epsilon * min(1.0, (number + 1) / (RAMP * total))
        for copied, original in weights:
            copied.copy_(original)
        coming.append(
            (start(lambda: through_curve(victim, images, epsilon, cross_entropy(labels), STEP_SIZES, noise)), labels)
        )

    def loss(step: Step) -> Tensor:
        if not coming:
            attack(step.number, step.total)
        finished, labels = coming.pop()
        attacked = finished()
        attack(step.number + 1, step.total)
        return F.cross_entropy(student(attacked), labels)

    with job.compute.helper() as start:
        fit(student, loss, student_optimization(student), job, epochs=recipe.budget, per_epoch=recipe.robust_steps)
    return student
