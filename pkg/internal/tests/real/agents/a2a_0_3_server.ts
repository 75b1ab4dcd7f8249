// An A2A 0.3 server. It streams under /streaming, and answers whole under /whole.
import type { TaskStatus } from "a2a-sdk-0.3";
import { DefaultRequestHandler, InMemoryTaskStore, type AgentExecutor } from "a2a-sdk-0.3/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "a2a-sdk-0.3/server/express";
import express from "express";
import { answer, card } from "./a2a_answer.ts";
import { pieces, port } from "./shop.ts";

const executor: AgentExecutor = {
  async execute({ taskId, contextId, task, userMessage }, bus) {
    const setStatus = (status: TaskStatus) =>
      bus.publish({ kind: "status-update", taskId, contextId, status, final: status.state !== "working" });
    if (!task) bus.publish({ kind: "task", id: taskId, contextId, status: { state: "submitted" }, history: [userMessage] });
    setStatus({ state: "working" });
    const { text, asks } = answer(contextId, userMessage.parts.map((part) => (part.kind === "text" ? part.text : "")).join(""));
    if (asks) {
      const messageId = crypto.randomUUID();
      setStatus({ state: "input-required", message: { kind: "message", messageId, role: "agent", parts: [{ kind: "text", text }] } });
      return;
    }
    let append = false;
    for (const piece of pieces(text)) {
      bus.publish({ kind: "artifact-update", taskId, contextId, append, artifact: { artifactId: "answer", parts: [{ kind: "text", text: piece }] } });
      append = true;
    }
    setStatus({ state: "completed" });
  },
  async cancelTask() {},
};

const app = express();
for (const base of ["/streaming", "/whole"]) {
  const url = `http://127.0.0.1:${port}${base}/rpc`;
  const published = { ...card, url, protocolVersion: "0.3.0", capabilities: { streaming: base === "/streaming" } };
  const requestHandler = new DefaultRequestHandler(published, new InMemoryTaskStore(), executor);
  app.use(`${base}/.well-known/agent-card.json`, agentCardHandler({ agentCardProvider: requestHandler }));
  app.use(`${base}/rpc`, jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
}
app.listen(port, "127.0.0.1");
