"""What a run folder's JSON files hold (format 1)."""

from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field

FORMAT = 1

type Status = Literal["queued", "running", "done", "failed", "cancelled", "interrupted", "damaged"]
type Metrics = dict[str, float | None]
POINT_KINDS = ("source", "poisoned source", "target", "triggered target", "adversarial target")


class Request(BaseModel):
    """run.json: what was asked for, when and by whom."""

    format: int
    created: float
    config: dict[str, Any]
    versions: dict[str, str]
    name: str = ""
    owner: str = ""  # Empty for the host; a token for a student.
    sweep: str = ""
    stages: list[str] = []  # Those with scores, so that a plugin's stage shows without the plugin.


class Setup(BaseModel):
    """setup.json: what the data and the machine turned out to be."""

    settings: dict[str, Any]  # The request's config with every automatic setting filled in.
    classes: list[str]
    shape: tuple[int, int, int]
    source_count: int
    target_count: int
    test_count: int
    labelled: bool  # Whether the test split has labels.
    poison_count: int  # Source images whose pixels or label were changed.
    poison_edits: int  # The same in the certificate's unit: a replaced image counts twice, a flipped label once.
    attack_class: int | None  # None when the attack has no trigger.
    cores: int
    notes: list[str] = []  # What was skipped or left out of the data.


class EpsilonCurve(BaseModel):
    attack: str
    images: int
    epsilons: list[float]
    accuracies: list[float]


class StageScore(BaseModel):
    """One stage's entry in scores.json."""

    metrics: Metrics
    model: str
    members: int  # Models that vote; 1 for a lone model.
    attack_images: int  # The size of the subset behind pgd_accuracy and robust_accuracy.
    epsilon_curve: EpsilonCurve | None = None
    certified: bool = False  # Whether the certificate's conditions hold, so that the stage's arrays have `radius`.
    source_only: Metrics | None = None  # Before adaptation, for the methods that train on the source first.
    label_free_score: float | None = None  # How often look-alike target images get one answer, beyond chance.
    source_only_score: float | None = None  # The same before adaptation.
    uncertified: str = ""  # Why a vote of hashed blocks has no certificate.
    reused: list[Literal["weights", "scores"]] = []  # What came from the cache, and was not computed by this run.
    notes: list[str] = []  # What the stage has to say of its choices, a sentence each.


class Audit(BaseModel):
    """audit.json: whether the source shows signs of a backdoor."""

    evidence: bool
    verdict: str
    suspect_class: int | None
    flagged: int  # How many images, from the top of the ranking, carry the mark.
    judge: str  # The stage whose model judged the labels.
    average_precision: float | None  # These three are None where no image is known to be poisoned.
    precision: float | None
    recall: float | None


class Outcome(BaseModel):
    """outcome.json: how the run ended. A run without one is queued, running or interrupted."""

    status: Literal["done", "failed", "cancelled"]
    message: str = ""
    seconds: float


class Progress(BaseModel):
    """A line of progress.jsonl."""

    stage: str
    message: str
    fraction: float
    seconds: float
    seconds_left: float | None = None


class CurvePoint(BaseModel):
    """A line of curves.jsonl: scores on the small probe set, partway through a stage."""

    stage: str
    block: int | None  # None for the stage's model as a whole: the vote of the blocks that have got this far.
    position: float  # From 0 to 1 within the stage.
    members: int
    images: int
    attack: str  # The attack behind short_attack_accuracy, which meets each block separately.
    epsilon: float
    clean_accuracy: float | None
    poison_accuracy: float | None
    attack_success: float | None
    # Format 1 calls it robust_accuracy.
    short_attack_accuracy: float | None = Field(
        validation_alias=AliasChoices("short_attack_accuracy", "robust_accuracy")
    )
