"""One namespace of a cluster's API, in plain JSON, with every failure as a HostError."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from http import HTTPStatus
from typing import Any

from harness.core.errors import HostError, one_line
from harness.host.timeouts import TIMEOUT_SCALE
from harness.runtimes.kubernetes import kubeconfig
from harness.runtimes.protocol import patience

Object = dict[str, Any]

_WATCH_SECONDS = 20
_MOST_LOG_BYTES = 64 << 10
_WAYS_OUT = {
    "quota": "Ask for less, or use a namespace with more room.",
    "PodSecurity": "Use a namespace that admits pods at the `restricted` level.",
    "cannot": "Ask for the Role in docs/how-to/kubernetes.md, in that namespace.",
    "Unauthorized": "Log in again, until `kubectl get pods` works.",
    "namespaces ": f"Name one that exists in {kubeconfig.NAMESPACE}.",
}


class Refusal(HostError):
    """The API answered, and said no."""

    def __init__(self, doing: str, status: int, body: bytes) -> None:
        try:
            message = str(json.loads(body)["message"])
        except (ValueError, KeyError, TypeError):
            message = body.decode(errors="replace") or f"HTTP {status}"
        ways_out = (way_out for sign, way_out in _WAYS_OUT.items() if sign in message)
        super().__init__(
            f"Kubernetes refused to {doing}: {one_line(message, 600)}",
            next(ways_out, "Correct what it names, or ask the cluster's administrator."),
        )
        self.status = status
        self.message = message


class Api:
    def __init__(self, address: kubeconfig.Address) -> None:
        from kubernetes.client import ApiClient
        from urllib3 import Retry

        with ExitStack() as opened:
            self._configuration, self.address = kubeconfig.load(address, opened)
            self._configuration.connection_pool_maxsize = 64  # each run has a watch
            # A pooled connection may have been dropped, and a busy API asks for a pause. Nothing
            # is created twice.
            self._configuration.retries = Retry(
                total=3,
                read=1,
                connect=0,
                redirect=0,
                other=0,
                allowed_methods=("DELETE", "GET", "PATCH"),
                raise_on_status=False,
                raise_on_redirect=False,
            )
            self._client = opened.enter_context(ApiClient(self._configuration))
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def version(self) -> str:
        return str(self._json("give its version", "GET", "/version").get("gitVersion"))

    def list(self, kind: str, **query: str) -> Object:
        return self._json(f"list {kind}", "GET", self._path(kind), query)

    def visible(self, kind: str, **query: str) -> tuple[Object, ...]:
        """For what is good to know. Nothing, where this user may not list it."""
        try:
            return tuple(self.list(kind, **query)["items"])
        except Refusal as refusal:
            if refusal.status != HTTPStatus.FORBIDDEN:
                raise
            return ()

    def create(self, manifest: Object) -> Object:
        kind = manifest["kind"].lower()
        strictly = {"fieldValidation": "Strict"}
        return self._json(f"create a {kind}", "POST", self._path(f"{kind}s"), strictly, manifest)

    def patch(self, kind: str, name: str, changes: Object) -> None:
        self._json(f"change {kind}/{name}", "PATCH", self._path(kind, name), body=changes)

    def delete(self, kind: str, name: str) -> bool:
        """Returns whether it was there."""
        try:
            with_dependents = {"propagationPolicy": "Background"}
            self._json(f"delete {kind}/{name}", "DELETE", self._path(kind, name), with_dependents)
        except Refusal as refusal:
            if refusal.status != HTTPStatus.NOT_FOUND:
                raise
            return False
        return True

    def log(self, pod: str, container: str) -> bytes:
        query = {"container": container, "limitBytes": str(_MOST_LOG_BYTES)}
        with self._response("give a log", "GET", self._path("pods", pod, "log"), query) as response:
            return bytes(response.data)

    def watch(self, kind: str, **query: str) -> Iterator[Object]:
        """The changes of the next seconds, each with a `type` and an `object`."""
        query = {**query, "watch": "true", "timeoutSeconds": str(_WATCH_SECONDS)}
        doing, seconds = f"watch {kind}", _WATCH_SECONDS + patience()
        with self._response(doing, "GET", self._path(kind), query, seconds=seconds) as response:
            unfinished = b""
            for piece in response.stream():
                *lines, unfinished = (unfinished + piece).split(b"\n")
                yield from map(json.loads, lines)

    def attach(self, pod: str, container: str) -> Any:
        """A WebSocket. The first byte of each message is the number of a standard stream."""
        from kubernetes.stream.ws_client import create_websocket, get_websocket_url
        from websocket import WebSocketBadStatusException

        query = {"container": container, **dict.fromkeys(("stdin", "stdout", "stderr"), "true")}
        with self.errors("attach to a pod"):
            _, url, headers, *_ = self._request("GET", self._path("pods", pod, "attach"), query)
            try:
                return create_websocket(self._configuration, get_websocket_url(url), headers)
            except WebSocketBadStatusException as error:
                body = error.resp_body or b""
                raise Refusal("attach to a pod", error.status_code, body) from None

    @contextmanager
    def errors(self, doing: str) -> Iterator[None]:
        from kubernetes.client import ApiException
        from urllib3.exceptions import HTTPError
        from websocket import WebSocketException

        try:
            yield
        except (ApiException, HTTPError, WebSocketException, OSError, ValueError) as error:
            place = f"Kubernetes at {self._configuration.host}"
            cause = f"{place} gave no answer when asked to {doing}: {_root_cause(error)}"
            raise HostError(cause, "Check it with `kubectl get pods`, then run again.") from None

    def _path(self, kind: str, *below: str) -> str:
        group = "/apis/batch/v1" if kind == "jobs" else "/api/v1"
        namespace = () if kind == "nodes" else ("namespaces", str(self.address.namespace))
        return "/".join((group, *namespace, kind, *below))

    def _request(
        self, method: str, path: str, query: Mapping[str, str], body: Object | None = None
    ) -> Any:
        form = "application/merge-patch+json" if method == "PATCH" else "application/json"
        method, url, headers, *rest = self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Content-Type": form},
            body=body,
            auth_settings=["BearerToken"],
        )
        # A token's file usually ends in a newline. This is after any refresh of the token.
        headers = {name: value.strip() for name, value in headers.items()}
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise HostError("the cluster's token is not one line of text", "Log in again.")
        return method, url, headers, *rest

    def _json(
        self,
        doing: str,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: Object | None = None,
    ) -> Object:
        with self._response(doing, method, path, query or {}, body) as response:
            return dict(json.loads(response.data))

    @contextmanager
    def _response(
        self,
        doing: str,
        method: str,
        path: str,
        query: Mapping[str, str],
        body: Object | None = None,
        seconds: float | None = None,
    ) -> Iterator[Any]:
        with self.errors(doing):
            request = self._request(method, path, query, body)
            timeouts = (patience() / 4, seconds or patience())
            answer = self._client.call_api(*request, _request_timeout=timeouts)
            with closing(answer.response) as response:
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    raise Refusal(doing, response.status, response.data)
                yield response


def _root_cause(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return f"it timed out (if it is only slow, raise {TIMEOUT_SCALE})"
    if isinstance(error, json.JSONDecodeError):
        return "what it sent is not JSON"
    if isinstance(error, ValueError) and not isinstance(error, OSError):
        return "the request could not be made"  # its text may quote a header, and so the token
    if inner := error.__cause__ or error.__context__:
        return _root_cause(inner)
    return one_line(getattr(error, "strerror", None) or error)
