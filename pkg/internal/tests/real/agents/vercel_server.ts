// The route that the Vercel AI SDK's useChat posts to.
import { convertToModelMessages, streamText, validateUIMessages } from "ai";
import express from "express";
import { port } from "./shop.ts";
import { settings } from "./vercel_model.ts";

express()
  .use(express.json())
  .post("/api/chat", async (request, response) => {
    const messages = await convertToModelMessages(await validateUIMessages({ messages: request.body.messages }));
    streamText({ ...settings, messages }).pipeUIMessageStreamToResponse(response, {
      messageMetadata: ({ part }) => (part.type === "finish" ? { totalUsage: part.totalUsage } : undefined),
    });
  })
  .listen(port, "127.0.0.1");
