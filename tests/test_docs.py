import re
from pathlib import Path

import pytest

from support import FOUNDING, ROOT, judged, verdicts


@pytest.mark.usefixtures("reference")
def test_the_guides_example_reproduces():
    guide = (ROOT / "docs/scenarios.md").read_text()
    for name, code in re.findall(r"`(scenarios/\S+)`:\n\n```python\n(.*?)```", guide, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(code)
    code, results, printed = judged("open-files")
    assert (code, verdicts(results)) == (0, {"open-files": "reproduced"}), printed


def test_the_catalogue_page_has_every_scenario():
    rows = re.findall(r"^\| `([a-z0-9-]+)` \|", (ROOT / "docs/catalogue.md").read_text(), re.M)
    assert sorted(rows) == FOUNDING
