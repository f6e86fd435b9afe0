"""The cleanse stage: one model, trained like the undefended one but without the images that the audit confirmed."""

from dataclasses import replace

from rda_core.defenses.audit import Audited, train_without
from rda_core.defenses.stage import Context, Trained


def train(context: Context) -> Trained:
    """The cache holds the model already: as the audit's twin or, if nothing was confirmed, as the undefended model."""
    audited: Audited = context.needed()["audit"]
    cleansed, left_out = train_without(context, audited.flagged), int(audited.flagged.sum())
    if not left_out:
        return replace(cleansed, notes=["The audit confirmed no backdoor, so this is the undefended model."])
    note = f"Trained without the {left_out:,} source images that carry a confirmed trigger."
    return replace(cleansed, reused=audited.reused, notes=[note])
