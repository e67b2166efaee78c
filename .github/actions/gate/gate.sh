#!/usr/bin/env bash
# Runs `ddp-harness gate` with the action's inputs, publishes its reports, and exits as it did.
set -euo pipefail

# The folder's name is the artifact's too, which must be unique among the jobs of a matrix.
label=${INPUT_IMAGE##*/}
label=${label//[^A-Za-z0-9._-]/-}
reports=$(mktemp -d "$RUNNER_TEMP/gate-${label:0:60}-XXXXXX")
printf 'reports=%s\nartifact-name=%s\n' "$reports" "${reports##*/}" >>"$GITHUB_OUTPUT"

options=(
  --json "$reports/results.json" --junit "$reports/junit.xml"
  --markdown "$reports/report.md" --html "$reports/report.html"
)
option() { [ -z "$2" ] || options+=("--$1=$2"); }
option profile "$INPUT_PROFILE"
option select "$INPUT_SELECT"
option baseline "$INPUT_BASELINE"
option command "$INPUT_COMMAND"
option nodes "$INPUT_NODES"
option steps "$INPUT_STEPS"
option command-timeout "$INPUT_COMMAND_TIMEOUT"
option ranks "$INPUT_RANKS"
option workers "$INPUT_WORKERS"
option batch-bytes "$INPUT_BATCH_BYTES"
option python "$INPUT_IMAGE_PYTHON"
option memory-growth "$INPUT_MEMORY_GROWTH"
option memory-floor "$INPUT_MEMORY_FLOOR"
case ${INPUT_STRICT,,} in "" | false) ;; true) options+=(--strict) ;; *) option strict "$INPUT_STRICT" ;; esac
case ${INPUT_JOB,,} in "" | false) ;; true) options+=(--job) ;; *) option job "$INPUT_JOB" ;; esac
while IFS= read -r mount; do option mount "$mount"; done <<<"$INPUT_MOUNT"
read -ra names <<<"${INPUT_REQUIRE//[$'\n',]/ }"
for name in "${names[@]}"; do option require "$name"; done
read -ra ids <<<"${INPUT_ONLY//[$'\n',]/ }"
for id in "${ids[@]}"; do option only "$id"; done

started=$(mktemp "$RUNNER_TEMP/gate-started.XXXXXX")
# The output quotes the image's logs, in which the runner would obey a line such as ::add-mask::.
resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
echo "::stop-commands::$resume"
code=0
# -I, or a folder named harness in the user's repository would be imported in place of ours.
"$HARNESS_PYTHON" -I -u -m harness gate "${options[@]}" -- "$INPUT_IMAGE" 2>&1 |
  tee "$reports/console.txt" || code=$?
printf '\n::%s::\n' "$resume"
echo "exit-code=$code" >>"$GITHUB_OUTPUT"

# The gate may be killed, or its output lost, after it has written a green report.
if [ -f "$reports/report.md" ] && { [ "$code" -eq 0 ] || ! grep -q '^### ✅' "$reports/report.md"; }; then
  cat "$reports/report.md"
else
  printf '### ❓ ddp-harness could not judge the image\n\n'
  tail -n 20 "$reports/console.txt" | tr '\r' '\n' | sed 's/^/    /'
fi >>"$GITHUB_STEP_SUMMARY"

if [ -d .ddp-harness ]; then
  mkdir "$reports/records"
  find .ddp-harness -mindepth 1 -maxdepth 1 -type d -newer "$started" \
    -exec cp -R {} "$reports/records" \;
fi

[ "$code" -eq 0 ] || echo "::error title=ddp-harness::The gate exited $code. The job summary says why."
exit "$code"
