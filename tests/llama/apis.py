"""The three APIs through their official SDKs, behind one way to ask."""

import json
from dataclasses import dataclass, field

import anthropic
import openai
from openai.lib.streaming.chat import ChatCompletionStreamState

WEATHER = {"name": "weather", "description": "The weather in a city"}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


@dataclass
class Call:
    name: str
    arguments: dict
    id: str = field(compare=False)  # the server draws it at random


@dataclass
class Answer:
    text: str
    calls: list[Call]
    finish: str
    usage: dict
    deltas: list[str] = field(default_factory=list)


def user(text):
    return {"role": "user", "content": text}


class Api:
    """A client that never retries, so that every attempt at the server is the proxy's."""

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self._sdk.close()

    async def ask(self, *history, limit, stream=True, tools=False, on_text=lambda _: None):
        request = {"model": "small", "extra_body": {"temperature": 0}, **self._request(list(history), limit, tools)}
        deltas = []

        def show(text):
            deltas.append(text)
            on_text(text)

        answer = self._read(await (self._stream(request, show) if stream else self._create(**request)))
        answer.deltas = deltas
        return answer


class Chat(Api):
    def __init__(self, url):
        self._sdk = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="dummy-key", max_retries=0)
        self._create = self._sdk.chat.completions.create

    def tool_round(self, call, result):
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        return [
            {"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": call.id, "content": result},
        ]

    def _request(self, history, limit, tools):
        offered = [{"type": "function", "function": WEATHER | {"parameters": CITY}}]
        return {"messages": history, "max_tokens": limit, "tools": offered if tools else openai.omit}

    async def _stream(self, request, show):
        # The `stream()` helper raises at a token limit, so its accumulator is used alone.
        state = ChatCompletionStreamState()
        async for chunk in await self._create(**request, stream=True, stream_options={"include_usage": True}):
            for event in state.handle_chunk(chunk):
                if event.type == "content.delta" and event.delta:
                    show(event.delta)
        return state.current_completion_snapshot

    def _read(self, completion):
        [choice] = completion.choices
        made = choice.message.tool_calls or []
        calls = [Call(each.function.name, json.loads(each.function.arguments), each.id) for each in made]
        return Answer(choice.message.content or "", calls, choice.finish_reason, completion.usage.to_dict())


class Responses(Api):
    def __init__(self, url):
        self._sdk = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="dummy-key", max_retries=0)
        self._create = self._sdk.responses.create

    def tool_round(self, call, result):
        return [
            {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)},
            {"type": "function_call_output", "call_id": call.id, "output": result},
        ]

    def _request(self, history, limit, tools):
        offered = [{"type": "function", **WEATHER, "parameters": CITY}]
        return {"input": history, "max_output_tokens": limit, "tools": offered if tools else openai.omit}

    async def _stream(self, request, show):
        # The `stream()` helper needs fields that llama.cpp leaves out.
        async for event in await self._create(**request, stream=True):
            if event.type == "response.output_text.delta":
                show(event.delta)
        assert event.type in ("response.completed", "response.incomplete"), event
        return event.response

    def _read(self, response):
        made = [item for item in response.output if item.type == "function_call"]
        calls = [Call(each.name, json.loads(each.arguments), each.call_id) for each in made]
        return Answer(response.output_text, calls, response.status, response.usage.to_dict())


class Messages(Api):
    def __init__(self, url):
        self._sdk = anthropic.AsyncAnthropic(base_url=url, api_key="dummy-key", max_retries=0)
        self._create = self._sdk.messages.create

    def tool_round(self, call, result):
        use = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        return [
            {"role": "assistant", "content": [use]},
            user([{"type": "tool_result", "tool_use_id": call.id, "content": result}]),
        ]

    def _request(self, history, limit, tools):
        offered = [WEATHER | {"input_schema": CITY}]
        return {"messages": history, "max_tokens": limit, "tools": offered if tools else anthropic.omit}

    async def _stream(self, request, show):
        async with self._sdk.messages.stream(**request) as stream:
            async for text in stream.text_stream:
                show(text)
            return await stream.get_final_message()

    def _read(self, message):
        text = "".join(block.text for block in message.content if block.type == "text")
        calls = [Call(block.name, block.input, block.id) for block in message.content if block.type == "tool_use"]
        return Answer(text, calls, message.stop_reason, message.usage.to_dict())
