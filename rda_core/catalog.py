"""Everything that has a name: domains, attacks, methods, models, stages, detectors and metrics.

An entry holds what can be known without loading its code, so that the form, the flags and the estimate need no torch.
"""

import os
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, cast

from rda_core.errors import LabError

type Settings = Any  # An `Experiment`, which is built on this module.
USUAL_MODELS = frozendict(grey="convnet", colour="convnet", photo="dinov2-small")  # By the kind of images.
ATTACK_PASS = 0.7  # The cost of an attack's step in training passes: it needs no gradient of the weights.


class Setting(NamedTuple):
    """A plugin's own setting. It has the type of its default."""

    default: bool | int | float | str
    description: str


@dataclass(frozen=True)
class Entry:
    """One named choice.

    Attributes:
        title: Its name on screen.
        description: One line on what it does.
        path: "module:attribute", imported only when the choice is used.
        reads: The settings that matter only while it is in use. The form hides those that no active entry reads.
        settings: For a plugin, the settings that it adds.
        plugin: Whether a user registered it.
        code: For a plugin that was registered as the class or function itself: that.
    """

    title: str
    description: str
    path: str = ""
    reads: tuple[str, ...] = ()
    settings: Mapping[str, Setting] = field(default_factory=dict)
    plugin: bool = False
    code: Any = None


@dataclass(frozen=True)
class ModelEntry(Entry):
    """A network, with its defaults."""

    learning_rate: float = 2e-3  # Under Adam.
    defaults: Mapping[str, Any] = field(default_factory=dict)  # Of automatic settings, where it is the run's model.
    student_defaults: Mapping[str, Any] = field(default_factory=dict)  # The same where it is the student.
    images_seen: int = 0  # How many source images it should train on in all; 0 leaves that to the kind of images.
    attack_images: int = 200  # How many test images meet adversarial attacks, unless the user says.
    on_photographs: str = ""  # The entry that takes its place for photographs.
    frozen: bool = False  # A small head on a frozen encoder. Its price is the encoder's.
    pixel_student: str = ""  # A frozen encoder cannot be made robust, so the robust stage trains this network instead.
    download: tuple[str, int] = ("", 0)  # The timm name of its pretrained weights, and their megabytes.
    price: float = 0.06  # Seconds for a million pixels' forward and backward pass, on two recent cores.
    light: bool = False  # On small images its steps are too short to share among many threads.
    large: bool = False  # Too slow for students' turns and for many probe images.
    least_side: int = 0  # Smaller images are enlarged to this.
    most_side: int = 512  # Larger images are shrunk to this.
    solver: str = ""  # For a model without gradients: the stage function that fits all its blocks at once.


@dataclass(frozen=True)
class MetricEntry(Entry):
    """A figure between 0 and 1. `path` leads to a function of `evaluation.metrics.Predictions`."""

    colour: str = "#8b929e"


@dataclass(frozen=True)
class StageEntry(Entry):
    """A step of the pipeline. `path` leads to a function of `defenses.stage.Context`.

    Attributes:
        switch: The setting that turns it on. Without one it always runs.
        when: Whether it runs, if that takes more than the switch being neither off nor "none".
        needs: The stages whose outputs it takes, from the settings and the names of the earlier stages with a model.
        network: The name of its network, from the settings.
        votes: Whether it has a model for each block, and so can be certified.
        passes: Its cost in forward and backward passes, from the settings and the numbers of source and target images.
        epochs: The epochs of each equal part of its curves, from the settings and the number of target images.
        caption: Its title in a run with these settings.
        origin: Whose idea it is, in a run with these settings.
        report: For a stage that gives no model: the function that writes its output into the run.
    """

    switch: str = ""
    when: Callable[[Settings], bool] | None = None
    needs: Callable[[Settings, list[str]], Sequence[str]] = lambda settings, earlier: earlier[-1:]
    network: Callable[[Settings], str] = lambda settings: str(settings.model)
    votes: bool = False
    passes: Callable[[Settings, int, int], float] = lambda settings, sources, targets: 5 * targets
    epochs: Callable[[Settings, int], Sequence[float]] = lambda settings, targets: ()
    caption: Callable[[Settings], str] | None = None
    origin: Callable[[Settings], str] = lambda settings: "ours"
    colour: str = "#8b929e"
    report: str = ""

    def title_in(self, settings: Settings) -> str:
        return self.caption(settings) if self.caption else self.title

    def applies(self, settings: Settings) -> bool:
        if self.when:
            return self.when(settings)
        return not self.switch or getattr(settings, self.switch) not in (False, "none")


def _domain(title: str, description: str, loader: str) -> Entry:
    return Entry(title, description, f"rda_core.data.builtin.{loader}")


def _metric(name: str, title: str, description: str, colour: str) -> dict[str, Entry]:
    return {name: MetricEntry(title, description, f"rda_core.evaluation.metrics:{name}", colour=colour)}


def _dinov2(size: str, description: str, megabytes: int, price: float) -> ModelEntry:
    return ModelEntry(
        f"DINOv2 {size}",
        description,
        f"rda_core.models.dinov2:{size}",
        learning_rate=6e-3,
        defaults={"student": f"dinov2-{size}", "augment": "none", "adaptation": "mcc"},
        images_seen=26_000,
        attack_images=16,
        student_defaults={"relabel_steps": 300, "robust_steps": 600},
        pixel_student="convnet-32",
        frozen=True,
        download=(f"vit_{size}_patch14_dinov2.lvd142m", megabytes),
        price=price,
        large=True,
        least_side=112,
    )


def _plain_network(settings: Settings) -> str:
    """The run's model, unless that has no gradients and so is a defense in itself."""
    return USUAL_MODELS[settings.kind or "grey"] if model(settings.model).solver else str(settings.model)


def _plain_passes(settings: Settings, sources: int, targets: int) -> float:
    first = settings.source_epochs * ("source_epochs" in entries("adaptation")[settings.adaptation].reads)
    return float(settings.budget * sources * (first + settings.epochs * (1 if settings.adaptation == "none" else 2)))


def _source_epochs(settings: Settings, targets: int, robust: bool = False) -> list[float]:
    method = entries("adaptation").get(settings.adaptation)
    first = [settings.source_epochs] if robust or (method and "source_epochs" in method.reads) else []
    return [settings.budget * epochs for epochs in (*first, settings.epochs)]


def _student_epochs(steps: str) -> Callable[[Settings, int], list[float]]:
    return lambda settings, targets: [
        settings.budget * getattr(settings, steps) * min(1, settings.batch_size / targets)
    ]


def _vote_passes(settings: Settings, sources: int, targets: int) -> float:
    if model(settings.model).solver:
        return sources + targets
    if not settings.robust_in_blocks:
        return _plain_passes(settings, sources, targets) if settings.blocks > 1 else 0
    attack = 1 + ATTACK_PASS * settings.train_attack_steps
    sides = (settings.adaptation != "adda") + (settings.robust_training != "source-at")
    return float(settings.budget * sources * (settings.source_epochs * attack + settings.epochs * (2 + sides * attack)))


def _vote_caption(settings: Settings) -> str:
    vote = f"Vote of {settings.blocks:,} blocks" if settings.blocks > 1 else "One block"
    if not settings.robust_in_blocks:
        return vote
    method = title("robust_training", settings.robust_training)
    return f"{method}, {vote.lower()}" if settings.blocks > 1 else method


def _vote_origin(settings: Settings) -> str:
    if settings.robust_in_blocks:
        return "both papers" if settings.blocks > 1 else "CURDA paper"
    return "ours" if settings.partition == "hash" else "voting paper"


_BLUE, _GREEN, _ORANGE, _RED, _PURPLE, _GREY = "#3f90da", "#009e73", "#e69f00", "#d55e00", "#b069c9", "#8b929e"
_TEAL = "#2fb5c0"
_SOURCE_TRAINING = ("model", "adaptation", "epochs", "optimizer", "learning_rate", "adaptation_rate", "weight_decay",
                    "schedule", "decay_epochs", "augment")  # fmt: skip
_REFINEMENT = ("refine_epochs", "refine_rate", "im_weight")
_SOURCE_AT = ("source_epochs", "train_epsilon", "train_attack_steps", "warmup")
_CURDA = ("contrast_weight", "anchor_weight", "margin", "pseudo_threshold", "switch_generator", "switch_epoch")

_TABLES: dict[str, dict[str, Entry]] = {
    "stage": {
        "undefended": StageEntry(
            "Undefended",
            "One model with no defense: the baseline beside every result.",
            "rda_core.defenses.undefended:train",
            reads=_SOURCE_TRAINING,
            needs=lambda settings, earlier: (),
            network=_plain_network,
            passes=_plain_passes,
            epochs=_source_epochs,
            origin=lambda settings: "baseline",
            colour=_RED,
        ),
        "audit": StageEntry(
            "Audit",
            "Finds suspect groups in the source, recovers their triggers and tests them.",
            "rda_core.defenses.audit:audit",
            reads=("detectors",),
            switch="audit",
            passes=lambda settings, sources, targets: (
                4 * min(sources, 12_000) + sources + targets + (8 * sources if "strip" in settings.baselines else 0)
            ),
            report="rda_core.evaluation.audit_record:write",
        ),
        "cleanse": StageEntry(
            "Cleansed",
            "One model, trained without the images that carry a confirmed trigger.",
            "rda_core.defenses.cleanse:train",
            reads=_SOURCE_TRAINING,
            switch="cleanse",
            needs=lambda settings, earlier: ("audit",),
            network=_plain_network,
            passes=_plain_passes,
            epochs=_source_epochs,
            colour=_TEAL,
        ),
        "vote": StageEntry(
            "Vote",
            "Blocks of the data train apart, and the majority decides.",
            "rda_core.defenses.vote:train",
            reads=(*_SOURCE_TRAINING, "blocks", "partition", "robust_training"),
            needs=lambda settings, earlier: ("undefended",) if settings.blocks == 1 else (),  # One block may be it.
            votes=True,
            passes=_vote_passes,
            epochs=lambda settings, targets: _source_epochs(settings, targets, settings.robust_in_blocks),
            caption=_vote_caption,
            origin=_vote_origin,
            colour=_ORANGE,
        ),
        "refine": StageEntry(
            "Refined",
            "Each block is refined on its own target images.",
            "rda_core.defenses.refinement:train",
            switch="refinement",
            votes=True,
            passes=lambda settings, sources, targets: 1.4 * settings.budget * settings.refine_epochs * targets,
            epochs=lambda settings, targets: [settings.budget * settings.refine_epochs],
            caption=lambda settings: f"Refined ({title('refinement', settings.refinement)})",
            origin=lambda settings: "voting paper",
            colour=_PURPLE,
        ),
        "relabel": StageEntry(
            "Relabelled",
            "The earlier models label the target, and a fresh student learns from that alone.",
            "rda_core.defenses.relabel:train",
            reads=("student", "student_augment", "relabel_steps"),
            switch="relabel",
            needs=lambda settings, earlier: (*earlier, "audit"),
            network=lambda settings: str(settings.student),
            passes=lambda settings, sources, targets: (
                settings.budget * settings.relabel_steps * settings.batch_size + 4 * min(targets, 16_000)
            ),
            epochs=_student_epochs("relabel_steps"),
            colour=_BLUE,
        ),
        "robust": StageEntry(
            "Robust training",
            "Adversarial training on the target.",
            "rda_core.defenses.target_pgd:train",
            reads=("student", "student_augment", "robust_steps", "train_epsilon"),
            switch="robust_training",
            when=lambda settings: settings.robust_training == "target-pgd",
            needs=lambda settings, earlier: (*earlier, "audit"),
            network=lambda settings: model(settings.student).pixel_student or str(settings.student),
            passes=lambda settings, sources, targets: (
                settings.budget * settings.robust_steps * settings.batch_size * (1 + 2 * ATTACK_PASS)
            ),
            epochs=_student_epochs("robust_steps"),
            colour=_GREEN,
        ),
    },
    "detector": {
        "spectral": Entry(
            "Spectral signatures",
            "Tran et al. 2018: images that lie far along the main direction of their class's features.",
            "rda_core.detection.spectral:spectral",
        ),
        "clustering": Entry(
            "Activation clustering",
            "Chen et al. 2018: the smaller of two clusters in each class's features.",
            "rda_core.detection.clustering:clustering",
        ),
        "strip": Entry(
            "STRIP",
            "Gao et al. 2019: images of which the model stays sure when others are laid over them.",
            "rda_core.detection.strip:strip",
        ),
    },
    "metric": {
        **_metric(
            "clean_accuracy",
            "Clean accuracy",
            "Untouched test images that get the right label. Higher is better.",
            _BLUE,
        ),
        **_metric(
            "poison_accuracy",
            "Poison accuracy",
            "Test images with the trigger that still get the right label. Higher is better.",
            _GREEN,
        ),
        **_metric(
            "attack_success",
            "Attack success",
            "Test images of other classes that the trigger turns into the attacker's class. Lower is better.",
            _RED,
        ),
        **_metric(
            "attack_success_untriggered",
            "Success without trigger",
            "The same images without the trigger: the floor that plain mistakes produce.",
            _GREY,
        ),
        **_metric(
            "attack_success_all",
            "Success, all classes",
            "The voting paper's attack success, which also counts the attacker's own class.",
            _RED,
        ),
        **_metric(
            "pgd_accuracy",
            "PGD-40 accuracy",
            "Test images that stay right under the CURDA paper's 40-step attack. Higher is better.",
            _ORANGE,
        ),
        **_metric(
            "robust_accuracy",
            "Robust accuracy",
            "Test images that stay right under every adversarial attack tried. Higher is better.",
            _PURPLE,
        ),
    },
    "domain": {
        "mnist-5k": _domain("MNIST, 5,000 images", "Handwritten digits; works offline.", "offline:mnist_5k"),
        "uci-digits": _domain("UCI digits", "1,797 blurry 8×8 digits; works offline.", "offline:uci_digits"),
        "mnist": _domain("MNIST", "70,000 handwritten digits.", "downloadable:mnist"),
        "usps": _domain("USPS", "9,298 digits scanned from envelopes.", "downloadable:usps"),
        "mnist-m": _domain("MNIST-M", "MNIST's digits over crops of 200 photographs.", "coloured:mnist_m"),
        "mnist-5k-colour": _domain(
            "MNIST in colour, 5,000 images", "Digits over two photographs; works offline.", "coloured:mnist_5k_colour"
        ),
        "cifar10": _domain("CIFAR-10", "Tiny photographs of animals and vehicles.", "downloadable:cifar10"),
        "stl10": _domain("STL-10", "Photographs; nine classes are shared with CIFAR-10.", "downloadable:stl10"),
        "office31/amazon": _domain("Office-31 Amazon", "Shop pictures of 31 office things.", "supplied:amazon"),
        "office31/webcam": _domain("Office-31 Webcam", "The same things through a webcam.", "supplied:webcam"),
        "office31/dslr": _domain("Office-31 DSLR", "The same things through a good camera.", "supplied:dslr"),
        "visda/synthetic": _domain("VisDA synthetic", "Rendered 3-D models of 12 classes.", "supplied:synthetic"),
        "visda/real": _domain("VisDA real", "The same classes, cut from photographs.", "supplied:real"),
        "toy-source": _domain("Toy source", "Two clouds of points in a plane; works offline.", "toy:source"),
        "toy-target": _domain("Toy target", "The same clouds, shifted; works offline.", "toy:target"),
    },
    "attack": {
        "none": Entry("None", "The source is used as it is."),
        "badnet": Entry(
            "BadNet",
            "A small patch, with the label changed to the attacker's.",
            "rda_core.attacks.poison.badnet:BadNet",
        ),
        "clbd": Entry(
            "Clean-label backdoor",
            "The patch on one class's images, made hard to recognize; no label changes.",
            "rda_core.attacks.poison.clbd:CLBD",
            reads=("source_epochs",),
        ),
        "blended": Entry("Blended", "A faint pattern over the whole image.", "rda_core.attacks.poison.blended:Blended"),
        "sig": Entry("SIG", "Faint vertical stripes.", "rda_core.attacks.poison.sig:SIG"),
        "wanet": Entry("WaNet", "A smooth warp; nothing is added to the image.", "rda_core.attacks.poison.wanet:WaNet"),
        "label-noise": Entry(
            "Label noise", "Wrong labels, no trigger.", "rda_core.attacks.poison.label_noise:LabelNoise"
        ),
        "feature-noise": Entry(
            "Feature noise",
            "Noisy or blurred images, no trigger.",
            "rda_core.attacks.poison.feature_noise:FeatureNoise",
        ),
    },
    "adaptation": {
        "none": Entry(
            "Source only", "No adaptation: learn from the source alone.", "rda_core.adaptation.base:Adaptation"
        ),
        "dann": Entry(
            "DANN",
            "Features learn to fool a domain discriminator.",
            "rda_core.adaptation.dann:DANN",
            reads=("reversal",),
        ),
        "cdan": Entry(
            "CDAN",
            "DANN whose discriminator also sees the predicted class.",
            "rda_core.adaptation.cdan:CDAN",
            reads=("reversal",),
        ),
        "mmd": Entry(
            "MMD", "Draws the two domains' features together, with no adversary.", "rda_core.adaptation.mmd:MMD"
        ),
        "mcc": Entry(
            "MCC", "Makes the model hesitate less between classes on the target.", "rda_core.adaptation.mcc:MCC"
        ),
        "adda": Entry(
            "ADDA",
            "A copy of the source encoder is fitted to the target.",
            "rda_core.adaptation.adda:ADDA",
            reads=("source_epochs",),
        ),
        "srdc": Entry(
            "SRDC",
            "Clusters the target, held in place by the source's classes.",
            "rda_core.adaptation.srdc:SRDC",
            reads=("source_epochs",),
        ),
    },
    "model": {
        "lenet5": ModelEntry(
            "LeNet-5", "The classic network: 6 and 16 filters.", "rda_core.models.lenet:lenet5", price=0.025, light=True
        ),
        "lenet": ModelEntry("LeNet 20/50", "The voting paper's network, with dropout.", "rda_core.models.lenet:lenet"),
        "mlp": ModelEntry("MLP", "Two small dense layers, for the toy pair.", "rda_core.models.mlp:mlp", light=True),
        "convnet": ModelEntry(
            "ConvNet",
            "Ours: four convolutions with BatchNorm.",
            "rda_core.models.convnet:convnet",
            learning_rate=8e-3,
            light=True,
        ),
        "convnet-wide": ModelEntry(
            "Wide ConvNet",
            "Ours: more filters, and pooling.",
            "rda_core.models.convnet:wide_convnet",
            learning_rate=8e-3,
            price=0.12,
        ),
        "convnet-32": ModelEntry(
            "ConvNet at 32 pixels",
            "Shrinks larger images first, so that robust training on photographs is quick.",
            "rda_core.models.convnet:shrinking_convnet",
            learning_rate=8e-3,
            most_side=32,
        ),
        "edges": ModelEntry(
            "Edges",
            "Ours: a small head on fixed histograms of edges. All blocks train at once, in under a second.",
            "rda_core.models.edges:edges",
            learning_rate=1e-2,
            defaults={"student": "edges", "augment": "none"},
            images_seen=30_000,
            student_defaults={"relabel_steps": 200, "robust_steps": 200},
            pixel_student="convnet",
            frozen=True,
            price=0.08,
            most_side=48,
            light=True,
        ),
        "dinov2-small": _dinov2(
            "small", "Ours for photographs: a head on a frozen DINOv2; downloads 88 MB once.", 88, 2.0
        ),
        "dinov2-base": _dinov2("base", "The larger encoder, four times as slow; downloads 346 MB once.", 346, 7.0),
        "ridge": ModelEntry(
            "Cheap learner",
            "Ours: ridge regression on fixed features, for the certificate's thousands of blocks.",
            "rda_core.models.ridge:RidgeVote",
            learning_rate=8e-3,
            solver="rda_core.defenses.ridge_blocks:train",
            on_photographs="ridge-dinov2",
            light=True,
        ),
        "ridge-dinov2": replace(
            _dinov2(
                "small", "What the cheap learner is on photographs: ridge regression on DINOv2's features.", 88, 2.0
            ),
            title="Cheap learner on DINOv2",
            path="rda_core.models.ridge:on_photographs",
            solver="rda_core.defenses.ridge_blocks:train",
        ),
        "lenet-plain": ModelEntry(
            "LeNet 20/50, plain", "The CURDA paper's network.", "rda_core.models.lenet:lenet_plain"
        ),
        "resnet18": ModelEntry(
            "ResNet-18",
            "Pretrained on ImageNet; downloaded once.",
            "rda_core.models.resnet:resnet18",
            download=("resnet18.tv_in1k", 47),
            learning_rate=1e-3,
            price=0.55,
            large=True,
        ),
        "resnet18-96": ModelEntry(
            "ResNet-18 at 96 pixels",
            "Enlarges smaller images first: slower steps, but far fewer are needed.",
            "rda_core.models.resnet:enlarging_resnet18",
            download=("resnet18.tv_in1k", 47),
            learning_rate=1e-3,
            price=0.55,
            large=True,
            least_side=96,
        ),
        "resnet50": ModelEntry(
            "ResNet-50",
            "Pretrained on ImageNet; slow without a GPU.",
            "rda_core.models.resnet:resnet50",
            learning_rate=1e-3,
            defaults={"student": "resnet50"},
            download=("resnet50.tv_in1k", 102),
            price=1.2,
            large=True,
        ),
    },
    "refinement": {
        "none": Entry("None", "The blocks vote as they were trained."),
        "im": Entry(
            "IM", "Voting paper: each block becomes confident and diverse on its target images.", reads=_REFINEMENT
        ),
        "im+pl": Entry(
            "IM + PL",
            "Voting paper: IM, plus pseudo-labels from the nearest class centre.",
            reads=(*_REFINEMENT, "pl_weight"),
        ),
    },
    "robust_training": {
        "none": Entry("None", "No defense against adversarial images."),
        "source-at": Entry(
            "Source AT", "CURDA paper's baseline: adversarial training on the source.", reads=_SOURCE_AT
        ),
        "source-target-at": Entry(
            "Source and target AT",
            "CURDA paper's baseline: adds TRADES on the target.",
            reads=(*_SOURCE_AT, "trades_weight"),
        ),
        "curda": Entry(
            "CURDA",
            "CURDA paper: contrastive robust training, with source features as anchors.",
            reads=(*_SOURCE_AT, "trades_weight", *_CURDA),
        ),
        "target-pgd": Entry("Target PGD", "Ours: adversarial training on the target, labelled by the stage before."),
    },
    "evasion": {
        "fgsm": Entry("FGSM", "One signed gradient step."),
        "pgd": Entry("PGD L∞", "Many small steps; no pixel moves by more than ε."),
        "pgd-l2": Entry("PGD L2", "Many small steps; the whole change is at most ε long."),
    },
}


_PLUGIN_KINDS = frozendict(
    attack=Entry, adaptation=Entry, model=ModelEntry, stage=StageEntry, detector=Entry, metric=MetricEntry
)


def register(kind: str, name: str, description: str, path: str | Callable[..., Any], **details: Any) -> None:
    """Add a user's own entry. Registering a plugin's name again replaces it.

    Args:
        kind: "attack", "adaptation", "model", "stage", "detector" or "metric".
        name: What settings and flags call it. A stage runs last, and gets a switch of this name.
        description: One line for the form and the help.
        path: Its class or function, or "module:attribute" to import that only when it is used.
        details: Any other field of the kind's entry, such as `title` or `settings`.
    """
    if kind not in _PLUGIN_KINDS:
        raise LabError(f"a plugin's kind is one of {', '.join(_PLUGIN_KINDS)}, not {kind!r}")
    if name in _TABLES[kind] and not _TABLES[kind][name].plugin:
        raise LabError(f"the {kind} name {name!r} belongs to a built-in one")
    own = {key: Setting(*value) for key, value in details.pop("settings", {}).items()}
    usual: dict[str, Any] = {"title": name, "reads": tuple(own)}
    if kind == "stage":
        usual["switch"] = name.replace("-", "_")
        own = {usual["switch"]: Setting(False, description), **own}
    if kind == "adaptation":  # Only its code can tell whether it trains on the source first.
        usual["reads"] += ("source_epochs",)
    if own and kind == "metric":
        raise LabError("a metric has no settings; register one metric for each value")
    if taken := own.keys() & import_module("rda_core.config").Experiment.model_fields.keys():
        raise LabError(f"{name}: the setting name {min(taken)!r} belongs to a built-in one")
    if not isinstance(path, str):
        usual["code"], path = path, f"{path.__module__}:{path.__qualname__}"
    made = _PLUGIN_KINDS[kind](description=description, path=path, settings=own, plugin=True, **usual | details)
    _TABLES[kind][name] = made


def plugin_modules() -> list[str]:
    """The modules that `RDA_PLUGINS` names."""
    return os.environ.get("RDA_PLUGINS", "").replace(",", " ").split()


@cache
def _import_plugins() -> None:
    for module in plugin_modules():
        try:
            import_module(module)
        except ImportError as error:
            raise LabError(f"RDA_PLUGINS: cannot import {module!r} ({error})") from error


def entries(kind: str) -> dict[str, Entry]:
    """The choices of one kind, plugins included. The kind "student" is the models that have gradients."""
    _import_plugins()
    if kind == "student":
        return {name: entry for name, entry in _TABLES["model"].items() if not model(name).solver}
    return _TABLES[kind]


def every_entry() -> list[Entry]:
    return [entry for kind in _TABLES for entry in entries(kind).values()]


def stages() -> dict[str, StageEntry]:
    """The stages in the order in which they run."""
    return cast("dict[str, StageEntry]", entries("stage"))


def stage(name: str) -> StageEntry:
    """A stage's entry, or a bare one for the stage of a plugin that is not loaded."""
    return stages().get(name) or StageEntry(name, "", plugin=True)


def model(name: str | None) -> ModelEntry:
    """A network's entry, or a bare one for the network of a plugin that is not loaded."""
    return cast("ModelEntry", entries("model").get(str(name)) or ModelEntry(str(name), ""))


def metric(name: str) -> MetricEntry:
    """A metric's entry, or a bare one for the metric of a plugin that is not loaded."""
    return cast("MetricEntry", entries("metric").get(name) or MetricEntry(name, ""))


def title(kind: str, name: str | None) -> str:
    """The name to show. A path, or the method of a plugin that is not loaded, stands for itself."""
    entry = entries(kind).get(name or "")
    return entry.title if entry else name or "auto"


def load(kind: str, name: str) -> Any:
    """Import the code of one choice."""
    if name not in entries(kind):
        raise LabError(f"the {kind} {name!r} comes from a plugin: name its module in RDA_PLUGINS")
    entry = entries(kind)[name]
    return entry.code or pkgutil.resolve_name(entry.path)


def own_settings(entry: Entry, settings: Settings) -> dict[str, Any]:
    """The values of the settings that a plugin's entry adds."""
    return {name: getattr(settings, name) for name in entry.settings}
