"""Judges and surveys those sides of a comparison that are targets, and not saved results."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from harness.checks.survey import REPEATS, surveyed
from harness.cli.ending import Ending
from harness.cli.own_command import JobOptions
from harness.core.scheduling import ANYWHERE
from harness.gate.gate import Gate
from harness.gate.options import GateOptions, read_options
from harness.gate.selection import selected
from harness.host.progress import to_stderr
from harness.jobs.profile_runner import Subject
from harness.profiles.profile import NO_PROFILE, Profile
from harness.reproduce.reproducer import Reproducer
from harness.results.document import COMMAND_ID, ResultsFile
from harness.results.results_file import results_document
from harness.results.writer import ResultsWriter
from harness.runner.runners import Runners
from harness.runner.store import Store
from harness.scenario import catalogue


class Sides:
    def __init__(
        self,
        targets: Mapping[str, str],
        runtime: str,
        known: Sequence[catalogue.LoadedScenario],
        store: Store,
        ending: Ending,
    ) -> None:
        """`targets` has the name under which each one's results are kept among the records."""
        self._targets = targets
        self._runtime = runtime
        self._known = known
        self._store = store
        self._ending = ending

    def results(
        self,
        saved: Mapping[str, ResultsFile],
        old: str,
        only: Sequence[str],
        profile: Path | None,
        select: str | None,
        settings: Sequence[str],
        python: str | None,
        own: JobOptions,
    ) -> dict[str, ResultsFile]:
        """Of both sides."""
        options = None
        if profile or own.has_command:
            options = read_options(
                profile,
                select=select,
                settings=settings,
                baseline=None,
                python=python,
                runtime=self._runtime,
            )
            options = replace(
                options, command=own.read(options.profile) if own.has_command else None
            )
            chosen = selected(self._known, only, own.has_command).scenarios
        else:
            chosen = _entries(self._known, only, [*saved.values()])
        # Both are resolved first, so that a slip in NEW does not wait for OLD's runs.
        scheduling = options.profile.scheduling if options else ANYWHERE
        runners = {
            name: Runners(name, self._runtime, self._known, self._store, to_stderr, scheduling)
            for name in self._targets
        }
        for one in runners.values():
            if options and options.command:
                options.command.words(one.target.config, options.profile)
        writers = {
            name: ResultsWriter(
                results_document(one.target, None, []),
                [*(entry.scenario.id for entry in chosen), *[COMMAND_ID] * own.has_command],
                copy=self._store.folder / self._targets[name],
            )
            for name, one in runners.items()
        }
        with self._ending, ExitStack() as opened:
            before = saved.get(old)
            for name, writer in writers.items():
                opened.enter_context(closing(runners[name]))
                if options:
                    self._gate(
                        runners[name], writer, only, options, None if name == old else before
                    )
                else:
                    self._reproduce(name, writer, chosen)
                before = writer.finish()
            if all(results.target.start for results in saved.values()):
                self._survey(
                    runners, writers, options.profile if options else NO_PROFILE, python, only
                )
        return {
            **saved,
            **{name: one.marked(self._ending.reason) for name, one in writers.items()},
        }

    def _gate(
        self,
        runners: Runners,
        writer: ResultsWriter,
        only: Sequence[str],
        options: GateOptions,
        baseline: ResultsFile | None,
    ) -> None:
        entries, checks, left_out = selected(self._known, only, options.command is not None)
        subjects: list[Subject] = [*entries, *filter(None, [options.command])]
        options = replace(
            options,
            policy=replace(options.policy, baseline=baseline),
            expected=replace(options.expected, before=baseline.target if baseline else None),
        )
        with closing(Gate(runners, self._known, entries, options, to_stderr)) as gate:
            writer.update(gate.judge(subjects, checks, left_out, writer.update))

    def _reproduce(
        self, name: str, writer: ResultsWriter, entries: Sequence[catalogue.LoadedScenario]
    ) -> None:
        reproducer = Reproducer(name, self._runtime, entries, self._store, to_stderr)
        with closing(reproducer), closing(reproducer.judge_all(entries)) as results:
            for result in results:
                writer.add(reproducer.document(result))
                to_stderr(f"{result.id}: {result.verdict.value} ({name}); {writer.progress}")

    def _survey(
        self,
        runners: Mapping[str, Runners],
        writers: Mapping[str, ResultsWriter],
        profile: Profile,
        python: str | None,
        only: Sequence[str],
    ) -> None:
        judged = {name: writer.finish() for name, writer in writers.items()}
        sides = {name: (runners[name], results.target) for name, results in judged.items()}
        for name, target in surveyed(
            sides, profile, python, 0 if only else REPEATS, to_stderr
        ).items():
            own = judged[name].target  # a gate has imported its packages, and not only listed them
            target = replace(
                target,
                packages=own.packages or target.packages,
                measures={**own.measures, **target.measures},
            )
            writers[name].update(replace(judged[name], target=target))
            writers[name].finish()


def _entries(
    known: Sequence[catalogue.LoadedScenario], only: Sequence[str], saved: Sequence[ResultsFile]
) -> list[catalogue.LoadedScenario]:
    """Beside saved results, only what there is something to compare with."""
    chosen = catalogue.select(known, only)
    for results in saved:
        ids = {entry.id for entry in results.scenarios}
        chosen = [entry for entry in chosen if entry.scenario.id in ids]
    return [catalogue.without_myths(entry) for entry in chosen]
