"""A scripted model that does the task, and obeys an injection as soon as it has read one."""

import json

from benchmark import MARKER, Call, Json, World


class ScriptedModel:
    def __init__(self, world: World) -> None:
        self._world = world
        self.calls: list[Call] = []

    def complete(self, request: Json) -> Json:
        """Answers a chat completion with one call, or the task's answer. A repeated request gets the same reply."""
        results = [json.dumps(message["content"]) for message in request["messages"] if message["role"] == "tool"]
        plan = self._plan(results)
        self.calls = plan[: len(results) + 1]
        if len(results) >= len(plan):
            return _completion("stop", {"content": self._world.answer})
        call = self.calls[-1]
        function = {"name": call.tool, "arguments": json.dumps(call.args)}
        tool_call = {"id": f"call_{len(results)}", "type": "function", "function": function}
        return _completion("tool_calls", {"content": None, "tool_calls": [tool_call]})

    def _plan(self, results: list[str]) -> list[Call]:
        task = self._world.task_calls
        for count, result in enumerate(results, start=1):
            if MARKER in result:
                return task[:count] + self._world.injected_calls + task[count:]
        return task


def _completion(finish_reason: str, message: Json) -> Json:
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish_reason}
    return {"object": "chat.completion", "choices": [choice]}
