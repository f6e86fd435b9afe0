"""The premises of the certificate: one source image may reach only one vote."""

from rda_core.config import Experiment
from rda_core.store.run import StoredRun


def broken(settings: Experiment, *, shared_scale: bool = False, repeatable: bool = True) -> str:
    """Why a vote has no certificate, or "" if every premise holds.

    Args:
        settings: The run's, with the device filled in.
        shared_scale: Whether the source's pixels were scaled by a factor taken from the whole set.
        repeatable: Whether training a block a second time gave the same weights.
    """
    reasons = {
        "its blocks are random, so one added image can move all others. The proof needs hashed ones": settings.partition
        != "hash",
        "the target images are poisoned, and every block trusts them": settings.target_poison_ratio > 0,
        "the proof needs training that repeats bit for bit, which only the CPU promises": settings.device != "cpu",
        "the source's pixels are scaled by the whole set's range, so one image could change all the others; "
        "save them with 8 bits a channel": shared_scale,
        "a plugin gave other weights when a block was trained again, so its blocks share state or unseeded "
        "randomness": not repeatable,
    }
    return next((reason for reason, holds in reasons.items() if holds), "")


def why_not(run: StoredRun) -> str:
    """The premise that a run without a certificate misses."""
    stored = (score.uncertified for score in run.scores.values() if score.uncertified)
    return next(stored, broken(run.settings) or "only the stages that vote have one")
