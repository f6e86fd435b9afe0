"""How the blocks voted. Every figure stays the same size however many blocks there are."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from rda_core.analysis import arrays, names, outcomes, stages, tally, text
from rda_core.plots import style
from rda_core.store.run import StoredRun

MAP_IMAGES, MAP_ROWS, BAR_BLOCKS = 120, 50, 40
_MOST_DOTS = 200
_MOST_IN_LEGEND = 12
_OUTCOME_COLOURS = (style.BLUE, "#b9bfc9", style.RED)
SAMPLES = frozendict(all="All kinds of image", closest="Closest votes", mistakes="Mistakes")


def sample(run: StoredRun, stage: str, which: str = "all", including: int | None = None) -> NDArray[Any]:
    """The vote map's test images, by class: a spread over all, the closest votes or the mistakes, in any version."""
    tallies = [tally.of(run, stage, triggered=triggered) for triggered in outcomes.versions(run).values()]
    truth, most = outcomes.Judge.of(run, stage).truth, MAP_IMAGES // len(tallies)
    pool = np.arange(len(truth))
    if which == "mistakes":
        pool = np.flatnonzero(np.any([counted.winner != truth for counted in tallies], 0))
    elif which == "closest":
        pool = np.argsort(np.min([counted.margin for counted in tallies], 0), kind="stable")[:most]
    chosen = pool[np.argsort(truth[pool], kind="stable")][_spread(len(pool), most)]
    chosen = np.union1d(chosen, pool[pool == including])
    return np.take(chosen, np.argsort(truth[chosen], kind="stable"))


def vote_map(
    run: StoredRun, stage: str, images: NDArray[Any], *, by_class: bool = False, marked: int | None = None
) -> go.Figure:
    """A panel for each version of `images`, with a column for each. A column's customdata is (panel, its place)."""
    setup, judge, versions = arrays.setup(run), outcomes.Judge.of(run, stage), outcomes.versions(run)
    names, blocks, truth = setup.classes, len(tally.of(run, stage).votes), judge.truth[images]
    key = dict(zip(judge.words[: 1 + len(versions)], _OUTCOME_COLOURS, strict=False))
    if by_class:
        key = {name: style.class_colour(index) for index, name in enumerate(names)}
    strips, each = ["Vote", *["True class"] * (by_class and setup.labelled)], blocks <= MAP_ROWS
    rows, thick = min(blocks, MAP_ROWS), max(1.0, min(blocks, MAP_ROWS) / 10)
    edges = [*(thick * (at - len(strips) - 0.25) for at in range(len(strips) + 1)), *range(rows + 1)]
    ticks = {f"{at + 1}": at + 0.5 for at in range(0, rows, -(-rows // 8))}
    ticks = ticks if each else {"0%": 0.5, "50%": rows / 2, "100%": rows - 0.5}
    ticks |= {name: -thick * (at + 0.75) for at, name in enumerate(strips)}
    still = {"showgrid": False, "fixedrange": True, "ticks": ""}
    middles = {text.plotly(names[index]): np.flatnonzero(truth == index).mean() for index in np.unique(truth)}
    hijacked = " Hijacked: the trigger turned it to the attacker's class." * (len(versions) > 1)
    made = style.figure(
        "Who voted for what",
        "Each column is a test image. "
        + ("Each row is a block, under their vote." if each else f"Height is the share of {blocks:,} votes.")
        + (" Colour is the class voted for." if by_class else hijacked)
        + " Click a column for its votes.",
        x="",
        y="Block" if each else "Share of the blocks",
        height=360,
        yaxis={"tickvals": list(ticks.values()), "ticktext": list(ticks), "range": [rows, edges[0]]} | still,
        margin={"l": 104 if len(strips) > 1 else 70, "t": 72, "r": 24},
        legend={"y": 1.16, "itemclick": False, "itemdoubleclick": False},
        barmode="overlay",
        bargap=0,
    )
    across = still | {"tickvals": list(middles.values()), "ticktext": list(middles), "range": [-0.5, len(images) - 0.5]}
    title = f"{'True' if setup.labelled else 'Predicted'} class ({len(images):,} of {len(judge.truth):,} images)"
    axes = style.panels(made, list(versions), [across | {"title": {"text": title}}] * len(versions), lift=1.05)
    for panel, (axis, triggered) in enumerate(zip(axes, versions.values(), strict=True)):
        counted = tally.of(run, stage, triggered=triggered)
        votes, winner = counted.votes[:, images], counted.winner[images]
        if not by_class:
            clean = tally.of(run, stage)
            votes, winner = judge(votes, clean.votes[:, images], images), judge(winner, clean.winner[images], images)
        if not each:
            votes = np.sort(votes, axis=0)[((np.arange(MAP_ROWS) + 0.5) * blocks / MAP_ROWS).astype(int)]
        made.add_heatmap(
            z=np.vstack([*[truth, winner][-len(strips) :], np.full(len(images), np.nan), votes]).astype(np.float32),
            y=edges,
            colorscale=[[index / (len(key) - 1), colour] for index, colour in enumerate(key.values())],
            zmin=0,
            zmax=len(key) - 1,
            showscale=False,
            hoverinfo="skip",
            xgap=1,
            ygap=int(each),
            xaxis=axis,
        )
        about = [
            f"Image {at}: {counted.by_image[at].max():,} of {blocks:,} for {text.plotly(names[counted.winner[at]])}"
            for at in images
        ]
        places = [[panel, place] for place in range(len(images))]
        style.clickable(
            made,
            about,
            places,
            x=list(range(len(images))),
            y=[rows - edges[0]] * len(images),
            base=edges[0],
            xaxis=axis,
        )
        for place in np.flatnonzero(images == marked):
            made.add_annotation(
                x=place, xref=axis, y=1, yref="paper", yanchor="bottom", text="▼", showarrow=False, borderpad=0
            )
    for name, colour in key.items() if len(key) <= _MOST_IN_LEGEND else ():
        made.add_bar(x=[None], y=[None], name=text.plotly(name), marker_color=colour)
    return made


def image_votes(run: StoredRun, stage: str, image: int) -> go.Figure:
    """One image's votes by class, in each version, in the colours of their outcomes."""
    classes, judge, versions = arrays.setup(run).classes, outcomes.Judge.of(run, stage), outcomes.versions(run)
    counts = [tally.of(run, stage, triggered=triggered).by_image[image] for triggered in versions.values()]
    total = np.sum(counts, axis=0)
    shown = np.sort(np.argsort(-total, kind="stable")[: np.clip(np.count_nonzero(total), 2, 6)])
    made = style.figure(
        f"The votes on image {image}",
        outcomes.story(run, stage, image),
        x="",
        y="Blocks",
        height=220,
        yaxis={"dtick": 1 if counts[0].sum() <= 6 else None},
        margin={"l": 50, "t": 30, "r": 34},
        barmode="stack",
        showlegend=False,
    )
    ticks = {"tickvals": list(range(len(shown))), "ticktext": [text.plotly(classes[at]) for at in shown]}
    axes = style.panels(made, list(versions), [ticks | {"title": {"text": "Class"}}] * len(versions))
    untouched = tally.of(run, stage).votes[:, image]
    for axis, triggered in zip(axes, versions.values(), strict=True):
        cast = tally.of(run, stage, triggered=triggered).votes[:, image]
        for outcome, colour in enumerate(_OUTCOME_COLOURS):
            heights = np.bincount(cast[judge(cast, untouched, image) == outcome], minlength=len(classes))[shown]
            made.add_bar(y=heights, name=judge.words[outcome], marker_color=colour, hovertemplate="%{y:,}", xaxis=axis)
    return made


def block_classes(run: StoredRun, stage: str, *, triggered: bool = False) -> go.Figure:
    counted, setup = tally.of(run, stage, triggered=triggered), arrays.setup(run)
    blocks = _spread(len(counted.votes), BAR_BLOCKS)
    aims = set(setup.goals) - {-1}
    reading = "A healthy block spreads its votes over the classes as the test set does."
    if triggered and setup.attack_class is not None:
        reading = f"The attacker wants {names.aim(setup.goals, setup.classes)}{' (hatched)' * (len(aims) == 1)}."
    made = style.figure(
        f"Each block's votes on {'triggered' if triggered else 'untouched'} images",
        reading,
        x="Block" if len(blocks) == len(counted.votes) else f"Block ({len(blocks)} of {len(counted.votes):,})",
        y="Share of its votes",
        xaxis={"type": "category"},
        yaxis={"tickformat": ".0%", "hoverformat": ".1%", "range": [0, 1]},
        margin={"t": 66},
        barmode="stack",
        bargap=0.12,
        showlegend=len(setup.classes) <= _MOST_IN_LEGEND,
        legend={"traceorder": "normal"},
    )
    shares = counted.by_block[blocks] / len(counted.winner)
    return made.add_traces(
        [
            {"type": "bar", "x": blocks + 1, "y": shares[:, index], "name": text.plotly(name), "hovertemplate": "%{y}"}
            | {
                "marker": {
                    "color": style.class_colour(index),
                    "pattern": style.hatching(aims == {index}),
                }
            }
            for index, name in enumerate(setup.classes)
        ]
    )


def block_success(run: StoredRun, stage: str) -> NDArray[Any]:
    """Each block's attack success. Without labels, the vote on the untouched images stands in for them."""
    labels = arrays.optional(run, "test", "labels")
    wanted = tally.wanted(run, tally.of(run, stage).winner if labels is None else labels)
    fooled = tally.of(run, stage, triggered=True).votes == wanted
    return np.asarray(np.count_nonzero(fooled, axis=1) / max(1, (wanted >= 0).sum()))


def poison_against_success(run: StoredRun, stage: str) -> go.Figure:
    poisoned, success = arrays.get(run, "blocks", "poisoned"), block_success(run, stage)
    few = len(success) <= _MOST_DOTS
    made = style.figure(
        "Poison in a block, and what it did",
        (
            "Each dot is a block. "
            if few
            else "Each dot is the mean of the blocks with that much poison, and whiskers span 80% of them. "
        )
        + "Voting defends by dilution: a block with little poison has not yet learnt the trigger.",
        x="Poisoned images in the block",
        y="Attack success",
        xaxis={"dtick": 1 if np.ptp(poisoned) <= 10 else None},
        yaxis=style.share_axis(),
    )
    if few:
        about = [f"Block {block + 1}" for block in range(len(success))]
        made.add_scatter(x=poisoned, y=success, text=about, name="Blocks")
    else:
        amounts = np.unique(poisoned)
        groups = [success[poisoned == amount] for amount in amounts]
        mean = np.array([group.mean() for group in groups])
        low, high = np.array([np.quantile(group, (0.1, 0.9)) for group in groups]).T
        whiskers = {"array": (high - mean).clip(0), "arrayminus": (mean - low).clip(0)}
        made.add_scatter(
            x=amounts,
            y=mean,
            error_y=whiskers,
            text=[text.count(len(group), "block") for group in groups],
            name="Blocks",
        )
    made.update_traces(
        mode="markers",
        marker={"color": style.GREY, "size": 10, "opacity": 0.8},
        hovertemplate="%{text}: %{y}<extra></extra>",
    )
    baseline = run.config.stages[0]
    metric = "attack_success" if arrays.setup(run).labelled else "attack_success_all"
    for name, of, colour, dash in (
        ("Their vote", stage, style.RED, "solid"),
        (stages.title(baseline, run.settings), baseline, style.RED, "dash"),
    ):
        if (level := run.stages[of].get(metric)) is not None:
            ends = [max(-0.3, poisoned.min() - 1), poisoned.max() + 1]
            made.add_scatter(x=ends, y=[level] * 2, name=name, mode="lines", line={"color": colour, "dash": dash})
    return made


def margins(run: StoredRun, stage: str) -> go.Figure:
    """How many test images were decided by each lead, in each version, in the colours of the vote's outcomes."""
    judge, versions, blocks = outcomes.Judge.of(run, stage), outcomes.versions(run), len(tally.of(run, stage).votes)
    width = -(-(blocks + 1) // 41)
    made = style.figure(
        "Vote margins",
        "On the right the blocks agree. On the left, a few changed votes would change the answer; 0 is a tie, which "
        "goes to the earlier class.",
        x="",
        y="Test images",
        barmode="stack",
        bargap=0.1,
        margin={"t": 66},
        legend={"y": 1.12, "traceorder": "normal"},
    )
    across = {
        "dtick": 1 if blocks <= 12 else None,
        "title": {"text": f"The winner's lead, of {text.count(blocks, 'vote')}"},
    }
    axes = style.panels(made, list(versions), [across] * len(versions))
    for axis, triggered in zip(axes, versions.values(), strict=True):
        counted = tally.of(run, stage, triggered=triggered)
        outcome = judge(counted.winner, tally.of(run, stage).winner)
        for index, name in enumerate(judge.words[: 2 + triggered]):
            heights = np.bincount(counted.margin[outcome == index] // width, minlength=blocks // width + 1)
            look = {"name": name, "legendgroup": name, "marker_color": _OUTCOME_COLOURS[index], "xaxis": axis}
            made.add_bar(
                x=np.arange(len(heights)) * width + (width - 1) / 2, y=heights, showlegend=axis == axes[-1], **look
            )
    return made


def _spread(total: int, most: int) -> NDArray[Any]:
    """At most `most` evenly spaced places below `total`."""
    return np.linspace(0, total - 1, min(total, most)).round().astype(int)
