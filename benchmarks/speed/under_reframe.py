"""The three runs as a ReFrame test. It is run from a copy, beside cases.json."""

# ReFrame has an environment of its own, which mypy does not see.
# mypy: disable-error-code="import-not-found, misc, untyped-decorator"

import json
from pathlib import Path
from typing import Any

import reframe
from reframe.core.builtins import parameter, run_after, sanity_function
from reframe.utility import sanity

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())


@reframe.simple_test
class Cma(reframe.RunOnlyRegressionTest):
    case = parameter(list(CASES))
    valid_systems = ["*"]  # noqa: RUF012
    valid_prog_environs = ["*"]  # noqa: RUF012

    @run_after("init")
    def set_command(self) -> None:
        self.executable = " ".join([*CASES[self.case]["docker_run"], "2>&1"])
        self.time_limit = CASES[self.case]["deadline"]

    @sanity_function
    def ends_as_it_must(self) -> Any:
        case = CASES[self.case]
        noise = sanity.count(sanity.findall(case["pattern"], self.stdout))
        right = sanity.count(sanity.findall(r'"result": (.*?), "expected": \1,', self.stdout))
        return sanity.all(
            [
                sanity.assert_eq(self.job.exitcode, 0),
                sanity.assert_eq(noise > 0, case["shows_symptom"]),
                sanity.assert_eq(right, case["ranks"]),
            ]
        )
