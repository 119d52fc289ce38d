#!/usr/bin/env bash
# Rebuild the bundled spectral model and every table that scores it. Run it again to resume.
# Usage: tools/rebuild_spectral_model.sh WORK DATA, in an environment with the "rebuild" extra.
set -euo pipefail
mkdir -p "$1"
work=$(realpath "$1") data=$(realpath "$2")
cd "$(dirname "$0")/.."

python3.11 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet -r tools/synthesis/requirements.txt
[ -f "$work/sun.npz" ] || "$work/venv/bin/python" tools/synthesis/calibrate_sun.py "$work" "$data"
"$work/venv/bin/python" tools/synthesis/build_grid.py "$work"

python -m tools.spectral_model.build "$work" "$data"
python -m tools.spectral_model.validate "$work" "$data"
python -m tools.spectral_model.diagnostics "$data"
python tools/make_star_examples.py
