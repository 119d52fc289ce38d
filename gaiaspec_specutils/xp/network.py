"""A small dense neural network in NumPy, with its training by AdamW."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import softmax

#: Degrees of freedom of the Student's t likelihood. Its tails forgive wrong reference labels.
TAILS = 4.0
#: How much learning the widths counts beside learning the centres.
_WIDTH_WEIGHT = 0.3

#: The gradient of a loss with respect to the outputs, given outputs and targets.
Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]
#: The inputs and targets of one epoch. They may be drawn anew each time.
Examples = Callable[[], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Network:
    """Layers with SiLU activations between them, in single precision.

    Attributes
    ----------
    layers : list of (inputs + 1, outputs) arrays
        The weights, with the biases as their last row.
    """

    layers: list[np.ndarray]

    @classmethod
    def random(cls, sizes: Sequence[int], rng: np.random.Generator) -> "Network":
        """An untrained network with these numbers of inputs, hidden units and outputs."""
        layers = [rng.normal(0, n**-0.5, (n + 1, m)).astype(np.float32) for n, m in pairwise(sizes)]
        layers[-1] *= 0.1
        return cls(layers)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The outputs for rows of inputs."""
        for layer in self.layers[:-1]:
            values = _affine(values, layer)
            values *= _sigmoid(values)
        return _affine(values, self.layers[-1])

    def gradients(self, values: np.ndarray, targets: np.ndarray, loss: Loss) -> list[np.ndarray]:
        """The gradient of the loss by layer, scaled to unit length so that no batch dominates."""
        inputs, slopes = [values], []
        for layer in self.layers[:-1]:
            values = _affine(values, layer)
            gate = _sigmoid(values)
            values *= gate
            inputs.append(values)
            slopes.append(gate + values * (1 - gate))
        error = loss(_affine(values, self.layers[-1]), targets)
        gradients = []
        for layer in reversed(self.layers):
            gradients.append(np.vstack([inputs.pop().T @ error, error.sum(axis=0)]))
            if slopes:
                error = (error @ layer[:-1].T) * slopes.pop()
        length = np.sqrt(sum(np.vdot(part, part) for part in gradients)) + 1e-12
        return [part / length for part in reversed(gradients)]


def _affine(values: np.ndarray, layer: np.ndarray) -> np.ndarray:
    result = values @ layer[:-1]
    result += layer[-1]
    return result


def _sigmoid(values: np.ndarray) -> np.ndarray:
    """By way of tanh, which is quick and cannot overflow."""
    result = np.tanh(0.5 * values)
    result += 1
    result *= 0.5
    return result


def regression_loss(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Student's t, for outputs that hold centres and then log widths. NaN targets are skipped."""
    centre, log_width = np.split(outputs, 2, axis=1)
    known, width = np.isfinite(targets), np.exp(log_width.clip(-8, 3))
    z = np.where(known, centre - targets, 0) / width
    pull = (TAILS + 1) * z / (TAILS + z * z)
    # The likelihood has 1 / width here. Its root keeps easy stars from drowning out hard ones.
    return np.hstack([pull / np.sqrt(width), _WIDTH_WEIGHT * (known - pull * z)])


def classification_loss(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Cross-entropy, for outputs that are logits and targets that are probabilities."""
    return softmax(outputs, axis=1) - targets


def train_networks(
    networks: Sequence[Network],
    examples: Examples,
    loss: Loss,
    epochs: int,
    rng: np.random.Generator,
    rate: float = 4e-3,
    decay: float = 0.1,
    batch: int = 256,
) -> None:
    """Train networks in place, on the same examples in different orders.

    The learning rate rises to ``rate`` over the first 3% of the steps, then falls linearly to 0.
    """
    moments = [[np.zeros((2, *w.shape), np.float32) for w in net.layers] for net in networks]
    for epoch in range(epochs):
        inputs, targets = examples()
        steps = -(-len(inputs) // batch)
        for network, own in zip(networks, moments, strict=True):
            for i, rows in enumerate(np.array_split(rng.permutation(len(inputs)), steps)):
                step = epoch * steps + i + 1
                done = step / (epochs * steps + 1)
                size = rate * min(done / 0.03, 1 - done)
                gradients = network.gradients(inputs[rows], targets[rows], loss)
                for layer, gradient, (mean, square) in zip(
                    network.layers, gradients, own, strict=True
                ):
                    mean += 0.1 * (gradient - mean)
                    square += 0.01 * (gradient * gradient - square)
                    unbiased = (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
                    layer[:-1] *= 1 - size * decay
                    layer -= size * unbiased * mean / (np.sqrt(square) + 1e-8)
