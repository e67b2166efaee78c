"""docker-py's client, with a bound on every wait. One may serve many threads."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from docker import APIClient
from docker.context import ContextAPI
from docker.utils import kwargs_from_env
from requests import Response, Timeout
from requests.adapters import BaseAdapter

from harness.runtimes.docker.ssh import SshAdapter
from harness.runtimes.protocol import patience

# An engine may unpack a whole image before it answers.
_IMPORT_FACTOR = 5
# Or an engine that hangs would cost the whole patience again for each scenario.
_AFTER_SILENCE_FACTOR = 1 / 10


class Client(APIClient):
    def __init__(self, settings: Mapping[str, str]) -> None:
        # docker-py would read this process's environment in place of an empty one.
        place = kwargs_from_env({"DOCKER_HOST": "", **settings})
        self.settings = dict(settings)
        if "base_url" not in place:
            name = settings.get("DOCKER_CONTEXT")
            if not (context := ContextAPI.get_context(name)):
                # docker-py would take the default socket, which is another engine.
                raise LookupError(f"there is no Docker context {name or 'of the configured name'}")
            self.settings["DOCKER_CONTEXT"] = context.Name  # `docker context use` may move on
            place = {**ContextAPI.kwargs_from_context(context.Name), **place}
        self._fell_silent = False
        self._ssh = None
        self._described: dict[str, Any] = {}
        if place.get("base_url", "").startswith("ssh://"):
            self._ssh = SshAdapter(place["base_url"])
            place = {"base_url": "unix:///through/ssh"}
        super().__init__(timeout=None, **place)  # type: ignore[arg-type]  # left to `request`

    @property
    def is_local(self) -> bool:
        return not self._ssh and self.base_url == "http+docker://localhost"

    def version(self, api_version: bool = True) -> dict[str, Any]:
        """Asked once, since an engine starts three programs to answer."""
        self._described = self._described or super().version(api_version)
        return self._described

    def socket_time(self) -> int | None:
        """When the engine's socket on this host was made."""
        with suppress(OSError):
            path = getattr(self.get_adapter(self.base_url), "socket_path", "")
            return os.stat(path).st_ctime_ns if self.is_local else None
        return None

    def get_adapter(self, url: str) -> BaseAdapter:
        return self._ssh or super().get_adapter(url)

    def request(self, method: str, url: str, **options: Any) -> Response:  # type: ignore[override]
        """docker-py waits without end to attach, to import and to wait, whatever its time-out."""
        seconds = patience() * (_AFTER_SILENCE_FACTOR if self._fell_silent else 1)
        for_the_reply = seconds * (_IMPORT_FACTOR if url.endswith("/images/create") else 1)
        options["timeout"] = options.get("timeout") or (seconds, for_the_reply)
        options["verify"] = self.verify  # or REQUESTS_CA_BUNDLE would replace the engine's CA
        try:
            response = super().request(method, url, **options)
        except Timeout:
            self._fell_silent = True
            raise
        self._fell_silent = False
        return response

    def exists(self, container: str) -> bool:
        return self.get(self._of(container, "json")).status_code != 404

    def await_removal(self, container: str) -> Response:
        """Returns at once. The body arrives when the container is gone, if the engine lives."""
        return self.post(self._of(container, "wait"), params={"condition": "removed"}, stream=True)

    def _of(self, container: str, action: str) -> str:
        return f"{self.base_url}/v{self.api_version}/containers/{container}/{action}"

    def close(self) -> None:
        super().close()
        if self._ssh:
            self._ssh.close()
