// What both A2A servers do with a message. A2A has no place for tool calls, so they are reported as spans.
import { ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BasicTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import * as shop from "./shop.ts";

const exported = process.env.OTEL_EXPORTER_OTLP_ENDPOINT !== undefined;
const spanProcessors = exported ? [new SimpleSpanProcessor(new OTLPTraceExporter())] : [];
const tracer = new BasicTracerProvider({ spanProcessors }).getTracer("shop");
const contexts = new Map<string, string[]>();

// Returns the answer, and whether it is a question that keeps the task open.
export function answer(contextId: string, prompt: string): { text: string; asks: boolean } {
  const prompts = [...(contexts.get(contextId) ?? []), prompt];
  contexts.set(contextId, prompts);
  const turn = tracer.startSpan("invoke_agent shop", {
    attributes: { "gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": contextId, "session.id": contextId },
  });
  try {
    const step = shop.choose(prompts);
    if (typeof step === "string") return { text: step, asks: true };
    const text = shop.tools[step.name](step.input);
    const attributes = {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": step.name,
      "gen_ai.tool.call.id": step.id,
      "gen_ai.tool.call.arguments": JSON.stringify(step.input),
      "gen_ai.tool.call.result": text,
    };
    tracer.startSpan(`execute_tool ${step.name}`, { attributes }, trace.setSpan(ROOT_CONTEXT, turn)).end();
    return { text, asks: false };
  } finally {
    turn.end();
  }
}

export const card = {
  name: "shop",
  description: "Tracks and refunds orders",
  version: "1",
  defaultInputModes: ["text"],
  defaultOutputModes: ["text"],
  skills: [],
};
