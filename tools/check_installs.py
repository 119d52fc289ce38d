"""Install from a wheel, an sdist and a git URL, and run the commands outside the checkout."""

import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMANDS = [
    ["fit", "simulated_dwarf.csv", "-o", "labels.ecsv"],
    ["flag", "simulated_cluster.csv", "-o", "flagged.ecsv"],
]


def check(requirement: str, folder: Path) -> None:
    """Install into a new environment in ``folder``, and run each command there."""
    venv.create(folder / "venv", with_pip=True)
    scripts = folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    subprocess.run([scripts / "pip", "install", "--quiet", requirement], check=True, cwd=folder)
    for command in COMMANDS:
        shutil.copy(ROOT / "examples" / command[1], folder)
        subprocess.run([scripts / "gaiaspec", *command], check=True, cwd=folder)
        if not (folder / command[-1]).stat().st_size:
            raise SystemExit(f"{requirement}: gaiaspec {command[0]} wrote an empty file")
    print(f"ok: {requirement}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        dist = Path(scratch) / "dist"
        subprocess.run([sys.executable, "-m", "build", "-q", "-o", dist, ROOT], check=True)
        requirements = [*map(str, sorted(dist.iterdir())), f"git+{ROOT.as_uri()}"]
        for index, requirement in enumerate(requirements):
            check(requirement, Path(scratch) / str(index))


if __name__ == "__main__":
    main()
