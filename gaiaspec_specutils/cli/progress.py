"""What a run says on standard error: its progress, its failures and its summary."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..batch.output import Report


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int | None], None] | None]:
    """A callback that draws the count, the rate and the time left, if there is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    bar: Any = None

    def update(done: int, total: int | None) -> None:
        nonlocal bar
        if bar is None:  # rows from an earlier run do not count towards the rate
            style = {"unit_scale": True, "delay": 1, "leave": False, "smoothing": 0.05}
            bar = stack.enter_context(tqdm(initial=done, unit=f" {unit}", miniters=0, **style))
        bar.total = total
        bar.update(done - bar.n)

    with ExitStack() as stack:
        yield update


def finish(report: "Report", noun: str, counts: Mapping[str, int]) -> int:
    """Name the failures, sum up the result, and return the exit code."""
    lines = [f"gaiaspec: error: {failure}" for failure in report.failures]
    if report.output or report.table is not None:
        where = f" written to {report.output}" if report.output else ""
        resumed = f" ({report.resumed:,} from an interrupted run)" if report.resumed else ""
        tally = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        lines.append(f"{_counted(report.rows, noun)}{where}{resumed}{': ' * bool(tally)}{tally}")
        if report.failures:
            lines.append(f"{_counted(len(report.failures), 'input')} could not be used; see above")
    sys.stdout.flush()
    print(*lines, sep="\n", file=sys.stderr)
    return 1 if report.failures else 0


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
