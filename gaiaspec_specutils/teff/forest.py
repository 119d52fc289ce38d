"""LightGBM models kept as text, and a quick way to evaluate those with small trees."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from ..exceptions import InputError

if TYPE_CHECKING:
    import lightgbm

#: A tree of this many leaves has eight splits, whose outcomes fill one byte.
MAX_LEAVES = 9
_SPLITS = MAX_LEAVES - 1
_UNIT = 2.0**-20  # leaves are summed as integers, so that no result depends on the chunking
_BLOCK = 2**16  # trees times stars in one step, to stay in the processor's cache
_FEW_STARS = 1000  # below this, one look-up for all trees beats one for each


def load_booster(text: str) -> "lightgbm.Booster":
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


#: A leaf's value, or a split as [feature, highest code that goes left, left node, right node].
Node = float | list[Any]


def _node(dumped: dict[str, Any]) -> Node:
    if "split_index" not in dumped:
        return float(dumped["leaf_value"])
    sides = [_node(dumped[side]) for side in ("left_child", "right_child")]
    return [dumped["split_feature"], int(dumped["threshold"]), *sides]


def _nodes(booster: "lightgbm.Booster") -> list[Node]:
    return [_node(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]


@dataclass(frozen=True)
class TextForest:
    """Boosted trees of at most `MAX_LEAVES` leaves, on features of one byte each.

    All splits of a tree are tested at once, and their outcomes index a table of leaf values.
    That gives `lightgbm.Booster.predict`'s raw score several times faster.
    """

    text: str

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _roots(self) -> list[Node]:
        return _nodes(load_booster(self.text))

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        roots = self._roots()
        feature = np.zeros((_SPLITS, len(roots)), np.intp)
        threshold = np.zeros((_SPLITS, len(roots), 1), np.uint8)
        outcomes = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0).astype(bool)

        def leaves(node: Node, tree: int, splits: Iterator[int]) -> np.ndarray | float:
            if not isinstance(node, list):
                return node
            split = next(splits)
            feature[split, tree], threshold[split, tree] = node[:2]
            left, right = leaves(node[2], tree, splits), leaves(node[3], tree, splits)
            return np.where(outcomes[split], right, left)

        values = np.empty((len(roots), 256))
        for tree, root in enumerate(roots):
            values[tree] = leaves(root, tree, count())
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
            if stars < _FEW_STARS:
                rows = 256 * np.arange(len(outcome))[:, None]
                total += values[trees].take(rows + outcome).sum(axis=0, dtype=np.int32)
                continue
            for table, index in zip(values[trees], outcome, strict=True):
                total += table.take(index, mode="wrap")
        return total.astype(np.float32) * _UNIT

    def contributions(self, codes: np.ndarray) -> np.ndarray:
        """Each feature's share of the raw score, then the baseline: (features + 1, stars)."""
        booster = load_booster(self.text)
        return np.transpose(booster.predict(codes.T.astype(np.float32), pred_contrib=True))


@dataclass(frozen=True)
class Forest(TextForest):
    """A forest stored with its dumped nodes, so that scoring does not import LightGBM."""

    nodes: list[Node]

    @classmethod
    def from_booster(cls, booster: "lightgbm.Booster") -> "Forest":
        """A `lightgbm.Booster`'s trees."""
        return cls(booster.model_to_string(), _nodes(booster))

    def _roots(self) -> list[Node]:
        return self.nodes


def encode(features: Mapping[str, np.ndarray], ranges: Mapping[str, Sequence[Any]]) -> np.ndarray:
    """The trees' input, of shape (features, stars): one byte across each feature's range.

    ``ranges`` starts each entry with the low and high ends. Absent features are left out.
    """
    names = [name for name in ranges if name in features]
    values = np.array([features[name] for name in names])
    low, high = np.array([ranges[name][:2] for name in names]).T[..., None]
    values -= low.astype(values.dtype)
    values *= (255 / (high - low)).astype(values.dtype)
    return values.clip(0, 255, out=values).astype(np.uint8)
