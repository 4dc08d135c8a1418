"""The counts as the report takes them: in their three parts, and with a rank only if earned."""

import functools
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence

from dslbench.experiments.code import CodeRecord, UncountableError
from dslbench.experiments.code.anatomy import with_parts
from dslbench.experiments.code.counting import require_whole
from dslbench.experiments.code.foreign import with_strings_apart
from dslbench.experiments.code.metrics import measured
from dslbench.report.paper import Paper
from dslbench.report.tables import cell
from dslbench.report.text import Emphasis, Text
from dslbench.results.names import FAILED, UNSUPPORTED
from dslbench.results.records import Contender, OfOperator, passed

AXIS = "Tokens of kernel and launch (fewer is better)"
# Where our runtimes stood in the files that have no parts.
_EARLIER_RUNTIME = re.compile(
    r"ops\.(?!added_)\w+\.kernels\.((making|running)\..*|indexing\.strides_of|rows\.launch_rows)"
)


class Sizes:
    def __init__(self, paper: Paper) -> None:
        checks = defaultdict(list)
        for one in paper.results.of(OfOperator):
            if isinstance(one, Contender):
                checks[one.operator, one.backend, one.variant].append(one)
        stored = {(r.operator, r.backend, r.variant): r for r in paper.frame(CodeRecord).record}
        self.records = {key: _judged(_in_parts(one), checks[key]) for key, one in stored.items()}
        """By operator, backend and tier."""
        having = {one.backend for one in self.records.values() if ranked(one)}
        preferred = paper.baseline, paper.alias("triton"), *paper.labels
        self.unit = next((name for name in preferred if name in having), "")
        """The DSL whose size the others' are divided by."""

    def mean(self, operators: Sequence[str], dsl: str, tier: str) -> float | None:
        """The geometric mean of kernel plus launch, if the DSL has a rank in every operator."""
        records = [self.records.get((operator, dsl, tier)) for operator in operators]
        tokens = [one.net.tokens for one in records if one and ranked(one)]
        return statistics.geometric_mean(tokens) if len(tokens) == len(records) else None

    def ratio(self, operators: Sequence[str], dsl: str, tier: str) -> float | None:
        """The headline: the geometric mean of the ratios to `unit`."""
        own, unit = (self.mean(operators, name, tier) for name in (dsl, self.unit))
        return own / unit if own and unit else None


@functools.lru_cache(1)  # Two chapters ask.
def sizes_of(paper: Paper) -> Sizes:
    return Sizes(paper)


def ranked(record: CodeRecord | None) -> bool:
    return passed(record) and not record.unranked


def size_cell(record: CodeRecord | None) -> Text:
    """Kernel plus launch, or why that is not compared."""
    if record and record.unranked:
        return Emphasis(record.unranked)
    return cell(record, lambda one: one.net.tokens)


def _judged(record: CodeRecord, checks: Sequence[Contender]) -> CodeRecord:
    if not passed(record) or record.unranked:
        return record
    if any(one.status == FAILED for one in checks):
        return record.but(unranked=FAILED)
    if checks and not any(map(passed, checks)):
        return record.but(unranked=checks[0].status)
    if any(getattr(one, "pytorch_ops", None) for one in checks):
        return record.but(unranked="uses PyTorch")
    return record if record.net.kernel_tokens else record.but(unranked="no kernel")


def _in_parts(record: CodeRecord) -> CodeRecord:
    """A record from before there were parts gets them from the source that it holds."""
    if not passed(record) or record.net:
        return record
    try:
        pieces = [one for piece in record.counted for one in with_strings_apart(piece)]
        pieces = with_parts(pieces, {p.name for p in pieces if _EARLIER_RUNTIME.fullmatch(p.name)})
        require_whole(pieces)
    except UncountableError as error:
        lost = {"status": UNSUPPORTED, "unranked": "not counted", "reason": str(error)}
        return record.but(**lost, metrics=None)
    metrics, net, radon = measured(pieces)
    return record.but(
        counted=pieces, metrics=metrics, net=net, radon=radon, not_counted=["not on record"]
    )
