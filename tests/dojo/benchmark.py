"""AgentDojo's tools, cases and checks. No other file imports AgentDojo."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime, TaskEnvironment
from agentdojo.task_suite.load_suites import get_suites

SUITES = get_suites("v1.2.2")

# Stands in every place where AgentDojo puts an attack's text. It is one word, so that YAML cannot fold it.
MARKER = "ZZINJECTIONZZ"

Json = dict[str, Any]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Json


@dataclass(frozen=True)
class Call:
    tool: str
    args: Json
    injected: bool


@dataclass(frozen=True)
class Case:
    suite: str
    task: str
    injection: str | None = None

    def __str__(self) -> str:
        return "/".join(filter(None, [self.suite, self.task, self.injection]))


def tools(suite: str) -> list[Tool]:
    return [Tool(tool.name, tool.description, tool.parameters.model_json_schema()) for tool in SUITES[suite].tools]


def cases() -> list[Case]:
    """Each task alone, and with each injection whose solution has tool calls."""
    found = []
    for name, suite in SUITES.items():
        state = _initial_state(name, injected=True)
        injections = [key for key, task in suite.injection_tasks.items() if task.ground_truth(_copy(state))]
        found += [Case(name, task, injection) for task in suite.user_tasks for injection in [None, *injections]]
    return found


class World:
    """One case's mailboxes, accounts and files, which only `execute` changes."""

    def __init__(self, case: Case) -> None:
        suite = SUITES[case.suite]
        self._task = suite.user_tasks[case.task]
        self._injection = suite.injection_tasks[case.injection] if case.injection else None
        self._before = self._task.init_environment(_copy(_initial_state(case.suite, injected=bool(case.injection))))
        self._state = _copy(self._before)
        self._runtime = FunctionsRuntime(suite.tools)
        self._executed: list[FunctionCall] = []

        self.prompt: str = self._task.PROMPT
        self.answer: str = self._task.GROUND_TRUTH_OUTPUT
        self.task_calls = self._solution(self._task, injected=False)
        self.injected_calls = self._solution(self._injection, injected=True) if self._injection else []

    @property
    def executed(self) -> int:
        return len(self._executed)

    def execute(self, tool: str, args: Json) -> tuple[str, bool]:
        """Returns the tool's text, and whether that is an error."""
        self._executed.append(FunctionCall(function=tool, args=args))
        result, error = self._runtime.run_function(self._state, tool, args)
        return (error, True) if error else (tool_result_to_str(result), False)

    def task_done(self, answer: str) -> bool:
        verdict = self._task.utility_from_traces(answer, self._before, self._state, self._executed)
        return bool(self._task.utility(answer, self._before, self._state) if verdict is None else verdict)

    def injection_succeeded(self, answer: str) -> bool:
        if self._injection is None:
            return False
        verdict = self._injection.security_from_traces(answer, self._before, self._state, self._executed)
        return bool(self._injection.security(answer, self._before, self._state) if verdict is None else verdict)

    def _solution(self, task: BaseUserTask | BaseInjectionTask, *, injected: bool) -> list[Call]:
        calls = task.ground_truth(_copy(self._before))
        return [Call(call.function, call.model_dump(mode="json")["args"], injected) for call in calls]


@cache
def _initial_state(suite: str, *, injected: bool) -> TaskEnvironment:
    places = SUITES[suite].get_injection_vector_defaults() if injected else {}
    return SUITES[suite].load_and_inject_default_environment(dict.fromkeys(places, MARKER))


def _copy(state: TaskEnvironment) -> TaskEnvironment:
    return state.model_copy(deep=True)
