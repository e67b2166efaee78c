"""Where a channel is. Its address may hold a password or a token, so no message shows one."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from harness.core.errors import InputError

SETTING = "DDP_HARNESS_CHANNEL_ALIAS"
WAY_OUT = f"Check the network, HTTPS_PROXY and SSL_CERT_FILE, or set {SETTING} to a mirror."
# The one that wins comes first.
_CONDARCS = (
    "~/.condarc",
    "~/.conda/.condarc",
    "~/.config/conda/.condarc",
    "/etc/conda/.condarc",
    "/etc/conda/condarc",
)


def address(channel: str) -> str:
    for source, alias in _aliases(channel):
        if alias:
            return f"{_checked(str(alias), source).rstrip('/')}/{channel}"
    import rattler

    return rattler.Channel(channel).base_url.rstrip("/")


def name_of(url: str) -> str:
    parts = urlsplit(url)
    return unquote(parts.path) if parts.scheme == "file" else parts.netloc.rpartition("@")[2]


def has_login(url: str) -> bool:
    """A password, or a token where conda puts one."""
    parts = urlsplit(url)
    return parts.scheme != "file" and ("@" in parts.netloc or "/t/" in parts.path)


def without_addresses(error: object) -> str:
    return re.sub(r"( for url)?:? ?\(?\b\w+://\S+", "", str(error))


def _aliases(channel: str) -> Iterator[tuple[str, object]]:
    """As in conda, a channel's own entry outranks the alias, wherever that is set."""
    yield SETTING, os.environ.get(SETTING)
    files = {name: _read_condarc(name) for name in (os.environ.get("CONDARC"), *_CONDARCS) if name}
    for name, settings in files.items():
        if isinstance(custom := settings.get("custom_channels"), dict):
            yield f"custom_channels in {name}", _expanded(custom.get(channel))
    yield "CONDA_CHANNEL_ALIAS", os.environ.get("CONDA_CHANNEL_ALIAS")
    for name, settings in files.items():
        yield f"channel_alias in {name}", _expanded(settings.get("channel_alias"))


def _expanded(value: object) -> str:
    return os.path.expandvars(str(value or ""))


def _read_condarc(name: str) -> dict[str, object]:
    if not os.path.isfile(path := os.path.expanduser(name)):
        return {}
    import yaml

    try:
        settings = yaml.safe_load(Path(path).read_bytes())
    except (OSError, ValueError, RecursionError, yaml.YAMLError):  # whose text quotes the file
        raise InputError(f"{name} cannot be read as YAML", f"Mend it, or set {SETTING}.") from None
    return settings if isinstance(settings, dict) else {}


def _checked(alias: str, source: str) -> str:
    if os.path.isabs(alias):
        return Path(alias).as_uri()
    try:
        parts = urlsplit(alias)
        on_the_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        on_this_host = parts.scheme == "file" and not parts.netloc
        if (
            (on_the_web or on_this_host)
            and not re.search(r"[\s?#]", alias)
            and "@" not in parts.path
        ):
            return alias
    except ValueError:
        pass
    way_out = "Give http(s)://HOST/PATH, with any password percent-encoded, or an absolute path."
    raise InputError(f"{source} is not the address of a mirror", way_out)
