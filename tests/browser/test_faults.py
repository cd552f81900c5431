"""The recorder that makes every browser test fail on a failed request."""

import pytest

from tests.browser.faults import FaultRecorder

FETCH_SCRIPT = "url => fetch(url).catch(() => null).then(() => null)"


def fetch_mocked_url(page, app_url, handle_route):
    """Return a recorder of one request from `page`, which `handle_route` answers."""
    recorder = FaultRecorder()
    page.goto(f"{app_url}/_stcore/health")
    page.route("**/mock", handle_route)
    recorder.attach_context(page.context)
    page.evaluate(FETCH_SCRIPT, f"{app_url}/mock")
    page.goto("about:blank")  # Every event of the request is dispatched before this returns.
    recorder.detach_context(page.context)
    return recorder


@pytest.mark.parametrize("page_fixture", ["page", "second_visitor_page"])
@pytest.mark.parametrize(
    ("handle_route", "pattern"),
    [
        (lambda route: route.fulfill(status=404), "404 .*/mock"),
        (lambda route: route.abort("connectionreset"), "ERR_CONNECTION_RESET .*/mock"),
    ],
    ids=["status", "network"],
)
def test_failed_request_fails_unless_declared(
    request, app_url, faults, page_fixture, handle_route, pattern
):
    faults.expect_fault(pattern)  # Fails at teardown if the fixture does not cover this tab.
    page = request.getfixturevalue(page_fixture)
    recorder = fetch_mocked_url(page, app_url, handle_route)

    with pytest.raises(AssertionError, match=pattern):
        recorder.assert_only_expected_faults()
    recorder.expect_fault(pattern)
    recorder.assert_only_expected_faults()


def test_request_aborted_by_browser_is_not_a_fault(page, app_url):
    recorder = fetch_mocked_url(page, app_url, lambda route: route.abort("aborted"))
    recorder.assert_only_expected_faults()


def test_declared_fault_must_occur():
    recorder = FaultRecorder()
    recorder.expect_fault("404")
    with pytest.raises(AssertionError, match="No browser fault matches"):
        recorder.assert_only_expected_faults()
