"""Our robust stage: adversarial training (Madry et al. 2018) on the target, labelled by the stage before."""

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from rda_core.attacks.evasion.gradient import cross_entropy
from rda_core.attacks.evasion.tone_steps import curve_of, through_curve
from rda_core.defenses.relabel import StudentRecipe, class_probabilities, most_confident, student_optimization
from rda_core.defenses.stage import Context, Trained
from rda_core.models.network import Classifier, Network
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
    settings, teacher = context.settings, context.previous
    recipe, student = RobustRecipe.of(settings), context.spec(settings.student)

    def work(_: int, job: Job) -> Network:
        start = teacher.member(0) if settings.relabel else student.fresh(job.seed)
        return train_robustly(start, teacher.model(), context.data.target, recipe, job)

    return context.train(recipe, work, student, after=[teacher])


def train_robustly(student: Network, teacher: Classifier, target: Samples, recipe: RobustRecipe, job: Job) -> Network:
    """`student` is the relabelled model or a fresh one: never a model that has seen the source."""
    probabilities = class_probabilities(teacher, target, job)
    labelled = Samples(target.images, target.rows, probabilities.argmax(1).cpu().numpy())
    chosen = labelled.take(most_confident(probabilities, KEPT).cpu().numpy())
    if (curve := curve_of(student)) and recipe.train_epsilon >= THRESHOLD_FROM:
        background = float(np.median(target.images[target.rows[:1000]])) / 255
        curve.centre.fill_(0.5 + 0.15 * (background - 0.5))  # Strokes are blurred, and backgrounds flat.
        curve.steepness.fill_(STEEPNESS)
    gentle = "gentle" if recipe.student_augment in ("affine", "tones") else recipe.student_augment
    batches, noise = job.batches("target", chosen, recipe.batch_size, gentle), job.generator("attack")

    def loss(step: Step) -> Tensor:
        images, labels, _ = next(batches)
        epsilon = OVERSHOOT * recipe.train_epsilon * min(1.0, (step.number + 1) / (RAMP * step.total))
        attacked = through_curve(student, images, epsilon, cross_entropy(labels), STEP_SIZES, noise)
        return F.cross_entropy(student(attacked), labels)

    fit(student, loss, student_optimization(student), job, epochs=recipe.budget, per_epoch=recipe.robust_steps)
    return student
