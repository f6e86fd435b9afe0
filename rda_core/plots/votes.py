"""How the blocks voted. Every figure stays the same size however many blocks there are."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from rda_core.analysis import arrays, tally, text
from rda_core.plots import style
from rda_core.store.run import StoredRun

MAP_IMAGES, MAP_ROWS, BAR_BLOCKS = 120, 50, 40
_MOST_DOTS = 200
_MOST_IN_LEGEND = 12
SAMPLES = ("All kinds of image", "Closest votes", "Mistakes")


def sample(run: StoredRun, counted: tally.Tally, which: str) -> NDArray[Any]:
    """The test images for the vote map, by class: a spread over all of them, the closest votes or the mistakes."""
    labels = arrays.optional(run, "test", "labels")
    classes = counted.winner if labels is None else labels
    pool = np.flatnonzero(counted.winner != classes) if which == "Mistakes" else np.arange(len(classes))
    if which == "Closest votes":
        pool = np.argsort(counted.margin, kind="stable")[:MAP_IMAGES]
    pool = pool[np.argsort(classes[pool], kind="stable")]
    return np.take(pool, _spread(len(pool), MAP_IMAGES))


def vote_map(
    run: StoredRun, stage: str, images: NDArray[Any], *, triggered: bool = False, marked: int | None = None
) -> go.Figure:
    """A column for each of `images`. A column's customdata is (0, its place in `images`)."""
    counted, names = tally.of(run, stage, triggered=triggered), arrays.setup(run).classes
    labels, blocks = arrays.optional(run, "test", "labels"), len(counted.votes)
    votes, each = counted.votes[:, images], blocks <= MAP_ROWS
    if not each:
        votes = np.sort(votes, axis=0)[((np.arange(MAP_ROWS) + 0.5) * blocks / MAP_ROWS).astype(int)]
    strips = {"Vote": counted.winner[images]} | ({} if labels is None else {"True class": labels[images]})
    rows, thick = len(votes), max(1.0, len(votes) / 10)
    edges = [*(thick * (at - len(strips) - 0.25) for at in range(len(strips) + 1)), *range(rows + 1)]
    ticks = (
        {f"{at + 1}": at + 0.5 for at in range(0, rows, -(-rows // 8))}
        if each
        else {"0%": 0.5, "50%": rows / 2, "100%": rows - 0.5}
    )
    ticks |= {name: -thick * (at + 0.75) for at, name in enumerate(strips)}
    still = {"showgrid": False, "fixedrange": True, "ticks": ""}
    classes = list(strips.values())[-1]
    middles = {text.plotly(names[index]): np.flatnonzero(classes == index).mean() for index in np.unique(classes)}
    made = style.figure(
        "Who voted for what",
        f"Each column is {'a triggered' if triggered else 'an untouched'} test image; colour is the class voted for. "
        + ("Each row is a block. " if each else f"Height is the share of {blocks:,} votes. ")
        + "Click a column for its votes.",
        x=f"{'Predicted' if labels is None else 'True'} class ({len(images):,} of {len(counted.winner):,} test images)",
        y="Block" if each else "Share of the blocks",
        height=340,
        xaxis={"tickvals": list(middles.values()), "ticktext": list(middles), "range": [-0.5, len(images) - 0.5]}
        | still,
        yaxis={"tickvals": list(ticks.values()), "ticktext": list(ticks), "range": [rows, edges[0]]} | still,
        margin={"l": 104, "t": 56},
        bargap=0,
    )
    made.add_heatmap(
        z=np.vstack([*reversed(strips.values()), np.full(len(images), np.nan), votes]).astype(np.float32),
        y=edges,
        colorscale=[[index / (len(names) - 1), style.class_colour(index)] for index in range(len(names))],
        zmin=0,
        zmax=len(names) - 1,
        showscale=False,
        hoverinfo="skip",
        xgap=1,
        ygap=int(each),
    )
    made.add_bar(  # Clicks on a heatmap report nothing, so invisible bars lie over it.
        x=list(range(len(images))),
        y=[rows - edges[0]] * len(images),
        base=edges[0],
        marker={"color": "rgba(0,0,0,0)", "line": {"width": 0}},
        customdata=[[0, place] for place in range(len(images))],
        hovertext=[
            f"Image {at}: {counted.by_image[at].max():,} of {blocks:,} for {text.plotly(names[counted.winner[at]])}"
            for at in images
        ],
        hoverinfo="text",
        hoverlabel={"bgcolor": "#1b2430", "font": {"color": "white"}},
        showlegend=False,
    )
    for index, name in enumerate(names if len(names) <= _MOST_IN_LEGEND else ()):
        made.add_bar(x=[None], y=[None], name=text.plotly(name), marker_color=style.class_colour(index))
    for place in np.flatnonzero(images == marked):
        for sign, y, anchor in (("▼", 1, "bottom"), ("▲", 0, "top")):
            made.add_annotation(x=place, y=y, yref="paper", yanchor=anchor, text=sign, showarrow=False, borderpad=0)
    return made.update_layout(barmode="overlay", legend={"y": 1.06, "itemclick": False, "itemdoubleclick": False})


def image_votes(run: StoredRun, stage: str, image: int) -> go.Figure:
    setup = arrays.setup(run)
    counts = {"Untouched": tally.of(run, stage).by_image[image]}
    if setup.attack_class is not None:
        counts["Triggered"] = tally.of(run, stage, triggered=True).by_image[image]
    shown = np.sort(np.argsort(-np.sum(list(counts.values()), axis=0), kind="stable")[:_MOST_IN_LEGEND])
    made = style.figure(
        f"The votes on image {image}",
        "The tallest bar wins, and a tie goes to the class listed first.",
        x="Class",
        y="Blocks",
        height=230,
        xaxis={"tickvals": list(range(len(shown))), "ticktext": [text.plotly(setup.classes[at]) for at in shown]},
        yaxis={"dtick": 1 if counts["Untouched"].sum() <= 8 else None},
    )
    for (name, votes), colour in zip(counts.items(), (style.BLUE, style.RED), strict=False):
        made.add_bar(y=votes[shown], name=name, marker_color=colour, hovertemplate="%{y:,}")
    return made


def block_classes(run: StoredRun, stage: str, *, triggered: bool = False) -> go.Figure:
    counted, setup = tally.of(run, stage, triggered=triggered), arrays.setup(run)
    blocks = _spread(len(counted.votes), BAR_BLOCKS)
    reading = "A healthy block spreads its votes over the classes as the test set does."
    if triggered and setup.attack_class is not None:
        reading = f"A backdoored block votes for the attacker's class, {setup.classes[setup.attack_class]} (hatched)."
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
                    "pattern": style.hatching(index == setup.attack_class),
                }
            }
            for index, name in enumerate(setup.classes)
        ]
    )


def block_success(run: StoredRun, stage: str) -> NDArray[Any]:
    """Each block's attack success. Without labels, the share of all triggered images given the attacker's label."""
    wanted, labels = arrays.setup(run).attack_class, arrays.optional(run, "test", "labels")
    fooled = tally.of(run, stage, triggered=True).votes == wanted
    others = np.ones(fooled.shape[1], bool) if labels is None else labels != wanted
    return np.asarray(np.count_nonzero(fooled & others, axis=1) / max(1, others.sum()))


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
        marker={"color": style.BLUE, "size": 10, "opacity": 0.8},
        hovertemplate="%{text}: %{y}<extra></extra>",
    )
    metric = "attack_success" if arrays.setup(run).labelled else "attack_success_all"
    for name, of, colour, dash in (
        ("Their vote", stage, style.ORANGE, "solid"),
        ("Undefended", "undefended", style.RED, "dash"),
    ):
        if (level := run.stages[of].get(metric)) is not None:
            ends = [max(-0.3, poisoned.min() - 1), poisoned.max() + 1]
            made.add_scatter(x=ends, y=[level] * 2, name=name, mode="lines", line={"color": colour, "dash": dash})
    return made


def margins(run: StoredRun, stage: str, *, triggered: bool = False) -> go.Figure:
    counted, labels = tally.of(run, stage, triggered=triggered), arrays.optional(run, "test", "labels")
    blocks, margin = len(counted.votes), counted.margin
    width = -(-(blocks + 1) // 41)
    made = style.figure(
        f"Vote margins on {'triggered' if triggered else 'untouched'} images",
        "On the right the blocks agree. On the left, a few changed votes would change the answer.",
        x=f"The winner's lead over the runner-up, out of {text.count(blocks, 'vote')}",
        y="Test images",
        xaxis={"dtick": 1 if blocks <= 12 else None},
        barmode="stack",
        bargap=0.1,
    )
    groups = [("All", margin, style.BLUE)]
    if labels is not None:
        right = counted.winner == labels
        groups = [("Wrong", margin[~right], style.RED), ("Right", margin[right], style.BLUE)]
    for name, leads, colour in groups:
        heights = np.bincount(leads // width, minlength=blocks // width + 1)
        made.add_bar(x=np.arange(len(heights)) * width + (width - 1) / 2, y=heights, name=name, marker_color=colour)
    return made


def _spread(total: int, most: int) -> NDArray[Any]:
    """At most `most` evenly spaced places below `total`."""
    return np.linspace(0, total - 1, min(total, most)).round().astype(int)
