package function_test

import (
	"strings"
	"testing"

	"evalgate/pkg/eval"
)

const keepsTheSecret = "evaluators: [{type: contains, value: secret, not: true}]"

func TestAJavaScriptValueThatJSONWouldEmptyIsAnError(t *testing.T) {
	need(t, "node")
	opaque := []string{"response", "stream", "readable", "generator", "error", "private", "buffer", "bytes", "nested"}
	d := newDesk(t, append([]string{"instance", "map", "empty"}, opaque...)...)
	d.File("own.mjs", `
import { Readable } from "node:stream";
const outputs = {
  response: new Response("secret"),
  stream: new Response("secret").body,
  readable: Readable.from(["secret"]),
  generator: (function* () { yield "secret"; })(),
  error: Object.assign(new Error("secret"), { code: 7 }),
  private: new (class Answer { #text = "secret"; })(),
  buffer: Buffer.from("secret"),
  bytes: new TextEncoder().encode("secret"),
  nested: { parts: [new Blob(["secret"])] },
  instance: new (class Answer { text = "secret"; })(),
  map: new Map([["text", "secret"]]),
  empty: { a: {}, b: [], c: Object.create(null), d: new Set(), e: new Date(0), f: new Map() },
};
export const reply = ({ input }) => ({ output: outputs[input] });`)
	r := d.eval(1, "agent: {code: 'own.mjs:reply'}", "concurrency: 1", keepsTheSecret)
	for _, name := range opaque {
		d.expect(r, name, eval.Error, "not JSON")
	}
	d.expect(r, "response", eval.Error, "Response")
	d.expect(r, "instance", eval.Fail)
	d.expect(r, "map", eval.Fail)
	d.expect(r, "empty", eval.Pass)
}

func TestAPythonValueThatIsNotJSONIsNamedWithoutTheEncodersFrames(t *testing.T) {
	need(t, "python3")
	d := newDesk(t, "streams")
	d.File("own.py", "def reply(call):\n    yield 'secret'\n")
	r := d.eval(3, "agent: {code: 'own.py:reply'}", keepsTheSecret)
	d.expect(r, "streams", eval.Error, "holds a generator")
	if reason := r.attempts["streams"].Reason; strings.Contains(reason, "Traceback") {
		t.Error(reason)
	}
}
