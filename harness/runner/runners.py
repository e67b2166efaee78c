"""One target, and its bench on each runtime that the user allows."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from threading import Event

from harness import targets
from harness.core.errors import Unsupported
from harness.host.progress import Progress
from harness.host.timeouts import timeout_scale
from harness.runner.admission import jobs
from harness.runner.runner import Bench
from harness.runner.store import Store
from harness.runtimes import check_name, open_runtime
from harness.scenario.catalogue import Entry


class Benches:
    def __init__(
        self,
        target: str,
        runtime: str,
        entries: Sequence[Entry],
        store: Store,
        progress: Progress,
    ) -> None:
        """Raises InputError for a bad choice. Nothing is built or started yet."""
        timeout_scale()
        jobs()
        self.target = targets.resolve(target, check_name(runtime), progress)
        self._runtimes = self.target.runtimes if runtime == "auto" else (runtime,)
        self._scenarios = [entry.scenario for entry in entries]
        self._store = store
        self._progress = progress
        self._benches: dict[str, Bench | Unsupported] = {}
        self._open = ExitStack()
        # While it is set, every run in every thread ends by raising Cancelled.
        self.cancel = Event()

    def close(self) -> None:
        self._open.close()

    def first(self, check: Callable[[Bench], None] = lambda _: None) -> Bench:
        """The first that works and for which `check` does not raise Unsupported."""
        refusals = []
        for name in self._runtimes:
            try:
                bench = self._bench(name)
                check(bench)
                return bench
            except Unsupported as error:
                refusals.append(error)
        causes = "; ".join(refusal.cause for refusal in refusals)
        raise Unsupported(causes, refusals[0].way_out)

    def _bench(self, name: str) -> Bench:
        if name not in self._benches:
            try:
                runtime = self._open.enter_context(closing(open_runtime(name, self._progress)))
                self._benches[name] = Bench(
                    self.target, runtime, self._store, self._scenarios, self.cancel
                )
            except Unsupported as error:
                self._benches[name] = error
        if isinstance(bench := self._benches[name], Unsupported):
            raise bench
        return bench
