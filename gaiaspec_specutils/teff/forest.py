"""LightGBM models kept as text, and a quick way to evaluate those with small trees."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..exceptions import InputError

#: A tree of this many leaves has eight splits, whose outcomes fill one byte.
MAX_LEAVES = 9
_SPLITS = MAX_LEAVES - 1
_UNIT = 2.0**-20  # leaves are summed as integers, so that no result depends on the chunking
_BLOCK = 2**16  # trees times stars in one step, to stay in the processor's cache


def load_booster(text: str) -> Any:
    """A `lightgbm.Booster` from its text form."""
    import lightgbm

    trees, end, _ = text.partition("end of trees\n")  # only the training settings follow
    if not end:
        raise InputError("the LightGBM model is cut short: it has no 'end of trees' line")
    try:
        # Given the trees' sizes, LightGBM parses in threads, where damage aborts the process.
        return lightgbm.Booster(model_str=re.sub(r"tree_sizes=.*\n", "", trees + end, count=1))
    except (lightgbm.basic.LightGBMError, ValueError) as error:
        raise InputError(f"the LightGBM model is damaged: {error}") from error


def check_trees(text: str) -> None:
    """Refuse trees whose branches do not join up, on which LightGBM would crash or hang."""
    header, *trees = text.partition("end of trees")[0].split("\nTree=")
    sizes = re.search(r"tree_sizes=(.*)", header)
    features = len(header.partition("feature_names=")[2].partition("\n")[0].split())
    if not sizes or len(sizes[1].split()) != len(trees):
        raise InputError("the LightGBM model is damaged: it does not hold the trees that it lists")
    for number, tree in enumerate(trees):
        fields = {key: values.split() for key, values in re.findall(r"^(\w+)=(.*)", tree, re.M)}
        leaves = len(fields["leaf_value"])
        nodes = ("split_feature", "threshold", "decision_type", "left_child", "right_child")
        children = sorted(map(int, fields["left_child"] + fields["right_child"]))
        if not (
            fields["num_leaves"] == [str(leaves)]
            and all(len(fields[key]) == leaves - 1 for key in nodes)
            and all(0 <= int(feature) < features for feature in fields["split_feature"])
            and all(int(kind) % 2 == 0 for kind in fields["decision_type"])  # not categorical
            and (leaves == 1 or children == [*range(-leaves, 0), *range(1, leaves - 1)])
        ):
            raise InputError(f"the LightGBM model is damaged, in tree {number}")


@dataclass(frozen=True)
class Forest:
    """Boosted trees of at most `MAX_LEAVES` leaves, on features of one byte each.

    All splits of a tree are tested at once, and their outcomes index a table of leaf values.
    That gives `lightgbm.Booster.predict`'s raw score several times faster.
    """

    text: str

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Forest, (self.text,)

    @classmethod
    def from_booster(cls, booster: Any) -> "Forest":
        """A `lightgbm.Booster`'s trees, less the lines that no score or contribution needs."""
        unused = r"^(tree_sizes|split_gain|leaf_weight|internal_weight)=.*\n"
        return cls(re.sub(unused, "", booster.model_to_string(), flags=re.M))

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        trees = load_booster(self.text).dump_model()["tree_info"]
        feature = np.zeros((_SPLITS, len(trees)), np.intp)
        threshold = np.zeros((_SPLITS, len(trees), 1), np.uint8)
        outcomes = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0).astype(bool)

        def leaves(node: dict[str, Any], tree: int) -> np.ndarray:
            if "split_index" not in node:
                return np.full(256, node["leaf_value"])
            split = node["split_index"]
            feature[split, tree], threshold[split, tree] = node["split_feature"], node["threshold"]
            right, left = (leaves(node[side], tree) for side in ("right_child", "left_child"))
            return np.where(outcomes[split], right, left)

        values = np.array([leaves(tree["tree_structure"], i) for i, tree in enumerate(trees)])
        return feature, threshold, np.round(values / _UNIT).astype(np.int32)

    def predict(self, codes: np.ndarray) -> np.ndarray:
        """The raw score of each star, from codes of shape (features, stars)."""
        feature, threshold, values = self._tables
        stars = codes.shape[1]
        total = np.zeros(stars, np.int32)
        step = max(_BLOCK // max(stars, 1), 1)
        for start in range(0, len(values), step):
            trees = slice(start, start + step)
            outcome = np.zeros((len(values[trees]), stars), np.uint8)
            for split in range(_SPLITS):
                outcome += outcome
                outcome += (codes[feature[split, trees]] > threshold[split, trees]).view(np.uint8)
            for table, index in zip(values[trees], outcome, strict=True):
                total += table.take(index, mode="wrap")
        return total * _UNIT

    def contributions(self, codes: np.ndarray) -> np.ndarray:
        """Each feature's share of the raw score, then the baseline: (features + 1, stars)."""
        return load_booster(self.text).predict(codes.T.astype(np.float32), pred_contrib=True).T
