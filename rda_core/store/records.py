"""What a run folder's JSON files hold (format 1)."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, model_validator

FORMAT = 1

type Status = Literal["queued", "running", "done", "failed", "cancelled", "interrupted", "damaged"]
type Metrics = dict[str, float | None]
# A command line can hold bytes that are no text, and that JSON would not give back.
type Name = Annotated[str, BeforeValidator(lambda name: str(name).encode(errors="replace").decode())]
POINT_KINDS = ("source", "poisoned source", "target", "triggered target", "adversarial target")


class Request(BaseModel):
    """run.json: what was asked for, when and by whom."""

    format: int
    created: float
    config: dict[str, Any]
    versions: dict[str, str]
    name: Name = ""
    owner: str = ""  # Empty for the host; a token for a student.
    sweep: str = ""
    stages: list[str] = []  # Those with scores, so that a plugin's stage shows without the plugin.
    plugins: list[str] = []  # The modules that RDA_PLUGINS named.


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
    attack_goals: list[int] | None = None  # See `goals`.

    @property
    def goals(self) -> list[int]:
        """For each class, the one that the trigger is to turn it into, or -1 if it is not attacked."""
        wanted = -1 if self.attack_class is None else self.attack_class
        return self.attack_goals or [-1 if own == wanted else wanted for own in range(len(self.classes))]

    def taught(self, label: int) -> int:
        """The label that the trigger's poison gives an image of this class."""
        return label if self.goals[label] < 0 else self.goals[label]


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


class Finding(BaseModel):
    """A mark that a group of source images shares, and how its transplant onto other images went."""

    confirmed: bool  # Whether it is a backdoor.
    trigger: str  # "patch", "moving patch", "overlay", "warp" or "texture".
    sharp: bool  # Whether the pixels show a mark that an image either has or lacks.
    images: int  # That carry it.
    label: str  # Their most common label.
    with_label: int
    turns: dict[str, str]  # Each class that the trigger turns, and into which.
    tested: int  # Unsuspected images of those classes that it was put on.
    turned: float  # The share of them that turned.
    twin_turned: float | None  # The same in a model trained without the carriers, if it came to that.
    strength: float  # The factor on the recovered trigger.
    rehearsed: bool  # Whether `turned` is of the undefended model after more training on the carriers.


class Audit(BaseModel):
    """audit.json: whether the source holds a backdoor."""

    verdict: Literal["backdoor", "suspicious", "nothing-found", "cannot-tell"]
    flagged: int  # How many images, from the top of the ranking, carry a confirmed trigger.
    findings: list[Finding] = []  # The confirmed ones first.
    obstacle: str = ""  # Why the audit cannot tell.
    wrong_labels: int = 0
    target_flagged: int = 0
    source_digest: str = ""  # Of the source before the run's own attack.
    average_precision: float | None  # These four are None where no image is known to be poisoned.
    precision: float | None
    recall: float | None
    baselines: dict[str, float | None] = {}  # Each further detector's average precision.
    untested: str = ""  # The words of an audit from before the transplant test, whose marks are only suspicious.

    @model_validator(mode="before")
    @classmethod
    def _read_untested(cls, stored: Any) -> Any:
        if isinstance(stored, dict) and "evidence" in stored:
            verdict = "suspicious" if stored["evidence"] else "nothing-found"
            return stored | {"verdict": verdict, "untested": stored.get("verdict")}
        return stored

    @property
    def backdoors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.confirmed]


class Outcome(BaseModel):
    """outcome.json: how the run ended. A run without one is queued, running or interrupted."""

    status: Literal["done", "failed", "cancelled"]
    message: Name = ""
    seconds: float
    files: list[str] | None = None  # The results that a finished run had, so that a loss shows.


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
