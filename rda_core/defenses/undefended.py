"""The baseline stage: one model, no defense."""

from rda_core.defenses.stage import Context, Trained
from rda_core.defenses.vote import train_blocks
from rda_core.planning.defaults import undefended_settings


def train(context: Context) -> Trained:
    """Train one network on the whole source, with the run's adaptation method."""
    return train_blocks(context, undefended_settings(context.settings))
