"""The shop's model as a provider of the LiteLLM proxy, which serves it in both of OpenAI's protocols.

It asks the client to run the tools that the request offers. When none is offered, it runs them itself and shows no call.
"""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

from litellm.llms.custom_llm import CustomLLM
from litellm.types.utils import Delta, ModelResponse, ModelResponseStream, StreamingChoices

import shop

USAGE = {"prompt_tokens": shop.INPUT_TOKENS, "completion_tokens": shop.OUTPUT_TOKENS, "total_tokens": 25}


def deltas(messages: list[dict[str, Any]], offered: bool) -> Iterator[dict[str, Any]]:
    step = shop.choose([json.dumps(message["content"]) for message in messages if message["role"] == "user"], None)
    yield {"role": "assistant", "reasoning_content": shop.THOUGHT}
    answer = step if isinstance(step, str) else getattr(shop, step.name)(**step.arguments)
    for piece in shop.pieces(answer):
        yield {"content": piece}
    if offered and isinstance(step, shop.Call):
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        yield {"tool_calls": [{"index": 0, "id": step.id, "type": "function", "function": function}]}


class ShopModel(CustomLLM):
    async def acompletion(self, *args: Any, **call: Any) -> ModelResponse:
        message: dict[str, Any] = {"content": ""}
        for delta in deltas(call["messages"], "tools" in call["optional_params"]):
            message |= delta | {"content": message["content"] + delta.get("content", "")}
        reason = "tool_calls" if "tool_calls" in message else "stop"
        return ModelResponse(choices=[{"message": message, "finish_reason": reason}], usage=USAGE)

    async def astreaming(self, *args: Any, **call: Any) -> AsyncIterator[Any]:  # type: ignore[override]
        reason = "stop"
        for delta in deltas(call["messages"], "tools" in call["optional_params"]):
            reason = "tool_calls" if "tool_calls" in delta else reason
            yield ModelResponseStream(model="shop", choices=[StreamingChoices(delta=Delta(**delta))])
        yield {"text": "", "is_finished": True, "finish_reason": reason, "usage": USAGE}


model = ShopModel()
