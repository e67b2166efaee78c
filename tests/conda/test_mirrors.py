"""Mirrors, proxies and offline hosts, against servers on loopback."""

import os
import shutil
from pathlib import Path

import pytest

from harness.conda import download, layout, mirror
from harness.conda.channel import releases
from harness.conda.lock import read_lock
from harness.conda.prefix import ensure_installed, kept, prefix_of
from harness.core.errors import HostError, InputError
from harness.host import paths
from harness.targets.stack import Stack
from mirrors import certify, lock_of, proxy_to, publish, serving, unshare
from tiny_harness import define_tiny_stack, tiny

SECRET = "hunter2"
NO_AUTHORITIES = {"SSL_CERT_FILE": os.devnull, "SSL_CERT_DIR": ""}


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(download, "PAUSES", (0, 0))


@pytest.mark.parametrize("through", ["server", "channel"])
def test_a_package_that_fails_its_hash_is_never_opened(channel, through, request):
    request.getfixturevalue(through)
    lock = lock_of(channel, "tool")
    publish(channel, "tool", files={"bin/tool": b"forged"})
    with pytest.raises(HostError, match=r"tool-1-0\.tar\.bz2 from .* does not have the hash"):
        ensure_installed(lock, "tool", print)
    assert list(paths.cache().rglob("tool*")) == layout.prefixes() == []
    publish(channel, "tool")
    ensure_installed(lock, "tool", print)
    assert (prefix_of(lock) / "bin/tool").read_text() == "tool 1"


def test_a_package_of_the_same_name_and_another_hash_is_not_taken_from_the_cache(channel):
    for text in (b"first", b"other"):
        lock = lock_of(channel, "tool", files={"bin/tool": text})
        ensure_installed(lock, "tool", print)
        assert (prefix_of(lock) / "bin/tool").read_bytes() == text


@pytest.mark.parametrize(
    ("mishaps", "said"),
    [
        ([503, "cut"], None),
        ([404], "HTTP status 404"),
        ([503] * 3, "HTTP status 503"),
        (["cut"] * 3, "IncompleteRead"),
        (["stall"] * 3, "nothing came for 0.3 s"),
    ],
)
def test_only_what_may_pass_is_tried_again(server, channel, monkeypatch, mishaps, said):
    lock, lines = lock_of(channel, "tool"), []
    server.mishaps += mishaps
    if said:
        with monkeypatch.context() as patch:
            patch.setattr(download, "STALL_SECONDS", 0.3 if "stall" in mishaps else 30)
            patch.setattr(download, "PROGRESS_SECONDS", 0.1)
            with pytest.raises(HostError, match=f"from {server.place}: {said}"):
                ensure_installed(lock, "tool", lines.append)
        assert "stall" not in mishaps or lines[-1].startswith("  fetched 0 bytes of")
    ensure_installed(lock, "tool", print)
    assert len(server.seen) == len(mishaps) + 1


def test_an_index_that_never_comes_is_given_up(server, channel, monkeypatch):
    publish(channel, "tool")
    monkeypatch.setattr("harness.conda.channel._INDEX_SECONDS", 0.3)
    server.RequestHandlerClass = lambda *_: server.ended.wait()
    with pytest.raises(HostError, match=r"cannot be read: no answer in 0\.3 s"):
        releases("tool")


def test_a_host_that_trusts_no_authority_is_told_so(server, channel):
    define_tiny_stack(channel)
    done = tiny("stack", "build", "tiny+tool=2", **NO_AUTHORITIES)
    assert (done.returncode, "SSL_CERT_FILE" in done.stderr, server.seen) == (3, True, [])


def test_a_proxy_and_a_companys_own_authority_serve_both_index_and_packages(channel, monkeypatch):
    define_tiny_stack(channel)
    authority, certificate = certify(Path.cwd())
    with serving(channel, certificate) as server, proxy_to(server, f"me:{SECRET}") as proxy:
        monkeypatch.setenv(mirror.SETTING, f"https://{server.place}")
        monkeypatch.setenv("SSL_CERT_FILE", str(certify(channel)[0]))
        monkeypatch.setenv("HTTPS_PROXY", f"http://you:{SECRET}@{proxy.place}")
        with pytest.raises(HostError, match=r"407 .*\(at the proxy\)") as refusal:
            ensure_installed(lock_of(channel, "other"), "other", print)
        assert SECRET not in str(refusal.value)
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:{SECRET}@{proxy.place}")
        with pytest.raises(HostError, match="certificate verify failed"):
            ensure_installed(lock_of(channel, "other"), "other", print)
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        for exempt in ("", "127.0.0.1"):
            shutil.rmtree(paths.cache())
            proxy.seen.clear()
            server.seen.clear()
            assert tiny("stack", "build", "tiny+tool=2", NO_PROXY=exempt).returncode == 0
            assert len(proxy.seen) == (0 if exempt else len(server.seen))


def test_a_mirrors_password_is_used_and_is_in_no_message_and_not_in_the_cache(channel, monkeypatch):
    lock = lock_of(channel / "t" / SECRET, "tool")
    with serving(channel, login=f"me:{SECRET}") as server:
        monkeypatch.setenv(mirror.SETTING, f"http://you:{SECRET}@{server.place}/t/{SECRET}")
        lines = []
        for attempt in (
            lambda: releases("tool"),
            lambda: ensure_installed(lock, "t", lines.append),
        ):
            with pytest.raises(HostError, match="401") as refusal:
                attempt()
            assert server.place in str(refusal.value)
            lines.append(str(refusal.value))
        monkeypatch.setenv(mirror.SETTING, f"http://me:{SECRET}@{server.place}/t/{SECRET}")
        assert releases("tool") == ["1"]
        ensure_installed(lock, "tool", lines.append)
    files = [path.read_text("latin-1") for path in paths.cache().rglob("*") if path.is_file()]
    assert SECRET not in "".join([*lines, *files])


@pytest.mark.parametrize(
    "alias",
    [
        "mirror",
        "ftp://{}@h",
        "https://",
        "https://me:{}/x@h",
        "https://me:1/{}@h",
        "https://h?t={}",
    ],
)
def test_a_bad_address_is_refused_and_not_repeated(monkeypatch, alias):
    monkeypatch.setenv(mirror.SETTING, alias.format(SECRET))
    with pytest.raises(InputError, match="is not the address of a mirror") as refusal:
        mirror.address("conda-forge")
    assert SECRET not in str(refusal.value)


@pytest.mark.usefixtures("channel")
def test_condas_own_settings_name_the_mirror(monkeypatch):
    def place():
        return mirror.address("conda-forge").removesuffix("/conda-forge")

    monkeypatch.delenv(mirror.SETTING)
    monkeypatch.setenv("HOME", os.getcwd())
    monkeypatch.setenv("TOKEN", "abc")
    Path(".condarc").write_text("channel_alias: https://a.invalid/t/${TOKEN}/")
    assert place() == "https://a.invalid/t/abc"
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "https://b.invalid")
    assert place() == "https://b.invalid"
    Path("other").write_text("custom_channels: {conda-forge: 'https://c.invalid'}")
    monkeypatch.setenv("CONDARC", "other")
    assert place() == "https://c.invalid"
    Path("other").write_text("{")
    with pytest.raises(InputError, match="other cannot be read"):
        place()
    monkeypatch.setenv(mirror.SETTING, "/srv/mirror")
    assert place() == "file:///srv/mirror"


def test_a_fetched_variant_is_built_and_kept_on_a_host_with_no_network(
    server, channel, monkeypatch
):
    define_tiny_stack(channel)
    assert tiny("stack", "fetch", "tiny+tool=2", "--to", "here").returncode == 0
    carried = Path("here").rename("over there")
    shutil.rmtree(paths.cache())
    host = {"within": unshare("--net"), **NO_AUTHORITIES}
    monkeypatch.setattr(paths, "bundled", Path)
    with pytest.raises(InputError, match="was not fetched into"):
        Stack("tiny+tool=3", print, source=carried)
    assert tiny("stack", "build", "tiny+tool=2", "--from", carried, **host).returncode == 0
    shutil.rmtree(carried)
    monkeypatch.setenv("DDP_HARNESS_CACHE_LIMIT", "0")
    ensure_installed(lock_of(channel, "later"), "later", print)
    assert kept() == ["runc", "stack:tiny+tool=2"]
    done = tiny("stack", "build", "tiny+tool=2", **host)
    assert (done.returncode, done.stderr) == (0, "")
    assert (prefix_of(read_lock(*layout.variant_locks())) / "bin/tool").read_text() == "tool 2"


def test_a_lock_cannot_name_a_file_outside_the_cache(channel):
    define_tiny_stack(channel)
    path = Path("containers/stacks/tiny.lock")
    path.write_text(path.read_text().replace("tool-1-0", "../../tool-1-0"))
    with pytest.raises(HostError, match="is not a package"):
        read_lock(path)
