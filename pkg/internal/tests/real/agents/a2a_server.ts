// An A2A 1.x server. It streams under /streaming, and answers whole under /whole.
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore, type AgentExecutor } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { answer, card } from "./a2a_answer.ts";
import { pieces, port } from "./shop.ts";

const executor: AgentExecutor = {
  async execute({ taskId, contextId, task, userMessage }, bus) {
    const setStatus = (status: object) => bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })));
    bus.publish(AgentEvent.task(task ?? Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } })));
    setStatus({ state: "TASK_STATE_WORKING" });
    const { text, asks } = answer(contextId, String(userMessage.parts[0].content?.value));
    if (asks) {
      setStatus({ state: "TASK_STATE_INPUT_REQUIRED", message: { messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts: [{ text }] } });
      return;
    }
    let append = false;
    for (const piece of pieces(text)) {
      const artifact = { artifactId: "answer", parts: [{ text: piece }] };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact, append })));
      append = true;
    }
    setStatus({ state: "TASK_STATE_COMPLETED" });
  },
  async cancelTask() {},
};

const app = express();
for (const base of ["/streaming", "/whole"]) {
  const supportedInterfaces = [{ url: `http://127.0.0.1:${port}${base}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
  const published = AgentCard.fromJSON({ ...card, supportedInterfaces, capabilities: { streaming: base === "/streaming" } });
  const requestHandler = new DefaultRequestHandler(published, new InMemoryTaskStore(), executor);
  app.use(`${base}/.well-known/agent-card.json`, agentCardHandler({ agentCardProvider: requestHandler }));
  app.use(`${base}/rpc`, jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
}
app.listen(port, "127.0.0.1");
