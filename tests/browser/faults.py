"""Records what goes wrong in the browser: failed requests, external requests and script errors."""

import re
from urllib.parse import urlsplit

# On a page's own path, Streamlit probes for a server under that path before it tries the root.
BASE_PATH_PROBE = re.compile(r"/\w+/_stcore/(health|host-config)")
# The browser cancels a request on navigation, on a download, or when its element is removed.
ABORTED_BY_BROWSER = "net::ERR_ABORTED"


class FaultRecorder:
    """Collects a message for each fault in the browser contexts that are attached to it."""

    def __init__(self):
        self._messages = []
        self._allowed_patterns = []
        self._expected_patterns = []
        self._handlers = {
            "request": self._check_hostname,
            "response": self._check_status,
            "requestfailed": self._record_network_failure,
            "weberror": self._record_script_error,
        }

    def attach_context(self, context):
        """Record the faults of every current and future tab of `context`."""
        for event, handler in self._handlers.items():
            context.on(event, handler)

    def detach_context(self, context):
        """Stop recording the faults of `context`."""
        for event, handler in self._handlers.items():
            context.remove_listener(event, handler)

    def allow_fault(self, pattern):
        """Allow the faults that match the regular expression `pattern`, which depend on timing."""
        self._allowed_patterns.append(pattern)

    def expect_fault(self, pattern):
        """Allow the faults that match the regular expression `pattern`, and require one."""
        self._expected_patterns.append(pattern)

    def assert_only_expected_faults(self):
        """Raise AssertionError on an undeclared fault, or a declared one that did not occur."""
        unexpected = [message for message in self._messages if not self._is_expected(message)]
        assert not unexpected, f"Unexpected browser faults: {unexpected}"
        for pattern in self._expected_patterns:
            has_occurred = any(re.search(pattern, message) for message in self._messages)
            assert has_occurred, f"No browser fault matches the expected pattern {pattern!r}."

    def _is_expected(self, message):
        patterns = self._allowed_patterns + self._expected_patterns
        return any(re.search(pattern, message) for pattern in patterns)

    def _check_hostname(self, request):
        url = urlsplit(request.url)
        if url.scheme.startswith("http") and url.hostname != "localhost":
            self._messages.append(f"external request {request.url}")

    def _check_status(self, response):
        is_base_path_probe = BASE_PATH_PROBE.fullmatch(urlsplit(response.url).path)
        if response.status >= 400 and not (response.status == 404 and is_base_path_probe):
            self._messages.append(f"{response.status} {response.url}")

    def _record_network_failure(self, request):
        if request.failure != ABORTED_BY_BROWSER:
            self._messages.append(f"{request.failure} {request.url}")

    def _record_script_error(self, web_error):
        self._messages.append(f"script error {web_error.error}\n{web_error.error.stack}")
