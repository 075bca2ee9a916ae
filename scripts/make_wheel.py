"""Writes the wheel: make_wheel.py DATA FOLDER.

DATA holds what pip installs outside the package: `scripts` and `data`.
"""

import base64
import hashlib
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def oldest_glibc(binaries: list[Path]) -> int:
    """The minor version of the oldest glibc that can load them all."""
    listing = subprocess.check_output(["objdump", "-p", *binaries], text=True)
    return max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", listing))


def metadata(project: dict[str, str]) -> str:
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", project["name"]),
        ("Version", project["version"]),
        ("Summary", "Coverage, sanitizers, fuzzing and tracing for CUDA and HIP kernels"),
        ("License-Expression", project["license"]),
        ("License-File", "LICENSE"),
        ("Requires-Python", project["requires-python"]),
        *(("Requires-Dist", requirement) for requirement in project["dependencies"]),
        ("Description-Content-Type", "text/markdown"),
    ]
    header = "".join(f"{name}: {value}\n" for name, value in fields)
    return header + "\n" + (ROOT / "README.md").read_text()


def record_line(name: str, contents: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(contents)}\n"


def main(data: Path, folder: Path) -> None:
    project = tomllib.loads((ROOT / "python/pyproject.toml").read_text())["project"]
    binaries = sorted(path for path in data.rglob("*") if path.is_file())
    stem = f"devshadow-{project['version']}"
    tag = f"py3-none-manylinux_2_{oldest_glibc(binaries)}_x86_64"

    python = ROOT / "python"
    own = sorted(path for path in python.glob("devshadow*/*") if path.is_file())
    own.append(python / "devshadow.pth")
    files = {str(path.relative_to(python)): path.read_bytes() for path in own}
    files |= {f"{stem}.data/{path.relative_to(data)}": path.read_bytes() for path in binaries}
    info = f"{stem}.dist-info"
    files[f"{info}/licenses/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    files[f"{info}/entry_points.txt"] = (python / "entry_points.txt").read_bytes()
    files[f"{info}/METADATA"] = metadata(project).encode()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    record = "".join(record_line(name, contents) for name, contents in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    wheel = folder / f"{stem}-{tag}.whl"
    draft = wheel.with_suffix(".part")
    with zipfile.ZipFile(draft, "w") as archive:
        for name, contents in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if ".data/" in name else 0o100644) << 16
            archive.writestr(entry, contents, zipfile.ZIP_DEFLATED)
    draft.replace(wheel)
    print(wheel)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
