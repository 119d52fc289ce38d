#!/usr/bin/env bash
# Rebuild the bundled spectral model and every table that scores it.
# Usage: tools/rebuild_spectral_model.sh DATA [WORK], in an environment with the "train" extra.
# Without WORK, the model keeps its synthetic layer. With it, that is synthesised anew there, which
# takes most of an hour and resumes if it is stopped.
set -euo pipefail
data=$(realpath "$1") synthesis=()
[ $# -lt 2 ] || { mkdir -p "$2"; work=$(realpath "$2"); synthesis=(--synthesis "$work"); }
cd "$(dirname "$0")/.."

if [ $# -ge 2 ]; then
    python3.11 -m venv "$work/venv"
    "$work/venv/bin/pip" install --quiet -r tools/synthesis/requirements.txt
    [ -f "$work/sun.npz" ] || "$work/venv/bin/python" tools/synthesis/calibrate_sun.py "$work" "$data"
    "$work/venv/bin/python" tools/synthesis/build_grid.py "$work"
fi

python -m tools.spectral_model.build "$data" "${synthesis[@]}"
python -m tools.spectral_model.diagnostics "$data"
python tools/make_star_examples.py
