"""Finding pretrained weights: in the user's folder, in the Hugging Face cache, or by one download."""

from pathlib import Path
from typing import Any

lazy from httpx2 import HTTPError
lazy from huggingface_hub import hf_hub_download, try_to_load_from_cache
lazy from tqdm import tqdm

from rda_core.data.builtin import locate
from rda_core.data.domain import Say, quiet
from rda_core.errors import LabError

_FILE = "model.safetensors"


def on_this_machine(name: str) -> Path | None:
    """The weights of the timm model `name`, if they need no download."""
    own = (path / _FILE if path.is_dir() else path for path in locate.matching(name, f"{name}.safetensors"))
    cached = try_to_load_from_cache(f"timm/{name}", _FILE)
    return next((path for path in own if path.is_file()), Path(cached) if isinstance(cached, str) else None)


def weights_file(name: str, megabytes: int = 0, say: Say = quiet) -> Path:
    """The weights of the timm model `name`, downloaded first if need be, with progress through `say`."""
    if found := on_this_machine(name):
        return found

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": False, "mininterval": 1})

        def display(self, *_: Any, **__: Any) -> None:
            say(f"Downloading {name}: {self.n / 1e6:,.0f} of {megabytes:,} MB")

    say(f"Downloading {name}, once: {megabytes:,} MB")
    try:
        return Path(hf_hub_download(f"timm/{name}", _FILE, tqdm_class=Progress))
    except (OSError, HTTPError) as error:
        by_hand = locate.where_to_put(f"the folder {name} with its {_FILE} from huggingface.co/timm/{name}")
        raise LabError(
            f"model: cannot download {name} ({type(error).__name__}); {by_hand}, or choose a model that needs no "
            "download, such as convnet"
        ) from error
