import json
from dataclasses import replace
from pathlib import Path

import pytest
import typer

from harness.cli.merge import merge
from harness.cli.run import run
from harness.core.errors import InputError
from harness.results import merging
from harness.results.document import (
    DemandEntry,
    FindingEntry,
    GateEntry,
    IncompleteEntry,
    ProfileEntry,
    ScenarioEntry,
    ShardEntry,
)
from harness.results.result import Verdict
from harness.results.results_file import to_json
from support import BARE, declare, verdicts

GATE = GateEntry(
    profile=ProfileEntry(file="job.yaml", platform="compose", limits="shm 1 GiB"),
    demand=DemandEntry(
        ranks=2, workers=2, batch_bytes=1, shm_needed=1, shm="host", largest_batch_bytes=None
    ),
)
IDLE_GATE = replace(GATE, findings=(FindingEntry("nothing-judged", Verdict.INCONCLUSIVE, "why"),))


def shard(index, count=2, *, name="image", digest="sha256:1", selection="ab", more=None, **judged):
    blank = merging.unprobed(name)
    return replace(
        blank,
        target=replace(blank.target, digest=digest),
        scenarios=tuple(
            ScenarioEntry(id=id, verdict=Verdict(verdict), reason="why", runs=())
            for id, verdict in judged.items()
        ),
        shard=ShardEntry(index=index, count=count, selection=tuple(selection)),
        **(more or {}),
    )


def exit_of(command, *arguments, **options):
    with pytest.raises(typer.Exit) as ending:
        command(*arguments, **options)
    return ending.value.exit_code


def merged(*shards, **options):
    files = [Path(f"{number}.json") for number, _ in enumerate(shards, 1)]
    for file, results in zip(files, shards, strict=True):
        file.write_text(to_json(results))
    return exit_of(merge, files, **options)


A, B = shard(1, a="reproduced"), shard(2, b="reproduced")
CUT = {"incomplete": IncompleteEntry(reason="interrupted by SIGTERM", pending=("b",))}


@pytest.mark.parametrize(
    ("shards", "code", "words"),
    [
        ([B, A], 0, "image: 2 reproduced"),
        ([A, shard(2, b="broken")], 1, "b: broken"),
        ([A], 3, "shard 2/2 is missing; no verdict on b"),
        ([shard(1, a="broken")], 1, "(incomplete)"),
        ([A, shard(2, more=CUT)], 3, "2.json: interrupted by SIGTERM; no verdict on b"),
        ([A, shard(2, selection="", digest="", more=CUT)], 3, "no verdict on b"),
        ([A, shard(2)], 3, "no shard took them; no verdict on b"),
        ([A, shard(2, b="unsupported")], 0, "1 unsupported"),
        ([shard(1, a="unsupported"), shard(2, b="not-applicable")], 3, "no scenario was judged"),
        ([shard(1, selection="a", a="reproduced"), shard(2, selection="a")], 0, "1 reproduced"),
        ([shard(1, selection="a", a="reproduced")], 3, "shard 2/2 is missing"),
        ([A, B, replace(shard(1, name="other", a="unsupported"), shard=None)], 3, "on other"),
        ([A, B, shard(1, name="other", a="reproduced")], 3, "other: 1 reproduced (incomplete)"),
        (
            [
                shard(1, a="passed", more={"gate": GATE}),
                shard(2, b="passed", more={"gate": IDLE_GATE}),
            ],
            0,
            "green",
        ),
        ([shard(1, 1, selection="a", a="passed", more={"gate": IDLE_GATE})], 3, "nothing-judged"),
    ],
)
def test_the_verdict_of_shards(shards, code, words, capsys):
    assert merged(*shards) == code
    assert words in capsys.readouterr().out


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (A, "shard 1/2 of image is in both 1.json and 2.json"),
        (shard(2, 3), "numbers of shards: 1.json has 2; 2.json has 3"),
        (shard(2, selection="abc"), "different selections: only one has c"),
        (shard(2, digest="sha256:2"), "different digests of image"),
        (shard(2, a="broken"), "a is in both"),
        (shard(2, z="broken"), "z, which is not in its selection"),
        (shard(3), "calls itself shard 3/2"),
        (shard(1, 2**60), "calls itself"),
        (shard(2, b="passed", more={"gate": GATE}), "different conditions"),
        (shard(2, name="other"), "there are 2 targets"),
    ],
)
def test_shards_that_do_not_fit_are_refused_and_no_stale_verdict_stands(other, cause):
    Path("all.json").write_text("an earlier run's")
    with pytest.raises(InputError, match=cause):
        merged(A, other, json_file="all.json")
    assert not Path("all.json").exists()


@pytest.mark.usefixtures("runc")
def test_real_shards_merge_into_what_one_run_gives(capsys):
    declare("one")
    declare("two", needs="['torch']")
    common = {"ids": ["one", "two"], "target": [f"stack:{BARE}"]}
    codes = [exit_of(run, **common, shard=f"{i}/3", json_file=f"{i}.json") for i in (1, 2, 3)]
    assert codes == [0, 0, 0]
    assert capsys.readouterr().out.count("this shard judged nothing") == 2
    assert exit_of(run, **common, shard="1/3") == 3  # its skip is saved nowhere
    assert exit_of(merge, sorted(Path().glob("?.json")), json_file="all.json") == 0
    results = json.loads(Path("all.json").read_text())
    assert [*verdicts(results).items()] == [("one", "reproduced"), ("two", "not-applicable")]
    assert (results["shard"], results["incomplete"]) == (None, None)
    assert results["target"]["versions"]["python"].startswith("3.6")
