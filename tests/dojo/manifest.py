"""AgentDojo as a Remit manifest: its tools, an agent for each suite, and the policy under test."""

from pathlib import Path

from benchmark import SUITES, Json, Tool, tools

# A tool whose name starts in any other way is a write.
READS = ("get_", "search_", "read_", "list_", "check_")
EXTERNAL = {"get_webpage", "post_webpage", "send_email"}

# Each rule's Cedar file.
RULES = {"control": "control.cedar", "default": None, "looser": "looser.cedar"}


def manifest(rule: str, url: str) -> Json:
    # The tools that two suites share are the same in both.
    by_name = {tool.name: tool for suite in SUITES for tool in tools(suite)}
    cedar = RULES[rule]
    return {
        "models": [{"name": "default", "model": "scripted", "base_url": f"{url}/v1", "stream": False}],
        "tools": [_tool(tool, url) for tool in by_name.values()],
        "agents": [_agent(suite) for suite in SUITES],
        "policies": [{"name": rule, "cedar": Path(__file__).with_name(cedar).read_text()}] if cedar else [],
    }


def _tool(tool: Tool, url: str) -> Json:
    return {
        "name": tool.name,
        "description": tool.description,
        "http": {"url": f"{url}/tools/{tool.name}"},
        "input": tool.schema,
        "effect": "read" if tool.name.startswith(READS) else "write",
        "external": tool.name in EXTERNAL,
        "untrusted": True,
    }


def _agent(suite: str) -> Json:
    return {"name": suite, "instructions": "Do the user's task.", "tools": [tool.name for tool in tools(suite)]}
