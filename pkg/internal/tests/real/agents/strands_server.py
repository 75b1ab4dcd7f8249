"""A Strands agent that streams its raw events through AgentCore's server."""

import json
import os
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

from bedrock_agentcore.runtime import BedrockAgentCoreApp, RequestContext
from strands import Agent, tool
from strands.types.content import Messages
from strands.types.streaming import StreamEvent

import shop
from scripted import ScriptedModel


class ShopModel(ScriptedModel):
    async def stream(self, messages: Messages, *args: Any, **kwargs: Any) -> AsyncGenerator[StreamEvent, None]:
        prompts = [block["text"] for m in messages if m["role"] == "user" for block in m["content"] if "text" in block]
        last = messages[-1]["content"][0]
        step = shop.choose(prompts, last["toolResult"]["content"][0]["text"] if "toolResult" in last else None)
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockDelta": {"delta": {"reasoningContent": {"text": shop.THOUGHT}}}}
        yield {"contentBlockStop": {}}
        if isinstance(step, shop.Call):
            yield {"contentBlockStart": {"start": {"toolUse": {"toolUseId": step.id, "name": step.name}}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(step.arguments)}}}}
        else:
            for piece in shop.pieces(step):
                yield {"contentBlockDelta": {"delta": {"text": piece}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if isinstance(step, shop.Call) else "end_turn"}}
        used, made = shop.INPUT_TOKENS, shop.OUTPUT_TOKENS
        yield {"metadata": {"usage": {"inputTokens": used, "outputTokens": made, "totalTokens": used + made}}}


def new_agent() -> Agent:
    return Agent(model=ShopModel(), tools=[tool(shop.track_order), tool(shop.refund_order)], callback_handler=None)


sessions: defaultdict[str | None, Agent] = defaultdict(new_agent)


async def invoke(payload: dict[str, str], context: RequestContext) -> AsyncIterator[object]:
    async for event in sessions[context.session_id].stream_async(payload["prompt"]):
        yield event


app = BedrockAgentCoreApp()
app.entrypoint(invoke)
app.run(host="127.0.0.1", port=int(os.environ["PORT"]))
