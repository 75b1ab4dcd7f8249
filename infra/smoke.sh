#!/usr/bin/env bash
# Runs the demo story on the stack at EVALGATE_ENDPOINT, which `make smoke` deploys with the example agent beside it.
# With YES=1 it goes on to what only a real account can show: a schedule, a pipeline, and any RUNTIME and MODEL.
set -euo pipefail
: "${EVALGATE_ENDPOINT:?set it to the stack to test}"
root=$(cd "$(dirname "$0")/.." && pwd)
example=$root/examples/market-trends
binary=${EVALGATE:-$root/bin/evalgate}
work=$(mktemp -d)
name=market_trends_$$
probe=probe_$$
export EVALGATE_PROJECT=smoke

clean_up() {
	"$binary" schedule delete "$probe" example
	"$binary" dataset delete "$probe" --yes
	"$binary" dataset delete "$name" --yes
	rm -rf "$work"
}
trap 'clean_up >/dev/null 2>&1 || true' EXIT

# expect CODE TEXT ARGS... stops the script unless evalgate exits with CODE and prints TEXT.
expect() {
	local want=$1 text=$2 got=0
	shift 2
	printf '\n$ evalgate %s\n' "$*"
	"$binary" "$@" | tee "$work/out" || got=$?
	if [ "$got" != "$want" ] || ! grep -qF -- "$text" "$work/out"; then
		echo "smoke: wanted exit code $want and \"$text\"; the exit code was $got" >&2
		exit 1
	fi
}

# suite TARGET writes the example's suite for a function. That keeps its sessions in memory, so it gets one call at a time.
suite() {
	echo "dataset: $name"
	echo "concurrency: 1"
	awk -v target="$1" '/^dataset:/ { next }
		$1 == "url:" { print "  target: " target "\n  request: {prompt: \"{{input}}\", session_id: \"{{session_id}}\"}"; next } 1' "$example/suite.yaml"
} >"$work/$1.yaml"

last_run() { awk '$1 == "Run" { print $2; exit }' "$work/out"; }

suite faulty
suite fixed
expect 0 "" dataset create "$name" --from "$example/scenarios.jsonl"
expect 0 "" dataset publish "$name"
expect 1 "workflow: missing identify_broker" eval "$work/faulty.yaml"
faulty=$(last_run)
expect 0 "" eval "$work/fixed.yaml"
expect 0 Fixed run compare "$faulty" "$(last_run)"
"$binary" dataset export "$name@1" -o "$work/export.jsonl"
expect 0 '"changed": 0' dataset import "$name" "$work/export.jsonl" --mode replace --dry-run --json
printf '\nThe stack stopped the faulty agent and let the fixed one through.\n'
echo

failed=0

# check NAME NEED MEANING REMEDY runs check_NAME, unless the variable NEED is empty, and prints one line.
check() {
	if [[ ! ${YES-} =~ ^(1|yes|true)$ || -z ${!2-} ]]; then
		printf 'skip  %-9s %s\n' "$1" "give $([ "$2" = YES ] || echo "$2=... and ")YES=1 to check that $3"
	elif "check_$1" >"$work/why" 2>&1; then
		printf 'ok    %-9s %s\n' "$1" "$3"
	else
		printf 'FAIL  %-9s %s Remedy: %s\n' "$1" "$(tr -s '\n\t ' ' ' <"$work/why" | cut -c-700)" "$4"
		failed=1
	fi
}

# probe NAME LINE... writes a suite of the one-scenario dataset.
probe() { printf '%s\n' "dataset: $probe" "${@:2}" >"$work/$1.yaml"; }

# measure NAME runs that suite. Unless it passes, it prints the error of its attempt, or else why the run ended.
measure() {
	local status=0
	"$binary" eval "$work/$1.yaml" --json >"$work/out" 2>"$work/err" || status=$?
	[ "$status" = 0 ] && return
	local run
	run=$(field id <"$work/out")
	if [ -z "$run" ]; then
		cat "$work/err"
	else
		"$binary" run attempts "$run" --json | field reason | grep . || sed -n '/"reasons"/{n;p;q;}' "$work/out"
	fi
	return "$status"
}

# field NAME prints the first text of that name in indented JSON.
field() { awk -v key="\"$1\":" '$1 == key && !seen++ { sub(/^[^:]*: "/, ""); sub(/",?$/, ""); print }'; }

runtime="target: runtime${PROTOCOL:+, protocol: $PROTOCOL}"
lambda='agent: {target: fixed, request: {prompt: "{{input}}", session_id: "{{session_id}}"}}'
answers='evaluators: [{type: regex, value: "."}]'

check_runtime() {
	probe runtime "agent: {$runtime}" "$answers"
	measure runtime
}

# A check on tool calls is an error, never a pass, when the trace did not arrive whole.
check_traces() {
	probe traces "agent: {$runtime, traces: {wait: ${TRACE_WAIT:-5m}}}" 'evaluators: [{type: forbidden_tools, tools: [no_such_tool]}]'
	measure traces
}

# Either verdict shows that the judge was reached and understood.
check_judge() {
	probe judge "$lambda" "judge: {model: \"$MODEL\"}" 'evaluators: [{type: rubric, rubric: The reply is in English.}]'
	measure judge || [ $? = 1 ]
}

check_schedule() {
	local run='' deadline=$((SECONDS + ${SCHEDULE_WAIT:-240}))
	"$binary" suite put "$work/example.yaml" >/dev/null &&
		"$binary" schedule create "$probe" example --rate "1 minute" >/dev/null || return
	until [ -n "$run" ] || [ "$SECONDS" -ge "$deadline" ]; do
		sleep 2
		run=$("$binary" schedule list "$probe" --json | field last_run)
	done
	[ -n "$run" ] || { echo "No run was started in time." && "$binary" schedule list "$probe"; }
	"$binary" schedule delete "$probe" example >/dev/null && [ -n "$run" ] && "$binary" run wait "$run"
}

check_pipeline() { "${SMOKE_PIPELINE:-$root/bin/smoke-pipeline}" "${OUTPUTS:-$root/dist/outputs.json}" "$work/example.yaml"; }

echo '{"scenario_id": "hello", "turns": [{"input": "Hello. What can you help me with?"}]}' >"$work/probe.jsonl"
"$binary" dataset create "$probe" --from "$work/probe.jsonl" >/dev/null
"$binary" dataset publish "$probe" >/dev/null
probe example "$lambda" "$answers"

check runtime RUNTIME "the runtime answers a turn" \
	"the runtime must take IAM callers on its DEFAULT endpoint; if its request is not {\"prompt\": ...}, give PROTOCOL."
check traces RUNTIME "the turn's trace arrives whole" \
	"turn on CloudWatch Transaction Search in the runtime's Region, and instrument the agent with OpenTelemetry."
check judge MODEL "the judge scores a reply" \
	"give an inference profile of this Region, use it once as an administrator to subscribe, and check its daily quota."
check schedule YES "a schedule fires and its run passes" \
	"read the trigger function's log and the dead-letter queue, and check that no policy of the organisation denies Scheduler."
check pipeline YES "a pipeline's execution passes the gate" \
	"you need the rights to create, start and delete a pipeline and to pass its role; for a failed action, read the gate's log."
exit "$failed"
