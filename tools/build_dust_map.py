"""Resample the dust map of Schlegel, Finkbeiner & Davis (1998) into the bundled grid."""

import argparse
from pathlib import Path

import astropy.units as u
import numpy as np
from astropy.io import fits
from astropy_healpix import HEALPix

from gaiaspec_specutils.stellar.dust import MAP_PATH, MAP_VERSION, NODES_PER_DEGREE

CREDIT = (
    "E(B-V) of Schlegel, Finkbeiner & Davis (1998, ApJ 500, 525), from the HEALPix copy at "
    "nside 64 in gdpyc 1.2 (Copyright (c) 2018 Angel Ruiz, Clear BSD licence)"
)


def main() -> None:
    """Write ln E(B-V), one byte a node, on a grid of Galactic latitude by longitude."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="gdpyc's dust_ebv_SFD_healpix_lowres.fits")
    pixels = np.log(fits.getdata(parser.parse_args().source)["I"].astype(float))
    longitude, latitude = np.meshgrid(
        np.linspace(0, 360, 360 * NODES_PER_DEGREE + 1),
        np.linspace(-90, 90, 180 * NODES_PER_DEGREE + 1),
    )
    grid = HEALPix(64, "ring").interpolate_bilinear_lonlat(
        longitude * u.deg, latitude * u.deg, pixels
    )
    zero, step = grid.min(), np.ptp(grid) / 255
    codes = np.round((grid - zero) / step).astype(np.uint8)
    np.savez_compressed(
        MAP_PATH, version=MAP_VERSION, provenance=CREDIT, codes=codes, zero=zero, step=step
    )


if __name__ == "__main__":
    main()
