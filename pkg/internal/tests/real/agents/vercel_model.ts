// The shop's model and tools for the Vercel AI SDK.
import { stepCountIs, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import * as shop from "./shop.ts";

type Prompt = Parameters<MockLanguageModelV4["doStream"]>[0]["prompt"];
type Part = Awaited<ReturnType<MockLanguageModelV4["doStream"]>>["stream"] extends ReadableStream<infer P> ? P : never;

function* script(prompt: Prompt): Generator<Part> {
  const said = prompt.flatMap((message) => (message.role === "user" ? message.content : []));
  const last = prompt.at(-1);
  const output = last?.role === "tool" && last.content[0].type === "tool-result" ? last.content[0].output : undefined;
  const prompts = said.flatMap((part) => (part.type === "text" ? [part.text] : []));
  const step = shop.choose(prompts, output?.type === "text" ? output.value : undefined);

  yield { type: "reasoning-start", id: "thought" };
  yield { type: "reasoning-delta", id: "thought", delta: shop.thought };
  yield { type: "reasoning-end", id: "thought" };
  if (typeof step === "string") {
    yield { type: "text-start", id: "answer" };
    try {
      for (const delta of shop.pieces(step)) yield { type: "text-delta", id: "answer", delta };
    } catch (error) {
      yield { type: "error", error };
    }
    yield { type: "text-end", id: "answer" };
  } else {
    yield { type: "tool-call", toolCallId: step.id, toolName: step.name, input: JSON.stringify(step.input) };
  }
  yield {
    type: "finish",
    finishReason: { unified: typeof step === "string" ? "stop" : "tool-calls", raw: undefined },
    usage: {
      inputTokens: { total: shop.inputTokens, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
      outputTokens: { total: shop.outputTokens, text: undefined, reasoning: undefined },
    },
  };
}

const model = new MockLanguageModelV4({
  doStream: async ({ prompt }) => ({
    stream: new ReadableStream({
      start(controller) {
        for (const part of script(prompt)) controller.enqueue(part);
        controller.close();
      },
    }),
  }),
});

// The settings of streamText, but for the messages.
export const settings = {
  model,
  tools: {
    track_order: tool({ inputSchema: shop.order, execute: shop.tools.track_order }),
    refund_order: tool({ inputSchema: shop.order, execute: shop.tools.refund_order }),
  },
  stopWhen: stepCountIs(5),
};
