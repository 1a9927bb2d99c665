"""Real applications, each set up in a folder to run on two cores."""

import math
from collections.abc import Callable
from pathlib import Path

from lab.host import find_tool, run, words
from lab.workloads import MELT_INPUT, lammps_melt, openmpi

HPCC_EXAMPLE = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")

WATER_TOPOLOGY = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""
WATER_SETTINGS = """integrator = md
dt = 0.001
coulombtype = PME
tcoupl = v-rescale
tc-grps = system
tau-t = 0.1
ref-t = 300
gen-vel = yes
gen-seed = 1
ld-seed = 1
"""


def lammps(folder: Path, work: float) -> list[str]:
    timed = MELT_INPUT.read_text().partition("\ntimer")[0]
    (folder / "in.melt").write_text(f"{timed}\nrun {round(200 * work)}\n")
    return words(*openmpi(2), find_tool("lmp"), "-in", "in.melt", "-log", "none")


def gromacs(folder: Path, work: float, box_nm: float = 5) -> list[str]:
    gmx = words("env", f"--chdir={folder}", "GMX_MAXBACKUP=-1", find_tool("gmx"), "-quiet")
    (folder / "topol.top").write_text(WATER_TOPOLOGY)
    (folder / "grompp.mdp").write_text(WATER_SETTINGS)
    run([*gmx, *f"solvate -cs spc216.gro -box {box_nm:.2f} -o conf.gro -p topol.top".split()])
    run([*gmx, "grompp"])
    steps = ["-nsteps", str(round(300 * work))]
    return [*gmx, "mdrun", "-ntmpi", "1", "-ntomp", "2", "-notunepme", *steps]


def hpcc(folder: Path, work: float) -> list[str]:
    """Its run time grows a little faster than the square of the matrix size."""
    settings = {"Ns": round(1100 * work**0.45), "Ps": 1, "Qs": 2}
    lines = [
        f"{settings[line.split()[-1]]} {line.split()[-1]}" if line.split()[-1] in settings else line
        for line in HPCC_EXAMPLE.read_text().splitlines()
    ]
    (folder / "hpccinf.txt").write_text("\n".join(lines) + "\n")
    return words("env", "OPENBLAS_NUM_THREADS=1", *openmpi(2), find_tool("hpcc"))


APPLICATIONS: dict[str, Callable[[Path, float], list[str]]] = {
    "lammps": lammps,
    "gromacs": gromacs,
    "hpcc": hpcc,
}
"""Each does a fixed amount of work. WORK is roughly the run time in seconds."""


def timed_lammps(folder: Path, seconds: float) -> list[str]:
    return [*openmpi(2), *lammps_melt(folder, math.ceil(seconds))]


def timed_gromacs(folder: Path, seconds: float) -> list[str]:
    return [*gromacs(folder, 100 * seconds), "-maxh", f"{seconds / 3600:.6f}"]


TIMED_APPLICATIONS = {"lammps": timed_lammps, "gromacs": timed_gromacs}
"""Each stops by its own clock, so that it runs for as long whatever the machine's speed."""
