from xml.etree import ElementTree

from hypothesis import example, given
from sample_reports import ALL_MARKUP, ERROR, any_text, filled_with, ordinary, results

from harness.reports.junit import to_junit
from harness.reports.printable import printable_line
from harness.reports.summary import summarise


def parsed(report):
    return ElementTree.fromstring(to_junit(report).encode())


def test_each_check_is_a_test_case_of_its_kind():
    (suite,) = parsed(ordinary())
    assert [(case.get("name"), case[0].tag) for case in suite.iter("testcase")] == [
        *(("shm", "system-out"), ("cma", "skipped"), ("shm", "failure"), ("oom", "error"))
    ]
    totals = [suite.get(key) for key in ("tests", "failures", "errors", "skipped", "time")]
    assert totals == ["4", "1", "1", "1", "20.000"]
    failure = suite.find("testcase/failure")
    assert failure.get("message") == "fix-failed: why shm"
    assert f"  | {ERROR}\n  log: /records/1/output.log" in failure.text
    for part in ("Do not ship", "shm_size: 1g", "Not tested"):
        assert part in suite.findtext("system-out")


def test_all_skipped_is_not_a_green_suite():
    assert parsed(summarise([results(cma="not-applicable")])).get("errors") == "1"


@given(any_text)
@example(ALL_MARKUP)
def test_any_text_leaves_the_document_valid_and_of_the_same_shape(text):
    root = parsed(filled_with(text))
    assert [node.tag for node in root.iter()] == [n.tag for n in parsed(filled_with("a")).iter()]
    assert root.find(".//failure").get("message") == printable_line(text)
