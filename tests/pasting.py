"""A user who does what an edit says. Knows only its words and text, and not our readers."""

import ast
import json
import re
from pathlib import Path

import yaml

WORD = r"""(?:"[^"]*"|'[^']*'|[^\s"')])+"""


def paste(path, edits):
    for edit in edits:
        if match := re.fullmatch(r"remove the line that sets `(\w+)` from (.*)", edit.where):
            file = Path(match[2])
            file.write_text(re.sub(rf"(?m)^{match[1]}=.*\n", "", file.read_text()))
            continue
        named = edit.where.rpartition(" in ")[2]
        file = Path(named) if edit.syntax == "yaml" and Path(named).is_file() else path
        before = file.read_text()
        after = PASTERS[edit.syntax or "sh"](before, edit)
        assert after != before, edit
        file.write_text(after)


def in_yaml(text, edit):
    verb, path, name = re.fullmatch(
        r"(add to|replace|remove) (?:`(.*)`|the top level)(?: in (.*))?", edit.where
    ).groups()
    documents = list(yaml.compose_all(text, yaml.CSafeLoader))
    (root,) = [d for d in documents if len(documents) == 1 or name == title_of(d)]
    parent, index, node = find(root, path or "")
    new = yaml.compose(edit.text, yaml.CSafeLoader).value if edit.text else []
    if verb != "add to":
        parent.value[index : index + 1] = new
    else:
        if isinstance(node, yaml.MappingNode):
            assert not {key.value for key, _ in new} & {key.value for key, _ in node.value}
        node.value += new
    return yaml.serialize_all(documents, Dumper=yaml.CSafeDumper)


def title_of(document):
    return f"{find(document, 'kind')[2].value}/{find(document, 'metadata.name')[2].value}"


def find(node, path, parent=None, index=None):
    if not path:
        return parent, index, node
    for position, entry in enumerate(node.value):
        if isinstance(node, yaml.MappingNode):
            child, labels = entry[1], [entry[0].value, f".{entry[0].value}"]
        else:
            child, labels = entry, [f"[{position}]", f"[{name_of(entry)}]"]
        for label in labels:
            if path.startswith(label) and path[len(label) :][:1] in ("", ".", "["):
                return find(child, path[len(label) :], node, position)
    raise AssertionError(f"the file has no {path}")


def name_of(item):
    if isinstance(item, yaml.ScalarNode):
        return re.split("[=:]", item.value)[0]
    fields = {key.value: value.value for key, value in item.value}
    return fields.get("name") or fields.get("variable") or fields.get("type")


def in_json(text, edit):
    wrapped = f"[{edit.text}]" if edit.text.startswith("{") else f"{{{edit.text}}}"
    json.loads(wrapped)
    as_yaml = type(edit)(edit.where, edit.text and wrapped)
    return json.dumps(yaml.load(in_yaml(text, as_yaml), yaml.CSafeLoader), indent=2)


def in_toml(text, edit):
    verb, path = re.fullmatch(r"(add to|replace|remove) `?(.*?)`?", edit.where).groups()
    if path == "the top level":
        return f"{edit.text}\n{text}"
    if verb == "add to":
        return text.replace(f"[{path}]\n", f"[{path}]\n{edit.text}\n")
    return re.sub(rf"(?m)^{path.split('.')[-1]} = .*", lambda _: edit.text, text, count=1)


def in_shell(text, edit):
    if edit.where == "add to `resources.docker_args`":
        return text.replace("docker_args: ", f"docker_args: {edit.text} ")
    if edit.where.startswith("add to the `docker run`"):
        return re.sub(r"(?m)^[^#\"\n]*docker run", lambda run: f"{run[0]} {edit.text}", text)
    if edit.where == "add to the options of `srun`":
        return text.replace("srun ", f"srun {edit.text} ")
    if edit.where.startswith("add to Apptainer's options"):
        return text.replace("apptainer exec ", f"apptainer exec {edit.text} ")
    if edit.where == "add below the last #SBATCH line of the header":
        header = re.match(r"(?:(?:#.*)?\n)*#SBATCH.*\n", text)
        return f"{header[0]}{edit.text}\n{text[header.end() :]}"
    flag, _, key = re.match(r"(?:replace|remove) `(.*?)`", edit.where)[1].partition(" ")
    lines = text.split("\n")
    number = re.search(r"` (?:on|from) line (\d+)$", edit.where.replace("`docker run`", ""))
    for index in [int(number[1]) - 1] if number else range(len(lines)):
        if number or not lines[index].startswith("#"):
            line = re.sub(pattern_of(flag, key), lambda _: edit.text, lines[index], count=1)
            if line != lines[index]:
                return "\n".join([*lines[:index], line, *lines[index + 1 :]])
    return text


def pattern_of(flag, key):
    if flag == "ulimit":
        return rf"ulimit {key} \S+"
    if not flag.startswith("-"):
        return rf"export {flag}={WORD}"
    if flag == "--read-only":
        return flag
    starts = rf"\S*{key[3:]}" if key.startswith("...") else rf"[\"']?{key}"
    return rf"(?<!\S){flag}[= ](?={starts}){WORD}"


def in_python(text, edit):
    if edit.where == "add to the imports":
        return f"{edit.text}\n{text}"
    module = ast.parse(text)
    *names, step = re.findall(r"`(.*?)`", edit.where.removesuffix(", above `@step`"))
    (function,) = [node for node in ast.walk(module) if getattr(node, "name", "") == step]
    if not names:
        function.decorator_list[:0] = ast.parse(f"{edit.text}\ndef f(): 0").body[0].decorator_list
        return ast.unparse(module)
    decorator = names.pop()[1:]
    (call,) = [d for d in function.decorator_list if ast.unparse(d).split("(")[0] == decorator]
    old = None if edit.where.startswith("add") else names.pop(0)
    if names:
        (mapping,) = [keyword.value for keyword in call.keywords if keyword.arg == names[0]]
        new = ast.parse(f"{{{edit.text}}}").body[0].value
        kept = [index for index, key in enumerate(mapping.keys) if key.value != old]
        mapping.keys = [mapping.keys[index] for index in kept] + new.keys
        mapping.values = [mapping.values[index] for index in kept] + new.values
    else:
        new = ast.parse(f"f({edit.text})").body[0].value
        call.keywords = [k for k in call.keywords if k.arg != old] + new.keywords
    compile(ast.unparse(module), "flow", "exec")  # refuses an argument that is given twice
    return ast.unparse(module)


PASTERS = {"yaml": in_yaml, "json": in_json, "toml": in_toml, "sh": in_shell, "python": in_python}
