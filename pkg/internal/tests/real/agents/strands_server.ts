// A Strands agent that streams its raw events through AgentCore's server.
import { Agent, Model, tool, type Message, type ModelStreamEvent } from "@strands-agents/sdk";
import { BedrockAgentCoreApp } from "bedrock-agentcore/runtime";
import { z } from "zod";
import * as shop from "./shop.ts";

class ShopModel extends Model {
  updateConfig() {}

  getConfig() {
    return { modelId: "scripted" };
  }

  async *stream(messages: Message[]): AsyncIterable<ModelStreamEvent> {
    const said = messages.filter((message) => message.role === "user").flatMap((message) => message.content);
    const last = said.at(-1);
    const result = last?.type === "toolResultBlock" ? last.content[0] : undefined;
    const prompts = said.flatMap((block) => (block.type === "textBlock" ? [block.text] : []));
    const step = shop.choose(prompts, result?.type === "textBlock" ? result.text : undefined);

    yield { type: "modelMessageStartEvent", role: "assistant" };
    yield { type: "modelContentBlockStartEvent" };
    yield { type: "modelContentBlockDeltaEvent", delta: { type: "reasoningContentDelta", text: shop.thought } };
    yield { type: "modelContentBlockStopEvent" };
    if (typeof step === "string") {
      yield { type: "modelContentBlockStartEvent" };
      for (const text of shop.pieces(step)) yield { type: "modelContentBlockDeltaEvent", delta: { type: "textDelta", text } };
    } else {
      yield { type: "modelContentBlockStartEvent", start: { type: "toolUseStart", name: step.name, toolUseId: step.id } };
      yield { type: "modelContentBlockDeltaEvent", delta: { type: "toolUseInputDelta", input: JSON.stringify(step.input) } };
    }
    yield { type: "modelContentBlockStopEvent" };
    yield { type: "modelMessageStopEvent", stopReason: typeof step === "string" ? "endTurn" : "toolUse" };
    const { inputTokens, outputTokens } = shop;
    yield { type: "modelMetadataEvent", usage: { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens } };
  }
}

const tools = Object.entries(shop.tools).map(([name, callback]) => tool({ name, description: name, inputSchema: shop.order, callback }));
const sessions = new Map<string, Agent>();

new BedrockAgentCoreApp({
  invocationHandler: {
    requestSchema: z.object({ prompt: z.string() }),
    async *process({ prompt }, { sessionId }) {
      const agent = sessions.get(sessionId) ?? new Agent({ model: new ShopModel(), tools, printer: false });
      sessions.set(sessionId, agent);
      for await (const event of agent.stream(prompt)) yield { data: event };
    },
  },
}).run({ host: "127.0.0.1", port: shop.port });
