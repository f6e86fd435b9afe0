"""Office-31 and VisDA-2017, which users fetch by hand and keep as a folder or an archive."""

from dataclasses import dataclass
from pathlib import Path

from rda_core.data.builtin import locate
from rda_core.data.builtin.offline import BuiltIn, State
from rda_core.data.domain import Domain, Say
from rda_core.data.readers.containers import ARCHIVES, is_archive, is_system_file, open_path
from rda_core.data.readers.image_files import read_files
from rda_core.errors import LabError


@dataclass(frozen=True)
class Supplied(BuiltIn):
    name: str
    folder: str  # Its name in the official layout.
    patterns: tuple[str, ...]  # Of the folder or archive that holds the whole benchmark.
    landmark: str  # A class, which tells the domain's folder from others of its name.
    by_hand: str
    credit: str

    def _places(self) -> list[Path]:
        """The folders that are this domain, then the archives that may hold it. No archive is opened."""
        holders = locate.matching(*self.patterns)
        folders = [*(path for path in holders if path.is_dir()), *locate.roots()]
        depths = ("", "*/")
        own = [
            path
            for folder in folders
            for depth in (depths if folder in holders else depths[:1])
            for path in sorted(folder.glob(depth + self.folder))
            if (path / self.landmark).is_dir() or (path / "images" / self.landmark).is_dir()
        ]
        named = [folder / f"{self.folder}{suffix}" for folder in folders for suffix in ARCHIVES]
        return [*own, *filter(is_archive, [*named, *holders])]

    def _inside(self, place: Path) -> Path | None:
        if place.is_dir():
            return place
        for name in open_path(place)[0].walk():
            parts = name.split("/")
            if (
                self.landmark in parts
                and self.folder in parts[: parts.index(self.landmark)]
                and not is_system_file(name)
            ):
                return place.joinpath(*parts[: parts.index(self.landmark)])
        return None

    def state(self) -> State:
        return "present" if self._places() else "missing"

    def how_to_get(self) -> str:
        return f"Get it by hand: {locate.where_to_put(self.by_hand)}."

    def open(self, say: Say) -> Domain:
        if (path := next(filter(None, map(self._inside, self._places())), None)) is None:
            raise LabError(f"{self.name} is not on this machine; {locate.where_to_put(self.by_hand)}")
        return read_files(path, say)


def _office(folder: str) -> Supplied:
    return Supplied(
        f"office31/{folder}",
        folder,
        ("office*31*", "office", "domain_adaptation_images*"),
        "back_pack",
        "the archive from https://faculty.cc.gatech.edu/~judy/domainadapt/, or its contents as a folder office31,",
        "Made and labelled by Saenko, Kulis, Fritz and Darrell 2010.",
    )


def _visda(name: str, folder: str) -> Supplied:
    return Supplied(
        f"visda/{name}",
        folder,
        ("visda*",),
        "aeroplane",
        f"{folder}.tar from http://csr.bu.edu/ftp/visda17/clf/, or its contents in a folder visda,",
        "Made and labelled by Peng, Usman, Kaushik, Hoffman, Wang and Saenko 2017. Its terms forbid passing it on.",
    )


amazon, webcam, dslr = _office("amazon"), _office("webcam"), _office("dslr")
synthetic, real = _visda("synthetic", "train"), _visda("real", "validation")
