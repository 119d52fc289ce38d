"""Joining a run's parts into its output, and the report of what that holds."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Table

from .. import io
from ..exceptions import InputError
from ..io.arrow import MIXINS_KEY
from .inputs import Failure
from .merge import common_schema, conform
from .parts import Part, Parts
from .tasks import HIDDEN, PLACE, Failures

#: A column that marks the rows with nothing to judge.
NO_TEMPERATURE = f"{HIDDEN}no temperature"


@dataclass
class Report:
    """What a run did.

    Attributes
    ----------
    rows : int
        In the result. If no input could be used, nothing is written.
    failures : list of `Failure`
        The inputs that could not be used, none of whose rows are in the result.
    counts : dict
        The number of rows with each value of ``flags`` or ``teff_quality``; None stands for masked.
    resumed : int
        Rows that an interrupted run had already finished.
    output : `~pathlib.Path` or None
        The file that was written.
    table : `~astropy.table.Table` or None
        The result, if no output was named.
    no_temperature : int
        Of the rows with a masked ``teff_quality``, those that have no ``teff_gspphot`` to judge.
    from_xp : int
        The verdicts that rest mainly on an XP spectrum.
    """

    rows: int = 0
    failures: list[Failure] = field(default_factory=list)
    counts: dict[str | int | None, int] = field(default_factory=dict)
    resumed: int = 0
    output: Path | None = None
    table: Table | None = None
    no_temperature: int = 0
    from_xp: int = 0


def publish(
    parts: Parts, failures: Failures, tallied: str, output: Path | None, overwrite: bool
) -> Report:
    """Write the rows of the inputs that did not fail, or keep them in the report."""
    stored = parts.listing().in_order()
    report, counts = Report(), Counter[str | int | None]()
    for table in _sound_rows(parts, stored, failures):
        report.rows += len(table)
        counts.update(dict(each.values() for each in table[tallied].value_counts().to_pylist()))
        if NO_TEMPERATURE in table.column_names:
            report.no_temperature += int(table[NO_TEMPERATURE].to_numpy().sum())
            report.from_xp += pc.sum(pc.equal(table["teff_quality_basis"], "xp")).as_py() or 0
    report.counts = dict(counts)
    schema = common_schema(_sound_rows(parts, stored, failures))
    schema = pa.schema([f for f in schema if not f.name.startswith(HIDDEN)], schema.metadata)

    def tables() -> Iterator[pa.Table]:
        return (conform(table, schema) for table in _sound_rows(parts, stored, failures))

    if schema.names and output:
        draft = parts.folder / f".draft{''.join(output.suffixes[-2:])}"
        try:
            io.write_chunks(tables, draft, overwrite=True)
        except InputError as error:
            raise InputError(str(error).replace(str(draft), str(output))) from error
        io.check_output(output, overwrite)
        with suppress(OSError):  # a private file stays private
            shutil.copymode(output, draft)
        draft.replace(output.resolve())
        report.output = output
    elif MIXINS_KEY in io.table_meta(schema):  # astropy's reader rebuilds a SkyCoord and its like
        io.write_chunks(tables, parts.folder / "table.ecsv")
        report.table = io.read_table(parts.folder / "table.ecsv")
    elif schema.names:
        report.table = io.from_arrow(pa.concat_tables(tables()), copy=True)
    return report


def _sound_rows(parts: Parts, stored: list[Part], failures: Failures) -> Iterator[pa.Table]:
    """Damage late in a file, such as a wrong checksum, casts doubt on all its rows."""
    for table in map(parts.read, stored):
        failed = np.isin(table[PLACE].to_numpy(), list(failures))
        if not failed.any():
            yield table
        elif not failed.all():
            yield table.filter(~failed)
