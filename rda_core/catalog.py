"""Every named method and domain: a title, one line of description and where its code lives."""

import os
import pkgutil
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from rda_core.errors import LabError


@dataclass(frozen=True)
class Entry:
    """One choice of a setting. `path` is "module:attribute", imported only when the choice is used."""

    title: str
    description: str
    path: str = ""


@dataclass(frozen=True)
class Model(Entry):
    price: float = 0.06  # Seconds for a million pixels' forward and backward pass, on two recent cores.
    light: bool = False  # On small images its steps are too short to share among many threads.
    large: bool = False  # Too slow for students' turns and for many probe images.
    least_side: int = 0  # Smaller images are enlarged to this.


def _domain(title: str, description: str, loader: str) -> Entry:
    return Entry(title, description, f"rda_core.data.builtin.{loader}")


_TABLES: dict[str, dict[str, Entry]] = {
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
        "dann": Entry("DANN", "Features learn to fool a domain discriminator.", "rda_core.adaptation.dann:DANN"),
        "cdan": Entry(
            "CDAN", "DANN whose discriminator also sees the predicted class.", "rda_core.adaptation.cdan:CDAN"
        ),
        "adda": Entry("ADDA", "A copy of the source encoder is fitted to the target.", "rda_core.adaptation.adda:ADDA"),
        "srdc": Entry(
            "SRDC", "Clusters the target, held in place by the source's classes.", "rda_core.adaptation.srdc:SRDC"
        ),
    },
    "model": {
        "lenet5": Model(
            "LeNet-5", "The classic network: 6 and 16 filters.", "rda_core.models.lenet:lenet5", price=0.025, light=True
        ),
        "lenet": Model("LeNet 20/50", "The voting paper's network, with dropout.", "rda_core.models.lenet:lenet"),
        "mlp": Model("MLP", "Two small dense layers, for the toy pair.", "rda_core.models.mlp:mlp", light=True),
        "convnet": Model(
            "ConvNet", "Ours: four convolutions with BatchNorm.", "rda_core.models.convnet:convnet", light=True
        ),
        "convnet-wide": Model(
            "Wide ConvNet", "Ours: more filters, and pooling.", "rda_core.models.convnet:wide_convnet", price=0.12
        ),
        "ridge": Model(
            "Cheap learner",
            "Ours: ridge regression on fixed features, for the certificate's thousands of blocks.",
            "rda_core.models.ridge:RidgeVote",
            light=True,
        ),
        "lenet-plain": Model("LeNet 20/50, plain", "The CURDA paper's network.", "rda_core.models.lenet:lenet_plain"),
        "resnet18": Model(
            "ResNet-18",
            "Pretrained on ImageNet; downloaded once.",
            "rda_core.models.resnet:resnet18",
            price=0.55,
            large=True,
        ),
        "resnet18-96": Model(
            "ResNet-18 at 96 pixels",
            "Enlarges smaller images first: slower steps, but far fewer are needed.",
            "rda_core.models.resnet:enlarging_resnet18",
            price=0.55,
            large=True,
            least_side=96,
        ),
        "resnet50": Model(
            "ResNet-50",
            "Pretrained on ImageNet; slow without a GPU.",
            "rda_core.models.resnet:resnet50",
            price=1.2,
            large=True,
        ),
    },
    "refinement": {
        "none": Entry("None", "The blocks vote as they were trained."),
        "im": Entry("IM", "Voting paper: each block becomes confident and diverse on its target images."),
        "im+pl": Entry("IM + PL", "Voting paper: IM, plus pseudo-labels from the nearest class centre."),
    },
    "robust_training": {
        "none": Entry("None", "No defense against adversarial images."),
        "source-at": Entry("Source AT", "CURDA paper's baseline: adversarial training on the source."),
        "source-target-at": Entry("Source and target AT", "CURDA paper's baseline: adds TRADES on the target."),
        "curda": Entry("CURDA", "CURDA paper: contrastive robust training, with source features as anchors."),
        "target-pgd": Entry("Target PGD", "Ours: adversarial training on the target, labelled by the stage before."),
    },
    "evasion": {
        "fgsm": Entry("FGSM", "One signed gradient step."),
        "pgd": Entry("PGD L∞", "Many small steps; no pixel moves by more than ε."),
        "pgd-l2": Entry("PGD L2", "Many small steps; the whole change is at most ε long."),
    },
}


def register(kind: str, name: str, description: str, path: str) -> None:
    """Add a user's own attack, adaptation or model. Called by the modules that `RDA_PLUGINS` names."""
    if kind not in ("attack", "adaptation", "model"):
        raise LabError(f"a plugin registers an attack, an adaptation or a model, not {kind!r}")
    if name in _TABLES[kind]:
        raise LabError(f"there is already a {kind} named {name!r}")
    _TABLES[kind][name] = Entry(name, description, path)


@cache
def _import_plugins() -> None:
    for module in os.environ.get("RDA_PLUGINS", "").replace(",", " ").split():
        try:
            import_module(module)
        except ImportError as error:
            raise LabError(f"RDA_PLUGINS: cannot import {module!r} ({error})") from error


def entries(kind: str) -> dict[str, Entry]:
    """The choices of one kind, plugins included."""
    _import_plugins()
    if kind == "student":
        return {name: entry for name, entry in _TABLES["model"].items() if name != "ridge"}
    return _TABLES[kind]


def model(name: str | None) -> Model:
    """A network's entry. A plugin's is taken to cost what a LeNet does."""
    entry = entries("model").get(str(name))
    return entry if isinstance(entry, Model) else Model(str(name), "")


def title(kind: str, name: str) -> str:
    """The name to show. A path, or the method of a plugin that is not loaded, stands for itself."""
    entry = entries(kind).get(name)
    return entry.title if entry else name


def load(kind: str, name: str) -> Any:
    """Import the code of one choice."""
    if name not in entries(kind):
        raise LabError(f"the {kind} {name!r} comes from a plugin: name its module in RDA_PLUGINS")
    return pkgutil.resolve_name(entries(kind)[name].path)
