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
    ["fit", "simulated_xp.parquet", "-o", "xp.ecsv"],
    ["star", "simulated_hosts/gaia.csv", "--rvs", "simulated_hosts", "-o", "hosts.tex"],
]


def check(requirement: str, folder: Path) -> None:
    """Install into a new environment in ``folder``, and run each command there."""
    venv.create(folder / "venv", with_pip=True)
    scripts = folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    subprocess.run([scripts / "pip", "install", "--quiet", requirement], check=True, cwd=folder)
    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    for command in COMMANDS:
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
