"""`search`: a language's own search for a configuration, against the tuner that all share."""

from dataclasses import dataclass

from dslbench.errors import require_known
from dslbench.experiments import Experiment
from dslbench.options.group import Options, option
from dslbench.results.records import Contender, OfOperator
from ops import TIERS

SHARED, OWN = "shared", "own"


@dataclass(frozen=True)
class SearchOptions(Options):
    tiers: tuple[str, ...] = option(TIERS, "whose kernels are searched", metavar="TIER")
    seconds: int | None = option(None, "after which a search takes its best (default: no limit)")

    def __post_init__(self) -> None:
        require_known("tier", self.tiers, TIERS)


class SearchRecord(Contender, OfOperator):
    """An own search's seconds are its `first_call_seconds`."""

    KEY = ("operator", "size", "dtype", "search")

    experiment: str = "search"
    size: str
    search: str
    limit_seconds: int | None = None


# A search takes minutes for each kernel.
EXPERIMENT = Experiment(
    SearchRecord, SearchOptions, place=10, by_default=False, seconds_per_record=150
)
