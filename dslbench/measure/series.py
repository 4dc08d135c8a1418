"""Calls in a row on inputs that keep changing, each of which is checked. Every time is of these."""

import torch
from torch import Tensor

from dslbench.measure.accuracy import CheckError, Error, limits_for, worst_error
from dslbench.measure.checker import Checker, Function
from dslbench.measure.snapshots import same_bits, snapshot
from dslbench.results.records import Errors

Verified = dict[int, list[Tensor]]
"""For each of the two sets of values, the snapshots of results that were found right."""


class Series:
    """One function in new memory. Call `between` before each call, and `finish` after the last.

    Nothing waits for the GPU until `finish`, so a timer can queue the calls behind a delay.
    """

    def __init__(
        self, checker: Checker, function: Function, verified: Verified | None = None
    ) -> None:
        """A function's series may share `verified`: the same bits are far quicker to check."""
        self._checker, self._expected = checker, checker.expected_snapshots()
        self._verified = {} if verified is None else verified
        self._room = checker.workspace()
        self._call = checker.bind(function, self._room)
        others = checker.changing_values()
        self._values = {place: checker.args[place] for place in others}, others
        self._loaded = 0
        self._output: object = None
        self._earlier: list[tuple[Tensor, Tensor]] = []
        self._before_and_after: list[tuple[Tensor, Tensor]] = []
        self._seen: list[tuple[int, list[Tensor]]] = []

    def __call__(self) -> None:
        self._output = [self._call()]

    def between(self) -> None:
        self._take_the_output()
        self._loaded = 1 - self._loaded
        self._room.load(self._values[self._loaded])

    def finish(self, error: Error) -> None:
        """Raise `CheckError` unless each call was about as right as the one that had `error`."""
        if self._loaded:  # End on the checker's own values, with which the inputs are compared.
            self.between()
            self()
        self._take_the_output()
        self._room.require_unchanged(self._checker.written)
        if not all(same_bits(*pair) for pair in self._before_and_after):
            raise CheckError("a later call changes an earlier call's result")
        if not all(self._is_verified(*one) for one in self._seen):
            self._require_right(error)
            self._verified.update(self._seen)

    def _is_verified(self, loaded: int, snapshots: list[Tensor]) -> bool:
        return loaded in self._verified and all(map(same_bits, self._verified[loaded], snapshots))

    def _require_right(self, error: Error) -> None:
        found = zip(*(snapshots for _, snapshots in self._seen), strict=True)
        expected = zip(*(self._expected[loaded] for loaded, _ in self._seen), strict=True)
        worst = worst_error(list(map(torch.stack, found)), list(map(torch.stack, expected)))
        own, usual = limits_for(self._checker.dtype, error), self._checker.limits
        if not worst.within(Errors(max=max(own.max, usual.max), rms=max(own.rms, usual.rms))):
            raise CheckError(
                f"a repeated call is wrong by {worst.max:.2g} once its inputs have new values: "
                "it remembers a result or keeps state, or works on another stream or thread"
            )

    def _take_the_output(self) -> None:
        if not isinstance(self._output, list):
            return
        results, self._output = self._checker.results(self._output[0], self._room), None
        if [one.shape for one in results] != [one.shape for one in self._checker.expected]:
            raise CheckError("a repeated call gives results of other shapes")
        snapshots = list(map(snapshot, results))
        self._seen.append((self._loaded, snapshots))
        self._before_and_after += [(taken, snapshot(result)) for result, taken in self._earlier]
        lasting = {one.untyped_storage().data_ptr() for one in self._checker.lasting(results)}
        own = [
            (result, taken)
            for result, taken in zip(results, snapshots, strict=True)
            if not (self._room.holds(result) or result.untyped_storage().data_ptr() in lasting)
        ]
        # Each of these goes back to the allocator, which may hand it out as a later `empty`.
        for result, _ in (*self._earlier, *(pair for pair in own if not _fits(pair[0]))):
            result.data.fill_(torch.nan if result.is_floating_point() else 0)
        self._earlier = [pair for pair in own if _fits(pair[0])]


def _fits(result: Tensor) -> bool:
    """Whether there is room to keep it through the next call. Views share their storage's fate."""
    return result.untyped_storage().nbytes() <= 2**30
