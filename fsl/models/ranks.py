"""Sharing work among the ranks, which are the processes of a multi-device run. With one, these change nothing."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, distributed, nn

from fsl.data.catalog import Rows
from fsl.errors import UserError

Result = TypeVar("Result")


class Share(NamedTuple):
    """This process's rank, and how many ranks there are."""

    rank: int = 0
    ranks: int = 1

    @classmethod
    def current(cls) -> "Share":
        if distributed.is_available() and distributed.is_initialized():
            return cls(distributed.get_rank(), distributed.get_world_size())
        return cls()

    def of(self, count: int) -> slice:
        """Return this rank's part of `count` things. Parts are in rank order, and the first ones may be one longer."""
        size, longer_parts = divmod(count, self.ranks)
        start = self.rank * size + min(self.rank, longer_parts)
        if self.rank < longer_parts:
            size += 1
        return slice(start, start + size)


def gather(value: Result) -> list[Result]:
    """Return every rank's value, on every rank."""
    values: list[Any] = [value] * Share.current().ranks
    if len(values) > 1:
        with torch.inference_mode(False):
            distributed.all_gather_object(values, value)
    return values


def gather_or_fail(work: Callable[[], Result]) -> list[Result]:
    """Return every rank's result. A mistake that one rank meets, such as a corrupt image, is raised on all of them."""
    if Share.current().ranks == 1:
        return [work()]
    try:
        mine: Result | UserError = work()
    except UserError as error:
        mine = error
    results = []
    for result in gather(mine):
        if isinstance(result, UserError):
            raise result
        results.append(result)
    return results


def embed_together(embed: Callable[[Rows], Tensor], rows: Rows) -> Tensor:
    """Return features [len(rows), D], of which each rank computes its share. No shared disk is needed."""
    mine = rows[Share.current().of(len(rows))]
    parts = gather_or_fail(lambda: embed(mine) if len(mine) else torch.empty(0))
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def copy_buffers_from_rank_zero(module: nn.Module) -> None:
    """Make batch norm's statistics equal on all ranks. Each has seen other images since DDP last did that."""
    if Share.current().ranks > 1:
        for buffer in module.buffers():
            distributed.broadcast(buffer, src=0)
