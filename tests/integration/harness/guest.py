"""A small outside harness, for the engines `acp` and `command`. Its argument says which.

It loops over the model and the gateway's tools. A task that starts with `!` is a command for the harness itself.
"""
# A test fixture, which needs no types.
# ruff: noqa: ANN001, ANN003, ANN201

import json
import os
import subprocess
import sys
import urllib.request


def post(url, body):
    headers = {"Authorization": "Bearer " + os.environ["REMIT_RUN_TOKEN"], "Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)


def gateway(method, **params):
    return post(os.environ["REMIT_MCP_URL"], {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})["result"]


def loop(task):
    tools = [
        {"type": "function", "function": {"name": tool["name"], "parameters": tool["inputSchema"]}}
        for tool in gateway("tools/list")["tools"]
    ]
    messages = [{"role": "system", "content": "Be a guest."}, {"role": "user", "content": task}]
    while True:
        request = {"model": "any", "messages": messages, "tools": tools}
        reply = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", request)["choices"][0]["message"]
        if not reply.get("tool_calls"):
            return reply["content"]
        messages.append(reply)
        for call in reply["tool_calls"]:
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            result = gateway("tools/call", name=name, arguments=arguments)["content"][0]["text"]
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(**news):
    send(method="session/update", params={"sessionId": "s", "update": news})


def shell(command):
    return subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, text=True, check=False).stdout


def with_leave(kind, command):
    update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": "Let me see."})
    update(sessionUpdate="tool_call", toolCallId="t", title=command, kind=kind)
    options = [{"optionId": name, "name": name, "kind": name} for name in ["allow_always", "allow_once", "reject_once"]]
    asked = {"sessionId": "s", "toolCall": {"toolCallId": "t", "rawInput": {"command": command}}, "options": options}
    send(id="leave", method="session/request_permission", params=asked)
    chosen = json.loads(sys.stdin.readline())["result"]["outcome"]["optionId"]
    output = shell(command) if chosen == "allow_once" else ""
    update(sessionUpdate="tool_call_update", toolCallId="t", status="completed" if chosen == "allow_once" else "failed")
    return f"{chosen} {output}"


def answer(task):
    new = task.rpartition("[The new message]\n")[2]
    word, _, rest = (new.partition("\n")[2] if new.startswith("[from ") else new).partition(" ")
    if word == "!exec":
        os.execvp("bash", ["bash", "-c", rest])
    if word == "!flood":
        for _ in range(int(rest)):
            update(sessionUpdate="tool_call", toolCallId="t", title="Again", status="completed")
        return shell("sleep 60")
    if word == "!sh":
        return shell(rest)
    return with_leave(word[1:], rest) if word.startswith("!") else loop(task)


if sys.argv[1] == "command":
    print(answer(sys.stdin.read()))
while line := sys.stdin.readline():
    request = json.loads(line)
    reason = "end_turn"
    if request["method"] == "session/prompt":
        task = request["params"]["prompt"][0]["text"]
        update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": "A notice."})
        text = answer(task)
        update(sessionUpdate="agent_message_chunk", messageId="m", content={"type": "text", "text": text})
        if "!touchy" in task and text.startswith("reject_once"):
            reason = "cancelled"
    capabilities = {"mcpCapabilities": {"http": True}}
    result = {"protocolVersion": 1, "agentCapabilities": capabilities, "sessionId": "s", "stopReason": reason}
    send(id=request["id"], result=result)
