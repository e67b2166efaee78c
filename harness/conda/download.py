"""Fetches packages' archives, and checks each against its lock before anything opens it.

rattler could download them, but its time-out is on a whole transfer, which fails a large package
on a slow line and waits hours for a dead server, and it checks no hash of a mirror in a folder.
"""

import hashlib
import os
import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from multiprocessing import TimeoutError as NoneFinished
from multiprocessing.pool import ThreadPool
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests

from harness.conda import mirror
from harness.conda.lock import Package
from harness.core.errors import HostError, one_line
from harness.core.sizes import format_size
from harness.host.progress import Progress

STALL_SECONDS = 60.0
PAUSES = (1.0, 4.0)  # between attempts
PROGRESS_SECONDS = 5.0
_AT_ONCE = 8
_CHUNK = 1 << 18


class _Failed(Exception):
    def __init__(self, cause: str, *, for_good: bool = False) -> None:
        super().__init__(cause)
        self.for_good = for_good


def download(
    packages: Sequence[Package], folder: Path, progress: Progress, source: Path | None = None
) -> None:
    """Lays them out in `folder` as a mirror does. Raises OSError if that cannot be written."""
    wanted = [package for package in packages if not _is_there(package, folder / package.path)]
    if not wanted:
        return
    addresses = {
        channel: (source / channel).absolute().as_uri() if source else mirror.address(channel)
        for channel in {package.channel for package in wanted}
    }
    total = format_size(sum(package.size for package in wanted))
    places = ", ".join(sorted(map(mirror.name_of, addresses.values())))
    progress(f"  fetching {len(wanted)} package(s), {total}, from {places}")
    transfers = _Transfers(addresses, folder)
    # Its threads are daemons, so an error or Ctrl-C does not wait for a server that has stalled.
    with ThreadPool(_AT_ONCE) as pool, closing(transfers):
        finished = pool.imap_unordered(transfers.fetch, sorted(wanted, key=lambda one: -one.size))
        left, due = len(wanted), time.monotonic() + PROGRESS_SECONDS
        while left:
            with suppress(NoneFinished):
                finished.next(max(0, due - time.monotonic()))
                left -= 1
            if left and time.monotonic() >= due:
                progress(f"  fetched {format_size(transfers.received)} of {total}")
                due = time.monotonic() + PROGRESS_SECONDS


def _is_there(package: Package, archive: Path) -> bool:
    digest = hashlib.sha256()
    with suppress(_Failed):
        for chunk in _read(archive):
            digest.update(chunk)
    return digest.hexdigest() == package.sha256


class _Transfers:
    def __init__(self, addresses: dict[str, str], folder: Path) -> None:
        self._addresses = addresses
        self._folder = folder
        self._sizes: dict[Package, int] = {}
        self._closed = threading.Event()
        # Each new connection reads all the authorities' certificates, which takes 40 ms.
        self._session = requests.Session()

    @property
    def received(self) -> int:
        return sum(self._sizes.copy().values())

    def close(self) -> None:
        self._closed.set()
        self._session.close()

    def fetch(self, package: Package) -> None:
        url = f"{self._addresses[package.channel]}/{package.subdir}/{package.file}"
        place = mirror.name_of(self._addresses[package.channel])
        for pause in (*PAUSES, None):
            try:
                if self._save(package, url):
                    return
                raise HostError(
                    f"{package.file} from {place} does not have the hash that its lock states",
                    f"Nothing of it was installed. Run again, or set {mirror.SETTING} to a mirror.",
                )
            except _Failed as failure:
                if failure.for_good or pause is None or self._closed.wait(pause):
                    cause = f"the download failed: {package.file} from {place}: {failure}"
                    raise HostError(cause, _way_out(url)) from None

    def _save(self, package: Package, url: str) -> bool:
        archive = self._folder / package.path
        archive.parent.mkdir(parents=True, exist_ok=True)
        partial = archive.with_name(f".{os.urandom(8).hex()}.partial")
        digest = hashlib.sha256()
        try:
            with partial.open("xb") as file:
                for chunk in _chunks(self._session, url):
                    file.write(chunk)
                    digest.update(chunk)
                    self._sizes[package] = file.tell()
                    if self._closed.is_set() or 0 < package.size < file.tell():
                        return False
            if matches := digest.hexdigest() == package.sha256:
                partial.replace(archive)
            return matches
        finally:
            partial.unlink(missing_ok=True)


def _way_out(url: str) -> str:
    if url.startswith("file:"):
        return (
            "Fill that folder with `ddp-harness stack fetch`, of this release and for this stack."
        )
    return mirror.WAY_OUT


def _chunks(session: requests.Session, url: str) -> Iterator[bytes]:
    parts = urlsplit(url)
    return _read(Path(url2pathname(parts.path))) if parts.scheme == "file" else _get(session, url)


def _read(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            yield from iter(lambda: file.read(_CHUNK), b"")
    except OSError as error:
        raise _Failed(str(error.strerror), for_good=True) from None


def _get(session: requests.Session, url: str) -> Iterator[bytes]:
    try:
        with session.get(url, stream=True, timeout=STALL_SECONDS, verify=_trusted()) as reply:
            if not reply.ok:
                passing = reply.status_code >= 500 or reply.status_code in (408, 429)
                raise _Failed(f"HTTP status {reply.status_code}", for_good=not passing)
            yield from reply.iter_content(_CHUNK)
    # The errors of requests are OSErrors. The text of a ValueError can be part of a password.
    except ValueError:
        raise _Failed("the mirror's or the proxy's address is not valid", for_good=True) from None
    except OSError as error:
        raise _Failed(
            _explain(error), for_good=isinstance(error, requests.exceptions.SSLError)
        ) from None


def _trusted() -> str | bool:
    """The system's authorities, which rattler trusts too, rather than the list in certifi."""
    named = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_DIR")
    places = (*map(os.environ.get, named), ssl.get_default_verify_paths().cafile)
    return next(filter(None, places), True)


def _explain(error: BaseException) -> str:
    by_proxy = isinstance(error, requests.exceptions.ProxyError)
    while inner := error.__cause__ or error.__context__:
        error = inner
    cause = one_line(mirror.without_addresses(getattr(error, "strerror", None) or error))
    if isinstance(error, TimeoutError):
        cause = f"nothing came for {STALL_SECONDS:g} s"
    return f"{cause} (at the proxy)" if by_proxy else cause
