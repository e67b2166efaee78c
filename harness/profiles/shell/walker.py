"""Walks a script as bash would run it, and through the branches that it would not."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from harness.core.errors import InputError
from harness.inside.secrecy import shown
from harness.profiles.shell import conditions, syntax
from harness.profiles.shell.builtins import Builtins
from harness.profiles.shell.expansion import Expander
from harness.profiles.shell.parser import DECLARATIONS, parse
from harness.profiles.shell.state import FILE, Command, Layer, State, Variable
from harness.profiles.shell.syntax import Assignment, Body, Simple, Statement, Text
from harness.profiles.values import unknown

# Whether a command succeeds. None is "it may".
Status = bool | None
Branch = tuple[Status, Callable[[], object]]

_COST_OF_A_COMMAND = 40
_MOST_UNREAD = 5
_FAILS, _EXITS, _RETURNS, _BREAKS = "fails", "exits", "returns", "breaks"


class Walker:
    def __init__(self, state: State) -> None:
        self.commands: list[Command] = []
        self._state = state
        self._expander = Expander(state, self._output_of)
        self._builtins = Builtins(state, self._expander)
        self._functions: dict[str, Statement] = {}
        self._called: set[str] = set()
        self._running: set[str] = set()
        self._unread: list[str] = []
        # How the current branch has ended, if it has.
        self._ending = ""
        self._is_reached, self._is_captured = True, False
        # What was assumed to get to the current branch.
        self._why: tuple[str, ...] = ()

    def walk(self, body: Body) -> Status:
        status: Status = True
        for statement in body:
            if not self._ending:
                status = self._statement(statement)
        return status

    def walk_uncalled_functions(self) -> None:
        """One of them may be called by an argument. Callers tend to come last."""
        self._is_reached = False
        for name in reversed([*self._functions]):
            if name not in self._called:
                self._ending = ""
                with self._state.layer():
                    self._call(name, None)

    def command(self, line: int, words: list[str]) -> Command:
        notes = (
            *self._state.notes[-100:],
            *self._why,
            *[*dict.fromkeys(self._unread[:50])][:_MOST_UNREAD],
        )
        return replace(
            self._state.snapshot(),
            line=line,
            words=words,
            notes=tuple(dict.fromkeys(notes)),
            is_reached=self._is_reached,
            is_captured=self._is_captured,
        )

    def _statement(self, statement: Statement) -> Status:
        self._state.spend(_COST_OF_A_COMMAND)
        match statement:
            case Simple():
                return self._simple(statement, None)
            case syntax.Pipeline():
                return self._pipeline(statement)
            case syntax.Chain():
                return self._chain(statement)
            case syntax.Group(body, is_subshell):
                return self._apart(partial(self.walk, body)) if is_subshell else self.walk(body)
            case syntax.Test(words):
                return conditions.test(list(map(self._expander.text, words)), self._state)
            case syntax.Arithmetic(expression):
                self._builtins.forget(text := self._expander.text(expression))
                return conditions.calculation(text, self._state, self._expander)
            case syntax.Function(name, body):
                self._functions[name] = body
            case _:
                self._compound(statement)
        return None

    def _compound(self, statement: syntax.If | syntax.Case | syntax.For | syntax.While) -> None:
        self._state.notes, self._state.taken_for_unset = [], []
        match statement:
            case syntax.If(condition, then, otherwise):
                self._either(self.walk(condition), then, otherwise)
            case syntax.Case():
                self._case(statement)
            case syntax.For(name, words, body):
                items = [item for word in words for item in self._expander.fields(word)]
                is_one = len(items) == 1 and not re.search(r"[*?{\0]", items[0])
                self._state.assign(name, items if is_one else [unknown(f"${name}")])
                self._loop(items != [unknown("$@")] or bool(self._given(items[0])), body)
            case syntax.While(condition, body, is_until):
                holds = self.walk(condition)
                self._loop(conditions.negated(holds) if is_until else holds, body)

    def _given(self, text: str) -> str:
        return self._state.without_unset(text)

    def _loop(self, is_entered: Status, body: Body) -> None:
        """Its body is walked once."""

        def once() -> None:
            self.walk(body)
            self._ending = "" if self._ending == _BREAKS else self._ending

        self._builtins.loops += 1
        self._choose([(is_entered, once), (conditions.negated(is_entered), lambda: None)])
        self._builtins.loops -= 1

    def _either(self, holds: Status, then: Body, otherwise: Body) -> None:
        branches = ((holds, then), (conditions.negated(holds), otherwise))
        self._choose([(chance, partial(self.walk, body)) for chance, body in branches])

    def _case(self, case: syntax.Case) -> None:
        subject = self._given(self._expander.text(case.subject))
        branches: list[Branch] = []
        is_left: Status = True
        for patterns, body in case.arms:
            texts = map(self._expander.text, patterns)
            fits = conditions.either(conditions.is_like(subject, text) for text in texts)
            branches.append((conditions.both([is_left, fits]), partial(self.walk, body)))
            is_left = conditions.both([is_left, conditions.negated(fits)])
        if not any(patterns[-1:] == [[Text("*", quoted=False)]] for patterns, _ in case.arms):
            branches.append((is_left, lambda: None))
        self._choose(branches)

    def _chain(self, chain: syntax.Chain) -> Status:
        """A program is taken to succeed, so that what follows `cd x &&` is certain."""
        state = self._state
        state.taken_for_unset = []
        status = self._statement(chain.first)
        runs = status if _is_a_test(chain.first) else True
        for operator, statement in chain.rest:
            seen: list[Status] = []
            chance = runs if operator == "&&" else conditions.negated(runs)
            assumed = list(state.taken_for_unset), list(state.notes)
            attempt = partial(lambda one, into: into.append(self._statement(one)), statement, seen)
            self._choose([(chance, attempt), (conditions.negated(chance), lambda: None)])
            state.taken_for_unset += assumed[0]
            state.notes += assumed[1][-20:]
            combined = conditions.both if operator == "&&" else conditions.either
            status = combined([status, *seen])
            runs = combined([runs, seen[0] if _is_a_test(statement) else True])
        return status

    def _choose(self, branches: Sequence[Branch]) -> None:
        """Walks each, and keeps what those have set that can be taken and do not give up."""
        state, unset = self._state, list(dict.fromkeys(self._state.taken_for_unset))
        why = (*state.notes[-20:], *map(_is_not_set, unset))
        likely = [self._try(run, True, why) for chance, run in branches if chance is not False]
        gives_up = all(ending == _FAILS for _, ending in likely)
        if gives_up:
            state.require(unset)
            why = ()
        others = [self._try(run, gives_up, why) for chance, run in branches if chance is False]
        taken, untaken = (others, []) if gives_up else (likely, others)
        going_on = [layer for layer, ending in taken if ending in ("", _BREAKS, _RETURNS)]
        endings = {ending for _, ending in taken} - {_FAILS}
        if not going_on and not gives_up and any(not ending for _, ending in others):
            # The script ends here as it is started, but what follows may be what the user runs.
            going_on, endings = [layer for layer, ending in others if not ending], {""}
            self._is_reached = False
        if going_on:
            state.merge(going_on, [layer for layer, ending in untaken if not ending], why)
        self._ending = "" if "" in endings else max(endings, default=_FAILS)

    def _try(
        self, run: Callable[[], object], is_reached: bool, why: tuple[str, ...]
    ) -> tuple[Layer, str]:
        outer = self._is_reached, self._why
        self._is_reached &= is_reached
        self._why = (*self._why, *why * is_reached)[-40:]
        with self._state.layer() as layer:
            run()
        ending, self._ending = self._ending, ""
        self._is_reached, self._why = outer
        return layer, ending

    def _apart(self, run: Callable[[], Status]) -> Status:
        """In a subshell."""
        outer = self._ending, self._is_reached
        with self._state.layer():
            status = run()
        self._ending, self._is_reached = outer
        return status

    def _pipeline(self, pipeline: syntax.Pipeline) -> Status:
        if not pipeline.parts[1:]:
            return conditions.negated(self._statement(pipeline.parts[0]))
        fed = None
        for part in pipeline.parts:
            if isinstance(part, Simple):
                self._apart(partial(self._simple, part, fed))
                fed = _printed(self.commands[-1]) if self.commands else None
            else:
                self._apart(partial(self._statement, part))
        return None

    def _output_of(self, body: Body) -> str:
        known, outer = len(self.commands), (self._is_captured, self._state.notes)
        self._is_captured = True
        self._apart(partial(self.walk, body))
        self._is_captured, self._state.notes = outer
        if not (inner := self.commands[known:]):
            return unknown("$(...)") if body else ""  # `# a comment between continued lines`
        self._state.notes += inner[-1].notes
        words = inner[0 if isinstance(body[-1], syntax.Pipeline) else -1].words
        if len(body) == 1 and isinstance(body[0], Simple):
            if words[:2] in (["id", "-u"], ["id", "-g"]):
                return self._expander.whoever()
            if words[:1] == ["expr"] and (number := self._expander.number(" ".join(words[1:]))):
                return str(number)
            if words[:1] in (["cat"], ["echo"]) and (text := _printed(inner[-1])) is not None:
                return text.rstrip("\n")
        program = words[0] if words and re.fullmatch(r"[\w-]{1,20}", words[0]) else "..."
        return unknown(f"$({program})")

    def _simple(self, simple: Simple, fed: str | None) -> Status:
        state, expander = self._state, self._expander
        state.notes = []
        first = simple.words[0] if simple.words else []
        if (program := _literal(first)) in DECLARATIONS:
            return self._record(
                simple, [program], [*self._builtins.declare(program, simple.words[1:])]
            )
        plain = [word for word in simple.words if not isinstance(word, Assignment)]
        if program in ("[", "test"):
            return self._test(plain[1 : -1 if program == "[" else None])
        words = [field for word in plain for field in expander.fields(word)]
        fed = fed if simple.input is None else expander.text(simple.input)
        if not words:
            return self._record(simple, [], list(map(self._builtins.assign, simple.assignments)))
        # An assignment in front of a command lasts for that command alone.
        before = {one.name: state.variable(one.name) for one in simple.assignments}
        for assignment in simple.assignments:
            self._builtins.assign(assignment, exports=True)
        status = self._run(simple, words, fed)
        for name, variable in before.items():
            state.put(name, variable)
        return status

    def _test(self, words: list[syntax.Word]) -> Status:
        """Of `[`, to which a word that is empty and has no quotes is none."""
        texts = ((word, self._given(self._expander.text(word))) for word in words)
        kept = [t for word, t in texts if t or any(getattr(part, "quoted", 0) for part in word)]
        return conditions.test(kept, self._state)

    def _record(self, simple: Simple, words: list[str], assigned: list[str]) -> Status:
        """Of a command that only sets variables, and so needs no copy of them all."""
        self.commands.append(
            Command(simple.line, words, assigned=tuple(assigned), is_reached=False)
        )
        return None

    def _run(self, simple: Simple, words: list[str], fed: str | None) -> Status:
        program, *arguments = words
        if program in self._functions and program not in self._running:
            return self._call(program, arguments)
        if program == "eval":
            return self._eval(" ".join(arguments), simple.line)
        if program in ("source", ".") and arguments:
            name = shown(arguments[0].rpartition("/")[2])
            self._unread.append(f"{name}, which the script sources, is not read")
        elif program == "ml" or words[:2] in (["module", "load"], ["module", "add"]):
            self._unread.append("what the modules that the script loads set is not known")
        unset = self._builtins.run(program, arguments, fed)
        assigned = (*(one.name for one in simple.assignments), *unset)
        command = replace(self.command(simple.line, words), assigned=assigned, input=fed)
        self.commands.append(command)
        if simple.output and (printed := _printed(command)) is not None:
            self._state.assign(
                FILE + self._expander.text(simple.output).removeprefix("./"), [printed]
            )
        self._ending = _ending_of(words)
        if program == "getopts" and self._state.get("@") is None:
            return None if self._given(unknown("$@")) else False
        return {"true": True, ":": True, "false": False}.get(program)

    def _eval(self, text: str, line: int) -> Status:
        self._state.spend(len(text))
        try:
            body = parse(text, line)
        except InputError as error:
            self._unread.append(f"the `eval` on line {line} does nothing: {error.cause}")
            return None
        outer, self._why = self._why, (*self._why, *self._state.notes)[-40:]
        status = self.walk(body)
        self._why = outer
        return status

    def _call(self, name: str, arguments: list[str] | None) -> Status:
        state = self._state
        self._called.add(name)
        self._running.add(name)
        self._builtins.hidden.append({"@": state.variable("@")})
        is_known = arguments is not None and unknown("$@") not in arguments
        state.put(
            "@", Variable(tuple(arguments or ()) if is_known else None, notes=(*state.notes,))
        )
        self._statement(self._functions[name])
        for local, variable in self._builtins.hidden.pop().items():
            state.put(local, variable)
        self._running.remove(name)
        self._ending = "" if self._ending == _RETURNS else self._ending
        return None


def _literal(word: syntax.Word | Assignment) -> str:
    match word:
        case [Text(text)]:
            return text
    return ""


def _is_a_test(statement: Statement) -> bool:
    match statement:
        case Simple(words=[first, *_]) if not isinstance(first, Assignment):
            tests = ("[", "test", "true", "false", "command", "which", "type", "hash", "grep")
            return _literal(first) in (*tests, "", "nvidia-smi")
        case syntax.Pipeline(parts):
            return _is_a_test(parts[-1])
    return isinstance(statement, syntax.Test | syntax.Arithmetic)


def _is_not_set(name: str) -> str:
    return "the script is given no argument" if name in "@*#" else f"${name} is not set"


def _ending_of(words: list[str]) -> str:
    if words[0] == "exit":
        return _FAILS if re.fullmatch(r"-?[1-9][0-9]*", "".join(words[1:])) else _EXITS
    return {"return": _RETURNS, "break": _BREAKS, "continue": _BREAKS}.get(words[0], "")


def _printed(command: Command) -> str | None:
    if command.words == ["cat"]:
        return command.input
    is_plain = command.words[:1] == ["echo"] and not "".join(command.words[1:2]).startswith("-e")
    return " ".join(command.words[1:]).removeprefix("-n ") if is_plain else None
