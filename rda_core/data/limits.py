"""How much one domain may hold. Each limit is well above real use: VisDA has about 200,000 images in 9 GB."""

from rda_core.errors import LabError

MAX_IMAGES = 1_000_000
MAX_PIXELS = 120_000_000  # Of one image.
MAX_FILE_BYTES = 256 * 2**20  # Of one image or list.
MAX_UNPACKED_BYTES = 64 * 2**30  # Of one archive or .npz.
MAX_CLASSES = 1000
MIN_SIDE = 16  # The smallest image that the convolutional networks take.


def check(amount: int, limit: int, where: object, what: str) -> None:
    if amount > limit:
        raise LabError(f"{where} is past the limit of {limit:,} {what}")


def check_bytes(amount: int, limit: int, where: object) -> None:
    if amount > limit:
        size = f"{limit // 2**30} GB" if limit >= 2**30 else f"{limit // 2**20} MB"
        raise LabError(f"{where} is past the limit of {size} unpacked")
