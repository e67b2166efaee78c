"""The parts of a shell script."""

from dataclasses import dataclass, field


@dataclass
class Text:
    text: str
    quoted: bool


@dataclass
class Parameter:
    """`${PREFIX NAME[INDEX] OPERATOR OPERAND/REPLACEMENT}`. With no name, it is beyond us."""

    name: str
    quoted: bool
    prefix: str = ""
    index: str = ""
    operator: str = ""
    operand: "Word" = field(default_factory=list)
    replacement: "Word" = field(default_factory=list)


@dataclass
class Output:
    body: "Body"
    quoted: bool


@dataclass
class Arithmetic:
    expression: "Word"


Word = list[Text | Parameter | Output | Arithmetic]


@dataclass
class Assignment:
    name: str
    appends: bool
    # Several, or none, only for an array.
    items: list[Word]
    is_array: bool = False
    is_one_item: bool = False


@dataclass
class Simple:
    line: int
    assignments: list[Assignment] = field(default_factory=list)
    # An assignment is among them only after `export` and its like.
    words: list[Word | Assignment] = field(default_factory=list)
    # A here-document or here-string, and the file that the output goes to.
    input: Word | None = None
    output: Word | None = None


@dataclass
class Pipeline:
    parts: list["Statement"]
    is_negated: bool


@dataclass
class Chain:
    """`A && B || C`."""

    first: "Statement"
    rest: list[tuple[str, "Statement"]]


@dataclass
class If:
    condition: "Body"
    then: "Body"
    otherwise: "Body"


@dataclass
class Case:
    subject: Word
    arms: list[tuple[list[Word], "Body"]]


@dataclass
class For:
    name: str
    items: list[Word]
    body: "Body"


@dataclass
class While:
    condition: "Body"
    body: "Body"
    is_until: bool


@dataclass
class Function:
    name: str
    body: "Statement"


@dataclass
class Group:
    body: "Body"
    is_subshell: bool


@dataclass
class Test:
    """`[[ WORDS ]]`."""

    words: list[Word]


Statement = (
    Simple | Pipeline | Chain | If | Case | For | While | Function | Group | Test | Arithmetic
)
Body = list[Statement]
