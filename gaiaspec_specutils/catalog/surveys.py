"""The spectroscopic surveys whose labels are trained on: their columns, flags and copies."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ..exceptions import InputError
from .labels import STANDARD_LABELS
from .names import name_key


@dataclass(frozen=True)
class Survey:
    """A survey's columns, under the names that its own file gives them.

    Attributes
    ----------
    labels
        Temperature, gravity, iron, alpha elements and broadening, in that order.
    flag, bad_bit
        The column that marks a bad star: by this bit, or by any if that is None.
    abundance_flag
        The form of the name of an abundance's own flag.
    faulty_flags
        Flags that the survey advises against using.
    marks
        Columns that tell this survey from a plain table with the same id column.
    vizier_table, vizier_names
        VizieR's copy, and its names where they differ by more than case and punctuation.
    """

    title: str
    id_column: str = ""
    labels: tuple[str, ...] = ()
    snr: str = ""
    ks: str = "ks_m"
    flag: str = ""
    bad_bit: int | None = None
    abundance_flag: str = ""
    faulty_flags: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    vizier_table: str = ""
    vizier_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def column(self, names: Iterable[str], wanted: str) -> str | None:
        """The one among a table's names that is this column, in any spelling; or None."""
        names = list(names)
        if wanted in names:
            return wanted
        by_key = {name_key(name): name for name in reversed(names)}
        keys = map(name_key, (wanted, *self.vizier_names.get(wanted, ())))
        return next((by_key[key] for key in keys if key and key in by_key), None)

    def abundance_flags(self, labels: Iterable[str]) -> list[str]:
        """The flags of the abundances among these labels, without the faulty ones."""
        abundances = [label for label in labels if label.endswith(("_fe", "_h"))]
        flags = map(self.abundance_flag.format, abundances)
        return [flag for flag in flags if flag and flag not in self.faulty_flags]


_VIZIER_ID, _VIZIER_KS = ("GaiaEDR3", "GaiaDR3"), ("Ksmag", "Kmag")

PLAIN = Survey("plain", vizier_names={"ks_m": _VIZIER_KS})
SURVEYS = {
    "galah-dr4": Survey(
        "GALAH DR4",
        "gaiadr3_source_id",
        ("teff", "logg", "fe_h", "mg_fe", "vsini"),
        snr="snr_px_ccd3",
        flag="flag_sp",
        abundance_flag="flag_{}",
        faulty_flags=("flag_fe_h",),  # A bug sets it for up to a third of the stars.
        marks=("flag_sp", "sobject_id"),
    ),
    "galah-dr3": Survey(
        "GALAH DR3",
        "dr3_source_id",
        STANDARD_LABELS,
        snr="snr_c3_iraf",
        flag="flag_sp",
        abundance_flag="flag_{}",
        marks=("flag_sp", "sobject_id"),
        vizier_table="J/MNRAS/506/150/stars",
        vizier_names={
            "dr3_source_id": _VIZIER_ID,
            "flag_fe_h": ("q_[Fe/H]", "f_[Fe/H]"),
            "alpha_fe": ("[a/Fe]",),
            "flag_alpha_fe": ("q_[alpha/Fe]", "f_[alpha/Fe]", "q_[a/Fe]", "f_[a/Fe]"),
            "snr_c3_iraf": ("SNRc3", "S/Nc3", "SNR3", "S/N3"),
            "ks_m": _VIZIER_KS,
        },
    ),
    "apogee-dr17": Survey(
        "APOGEE DR17",
        "gaiaedr3_source_id",
        ("teff", "logg", "fe_h", "alpha_m", "vsini"),
        snr="snr",
        ks="k",
        flag="aspcapflag",
        bad_bit=23,  # STAR_BAD
        abundance_flag="{}_flag",
        marks=("aspcapflag", "apogee_id", "fe_h_flag"),
        vizier_table="III/286/catalog",
        vizier_names={
            "gaiaedr3_source_id": _VIZIER_ID,
            "aspcapflag": ("AFlag",),
            "fe_h_flag": ("f_[Fe/H]",),
            "alpha_m": ("[a/M]",),
            "k": _VIZIER_KS,
        },
    ),
    "table": PLAIN,
}


def find_survey(names: Iterable[str], survey: str | None = None) -> Survey:
    """The survey that is named, or else the one that a table with these columns comes from."""
    if survey is not None:
        if survey not in SURVEYS:
            raise InputError(f"survey must be one of {', '.join(SURVEYS)}, not {survey!r}")
        return SURVEYS[survey]
    names = list(names)
    # The flag beside the S/N also shows a survey, whatever the ids have been renamed to.
    signs = [(each, each.flag, each.snr) for each in SURVEYS.values()]
    signs += [(each, each.id_column, mark) for each in SURVEYS.values() for mark in each.marks]
    found = (each for each, *pair in signs if all(each.column(names, name) for name in pair))
    return next(found, PLAIN)
