"""The settings of one experiment: the one validator for forms, flags, files and URLs."""

import difflib
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo
lazy from PIL import Image

from rda_core import catalog
from rda_core.errors import LabError
lazy from rda_core.data import from_python, trigger_image
lazy from rda_core.data.readers import text

PRESETS = Path(__file__).parent / "presets"
MAX_BLOCKS = 10_000
VARIANT = "variant"  # Among the things that a sweep varies: named bundles of settings.
IN_BLOCK_ROBUST_TRAINING = ("source-at", "source-target-at", "curda")
_WINDOWS_PATH = re.compile(  # A path between double quotes whose first backslash is single.
    r"""^[^#\n]*\b(?:source|target|trigger.image)\s*=\s*\[?\s*("[^"\\\n]*\\(?![\\"]|u[\dA-Fa-f]{4})[^"\n]*")""", re.M
)
CATALOG_SETTINGS = ("attack", "adaptation", "model", "student", "refinement", "robust_training", "evasion")


def _setting(
    default: Any, group: str, description: str, when: Callable[[Experiment], bool] | None = None, **limits: Any
) -> Any:
    """A field of `Experiment`. `when` tells whether it makes a difference, given the other settings."""
    extra: dict[str, Any] = {"group": group, "when": when}
    return Field(default, description=description, json_schema_extra=extra, **limits)


def _plugin_fields() -> dict[str, FieldInfo]:
    fields = {}
    for entry in catalog.every_entry():
        for name, (default, description) in entry.settings.items():
            group = "Defense" if name == getattr(entry, "switch", None) else "Plugins"
            fields[name] = FieldInfo.from_annotated_attribute(type(default), _setting(default, group, description))
    return fields


class Experiment(BaseModel):
    """A setting left at None is chosen from the data (see `planning.defaults`); "auto" is its spelling in text."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True)
    _stages: Sequence[str] = ()

    source: str = _setting("mnist-5k", "Data", "The labelled domain: a built-in name or a path.", min_length=1)
    target: str = _setting("uci-digits", "Data", "The unlabelled domain: a built-in name or a path.", min_length=1)
    target_split: Literal["standard", "half", "validation"] = _setting(
        "standard", "Data", "The target's own test split, a 50/50 split, or a part of its training split for tuning."
    )
    kind: Literal["grey", "colour", "photo"] | None = _setting(
        None, "Data", "Grey symbols, coloured symbols or photographs. It picks the default model, augmentation and ε."
    )
    image_size: int | None = _setting(None, "Data", "The side that images are resized to.", ge=2, le=512)
    class_sets: Literal["equal", "shared", "source", "unlabelled"] = _setting(
        "equal",
        "Data",
        "Require equal class sets, keep the shared classes, keep all of the source's, or ignore the target's labels.",
    )
    rename_classes: str = _setting(
        "", "Data", 'Names that mean the same class, as in "automobile=car, puppy=dog".', max_length=100_000
    )

    attack: str = _setting("badnet", "Attack", "How the source is corrupted.")
    poison_ratio: float = _setting(0.03, "Attack", "The share of source images that are corrupted.", ge=0, le=1)
    attack_map: Literal["all-to-one", "all-to-all"] = _setting(
        "all-to-one", "Attack", "The trigger turns every class into the attacker's, or each into the next."
    )
    attack_label: int | str | None = _setting(
        None,
        "Attack",
        "The attacker's class: a name or an index.",
        lambda settings: settings.attack_map == "all-to-one",
    )
    victim_classes: str = _setting(
        "", "Attack", 'Only these classes are poisoned and scored, as in "3, 5"; all if empty.', max_length=100_000
    )
    cover_ratio: float = _setting(
        0.0, "Attack", "The share of source images that get the trigger and keep their label.", ge=0, le=1
    )
    train_opacity: float = _setting(
        1.0, "Attack", "The trigger's strength in the poison, against its full strength at test time.", gt=0, le=1
    )
    trigger_image: str = _setting(
        "", "Attack", "A PNG of your own as the patch or the blend, with its transparency.", max_length=2_000_000
    )
    trigger_size: int | None = _setting(None, "Attack", "The side of the patch, in pixels.", ge=1, le=512)
    trigger_place: (
        Literal["top-right", "top-left", "bottom-right", "bottom-left", "corners", "centre", "random"] | None
    ) = _setting(
        None,
        "Attack",
        "Where the patch goes; corners is all four. With random, any trigger gets a new place in each image.",
    )
    trigger_pattern: Literal["solid", "diamond", "checker"] | None = _setting(
        None, "Attack", "What the patch looks like.", lambda settings: not settings.trigger_image
    )
    attack_strength: float = _setting(
        1.0, "Attack", "A factor on the strength of the blend, the stripes, the warp or the noise.", gt=0, le=20
    )
    clean_label: bool = _setting(
        False, "Attack", "Change no label: put the trigger on a share of the attacker's own class."
    )
    warp_points: int = _setting(12, "Attack", "Control points across WaNet's warp; its paper has 4.", ge=2, le=64)
    noise_mode: bool = _setting(
        False, "Attack", "WaNet also gives as many images again a jittered warp, and leaves their labels."
    )
    label_noise: Literal["symmetric", "pair"] = _setting(
        "symmetric", "Attack", "A corrupted label becomes any other class, or always the next one."
    )
    noise_matrix: str = _setting(
        "",
        "Attack",
        'Replaces label_noise: row i gives the chances of what a corrupted label i becomes, as in "0 1; 0.5 0.5".',
        max_length=1_000_000,
    )
    feature_noise: Literal["gaussian", "salt-pepper", "blur"] = _setting(
        "gaussian", "Attack", "What happens to the pixels of a corrupted image."
    )
    target_poison_ratio: float = _setting(
        0.0, "Attack", "The share of unlabelled target images that carry the trigger.", ge=0, le=1
    )

    blocks: int = _setting(5, "Defense", "The number of blocks that train apart and vote.", ge=1, le=MAX_BLOCKS)
    partition: Literal["even", "hash"] = _setting(
        "even", "Defense", "Random equal blocks, or blocks by a hash of the pixels, which gives a certificate."
    )
    refinement: str = _setting("none", "Defense", "How each block is refined on its target images.")
    relabel: bool = _setting(False, "Defense", "Label the target and train a fresh model on it alone.")
    robust_training: str = _setting("none", "Defense", "The defense against adversarial images.")
    audit: bool = _setting(
        False,
        "Defense",
        "Look for backdoors and wrong labels, and prove each backdoor by recovering and testing its trigger.",
        lambda settings: not settings.cleanse,
    )
    cleanse: bool = _setting(False, "Defense", "Audit, and train a model without the poison that was confirmed.")
    detectors: str = _setting(
        "",
        "Defense",
        'Published detectors to run beside the audit, as in "spectral, strip", or "all".',
        max_length=1000,
    )

    adaptation: str | None = _setting(None, "Training", "The domain adaptation method: DANN, or MCC on DINOv2.")
    model: str | None = _setting(None, "Training", "The network.")
    budget: float = _setting(1.0, "Training", "A factor on the length of all training.", gt=0, le=100)
    epochs: float | None = _setting(None, "Training", "Passes over a block's source images.", gt=0, le=10_000)
    source_epochs: float | None = _setting(
        None, "Training", "Passes before adaptation, for ADDA, SRDC and the CURDA paper's methods.", gt=0, le=10_000
    )
    batch_size: int = _setting(64, "Training", "Images from each domain in one step.", ge=2, le=4096)
    optimizer: Literal["adam", "sgd", "nesterov"] = _setting("adam", "Training", "AdamW, or SGD with momentum 0.9.")
    learning_rate: float | None = _setting(None, "Training", "The highest learning rate.", gt=0, le=10)
    adaptation_rate: float | None = _setting(None, "Training", "The learning rate during adaptation.", gt=0, le=10)
    weight_decay: float = _setting(5e-4, "Training", "How fast the weights shrink.", ge=0, le=1)
    schedule: Literal["cosine", "halving", "annealed", "drop"] = _setting(
        "cosine", "Training", "How the learning rate falls."
    )
    decay_epochs: float = _setting(
        5.0,
        "Training",
        "Epochs between halvings, or before the source training's tenfold drop.",
        lambda settings: settings.schedule in ("halving", "drop"),
        gt=0,
        le=10_000,
    )
    reversal: Literal["progress", "steps"] = _setting(
        "progress", "Training", "DANN's and CDAN's weight grows with progress, or with steps as in the voting paper."
    )
    augment: Literal["none", "affine", "tones", "photo"] | None = _setting(
        None, "Training", "Random changes to training images."
    )
    seed: int = _setting(0, "Training", "Fixes every random choice.", ge=0, lt=2**32)
    device: Literal["cpu", "cuda", "mps"] | None = _setting(None, "Training", "Where to train.")
    precision: Literal["float32", "bf16"] | None = _setting(None, "Training", "The arithmetic of training.")

    refine_epochs: float = _setting(5.0, "Refinement", "Passes over a block's target images.", gt=0, le=10_000)
    refine_rate: float = _setting(1e-3, "Refinement", "The learning rate of SGD.", gt=0, le=10)
    im_weight: float = _setting(1.0, "Refinement", "α, the weight of information maximization.", ge=0)
    pl_weight: float = _setting(0.3, "Refinement", "β, the weight of the pseudo-label loss.", ge=0)

    student: str | None = _setting(None, "Relabelling", "The fresh network of relabelling and of target-pgd.")
    student_augment: Literal["none", "affine", "tones", "photo"] | None = _setting(
        None, "Relabelling", "Random changes to the student's images."
    )
    relabel_steps: int | None = _setting(None, "Relabelling", "The student's steps, in all.", ge=1, le=10**7)

    robust_steps: int | None = _setting(None, "Robust training", "The steps of target-pgd.", ge=1, le=10**7)
    train_epsilon: float | None = _setting(None, "Robust training", "The L∞ budget in robust training.", ge=0, le=1)
    train_attack_steps: int = _setting(
        5, "Robust training", "Attack steps for each batch, in the CURDA paper's methods.", ge=1, le=1000
    )
    warmup: float = _setting(
        0.3, "Robust training", "The share of source training, and of adaptation, over which ε grows.", ge=0, le=1
    )
    contrast_weight: float = _setting(0.01, "Robust training", "λ_con, CORTrain's contrastive weight.", ge=0)
    anchor_weight: float = _setting(0.01, "Robust training", "λ_saa, the source-anchored loss's weight.", ge=0)
    trades_weight: float = _setting(1.0, "Robust training", "The weight of the TRADES term.", ge=0)
    margin: float = _setting(10.0, "Robust training", "m, the distance wanted between classes.", gt=0)
    pseudo_threshold: float = _setting(0.9, "Robust training", "The confidence that a pseudo-label needs.", ge=0, le=1)
    switch_generator: bool = _setting(True, "Robust training", "After τ, the adapted model gives the pseudo-labels.")
    switch_epoch: float | None = _setting(
        None, "Robust training", "τ, in epochs of adaptation.", lambda settings: settings.switch_generator, ge=0
    )

    epsilon: float | None = _setting(None, "Evaluation", "The L∞ budget of attacks at test time.", ge=0, le=1)
    epsilon_l2: float | None = _setting(
        None,
        "Evaluation",
        "The L2 budget of attacks at test time.",
        lambda settings: settings.norm == "l2" or settings.evasion == "pgd-l2",
        ge=0,
        le=1000,
    )
    norm: Literal["linf", "l2"] = _setting("linf", "Evaluation", "The norm of the suite behind robust accuracy.")
    evasion: str = _setting("pgd", "Evaluation", "The attack shown in curves and feature plots.")
    attack_images: int | None = _setting(
        500,
        "Evaluation",
        "How many test images are attacked; 0 for none. auto is 200, or 16 for DINOv2.",
        ge=0,
        le=100_000,
    )

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise LabError(_one_line(error)) from None

    if not TYPE_CHECKING:  # A type checker would take every misspelt setting for a plugin's.

        def __getattr__(self, name: str) -> Any:
            if not name.startswith("_") and name not in self.model_extra and name in (fields := _plugin_fields()):
                return fields[name].default
            return super().__getattr__(name)

    @model_validator(mode="before")
    @classmethod
    def _read_plugin_settings(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Check plugins' settings, and drop those at their defaults, so that a run needs only the plugins it uses."""
        fields, kept = cls.fields(), {}
        for name, value in given.items():
            if name not in fields:
                close = difflib.get_close_matches(name, fields, n=1)
                raise ValueError(f"unknown setting {name!r}" + (f"; did you mean {close[0]}?" if close else ""))
            if isinstance(value, bool) and fields[name].annotation is not bool:
                raise ValueError(f"{name}: is not a switch, so it cannot be {str(value).lower()}")
            if name not in cls.model_fields:
                try:
                    value = TypeAdapter(type(fields[name].default), config=cls.model_config).validate_python(value)
                except ValidationError as error:
                    raise ValueError(_one_line(error, name)) from None
            if name in cls.model_fields or value != fields[name].default:
                kept[name] = value
        return kept

    @model_validator(mode="after")
    def _cleansing_audits(self) -> Self:
        vars(self)["audit"] = self.audit or self.cleanse
        return self

    @field_validator("*", mode="before")
    @classmethod
    def _read_text(cls, value: Any, info: ValidationInfo) -> Any:
        if info.field_name == "trigger_image" and value not in ("", None):
            return trigger_image.embed(value if isinstance(value, Path | Image.Image) else str(value))
        if isinstance(value, Path):
            return str(value)
        if info.field_name in ("source", "target") and not isinstance(value, str) and hasattr(value, "__getitem__"):
            return from_python.keep(info.field_name, value)
        if info.field_name in ("victim_classes", "detectors") and isinstance(value, list | tuple):
            return ",".join(map(str, value))
        if info.field_name == "noise_matrix" and isinstance(value, list | tuple):
            return "; ".join(" ".join(map(str, row)) if isinstance(row, list | tuple) else str(row) for row in value)
        if info.field_name == "rename_classes" and isinstance(value, Mapping):
            return "".join(f"{old}={new};" for old, new in value.items())
        if value == "auto" and type(None) in get_args(cls.model_fields[str(info.field_name)].annotation):
            return None
        if (
            info.field_name == "attack_label"
            and isinstance(value, str)
            and value.isdecimal()
            and value == str(int(value))
        ):
            return int(value)
        return value

    @field_validator(*CATALOG_SETTINGS)
    @classmethod
    def _in_catalog(cls, value: str | None, info: ValidationInfo) -> str | None:
        known = catalog.entries(str(info.field_name))
        if value is not None and value not in known:
            raise ValueError(f"unknown name {value!r}; choose from {', '.join(known)}")
        return value

    @field_validator("detectors")
    @classmethod
    def _known_detectors(cls, value: str) -> str:
        known = catalog.entries("detector")
        names = {"all": list(known), "none": []}.get(value.strip(), value.replace(",", " ").split())
        for name in set(names) - known.keys():
            raise ValueError(f"unknown name {name!r}; choose from {', '.join(known)}")
        return ",".join(dict.fromkeys(names))

    @model_validator(mode="after")
    def _stages_fit_together(self) -> Self:
        if self.robust_in_blocks and (self.refinement != "none" or self.relabel):
            stage = "relabel" if self.relabel else "refinement"
            raise ValueError(
                f"{stage}: it would throw away the robustness that {self.robust_training} trains; "
                "turn it off, or set robust_training to target-pgd"
            )
        if catalog.model(self.model).solver and (self.refinement != "none" or self.robust_in_blocks):
            stage = "refinement" if self.refinement != "none" else "robust_training"
            raise ValueError(f"{stage}: the model {self.model} has no gradients to train with; set it to none")
        return self

    @classmethod
    def preset(cls, name: str = "demo", /, **settings: Any) -> Self:
        """A named experiment, with some settings changed."""
        return cls(**_read_preset(name)[1]).changed(**settings)

    @classmethod
    def from_file(cls, path: str | Path, preset: str | None = None, /, **settings: Any) -> Self:
        """A TOML file's settings over a preset (the file may name one, as `preset`), and `settings` over both."""
        written, vary = read_file(path)
        if vary:
            raise LabError(f"{path} describes a sweep; give it to `rda sweep`")
        return cls.written(written, preset, **settings)

    @classmethod
    def written(cls, written: Mapping[str, Any], preset: str | None = None, /, **settings: Any) -> Self:
        """As `from_file`, for the settings that `read_file` gave."""
        own = {name: value for name, value in written.items() if name not in ("preset", "description")}
        if "description" in written and not (preset or "preset" in written):  # A copy of a preset that has no parent.
            return cls(**_overlay(own, settings))
        return cls.preset(preset or str(written.get("preset", "demo")), **_overlay(own, settings))

    @classmethod
    def stored(cls, settings: Mapping[str, Any], stages: Sequence[str]) -> Experiment:
        """A stored run's settings and stages. They are not checked again, so that it opens without its plugins."""
        embedded = trigger_image.is_embedded(settings.get("trigger_image"))  # An imported run may not name a file.
        made = cls.model_construct(**{name: settings[name] for name in settings if name != "trigger_image" or embedded})
        made._stages = stages
        return made

    def changed(self, /, **settings: Any) -> Self:
        """A checked copy with some settings changed."""
        return type(self)(**_overlay(self.model_dump(), settings))

    @classmethod
    def choices(cls, setting: str) -> list[str]:
        """The names that a setting accepts; empty if it takes a number, a switch or free text."""
        if setting in CATALOG_SETTINGS:
            return list(catalog.entries(setting))
        annotation = cls.fields()[setting].annotation
        kinds = (annotation, *get_args(annotation))
        return [name for kind in kinds if get_origin(kind) is Literal for name in get_args(kind)]

    @classmethod
    def fields(cls) -> dict[str, FieldInfo]:
        """Every setting's type, default and description, plugins' included."""
        return _plugin_fields() | cls.model_fields

    @classmethod
    def groups(cls) -> dict[str, list[str]]:
        """The settings under each heading of the form and of the command's help."""
        groups: dict[str, list[str]] = {}
        for name, field in (cls.model_fields | cls.fields()).items():
            groups.setdefault(_about(field)["group"], []).append(name)
        return groups

    def values(self) -> dict[str, Any]:
        """Every setting's value, plugins' included."""
        return {name: field.default for name, field in _plugin_fields().items()} | self.model_dump()

    def makes_a_difference(self, setting: str) -> bool:
        """False where another setting's value leaves this one without effect."""
        when = _about(self.fields()[setting])["when"]
        return when is None or bool(when(self))

    @property
    def data_key(self) -> str:
        """Equal for experiments on the same images."""
        return self.model_dump_json(include=set(self.groups()["Data"]))

    @property
    def robust_in_blocks(self) -> bool:
        """Whether robust training happens inside the blocks, as in the CURDA paper."""
        return self.robust_training in IN_BLOCK_ROBUST_TRAINING

    @property
    def baselines(self) -> list[str]:
        """The names in `detectors`."""
        return self.detectors.replace(",", " ").split()

    @property
    def steps(self) -> list[str]:
        """Every stage that a run of these settings goes through, in order."""
        return [name for name, stage in catalog.stages().items() if stage.applies(self)]

    @property
    def stages(self) -> list[str]:
        """The steps that give a model, and so have scores."""
        return list(self._stages) or [name for name in self.steps if not catalog.stage(name).report]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Experiment) and self.model_dump() == other.model_dump()

    def __hash__(self) -> int:
        return hash(frozendict(self.model_dump()))


def _about(field: FieldInfo) -> dict[str, Any]:
    assert isinstance(field.json_schema_extra, dict)
    return field.json_schema_extra


def read_toml(path: Path) -> dict[str, Any]:
    """A user's TOML file. Raises OSError or ValueError."""
    content = str(text.read(path.read_bytes()))
    if windows_path := _WINDOWS_PATH.search(content):  # TOML would refuse \U, and take \n for a line's end.
        raise ValueError(
            f"a backslash between double quotes is an escape, in {windows_path[1]}; use single quotes, or / for \\"
        )
    return tomllib.loads(content)


def read_file(path: str | Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """A TOML file's settings, and what its tables `vary` and `variants` ask to sweep."""
    try:
        written = underscored(read_toml(Path(path)))
    except (OSError, ValueError) as error:
        raise LabError(f"cannot read {path}: {error}") from None
    vary, variants = written.pop("vary", {}), written.pop("variants", {})
    if not isinstance(vary, dict):
        raise LabError("vary: should be a table, with lines such as blocks = [1, 5, 10] under [vary]")
    return written, ({VARIANT: variants} if variants else {}) | underscored(vary)


def underscored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings may be spelt as their flags are."""
    return {name.replace("-", "_"): value for name, value in settings.items()}


def presets() -> dict[str, str]:
    """Each preset's name and description, the default first."""
    names = sorted(
        (path.stem for path in PRESETS.glob("*.toml")), key=lambda name: (name != "demo", name != "digits", name)
    )
    return {name: _read_preset(name)[0] for name in names}


def _read_preset(name: str) -> tuple[str, dict[str, Any]]:
    if name not in [path.stem for path in PRESETS.glob("*.toml")]:
        raise LabError(f"preset: unknown name {name!r}; choose from {', '.join(presets())}")
    settings = tomllib.loads((PRESETS / f"{name}.toml").read_text(encoding="utf-8"))
    description = settings.pop("description")
    inherited = _read_preset(settings.pop("preset"))[1] if "preset" in settings else {}
    return description, inherited | settings


def undone_by(robust_training: object) -> dict[str, Any]:
    """The settings that this choice turns off, as their stages would throw away robustness trained in the blocks."""
    return {"refinement": "none", "relabel": False} if robust_training in IN_BLOCK_ROBUST_TRAINING else {}


def _overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    without_audit = {"cleanse": False} if changes.get("audit", True) in (False, "false") else {}
    return {**base, **without_audit, **undone_by(changes.get("robust_training")), **changes}


def _one_line(error: ValidationError, name: str = "") -> str:
    problem = error.errors()[0]
    name = str(problem["loc"][0]) if problem["loc"] else name
    if problem["type"] == "value_error":
        return f"{name}: {str(problem['ctx']['error']).removeprefix(f'{name}: ')}".removeprefix(": ")
    return f"{name}: {problem['msg'].removeprefix('Input ').removeprefix('String ')}, not {problem['input']!r:.80}"
