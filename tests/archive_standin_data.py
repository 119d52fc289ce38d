"""What the archive stand-in holds, and the files it makes of it. All of it is synthetic."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from html import escape

import numpy as np
from astropy.coordinates import angular_separation
from astropy.io import fits
from astropy.io.votable.exceptions import VOWarning
from astropy.table import MaskedColumn, Table, vstack

RELEASE_TYPES = {
    "Gaia DR3": ("RVS", "XP_SAMPLED", "XP_CONTINUOUS"),
    "Gaia DR4": ("MEAN_SPECTRUM_RVS", "EPOCH_SPECTRUM_RVS", "MEAN_SPECTRUM_XP"),
}
UNITS = {"ra": "deg", "dec": "deg", "parallax": "mas", "teff_gspphot": "K"}
#: Where ESA's draft data model for DR4 has the columns that leave gaia_source. None is nowhere.
DR4_HOMES = {
    **dict.fromkeys(("has_rvs", "has_xp_continuous", "non_single_star"), "all_source_flags"),
    **dict.fromkeys(("bp_g", "g_rp"), "all_source_photometry"),
    **dict.fromkeys(("phot_bp_rp_excess_factor", "has_xp_sampled")),
}
#: VizieR's names for the columns that the tests compare. It drops the names that it lacks.
VIZIER_GAIA = {
    "I/355/gaiadr3": {"RA_ICRS": "ra", "DE_ICRS": "dec", "Plx": "parallax", "RVS": "has_rvs"}
    | {"Teff": "teff_gspphot", "b_Teff": "teff_gspphot_lower", "B_Teff": "teff_gspphot_upper"}
    | {"NSS": "non_single_star", "E(BP/RP)": "phot_bp_rp_excess_factor"},
    "I/355/paramp": {"Teff-S": "teff_gspspec"},
}


def home(name, schema):
    """The table that has a column."""
    if name.endswith("_gspspec"):
        return "ap_rvs" if schema == "gaiadr4" else "astrophysical_parameters"
    if schema == "gaiadr4":
        return "ap_xp" if "_gspphot" in name else DR4_HOMES.get(name, "gaia_source")
    return "gaia_source"


class Refusal(Exception):
    """The service turns the request down with this message."""


def error_page(message):
    items = f"<li><b>Caller: </b>caller-address</li><li><b>Message: </b>{message}</li>"
    return f"<html><body><ul>{items}</ul></body></html>".encode()


def error_votable(message):
    info = f'<INFO name="QUERY_STATUS" value="ERROR">{escape(message)}</INFO>'
    return f'<?xml version="1.0"?><VOTABLE><RESOURCE>{info}</RESOURCE></VOTABLE>'.encode()


def votable(table, status="OK"):
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=VOWarning):  # of names such as [Fe/H]
        table.write(buffer, format="votable")
    info = '<INFO name="QUERY_STATUS" value="{}"/>'
    content = buffer.getvalue().decode().replace("<TABLE", f"{info.format('OK')}<TABLE", 1)
    return content.replace("</TABLE>", f"</TABLE>{info.format(status) * (status != 'OK')}").encode()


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
    #: A query about more stars than this runs out of time.
    stars_in_time = 10**9
    #: Whether a search of the whole sky by proper motion ends in time.
    has_motion_index = True

    def __init__(self):
        self.spectra = defaultdict(dict)
        self.files = {}
        self.sources = Table({"source_id": np.array([], np.int64)})
        self.names = {}
        self.catalogues = {}

    def add_spectra(self, spectra, retrieval_type="RVS"):
        from gaiaspec_specutils.io import to_batches

        for batch in to_batches(spectra):
            stars = zip(batch.source_id.tolist(), batch.flux, batch.error, strict=True)
            for source_id, *rows in stars:
                self.spectra[retrieval_type][source_id] = (batch.wavelength, *map(np.float32, rows))

    def add_xp(self, spectra):
        self.add_spectra(spectra, "XP_SAMPLED")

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

    def add_catalogue(self, name, table):
        """Serve a table from VizieR, such as "III/286/catalog"."""
        self.catalogues[name] = table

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
        if "TAP_SCHEMA.columns" in query:
            return votable(self._schema(re.search(r"'(gaiadr\d)\.", query)[1]))
        pattern = r"SELECT\s+(?:TOP (\d+)\s+)?(.*?) FROM .*(gaiadr[34])\.gaia_source"
        if not (parts := re.match(pattern, query)):
            raise Refusal("Cannot parse query")
        tables = {alias: table for table, alias in re.findall(r"\.(\w+) AS (\w+)", query)}
        selected = [column.rpartition(".")[::2] for column in parts[2].split(", ")]
        for alias, name in selected:
            is_known = name in self._names() and tables.get(alias, "gaia_source") == home(
                name, parts[3]
            )
            if not is_known and name != "target":
                raise Refusal(f"Unknown column {name}")
        rows = self._cones(query, uploaded(form)) if "UPLOAD" in form else self._filtered(query)
        rows = rows[::-1][: int(parts[1] or len(rows))]
        result = Table([self._column(rows, name) for _, name in selected])
        return votable(result[: self.row_limit], "OVERFLOW" if len(rows) > self.row_limit else "OK")

    def _names(self):
        from gaiaspec_specutils.archive import GSPSPEC_COLUMNS, SOURCE_COLUMNS

        return {*SOURCE_COLUMNS, *GSPSPEC_COLUMNS, *self.sources.colnames}

    def _schema(self, schema):
        homes = {(table, name) for name in self._names() if (table := home(name, schema))}
        homes |= {(table, "source_id") for table, _ in homes}
        rows = [(f"{schema}.{table}", name) for table, name in sorted(homes)]
        return Table(rows=rows, names=("table_name", "column_name"))

    def _check_time(self, fits_in_time):
        if not fits_in_time:
            raise Refusal("Maximum execution time (60 s) reached. Job aborted.")

    def _values(self, name):
        return self._column(self.sources, name).astype(float).filled(np.nan).data

    def _filtered(self, query):
        if fastest := re.search(r"WHERE g.pm > (\d+)$", query):
            self._check_time(self.has_motion_index)
            motion = np.hypot(self._values("pmra"), self._values("pmdec"))
            return self.sources[motion > int(fastest[1])]
        ids = np.array(re.search(r"source_id IN \((.*)\)", query)[1].split(","), np.int64)
        self._check_time(len(ids) <= self.stars_in_time)
        return self.sources[np.isin(self.sources["source_id"], ids)]

    def _cones(self, query, targets):
        """With the upload in the circle, the archive is slower by orders of magnitude."""
        circle = re.search(r"t.ra, t.dec\), CIRCLE\('ICRS', g.ra, g.dec, (.*?)\)", query)
        self._check_time(circle and len(targets) <= self.stars_in_time)
        stars = [np.radians(self._values(c)) for c in ("ra", "dec")]
        centres = [np.radians(np.array(targets[c]))[:, None] for c in ("ra", "dec")]
        distance = np.degrees(angular_separation(*centres, *stars))
        target, star = np.nonzero(distance <= float(circle[1]))
        rows = self.sources[star]
        rows["target"] = targets["target"][target]
        return rows

    def _column(self, rows, name):
        if name in rows.colnames:
            return MaskedColumn(rows[name], name=name, unit=rows[name].unit or UNITS.get(name))
        return MaskedColumn(np.zeros(len(rows), "f4"), name, mask=True, unit=UNITS.get(name))

    def simbad(self, form):
        known = [row for row in uploaded(form) if row["name"] in self.names]
        rows = [(row["target"], f"Gaia DR3 {self.names[row['name']]}") for row in known]
        return votable(Table(rows=rows or None, names=("target", "id"), dtype=("i8", "U40")))

    def vizier(self, form):
        source, limit = form["-source"], form.get("-out.max", "50")
        if source == "I/355/rvsmean":
            table = self._vizier_spectra(form)
        elif source in VIZIER_GAIA:
            rows = self._filtered(f"source_id IN ({form['Source']})")
            table = Table({"Source": rows["source_id"]})
            for own, name in VIZIER_GAIA[source].items():
                column = self._column(rows, name)
                table[own] = column.astype("u1") if column.dtype == bool else column
        elif source in self.catalogues:
            table = self.catalogues[source]
        else:
            return b'<VOTABLE><INFO name="Error" value="Table or Catalog not found"/></VOTABLE>'
        if "-out" in form:
            table = table[[name for name in form["-out"].split(",") if name in table.colnames]]
        count = min(self.row_limit, len(table) if limit == "unlimited" else int(limit))
        return votable(table[:count], "OVERFLOW" if count < len(table) else "OK")

    def _vizier_spectra(self, form):
        names, held = ("Source", "lambda", "Flux", "e_Flux"), self.spectra["RVS"]
        tables = [Table(names=names, dtype=("i8", "f4", "f4", "f4"))]
        for source_id in sorted(set(map(int, form["Source"].split(","))) & set(held)):
            wavelength, flux, error = held[source_id]
            tables.append(Table([[source_id] * len(flux), wavelength, flux, error], names=names))
        table = vstack(tables)
        table["lambda"].unit = "nm"
        return table
