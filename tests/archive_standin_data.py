"""What the archive stand-in holds, and the files it makes of it. All of it is synthetic."""

import io
import re
import zipfile
from collections import defaultdict

import numpy as np
from astropy.coordinates import angular_separation
from astropy.io import fits
from astropy.table import MaskedColumn, Table, vstack

RELEASE_TYPES = {
    "Gaia DR3": ("RVS", "XP_SAMPLED", "XP_CONTINUOUS"),
    "Gaia DR4": ("MEAN_SPECTRUM_RVS", "EPOCH_SPECTRUM_RVS", "MEAN_SPECTRUM_XP"),
}
UNITS = {"ra": "deg", "dec": "deg", "parallax": "mas", "teff_gspphot": "K"}


class Refusal(Exception):
    """The service turns the request down with this message."""


def error_page(message):
    items = f"<li><b>Caller: </b>caller-address</li><li><b>Message: </b>{message}</li>"
    return f"<html><body><ul>{items}</ul></body></html>".encode()


def error_votable(message):
    info = f'<INFO name="QUERY_STATUS" value="ERROR">{message}</INFO>'
    return f'<?xml version="1.0"?><VOTABLE><RESOURCE>{info}</RESOURCE></VOTABLE>'.encode()


def votable(table, status="OK"):
    buffer = io.BytesIO()
    table.write(buffer, format="votable")
    info = f'<INFO name="QUERY_STATUS" value="{status}"/><TABLE'.encode()
    return buffer.getvalue().replace(b"<TABLE", info, 1)


def uploaded(form):
    content = form[form["UPLOAD"].partition("param:")[2]]
    return Table.read(io.BytesIO(content.encode()), format="votable")


def spectrum_file(source_id, spectrum, file_format):
    """One source in the archive's standard structure."""
    table = Table(spectrum, names=("wavelength", "flux", "flux_error"))
    if file_format == "csv":
        table.add_column(source_id, name="source_id", index=0)
        return table.to_pandas().to_csv(index=False).encode()
    hdu = fits.BinTableHDU(table.as_array())
    hdu.header.update(TUNIT1="nm", SOURCEID=str(source_id))
    buffer = io.BytesIO()
    hdu.writeto(buffer)
    return buffer.getvalue()


class Holdings:
    """Spectra, catalogue rows and names. The attributes choose among the reported reply styles."""

    member_name = "{type}_Gaia_DR3_{id}.{format}"
    bare_single_file = False
    gzip_tables = False
    row_limit = 50_000

    def __init__(self):
        self.spectra = defaultdict(dict)
        self.files = {}
        self.sources = Table({"source_id": np.array([], np.int64)})
        self.names = {}

    def add_spectra(self, spectra, retrieval_type="RVS"):
        from gaiaspec_specutils.io import to_batches

        for batch in to_batches(spectra):
            flux = batch.flux if batch.mask is None else np.where(batch.mask, np.nan, batch.flux)
            for source_id, *rows in zip(batch.source_id.tolist(), flux, batch.error, strict=True):
                self.spectra[retrieval_type][source_id] = (batch.wavelength, *map(np.float32, rows))

    def add_file(self, source_id, content, retrieval_type="RVS", file_format="fits"):
        """Serve these very bytes for one source."""
        self.spectra[retrieval_type][source_id] = None
        self.files[retrieval_type, source_id, file_format] = content

    def prepare_files(self, retrieval_type):
        """Make the files now, so that a benchmark does not time it."""
        for source_id in self.spectra[retrieval_type]:
            self._file(retrieval_type, source_id, "fits")

    def add_sources(self, table):
        self.sources = vstack([self.sources, Table(table)], metadata_conflicts="silent")

    def add_name(self, name, source_id):
        self.names[name] = source_id

    def datalink(self, form, limit):
        ids, kind, file_format = form["ID"].split(","), form["RETRIEVAL_TYPE"], form["FORMAT"]
        if len(ids) > limit:
            raise Refusal(f"Maximum number of Source Ids reached (max: {limit}, found: {len(ids)})")
        if form["DATA_STRUCTURE"] != "DATAMODEL_STANDARD":
            raise Refusal(f"Invalid data structure: {form['DATA_STRUCTURE']}")
        if kind not in RELEASE_TYPES.get(form.get("RELEASE"), ()):
            raise Refusal(f"Unknown retrieval type for this release: {kind}")
        if file_format not in ("fits", "csv"):
            raise Refusal(f"Invalid format: {file_format}")
        found = [i for i in map(int, reversed(ids)) if i in self.spectra[kind]]
        files = [self._file(kind, source_id, file_format) for source_id in found]
        bare = self.bare_single_file or form.get("USE_ZIP_ALWAYS") != "true"
        if len(files) <= bare:
            return b"".join(files)
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for source_id, content in zip(found, files, strict=True):
                name = self.member_name.format(type=kind, id=source_id, format=file_format)
                archive.writestr(name, content)
        return buffer.getvalue()

    def _file(self, kind, source_id, file_format):
        key = kind, source_id, file_format
        if key not in self.files:
            self.files[key] = spectrum_file(source_id, self.spectra[kind][source_id], file_format)
        return self.files[key]

    def tap(self, form):
        query = form["QUERY"]
        parts = re.match(r"SELECT\s+(?:TOP (\d+)\s+)?(.*?) FROM .*gaiadr[34]\.gaia_source", query)
        if not parts:
            raise Refusal("Cannot parse query")
        rows = self._cones(query, uploaded(form)) if "UPLOAD" in form else self._by_id(query)
        rows = rows[::-1][: int(parts[1] or len(rows))]
        names = [column.rpartition(".")[2] for column in parts[2].split(", ")]
        result = Table([self._column(rows, name) for name in names])
        return votable(result[: self.row_limit], "OVERFLOW" if len(rows) > self.row_limit else "OK")

    def _by_id(self, query):
        ids = np.array(re.search(r"source_id IN \((.*)\)", query)[1].split(","), np.int64)
        return self.sources[np.isin(self.sources["source_id"], ids)]

    def _cones(self, query, targets):
        radius = float(re.search(r"CIRCLE\('ICRS', t.ra, t.dec, (.*?)\)", query)[1])
        stars = [
            np.radians(self._column(self.sources, c).filled(np.nan).data) for c in ("ra", "dec")
        ]
        centres = [np.radians(np.array(targets[c]))[:, None] for c in ("ra", "dec")]
        target, star = np.nonzero(np.degrees(angular_separation(*centres, *stars)) <= radius)
        rows = self.sources[star]
        rows["target"] = targets["target"][target]
        return rows

    def _column(self, rows, name):
        from gaiaspec_specutils.archive import GSPSPEC_COLUMNS, SOURCE_COLUMNS

        if name in rows.colnames:
            return MaskedColumn(rows[name], name=name, unit=rows[name].unit or UNITS.get(name))
        if name not in (*SOURCE_COLUMNS, *GSPSPEC_COLUMNS):
            raise Refusal(f"Unknown column {name}")
        return MaskedColumn(np.zeros(len(rows), "f4"), name, mask=True, unit=UNITS.get(name))

    def simbad(self, form):
        known = [row for row in uploaded(form) if row["name"] in self.names]
        rows = [(row["target"], f"Gaia DR3 {self.names[row['name']]}") for row in known]
        return votable(Table(rows=rows or None, names=("target", "id"), dtype=("i8", "U40")))

    def vizier(self, form):
        assert form["-source"] == "I/355/rvsmean"
        names, held = ("Source", "lambda", "Flux", "e_Flux"), self.spectra["RVS"]
        tables = [Table(names=names, dtype=("i8", "f4", "f4", "f4"))]
        for source_id in sorted(set(map(int, form["Source"].split(","))) & set(held)):
            wavelength, flux, error = held[source_id]
            tables.append(Table([[source_id] * len(flux), wavelength, flux, error], names=names))
        table = vstack(tables)
        table["lambda"].unit = "nm"
        limit = form.get("-out.max", "50")
        return votable(table if limit == "unlimited" else table[: int(limit)])
