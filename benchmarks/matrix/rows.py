"""What the matrix covers. A row is one target, and the scenarios that its package bears on."""

from collections.abc import Sequence
from dataclasses import dataclass

CMA = ("cma-ptrace", "cma-ucx", "cma-vader")
TORCH = (
    *("errno14-read", "fork-mpi", "oom-per-rank", "oom-validation"),
    *("shm-dataloader", "shm-enospc"),
)
GATE = "gate"
# mpi4py is built for few pairs of Python and MPI, and would drag Python along.
_MPI_ONLY = "stack:reference+pytorch=none+numpy=none+packaging=none+mpi4py=none"
# What these builds need and do not declare. docs/reference/matrix.md has the evidence.
_UNDECLARED = dict.fromkeys(("ucx=1.12", "ucx=1.13", "openmpi=4.1.3"), "+libnuma=2")


@dataclass(frozen=True)
class Row:
    name: str
    target: str
    scenarios: Sequence[str]
    # Also the gate's healthy MPI run.
    gated: bool = False

    @property
    def columns(self) -> list[str]:
        return [*self.scenarios, GATE] if self.gated else list(self.scenarios)


@dataclass(frozen=True)
class Table:
    # Which of the probed versions are shown.
    versions: Sequence[str]
    rows: Sequence[Row]


def _torch(version: str) -> Row:
    return Row(f"pytorch-{version}", f"stack:reference+pytorch={version}", TORCH)


def _cma(package: str, version: str) -> Row:
    change = f"{package}={version}"
    return Row(f"{package}-{version}", f"{_MPI_ONLY}+{change}{_UNDECLARED.get(change, '')}", CMA)


def _open_mpi(series: str, patches: range) -> list[Row]:
    """Every release, since builds differ within a series."""
    return [_cma("openmpi", f"{series}.{patch}") for patch in patches]


def _mpich(version: str) -> Row:
    target = f"{_MPI_ONLY}+openmpi=none+ucx=none+mpich={version}"
    return Row(f"mpich-{version}", target, ("cma-ptrace", "cma-vader"), gated=True)


TABLES = {
    "pytorch": Table(
        ("torch", "python"),
        [
            Row("pytorch-1.13-python-3.10", "stack:reference+python=3.10+pytorch=1.13", TORCH),
            _torch("1.13"),
            *(_torch(f"2.{minor}") for minor in range(15)),
        ],
    ),
    "openmpi": Table(
        ("openmpi", "ucx"),
        [*_open_mpi("4.0", range(6)), *_open_mpi("4.1", range(7)), *_open_mpi("5.0", range(12))],
    ),
    "ucx": Table(("ucx", "openmpi"), [_cma("ucx", f"1.{minor}") for minor in range(9, 23)]),
    "mpich": Table(
        ("mpich", "ucx"),
        [_mpich(version) for version in ("3.2", "3.3", "3.4", "4.0", "4.1", "4.2", "4.3", "5.0")],
    ),
    "debian": Table(
        ("torch", "openmpi", "ucx", "python"), [Row("debian-12", "debian-torch:12", (*CMA, *TORCH))]
    ),
}
ROWS = [row for table in TABLES.values() for row in table.rows]
