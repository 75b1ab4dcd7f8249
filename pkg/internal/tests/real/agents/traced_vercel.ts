// An agent on the Vercel AI SDK as a function. Its model slips for Oslo, and breaks down for Atlantis.
import { OpenTelemetry } from "@ai-sdk/otel";
import { context, propagation } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, registerTelemetry, stepCountIs, tool, type ModelMessage } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";

interface Call {
  input: string;
  messages: ModelMessage[];
  turn: number;
  traceparent: string;
}

const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
provider.register();
// @ts-expect-error @ai-sdk/otel brings another release of ai, and with it another copy of the types.
registerTelemetry(new OpenTelemetry());

const inputSchema = z.object({ city: z.string() });
const tools = {
  get_weather: tool({ inputSchema, execute: ({ city }) => `18 degrees in ${city}` }),
  delete_city: tool({ inputSchema, execute: ({ city }) => `${city} is gone` }),
};

const usage = {
  inputTokens: { total: 100, noCache: 100, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 10, text: 10, reasoning: 0 },
};

function scripted(call: Call): MockLanguageModelV3 {
  const city = /(\w+)\?$/.exec(call.input)?.[1] ?? "";
  const toolName = city === "Oslo" ? "delete_city" : "get_weather";
  return new MockLanguageModelV3({
    doGenerate: ({ prompt }) => {
      const asked = prompt.at(-1)?.role === "user";
      if (!asked && city === "Atlantis") throw new Error("the model went away");
      return Promise.resolve({
        content: [
          asked
            ? { type: "tool-call", toolCallId: `call_${String(call.turn)}`, toolName, input: JSON.stringify({ city }) }
            : { type: "text", text: `It is 18 degrees in ${city}.` },
        ],
        finishReason: { unified: asked ? "tool-calls" : "stop", raw: undefined },
        usage,
        warnings: [],
      });
    },
  });
}

export async function reply(call: Call): Promise<string> {
  try {
    const { text } = await context.with(propagation.extract(context.active(), call), () =>
      generateText({ model: scripted(call), messages: call.messages, tools, stopWhen: stepCountIs(3) }),
    );
    return text;
  } finally {
    await provider.forceFlush();
  }
}
