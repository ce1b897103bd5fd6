"""Builds the request that starts a Run, and the blobs of history that it refers to."""

import hashlib
from collections.abc import Iterator
from functools import cached_property

from reknit.basics import jsonio
from reknit.core.digests import fresh_uuid
from reknit.core.interface.commands import Open
from reknit.core.interface.events import Item
from reknit.policy.settings import fill
from reknit.wire.cursor import agent_pb2 as pb
from reknit.wire.cursor.values import clean, image_in, mention, to_value, tool_arguments, tool_result
from reknit.wire.dialects import Parsed

PROVIDER = "host"
_AGENT_MODE = 1


class RunRequest:
    def __init__(self, parsed: Parsed, command: Open) -> None:
        self.run_id = fresh_uuid(parsed.source.seed, command.attempt, "run")
        self.blobs: dict[bytes, bytes] = {}
        self._parsed = parsed
        self._command = command
        self._settings = command.settings.cursor
        self._wording = command.settings.wording
        history = parsed.request.history
        self._past, self._message = history[: command.message_from], history[command.message_from :]
        self._system = clean("\n\n".join(item.text for item in self._past if item.kind == "system" and item.text))

    @cached_property
    def context(self) -> pb.RequestContext:
        context = pb.RequestContext()
        for tool in self._parsed.tools:
            name, schema = clean(tool.flat_name), to_value(tool.schema or {"type": "object", "properties": {}})
            context.tools.add(
                name=name, tool_name=name, description=clean(tool.description), input_schema=schema, provider=PROVIDER
            )
        if self._system and self._settings.system_prompt != "root":
            context.rules.add(path="system-prompt", content=self._system).scope.everywhere.SetInParent()
        return context

    @cached_property
    def message(self) -> pb.ClientMessage:
        command, settings = self._command, self._settings
        state = self._state() if command.checkpoint is None else bytes.fromhex(command.checkpoint)
        request = pb.RunRequest(
            state=state, action=self._action(), conversation_id=command.conversation, run_id=self.run_id
        )
        request.tools.tools.extend(self.context.tools)
        model = clean(self._parsed.editor.model(command.plan))
        model = "default" if model in ("auto", "") else model
        if settings.model_field != "requested":
            request.model_details.CopyFrom(pb.ModelDetails(model_id=model, display_model_id=model, display_name=model))
        if settings.model_field != "details":
            request.requested_model.model_id = model
        return pb.ClientMessage(run_request=request)

    def user_message(self, items: list[Item], label: object) -> pb.UserMessage:
        message = pb.UserMessage(message_id=fresh_uuid(self.run_id, label), mode=_AGENT_MODE)
        texts = []
        for number, item in enumerate(items):
            image = image_in(item.media[0]) if item.media else None
            if image is None:
                texts.append(mention(item.media[0], self._wording) if item.media else item.text)
                continue
            selected = message.selection.images.add(uuid=fresh_uuid(message.message_id, number), mime_type=image[0])
            if self._settings.images == "blob":
                selected.blob.CopyFrom(pb.Blob(id=self._blob(image[1]), data=image[1]))
            else:
                selected.data = image[1]
        message.text = clean("\n\n".join(filter(None, texts)))
        return message

    def _action(self) -> pb.Action:
        items = self._message
        if not items:
            if self._command.checkpoint is not None or self._settings.after_results == "resume":
                return pb.Action(resume=pb.Action.Resume(context=self.context))
            items = [Item("user", self._settings.continue_prompt)]
        return pb.Action(send=pb.Action.Send(message=self.user_message(items, "first"), context=self.context))

    def _state(self) -> bytes:
        """The model reads the roots. The turns are mostly for display."""
        past = list(self._with_placeholders())
        return pb.ConversationState(roots=self._roots(past), turns=self._turns(past)).SerializeToString()

    def _with_placeholders(self) -> Iterator[Item]:
        placeholder = self._command.plan.placeholder
        unpaired = {id(pair.call) for pair in self._parsed.pairing.pairs if pair.is_orphan}
        for item in self._past:
            yield item
            if placeholder and id(item) in unpaired:
                yield Item("result", placeholder.answer or "", item.call_id, is_error=placeholder.is_error)

    def _roots(self, past: list[Item]) -> list[bytes]:
        messages: list[tuple[str, list[str]]] = []
        for role, text in filter(None, map(self._as_text, past)):
            if not messages or messages[-1][0] != role:
                messages.append((role, []))
            messages[-1][1].append(text)
        entries = [(role, "\n\n".join(texts)) for role, texts in messages]
        # One place is kept for the system prompt, and one for whatever has to be merged.
        if (excess := len(entries) - (self._settings.max_roots - 2)) > 1:
            merged = (fill(self._wording.merged_message, role=role, text=text) for role, text in entries[:excess])
            entries[:excess] = [("user", "\n\n".join(merged))]
        roots = [{"role": role, "content": [{"type": "text", "text": clean(text)}]} for role, text in entries]
        if self._system and self._settings.system_prompt != "rule":
            roots.insert(0, {"role": "system", "content": self._system})
        return [self._blob(jsonio.dumps(root)) for root in roots]

    def _as_text(self, item: Item) -> tuple[str, str] | None:
        wording = self._wording
        said = "\n".join(filter(None, [item.text, *(mention(address, wording) for address in item.media)]))
        if item.kind == "call":
            return "assistant", fill(wording.call, id=item.call_id, name=item.name, arguments=item.text)
        if item.kind == "result":
            template = wording.failed_result if item.is_error else wording.result
            return self._settings.results_role, fill(template, id=item.call_id, text=said)
        if item.kind in ("system", "reasoning") or not said:
            return None
        return "assistant" if item.kind == "assistant" else "user", said

    def _turns(self, past: list[Item]) -> list[bytes]:
        turns: list[tuple[list[str], list[pb.StepBlob]]] = []
        waiting: dict[str, pb.StepBlob] = {}
        for item in past:
            entry = self._as_text(item)
            if entry is None:
                continue
            is_message = item.kind in ("user", "attachment")
            if not turns or (is_message and turns[-1][1]):
                turns.append(([], []))
            words, steps = turns[-1]
            if is_message:
                words.append(entry[1])
            elif item.kind == "call" and self._settings.history == "steps":
                host = pb.ToolCall.Host(arguments=tool_arguments(item.call_id, item.name, PROVIDER, item.text))
                steps.append(step := pb.StepBlob(tool=pb.ToolCall(host=host)))
                waiting[item.call_id] = step
            elif item.kind == "result" and item.call_id in waiting:
                waiting.pop(item.call_id).tool.host.result.CopyFrom(tool_result(item, self._wording))
            else:
                steps.append(pb.StepBlob(assistant=pb.Text(text=clean(entry[1]))))
        return [self._turn(number, "\n\n".join(words), steps) for number, (words, steps) in enumerate(turns)]

    def _turn(self, number: int, words: str, steps: list[pb.StepBlob]) -> bytes:
        # An id that is the same in every Run lets the store keep one copy.
        message = pb.UserMessage(text=clean(words), message_id=fresh_uuid(number, words))
        step_ids = [self._blob(step.SerializeToString()) for step in steps]
        turn = pb.TurnBlob.Turn(user_message=self._blob(message.SerializeToString()), steps=step_ids)
        return self._blob(pb.TurnBlob(turn=turn).SerializeToString())

    def _blob(self, data: bytes) -> bytes:
        blob_id = hashlib.sha256(data).digest()
        self.blobs[blob_id] = data
        return blob_id
