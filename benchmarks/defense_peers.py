"""Our audit beside ART's poison detectors, for docs/defense.md: python -m benchmarks.defense_peers"""

import numpy as np
import torch
from art.defences.detector.poison import ActivationDefence, SpectralSignatureDefense
from art.estimators.classification import PyTorchClassifier
from sklearn.metrics import average_precision_score

from benchmarks.defense import PAGE, measured
from benchmarks.tables import Results, Row, percent, write_table
from rda_core import open_run
from rda_core.attacks.poison.poisoning import poison
from rda_core.data.load import load_pair


def detect(run_id: str) -> Row:
    """ART reads the last top-level module, so it gets the undefended network without its head."""
    result = open_run(run_id)
    source = poison(result.settings, load_pair(result.settings))
    images, labels, mask = source.source_images / np.float32(255), source.source_labels, source.mask
    (network,) = result.model("undefended").feature_spaces()
    extractor = torch.nn.Sequential(network.body, network.neck)
    classifier = PyTorchClassifier(extractor, torch.nn.CrossEntropyLoss(), images.shape[1:], 10, device_type="cpu")
    one_hot = np.eye(10)[labels]

    spectral = SpectralSignatureDefense(classifier, images, one_hot, expected_pp_poison=float(mask.mean()))
    scores, kept = spectral.detect_poison()
    ranking = np.zeros(len(mask))
    ranking[list(scores)] = list(scores.values())
    _, unclustered = ActivationDefence(classifier, images, one_hot).detect_poison(
        nb_clusters=2, nb_dims=10, reduce="PCA"
    )

    def quality(suspicion: np.ndarray, flagged: np.ndarray) -> dict[str, float]:
        return {
            "average_precision": float(average_precision_score(mask, suspicion)),
            "precision": float(mask[flagged].mean()),
            "recall": float(flagged[mask].mean()),
        }

    clustered = np.array(unclustered) == 0
    return {"spectral": quality(ranking, np.array(kept) == 0), "clustering": quality(clustered, clustered)}


if __name__ == "__main__":
    results = Results("defense")
    ours = measured(results, "digits", seed=0)
    assert ours
    run_id = ours["run_id"]
    row = ours | (results.row("ART's detectors", lambda: detect(run_id)) or {})
    titles = {"audit": "Our audit", "spectral": "Spectral signatures", "clustering": "Activation clustering"}
    table = [
        [title, percent(row, key, "average_precision"), percent(row, key, "precision", "recall")]
        for key, title in titles.items()
    ]
    write_table(PAGE, "peers", ["Detector", "Average precision", "Flagged: precision / recall"], table)
