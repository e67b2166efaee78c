"""What pytest's options choose."""

from pathlib import Path

import pytest

from harness.scenario.devices import CUDA_REFERENCE, REFERENCE, Device, check_device
from harness.scenario.sharding import Shard, parse_shard


def targets_of(config: pytest.Config) -> list[str]:
    default = CUDA_REFERENCE if device_of(config) == "cuda" else REFERENCE
    return list(dict.fromkeys(config.getoption("ddp_target") or [default]))


def device_of(config: pytest.Config) -> Device:
    device = config.getoption("ddp_device")
    return check_device("cpu" if device is None else device)


def shard_of(config: pytest.Config) -> Shard:
    text = config.getoption("ddp_shard")
    return Shard() if text is None else parse_shard(text)


def shard_times_of(config: pytest.Config) -> Path | None:
    name = config.getoption("ddp_shard_times")
    return None if name is None else config.invocation_params.dir / name


def is_left_to_merge(config: pytest.Config) -> bool:
    """Whether anything was judged. Skips that are saved nowhere never reach `merge`."""
    return shard_of(config).count > 1 and config.getoption("ddp_json") is not None
