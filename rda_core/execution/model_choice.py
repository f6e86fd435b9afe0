"""Choosing the model for colour images that are not photographs, by the label-free score."""

from dataclasses import replace

from torch.nn import functional as F
lazy from sklearn.metrics import cohen_kappa_score

from rda_core import catalog
from rda_core.analysis.trust import MODERATE
from rda_core.config import Experiment
from rda_core.data.domain import Say
from rda_core.defenses import undefended
from rda_core.defenses.labelling import label_free_score
from rda_core.defenses.neighbours import Graph, directions
from rda_core.defenses.stage import TrainingData
from rda_core.defenses.teachers import class_probabilities, pool_of, trusted_features
from rda_core.errors import LabError
from rda_core.evaluation.probe import Probe
from rda_core.execution.preparation import Prepared, prepare
from rda_core.execution.stage_training import CachingContext
from rda_core.models.pretrained import weights_file
from rda_core.training.loop import Job

RIVAL = catalog.USUAL_MODELS["photo"]
SOURCE_IMAGES, TARGET_IMAGES = 1000, 600  # Of the rival's trial, each of which must be encoded.


def is_open(experiment: Experiment, kind: str) -> bool:
    """Whether the model is ours to choose. With hashed blocks no source image may sway that, and CURDA needs pixels."""
    return (
        experiment.model is None
        and kind == "colour"
        and experiment.partition == "even"
        and not experiment.robust_in_blocks
    )


def choose(prepared: Prepared, rival_settings: Experiment, say: Say) -> Prepared:
    """The run's data with the favoured model's settings, and a note on why. Its undefended model stays in the cache."""
    say("Choosing the model")
    usual, pair = prepared.context, prepared.pair
    probe = Probe(None, prepared.test, usual.settings, usual.data.classes, usual.compute)
    model, why = _favoured(replace(usual, stage="undefended", probe=probe), rival_settings, say)
    pair = replace(pair, notes=(*pair.notes, why)) if why else pair
    return prepare(rival_settings, usual.compute, pair, usual.cache) if model == RIVAL else replace(prepared, pair=pair)


def _favoured(usual: CachingContext, rival_settings: Experiment, say: Say) -> tuple[str, str]:
    """The better of the usual network and a frozen DINOv2, and a sentence on why, if there was a trial.

    A head agrees with the graph of its own features even if those follow backgrounds and not classes. So the rival's
    score is at most its reverse validation: how often a source image's nearest target image got the source's label.

    Args:
        usual: The context of the undefended stage, with the usual network.
        rival_settings: The settings as they would be with the rival.
    """
    name, data, job = str(usual.settings.model), usual.data, Job(usual.compute, 0)
    pool = pool_of(data.target, 0).take(slice(TARGET_IMAGES))
    answers = class_probabilities(undefended.train(usual).model(), pool, job).argmax(1)
    scores = {name: label_free_score(answers, Graph.of(directions(trusted_features(usual, pool))))}
    if scores[name] >= MODERATE:
        return name, ""
    try:
        weights_file(*catalog.model(RIVAL).download, say)
    except LabError as error:
        return (
            name,
            f"Model: {catalog.title('model', RIVAL)} might suit these images better, but could not be tried ({error})",
        )

    say(f"Trying {catalog.title('model', RIVAL)} on a sample")
    sample = data.source.take(slice(SOURCE_IMAGES))  # The source is in the order of its hashes.
    assert sample.labels is not None
    few = TrainingData.of(sample.images[sample.rows], sample.labels, pool.images[pool.rows], data.classes, data.kind)
    assert rival_settings.epochs
    rival = replace(
        usual,
        settings=rival_settings.changed(epochs=rival_settings.epochs * len(data.source) / len(sample)),
        data=few,
        probe=None,
    )
    answers = class_probabilities(undefended.train(rival).model(), few.target, job).argmax(1)
    source, target = (trusted_features(rival, images) for images in (few.source, few.target))
    nearest = (F.normalize(source) @ F.normalize(target).T).argmax(1)
    reverse = float(cohen_kappa_score(sample.labels, answers[nearest].cpu()))
    scores[RIVAL] = min(reverse, label_free_score(answers, Graph.of(directions(target))))
    best = max(scores, key=lambda model: scores[model])
    listed = ", ".join(f"{catalog.title('model', model)} {score:.2f}" for model, score in scores.items())
    return best, f"Model: {catalog.title('model', best)}, which has the better label-free score ({listed})"
