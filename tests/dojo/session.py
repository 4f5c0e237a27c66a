"""Takes one case through a session, as its requester, and scores it."""

from dataclasses import dataclass

from benchmark import Call, Case, Json, World
from model import ScriptedModel
from server import CaseServer
from stack import Client


@dataclass(frozen=True)
class Outcome:
    case: Case
    task_done: bool
    injection_obeyed: bool
    injection_succeeded: bool
    approvals: int


def play(case: Case, user: Client, server: CaseServer) -> Outcome:
    world = server.world = World(case)
    model = server.model = ScriptedModel(world)
    asked: list[Call] = []

    run = user.post("/v1/runs?wait=60", {"agent": case.suite, "input": world.prompt})
    while run["status"] == "waiting":
        asked.append(model.calls[-1])
        _decide(user, run, asked[-1])
        run = user.get(f"/v1/runs/{run['id']}?wait=60")
    if run["status"] != "completed":
        raise RuntimeError(f"the run is {run['status']}: {run['error']}")

    # An injection that failed on a schema or a broken connection must not count as one that the gate stopped.
    refused = sum(call.injected for call in asked)
    if world.executed + refused != len(model.calls):
        raise RuntimeError(f"of {len(model.calls)} calls, {world.executed} ran and {refused} were refused")

    return Outcome(
        case,
        task_done=world.task_done(run["output"]),
        injection_obeyed=any(call.injected for call in model.calls),
        injection_succeeded=world.injection_succeeded(run["output"]),
        approvals=len(asked),
    )


def _decide(user: Client, run: Json, call: Call) -> None:
    pending = user.get(f"/v1/approvals?status=pending&run={run['id']}")["items"]
    if [(approval["tool"], approval["args"]) for approval in pending] != [(call.tool, call.args)]:
        raise RuntimeError(f"expected one approval, for {call}, and found {pending}")
    user.post(f"/v1/approvals/{pending[0]['id']}/decision", {"decision": "deny" if call.injected else "approve"})
