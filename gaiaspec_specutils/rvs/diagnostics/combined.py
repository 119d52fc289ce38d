"""The verdicts on activity and binarity, reached together because each can mimic the other."""

from dataclasses import dataclass

import numpy as np
from astropy import units as u

from ...cannon.model.instrument import RVS
from ...catalog.flags import MASKING, any_of
from ...catalog.results import Description, Findings
from ..binaries.binarity import Pairs, blank_parameters, dwarfs, single_labels, worth_testing
from ..chunk import ChunkFit
from ..thresholds import Thresholds
from ..verdicts import SPOILT_LINES
from .activity import Widths, Windows, residual_widths

#: With an activity score above the first, a pair is believed only if it is double-lined and its
#: flux ratio exceeds the second.
SUSPECT_EMISSION, PLAIN_COMPANION = 0.5, 0.2
#: Short of ``active``, emission is noted from this score, if it is this many errors strong.
WEAK_EMISSION, WEAK_ERRORS = 0.7, 5.0

_DESCRIPTIONS = {
    "chi2_ca": Description("Chi-square of the pixels in the windows of the equivalent widths"),
    "ew_core": Description("Mean residual equivalent width of the calcium cores", u.nm),
    "ew_core_error": Description("Error of ew_core from noise", u.nm),
    "activity_score": Description(
        "Core emission over its threshold; masked if there is no verdict"
    ),
    "delta_chi2": Description("Chi-square of the single star minus that of the best pair"),
    "binary_score": Description("delta_chi2 over its threshold; masked if there is no verdict"),
    "improvement_fraction": Description("Improvement fraction of the pair (El-Badry et al. 2018)"),
}


def activity(chunk: ChunkFit, windows: Windows = RVS.windows) -> Findings:
    """The diagnostic behind `calcium_activity`."""
    return Examination(chunk, windows, every_dwarf=False).activity()


def binarity(chunk: ChunkFit, all_pairs: bool = False) -> Findings:
    """The diagnostic behind `fit_binary`."""
    examination = Examination(chunk)
    return examination.binarity() | examination.pair_parameters(all_pairs)


def activity_and_binarity(chunk: ChunkFit) -> Findings:
    """The diagnostic behind `characterize`."""
    examination = Examination(chunk)
    return examination.activity() | examination.binarity()


@dataclass
class Examination:
    """Both tests of a chunk's stars. Scores above one are detections, and NaN is no verdict.

    Attributes
    ----------
    every_dwarf
        Otherwise only stars with emission are fitted as pairs, to see whether that explains it.
    """

    chunk: ChunkFit
    windows: Windows = RVS.windows
    every_dwarf: bool = True

    def __post_init__(self) -> None:
        chunk = self.chunk
        self.limits = Thresholds.of(chunk.grid.model)
        self.failed = any_of(chunk.summary.flags, MASKING)
        self.judged = ~any_of(chunk.summary.flags, MASKING + SPOILT_LINES)
        self.widths: Widths = residual_widths(chunk, self.windows)
        self.emission = self._emission()
        self.delta_chi2, self.binary_score = np.full((2, len(self.failed)), np.nan)
        self.separated = np.zeros(len(self.failed), bool)
        tested = worth_testing(chunk) & (self.judged | self.failed)
        rows = np.flatnonzero(tested & (self.every_dwarf | (self.emission > 1)))
        self.pairs = Pairs(chunk, rows) if len(rows) else None
        if self.pairs is not None:
            self._judge(self.pairs)

    def activity(self) -> Findings:
        """The widths, and the flag ``active``."""
        widths, descriptions = self.widths, dict(_DESCRIPTIONS)
        values = {"chi2_ca": widths.chi2}
        for i, (name, (low, high)) in enumerate(
            zip(_names(self.windows), self.windows, strict=True)
        ):
            text = f"Residual equivalent width in {low:g}-{high:g} nm; negative for emission"
            descriptions[name] = Description(text, u.nm)
            descriptions[f"{name}_error"] = Description(f"Error of {name} from noise", u.nm)
            values |= {name: widths.windows[:, i], f"{name}_error": widths.windows_error[:, i]}
        values |= {"ew_core": widths.core, "ew_core_error": widths.core_error}
        values = {name: np.where(self.failed, np.nan, column) for name, column in values.items()}
        values["chi2_ca"] = widths.chi2
        score = np.where(self._activity_supported(), self.emission, np.nan)
        weak = (score > WEAK_EMISSION) & (widths.core < -WEAK_ERRORS * widths.core_error)
        flags = {
            "active": score > 1,
            "weak_emission": weak & (score <= 1),
            "no_activity_verdict": np.isnan(score) & ~self.failed,
        }
        return Findings(values | {"activity_score": score}, descriptions, flags)

    def binarity(self) -> Findings:
        """The evidence for a pair, and its flags."""
        candidate = (self.binary_score > 1) | self.chunk.summary.flags.get(
            "binary_candidate", False
        )
        flags = {"binary_candidate": candidate, "large_delta_velocity": candidate & self.separated}
        flags["no_binary_verdict"] = np.isnan(self.binary_score) & ~self.failed
        values = {"delta_chi2": self.delta_chi2, "binary_score": self.binary_score}
        return Findings(values, _DESCRIPTIONS, flags)

    def pair_parameters(self, all_pairs: bool) -> Findings:
        """The improvement fraction, and the parameters of the candidates or of every pair."""
        findings = blank_parameters(self.chunk.grid.model.scaling.names, len(self.failed))
        fraction = np.full(len(self.failed), np.nan)
        if self.pairs is not None:
            rows = self.pairs.rows
            tested = np.isfinite(self.delta_chi2[rows])
            fraction[rows[tested]] = self.pairs.improvement_fraction()[tested]
            shown = tested if all_pairs else (self.binary_score[rows] > 1) & self.pairs.within_range
            for name, column in self.pairs.parameters().items():
                findings.values[name][rows[shown]] = column[shown]
        return Findings({"improvement_fraction": fraction}, _DESCRIPTIONS) | findings

    def _emission_limit(self) -> np.ndarray:
        noise = self.limits.active_sigmas * self.widths.core_error
        return np.hypot(self.limits.active_floor, noise)

    def _emission(self) -> np.ndarray:
        """The cores' emission over its threshold. It must show in two lines, as no spike does."""
        second_strongest = -np.sort(self.widths.cores, axis=1)[:, 1]
        emission = np.minimum(-self.widths.core, 2 * np.maximum(second_strongest, 0))
        return np.where(self.failed, np.nan, emission / self._emission_limit())

    def _activity_supported(self) -> np.ndarray:
        """Whether each star is of a kind whose quiet cores the model is known to get right."""
        supported = self.judged.copy()
        for name, (values, error) in single_labels(self.chunk).items():
            supported &= values + error >= getattr(self.limits, f"active_min_{name}", -np.inf)
            supported &= values - error <= getattr(self.limits, f"active_max_{name}", np.inf)
        return supported

    def _judge(self, pairs: Pairs) -> None:
        rows, limits = pairs.rows, self.limits
        threshold = limits.binary_delta_chi2 + limits.binary_noise * pairs.inflation
        score = pairs.best.gain / (threshold + limits.binary_misfit * pairs.misfit)
        self.separated[rows] = pairs.split >= limits.max_delta_velocity
        double_lined = self.separated[rows] & (pairs.split > pairs.broadest)
        dwarf, emission = dwarfs(self.chunk)[rows], self.emission[rows]

        # A companion's light fills the cores too. But activity fills all lines as a faint or
        # blended companion would, so emission that the pair leaves casts doubt on the pair.
        left = emission - self._filled(pairs) if np.any(score > 1) else emission
        suspect = (left > SUSPECT_EMISSION) | ((emission > 1) & ~double_lined)
        suspect |= np.isnan(emission) & ~self.failed[rows]  # masked cores may hide emission
        plain = double_lined & (pairs.flux_ratio > PLAIN_COMPANION)
        believed = pairs.fits & (plain | (~suspect & (dwarf | double_lined)))
        candidate = believed & (score > 1)

        self.emission[rows] = np.where(candidate & (emission > 1), left, emission)
        self.delta_chi2[rows] = np.where(dwarf | candidate, pairs.best.gain, np.nan)
        self.binary_score[rows] = np.where(candidate | (dwarf & (score <= 1)), score, np.nan)

    def _filled(self, pairs: Pairs) -> np.ndarray:
        """The part of the emission's score that the pair explains."""
        single, pair = pairs.binned
        width = np.vecdot(self.widths.core_weights[pairs.rows], pair - single)
        return np.maximum(width, 0) / self._emission_limit()[pairs.rows]


def _names(windows: Windows) -> list[str]:
    """Name columns for the whole nm of their windows' centres, and number any that repeat."""
    names = [f"ew_{int((low + high) / 2)}" for low, high in windows]
    return [
        f"{name}_{names[: i + 1].count(name)}" if names.count(name) > 1 else name
        for i, name in enumerate(names)
    ]
