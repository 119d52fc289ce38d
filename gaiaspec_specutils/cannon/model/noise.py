"""The names that `Instrument` replaces."""

from .instrument import RVS

RVS_NOISE_LENGTH, RVS_PIXEL = RVS.noise_length, RVS.pixel
correlation, draw_noise = RVS.correlation, RVS.draw_noise
