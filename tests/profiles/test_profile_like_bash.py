"""The words and variables that we read from a script, against those that bash gives a program."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.profiles import shell

SHOW = '#!/bin/sh\nprintf "%s\\037" "${A-unset}" "${B-unset}" "$@"; printf "\\036"\n'
SCRIPTS = [
    'show a"b c"\\ d \'e "f\' "" $\'g\\th\' x\\\ny \\\n z',
    "C=dir E=x; show $C/d-$E.f ${C}#b a#b `echo a` `echo b` `# why` \\\n last",
    "N=`echo \\`echo 3\\``; show $N $(expr $N \\* 2) $((N * (N + 1) / 5)) ${#N}",
    'O=(a "" "b c"); O+=(d); show "${O[@]}" ${O[@]} "${O[*]}" ${O[2]} ${#O[@]} "x${O[@]}y"',
    'O=(); L=""; show "${O[@]}" "$L" $L ${L:+-x $L} "${L:-a b}" ${L:-a b} ${L-c} ${L:-"d e"}',
    "P=/a/b/c.tar.gz; show ${P##*/} ${P#*/} ${P%.*} ${P%%.*} ${P/a/X} ${P//a/X} ${P:1:3} ${P^^}",
    'G=0,1,2; L=(${G//,/ }); show ${#L[@]} "${G%,*}"',
    "A=1; show; export A; show; A=2 show; show; unset A; show; export B=3; B=4; show",
    "set -a; A=1; set +a; B=2; show; export -n A; show; declare -x B; show",
    "(export A=1; show); show; export B=1 | true; show; X=$(export A=2); show",
    'f() { local A=1; export B=$1; shift; show "$@" $#; }; A=0; f x "y z"; show $A',
    "function f { show $1; return; show never; }\nA=1 f a; show",
    'if [ -z "$U" ]; then S=1; elif true; then S=2; else S=3; fi; show $S',
    'M=b; case $M in a) S=1;; b|c) S=2 ;; *) S=3;; esac; case "$M" in x) S=4; esac; show $S',
    'N=4; [ $N -gt 2 -a "$N" != 5 ] && S=big || S=small; show $S; [[ $N == 1* ]] || show no',
    "N=4; if (( N > 8 )); then show a; else show b; fi; ! [ -n '' ] && show c",
    'S=1; [ -n $U ] && S=2; show $S; [ -n "$U" ] && S=3; show $S',
    'S=1; while [ $# -gt 0 ]; do S=2; shift; done; for a in "$@"; do S=3; done; show $S',
    "S=1; while getopts s: o; do S=2; done; X=$1; show $S ${X:-d} ${2:-e}; : ${Y:=f}; show $Y",
    "read -r -d '' C <<EOF\nshow a \\\n ${Z:-b}\nEOF\n$C; D=$(cat <<'E'\n$x\nE\n); show $D",
    "cat <<-EOF >/dev/null\n\tshow never's\n\tEOF\nshow 2>&1 >&1 a </dev/null b",
    "C=\"show 'a b' \\$D\"; D=1; eval $C; for x in one; do show $x; done; exit; show never",
    "cd / && export A=1 && show && B=2 show; { show a; show b; } 2>&1",
]
VALUE = st.lists(
    st.sampled_from(
        [
            *("x", "-y", "'a b'", '"c  d"', "''", "$A.", '"$A"', "${B}", '"$B/$A"', "\\ ", "\\\n"),
            *("${A:-p q}", '"${B:-p q}"', "${A:+r}", "${B%x}", "$((2 + 3))", "$(echo s)", "=", ","),
        ]
    ),
    min_size=1,
    max_size=3,
).map("".join)
NAME = st.sampled_from("AB")
STEP = st.one_of(
    st.builds("{}{}{}".format, NAME, st.sampled_from(["=", "+="]), VALUE),
    st.builds("export {}={}".format, NAME, VALUE),
    st.builds("show {} {}".format, VALUE, VALUE),
    st.builds("{}={} show".format, NAME, VALUE),
)
BLOCK = st.one_of(
    STEP,
    st.builds('if [ -z "${}" ]; then {}; else {}; fi'.format, NAME, STEP, STEP),
    st.builds('[ "${}" = x ] || {}'.format, NAME, STEP),
    st.builds('case "${}" in x*) {};; "") {};; esac'.format, NAME, STEP, STEP),
    st.builds("( {}; {} )".format, STEP, STEP),
    st.builds("f() {{ {}; }}; f".format, STEP),
)


@pytest.fixture(autouse=True)
def _show():
    Path("show").write_text(SHOW)
    Path("show").chmod(0o755)


def by_bash(script):
    env = {"PATH": f"{Path.cwd()}:/usr/bin:/bin"}
    done = subprocess.run(["bash", "-c", script], env=env, capture_output=True, timeout=30)
    assert not done.stderr
    return [call.split("\x1f")[:-1] for call in done.stdout.decode().split("\x1e")[:-1]]


def by_us(script):
    return [
        [command.env.get("A", "unset"), command.env.get("B", "unset"), *command.words[1:]]
        for command in shell.commands(script, shell.Outside())
        if command.words[:1] == ["show"] and command.is_reached
    ]


@pytest.mark.parametrize("script", SCRIPTS, ids=range(len(SCRIPTS)))
def test_a_script_is_read_as_bash_runs_it(script):
    assert by_us(script) == by_bash(script) != []


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(BLOCK, max_size=5))
def test_so_is_any_mixture_of_quotes_branches_and_assignments(blocks):
    script = "\n".join(["A=x B=", *blocks, 'show "$A" $B'])
    assert by_us(script) == by_bash(script)
