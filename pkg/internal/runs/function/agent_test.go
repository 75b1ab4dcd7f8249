package function_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"evalgate/pkg/eval"
)

const saysOK = "evaluators: [{type: contains, value: ok}]"

func TestACodeAgentGetsTheConversationAndReturnsCallsAndPassages(t *testing.T) {
	const python = `
import asyncio, json, os

async def reply(call):
    await asyncio.sleep(0)
    print('{"result": "printed"}')
    os.write(1, b'{"result": "written"}\n')
    tools = [{"name": "find", "arguments": {"turn": call["turn"]}, "result": "x"}]
    return {"output": json.dumps(call), "tools": tools, "context": [{"id": "p1", "text": "é"}]}
`
	const javaScript = `
export async function reply(call) {
  console.log('{"result": "printed"}');
  const tools = [{ name: "find", arguments: { turn: call.turn }, result: "x" }];
  return { output: JSON.stringify(call), tools, context: [{ id: "p1", text: "é" }] };
}`
	inBothLanguages(t, python, javaScript, func(t *testing.T, file, source string) {
		d := newDesk(t, "first|zweite Frage 😀")
		d.File(file, source)
		d.eval(0, "agent: {code: '"+file+":reply'}", `evaluators:
- {type: trajectory, tools: [find, find], mode: exact}
- {type: cel, expression: 'output_json.input == "zweite Frage 😀" && output_json.turn == 2 && output_json.setup == null'}
- {type: cel, expression: 'output_json.messages.map(m, m.role) == ["user", "assistant", "user"]'}
- {type: cel, expression: 'output_json.metadata.name == "first" && output_json.session_id.startsWith("evalgate-")'}
- {type: cel, expression: 'tools[1].arguments.turn == 2 && context[0].text == "é"'}`)
		d.Exits(0, []string{"doctor", filepath.Join(d.Dir, "suite.yaml")}, `"input":"first"`, `{"result": "printed"}`, "can measure")
	})
}

func TestWhatGoesWrongInAFunctionIsAnErrorOfItsAttemptAlone(t *testing.T) {
	const python = `
import os, sys, time

def explode():
    raise KeyError("sku")

def reply(call):
    word = call["input"]
    if word == "raises":
        explode()
    if word == "crashes":
        print("last words")
        os._exit(7)
    if word == "hangs":
        print("about to hang")
        time.sleep(600)
    if word == "huge":
        return "ok" * 2_000_000
    return {"nothing": None, "number": 5, "nan": {"output": float("nan")}, "misspelt": {"output": "ok", "tool_calls": []}}.get(word, "ok")
`
	const javaScript = `
function explode() { throw new RangeError("sku"); }
export function reply({ input }) {
  if (input === "raises") explode();
  if (input === "crashes") { console.log("last words"); process.exit(7); }
  if (input === "hangs") { console.log("about to hang"); for (;;); }
  if (input === "huge") return "ok".repeat(2_000_000);
  if (input === "nothing") return;
  return { number: 5, nan: { output: NaN }, misspelt: { output: "ok", tool_calls: [] } }[input] ?? "ok";
}`
	inBothLanguages(t, python, javaScript, func(t *testing.T, file, source string) {
		d := newDesk(t, "raises", "crashes", "hangs", "huge", "nothing", "number", "nan", "misspelt", "fine")
		d.File(file, source)
		r := d.eval(3, "agent: {code: '"+file+":reply', timeout: 4s}", "concurrency: 1", saysOK)
		d.expect(r, "raises", eval.Error, "sku", "explode", file)
		d.expect(r, "crashes", eval.Error, "exit status 7", "last words")
		d.expect(r, "hangs", eval.Error, "agent.timeout", "about to hang")
		d.expect(r, "huge", eval.Error, "limit of 3 MB")
		d.expect(r, "nothing", eval.Error, "returned nothing")
		d.expect(r, "number", eval.Error, "return text, or")
		d.expect(r, "nan", eval.Error, "JSON")
		d.expect(r, "misspelt", eval.Error, "tool_calls")
		d.expect(r, "fine", eval.Pass)
		if hung := r.attempts["hangs"]; !hung.TimedOut || file == "own.py" && !strings.Contains(hung.Reason, "time.sleep(600)") {
			t.Errorf("the timeout is not marked, or lacks its traceback: %+v", hung)
		}
	})
}

func TestAFunctionThatReturnsOnlyTextHasNotShownThatItMadeNoCalls(t *testing.T) {
	need(t, "python3")
	d := newDesk(t, "text", "empty", "calls")
	d.File("own.py", `
def reply(call):
    return {"text": "ok", "empty": {"output": "ok", "tools": []}, "calls": {"output": "ok", "tools": ["wipe"]}}[call["input"]]
`)
	r := d.eval(1, "agent: {code: 'own.py:reply'}", "evaluators: [{type: forbidden_tools, tools: [wipe]}]")
	d.expect(r, "text", eval.Error, "trajectory unavailable", "empty list")
	d.expect(r, "empty", eval.Pass)
	d.expect(r, "calls", eval.Fail, "wipe")
}

// Each call waits until three interpreters have begun one, so the run can end only if it has three at once.
func TestInterpretersAreKeptAndAsManyAsTheConcurrency(t *testing.T) {
	const python = `
import os, time

def reply(call):
    with open("pids", "a") as pids:
        pids.write(f"{os.getpid()}\n")
    while len(set(open("pids").read().split())) < 3:
        time.sleep(0.01)
    return f"ok {os.getpid()}"
`
	const javaScript = `
import { appendFileSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
export async function reply() {
  appendFileSync("pids", process.pid + "\n");
  while (new Set(readFileSync("pids", "utf8").trim().split("\n")).size < 3) await setTimeout(10);
  return "ok " + process.pid;
}`
	inBothLanguages(t, python, javaScript, func(t *testing.T, file, source string) {
		d := newDesk(t, "a|again", "b|again", "c|again")
		d.File(file, source)
		r := d.eval(0, "agent: {code: '"+file+":reply'}", "concurrency: 3", "trials: 10",
			"evaluators: [{type: cel, expression: 'turns[0].output == turns[1].output'}]")
		calls := d.lines("pids")
		if pids := slices.Compact(slices.Sorted(slices.Values(calls))); r.Passed != 30 || len(calls) != 60 || len(pids) != 3 {
			t.Errorf("%d attempts passed, with %d calls in the processes %v", r.Passed, len(calls), pids)
		}
	})
}

func TestCodeThatCannotBeLoadedEndsTheRunBeforeAnyAttempt(t *testing.T) {
	need(t, "python3")
	d := newDesk(t, "a")
	d.File("own.py", "def reply(call):\n    return 'ok'\n")
	d.File("broken.py", "import not_installed_anywhere\n")
	for code, want := range map[string]struct {
		exit int
		text string
	}{
		"own.py":          {2, "checks.py:score"},
		"own.rb:reply":    {2, "behind a url"},
		"absent.py:reply": {2, "there is no file"},
		"own.py:replay":   {2, "not a function"},
		"broken.py:reply": {3, "not_installed_anywhere"},
	} {
		d.Exits(want.exit, []string{"eval", d.suite("agent: {code: '"+code+"'}", saysOK)}, want.text)
	}
	t.Setenv("EVALGATE_PYTHON", filepath.Join(d.Dir, "no-python"))
	d.Exits(3, []string{"eval", d.suite("agent: {code: 'own.py:reply'}", saysOK)}, "EVALGATE_PYTHON")
}

func TestPythonRunsInTheProjectsVirtualEnvironmentAndImportsItsNeighbours(t *testing.T) {
	need(t, "python3")
	d := newDesk(t, "a")
	t.Setenv("VIRTUAL_ENV", "")
	if out, err := exec.Command("python3", "-m", "venv", "--without-pip", filepath.Join(d.Dir, ".venv")).CombinedOutput(); err != nil {
		t.Skipf("this Python makes no virtual environment: %s", out)
	}
	if err := os.Mkdir(filepath.Join(d.Dir, "shop"), 0o700); err != nil {
		t.Fatal(err)
	}
	d.File("shop/__init__.py", "")
	d.File("shop/words.py", "WORD = 'ok'\n")
	d.File("shop/agent.py", "import sys\nfrom .words import WORD\ndef reply(call):\n    return f'{WORD} {sys.prefix}'\n")
	d.eval(0, "agent: {code: 'shop/agent.py:reply'}", `evaluators: [{type: regex, value: '^ok .*\.venv$'}]`)
}

func TestCommonJSExportsAreFound(t *testing.T) {
	need(t, "node")
	d := newDesk(t, "a")
	d.File("own.cjs", "module.exports = Object.fromEntries([['reply', () => 'ok']]);")
	d.eval(0, "agent: {code: 'own.cjs:reply'}", saysOK)
}

func TestARetryAndARescoreFindTheRunsCode(t *testing.T) {
	need(t, "python3")
	d := newDesk(t, "a")
	d.File("own.py", "def reply(call):\n    raise OSError('down')\n")
	first := d.eval(3, "agent: {code: 'own.py:reply'}", saysOK)
	d.File("own.py", "def reply(call):\n    return 'ok'\n")
	retried := d.run(0, "run", "retry", first.ID)

	dir := t.TempDir()
	write := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	write("checks.py", "def score(event):\n    return {'pass': False, 'reason': 'saw ' + event['output']}\n")
	stricter := write("stricter.yaml", fmt.Sprintf("dataset: d\nagent: {code: '%s'}\nevaluators: [{type: code, code: 'checks.py:score'}]",
		filepath.Join(d.Dir, "own.py:reply")))
	d.expect(d.run(1, "run", "rescore", retried.ID, stricter), "a", eval.Fail, "saw ok")
}
