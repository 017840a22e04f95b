"""Fetching a data set: all of its files, each checked, or none."""

import hashlib
import http.client
import urllib.request
from pathlib import Path

from routechoice import progress
from routechoice.datasets.catalogue import DATASETS, HOST, File
from routechoice.errors import DownloadError, InputError
from routechoice.files.cells import quoted
from routechoice.files.output import PathLike, replacing_folder

_TIMEOUT_SECONDS = 60


def get_dataset(name: str, folder: PathLike = "data", *, mirror: str | None = None) -> Path:
    """Download `borlange`, `shanghai` or `porto` into `folder`/`name`, and return that path.

    Files that are already there and whole are not fetched again. `mirror` is the address of a
    server that has the same paths as raw.githubusercontent.com.
    """
    if name not in DATASETS:
        raise InputError(f"There is no data set {quoted(name)}. Choose from {', '.join(DATASETS)}.")
    host = (HOST if mirror is None else mirror).rstrip("/")
    if not host.startswith(("http://", "https://")):
        raise InputError(f"The mirror {quoted(mirror)} is not an address. Start it with https://.")
    dataset, target = DATASETS[name], Path(folder) / name
    with replacing_folder(target) as draft:
        with progress.task(f"Downloading {name}", len(dataset.files)) as advance:
            for file in dataset.files:
                advance(0, file.name)
                content = _kept(target / file.name, file) or _fetched(f"{host}/{file.source}", file)
                (draft / file.name).parent.mkdir(exist_ok=True)
                (draft / file.name).write_bytes(content)
                advance()
        if dataset.derive:
            dataset.derive(draft)
        (draft / "CREDIT.txt").write_text(dataset.credit + "\n", encoding="utf-8")
    return target


def _is_whole(content: bytes, file: File) -> bool:
    return hashlib.sha256(content).hexdigest() == file.sha256


def _kept(path: Path, file: File) -> bytes | None:
    if not path.is_file() or path.stat().st_size != file.size:
        return None
    content = path.read_bytes()
    return content if _is_whole(content, file) else None


def _fetched(address: str, file: File) -> bytes:
    try:
        with urllib.request.urlopen(address, timeout=_TIMEOUT_SECONDS) as response:
            content: bytes = response.read(file.size + 1)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DownloadError(
            f"{address} could not be fetched: {error}. Check the connection, or give --mirror."
        ) from None
    if not _is_whole(content, file):
        raise DownloadError(
            f"{address} does not have the expected SHA-256 checksum, so nothing was kept. "
            "Try again, and check whether a proxy alters downloads."
        )
    return content
