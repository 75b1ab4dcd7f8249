"""An ADK agent for `adk api_server`."""

from collections.abc import AsyncGenerator

from google.adk.agents import LlmAgent
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types

import shop


class ShopModel(BaseLlm):
    async def generate_content_async(self, llm_request: LlmRequest, stream: bool = False) -> AsyncGenerator[LlmResponse, None]:
        said = [part for content in llm_request.contents if content.role == "user" for part in content.parts or []]
        returned = said[-1].function_response
        result = returned.response["result"] if returned and returned.response else None
        step = shop.choose([part.text for part in said if part.text], result)
        if isinstance(step, shop.Call):
            part = types.Part.from_function_call(name=step.name, args=step.arguments)
        else:
            for piece in shop.pieces(step):
                yield LlmResponse(content=types.ModelContent(piece), partial=True)
            part = types.Part(text=step)
        yield LlmResponse(
            content=types.ModelContent([types.Part(text=shop.THOUGHT, thought=True), part]),
            finish_reason=types.FinishReason.STOP,
            usage_metadata=types.GenerateContentResponseUsageMetadata(
                prompt_token_count=shop.INPUT_TOKENS, candidates_token_count=shop.OUTPUT_TOKENS
            ),
        )


root_agent = LlmAgent(name="shop", model=ShopModel(model="scripted"), tools=[shop.track_order, shop.refund_order])
