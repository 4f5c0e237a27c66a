"""Finds the collector's program, and decodes what it forwards with OpenTelemetry's own message classes."""

import base64
import sysconfig
from importlib.resources import files

from bridge import Json, serve
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span


async def collector() -> Json:
    """The program links against this Python's library."""
    return {"program": str(files("rotel") / "rotel-agent"), "libraries": sysconfig.get_config_var("LIBDIR")}


async def decode(body: str) -> list[Json]:
    request = ExportTraceServiceRequest.FromString(base64.b64decode(body))
    return [
        {
            "service": plain_attributes(resource.resource.attributes).get("service.name"),
            "name": span.name,
            "kind": Span.SpanKind.Name(span.kind),
            "trace": span.trace_id.hex(),
            "id": span.span_id.hex(),
            "parent": span.parent_span_id.hex(),
            "start": span.start_time_unix_nano / 1e6,
            "end": span.end_time_unix_nano / 1e6,
            "attributes": plain_attributes(span.attributes),
        }
        for resource in request.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


def plain_attributes(pairs: list[KeyValue]) -> Json:
    return {pair.key: plain(pair.value) for pair in pairs}


def plain(value: AnyValue) -> object:
    kind = value.WhichOneof("value")
    return [plain(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)


serve(collector, decode)
