"""An ADK agent as a function. Asked about Lima, its model makes two calls at once."""

from collections.abc import AsyncGenerator

from google.adk.agents import LlmAgent
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types

import traced


class Scripted(BaseLlm):
    async def generate_content_async(self, llm_request: LlmRequest, stream: bool = False) -> AsyncGenerator[LlmResponse, None]:
        last = (llm_request.contents[-1].parts or [])[0]
        if last.function_response and last.function_response.response:
            parts = [types.Part(text=traced.conclude(last.function_response.response["result"]))]
        else:
            name, args = traced.choose(last.text or "")
            parts = [types.Part.from_function_call(name=name, args=args)]
            if args["city"] == "Lima":
                parts.append(types.Part.from_function_call(name=name, args={"city": "Cusco"}))
        usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=100, candidates_token_count=10)
        yield LlmResponse(content=types.Content(role="model", parts=parts), usage_metadata=usage)


agent = LlmAgent(name="weather", model=Scripted(model="scripted"), tools=[traced.get_weather, traced.delete_city])
runner = Runner(app_name="weather", agent=agent, session_service=InMemorySessionService(), auto_create_session=True)


async def reply(call: traced.Call) -> str:
    message = types.Content(role="user", parts=[types.Part(text=call["input"])])
    with traced.under(call):
        events = [event async for event in runner.run_async(user_id="user", session_id=call["session_id"], new_message=message)]
    content = events[-1].content
    assert content and content.parts
    return content.parts[0].text or ""
