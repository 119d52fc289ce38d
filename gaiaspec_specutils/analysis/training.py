"""The path under which the manual documents `train_model`."""

from ..training.train import train_model

__all__ = ["train_model"]
