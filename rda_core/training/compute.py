"""The device, the precision and the sharing of cores."""

import math
import os
import random
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rda_core.errors import Cancelled, LabError
from rda_core.training.cores import Cores
from rda_core.training.waiting import results

_GLOBAL_RNG = threading.RLock()


@dataclass(frozen=True)
class Compute:
    """Where and in what precision work runs, and how it is shared among cores and stopped."""

    device: str = "cpu"
    precision: str = "float32"
    cores: int = 1  # That `each` fills.
    checkpoint: Callable[[], None] = lambda: None  # Raises Cancelled once the run has been asked to stop.
    light_threads: int = 1  # For a lone light network, which gains little from more: half of the machine.
    _failed: threading.Event = field(default_factory=threading.Event)
    _cores: Cores = field(default_factory=Cores)

    @classmethod
    def choose(cls, device: str | None, precision: str | None, checkpoint: Callable[[], None]) -> Compute:
        device = device or next(name for name in ("cuda", "mps", "cpu") if why_unusable(name) is None)
        if (why := why_unusable(device)) is not None:
            raise LabError(f"device: this machine has no {device} device that PyTorch can use{why and f' ({why})'}")
        if device == "cuda":
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.backends.cudnn.deterministic = True
        precision = precision or ("bf16" if has_bf16(device) else "float32")
        cores = torch.get_num_threads() if device == "cpu" else 1
        return cls(device, precision, cores, checkpoint, max(1, cores // 2))

    def check(self) -> None:
        """Raise Cancelled if the run was asked to stop or another thread has failed. Called between steps."""
        if self._failed.is_set():
            raise Cancelled
        self.checkpoint()

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """If the block fails, the run's other threads stop at their next check."""
        try:
            yield
        except BaseException:
            self._failed.set()
            raise

    def autocast(self) -> AbstractContextManager[Any]:
        # Without the cache, a weight first cast under no_grad still gets its gradient later in the same step.
        return torch.autocast(self.device, torch.bfloat16, enabled=self.precision == "bf16", cache_enabled=False)

    def pixels(self, images: NDArray[Any]) -> Tensor:
        """What models take: uint8 images as floats in [0, 1], or an encoder's features as they are."""
        if images.ndim == 2:
            return torch.as_tensor(images, device=self.device)
        return torch.tensor(images, device=self.device).float().div_(255)

    @contextmanager
    def lightly(self) -> Iterator[None]:
        """Do a lone light network's work on its threads. Other threads' `each` keeps off those cores meanwhile."""
        with self._cores.hold(self.light_threads), on_threads(self.light_threads):
            yield

    def each[T, R](self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Map over items, one to a core. Each runs on one thread, so results do not depend on the number of cores.

        They take the cores that the caller holds, and any other as it falls idle.
        """

        def checked(item: T) -> R:
            self.check()
            return work(item)

        def on_a_core(item: T) -> R:
            with core():
                return checked(item)

        if self.cores == 1:
            with on_threads(1):
                return [checked(item) for item in items]
        core = self._cores.lender(self.cores)
        with thread_pool(self.cores, 1) as pool, self.failing_together():
            return results([pool.submit(on_a_core, item) for item in items])

    @contextmanager
    def helper(self) -> Iterator[Callable[[Callable[[], Tensor]], Callable[[], Tensor]]]:
        """Gives a function that starts some work and returns a function that waits for its result.

        The work is done on the cores that the caller leaves idle, and otherwise at once, with the same result.
        """

        def done(work: Callable[[], Tensor]) -> Tensor:
            with self._cores.hold(threads), self.autocast():
                return work()

        def at_once(work: Callable[[], Tensor]) -> Callable[[], Tensor]:
            result = done(work)
            return lambda: result

        threads = torch.get_num_threads()
        if self.cores < 2 * threads:
            yield at_once
        else:
            with thread_pool(1, threads) as pool:
                yield lambda work: pool.submit(done, work).result

    def chunks[R](self, work: Callable[[slice], R], images: NDArray[np.uint8] | Tensor) -> list[R]:
        """`each` over slices of a set of images. The slices' length depends on the images' size alone."""
        most = max(8, min(128, 2**17 // (images.shape[-1] * images.shape[-2]))) * (1 if self.device == "cpu" else 4)
        count = math.ceil(len(images) / (1024 if images.ndim == 2 else most))
        ends = [len(images) * (number + 1) // count for number in range(count)]  # Even, so that no core idles long.
        return self.each(work, [slice(start, end) for start, end in pairwise([0, *ends])])


def why_unusable(device: str) -> str | None:
    """None if the device works. A card older than PyTorch's build is "available", and fails at its first sum."""
    if device != "cpu" and not (torch.cuda if device == "cuda" else torch.backends.mps).is_available():
        return ""
    try:
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


@contextmanager
def on_threads(count: int) -> Iterator[None]:
    """For a while, the calling thread's operations use this many threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def thread_pool(workers: int, threads_each: int) -> Iterator[ThreadPoolExecutor]:
    """A pool whose workers each give PyTorch `threads_each` threads."""

    def start() -> None:
        torch.get_num_threads()  # A thread's first call resets its count to the process's, so make that call now.
        torch.set_num_threads(threads_each)

    pool = ThreadPoolExecutor(workers, initializer=start)
    with on_threads(torch.get_num_threads()):  # The workers' setting is also the default for new threads.
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


@cache
def has_bf16(device: str) -> bool:
    """Whether the hardware has bf16. Emulating it is slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the initialization of modules. Threads take turns, and the caller's random state is left as it was."""
    with _GLOBAL_RNG, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def own_global_streams(seed: int) -> Iterator[None]:
    """Let code that draws from the global generators, such as `nn.Dropout`, have them to itself, seeded."""
    with seeded(seed):
        states = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002
