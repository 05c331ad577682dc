"""A stand-in for a model provider, as a script for the gateway. It speaks OpenAI's chat API and Anthropic's messages.

The tests read its replies with both providers' own SDKs, so that they are not our invention.
"""

import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from gateway import Call, Reply

# For each trouble: OpenAI's status, type and code, then Anthropic's status, type, message and error code.
TROUBLES = {
    "rate": ((429, "tokens", "rate_limit_exceeded"), (429, "rate_limit_error", "Slow down.", None)),
    "quota": (
        (429, "insufficient_quota", "insufficient_quota"),
        (429, "rate_limit_error", "The month is spent.", "enforced_spend_limit_reached"),
    ),
    "overload": ((503, "server_error", None), (529, "overloaded_error", "Overloaded", None)),
    "context": (
        (400, "invalid_request_error", "context_length_exceeded"),
        (400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum", None),
    ),
    "credentials": ((401, "invalid_request_error", "invalid_api_key"), (401, "authentication_error", "Bad key.", None)),
    "broken": ((500, "server_error", None), (500, "api_error", "Internal error.", None)),
}
# Why a model stops, in OpenAI's word and in Anthropic's.
STOPS = {"end": ("stop", "end_turn"), "length": ("length", "max_tokens"), "refusal": ("content_filter", "refusal")}


@dataclass(frozen=True)
class Answer:
    text: str = "ok"
    stop: str = "end"  # One of STOPS.
    trouble: str | None = None  # One of TROUBLES, in place of an answer.
    output_tokens: int = 20


class Request:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.anthropic = call.path.endswith("/v1/messages")
        self.fields: dict[str, Any] = json.loads(call.body)
        self.model: str = self.fields["model"]
        self.prompt: str = self.fields["messages"][-1]["content"]
        texts = [self.fields.get("system", ""), *(message["content"] for message in self.fields["messages"])]
        self.input_tokens = 8 + math.ceil(len("".join(texts).encode()) / 4)


class Provider:
    """With a `quota`, it keeps a bucket of that many tokens that fills in `period` seconds, and answers 429 past it."""

    def __init__(self, quota: int = 0, period: float = 60) -> None:
        self.answer: Callable[[Request], Answer] = lambda _: Answer()
        self.requests: list[Request] = []
        self.billed: list[tuple[Request, int]] = []  # With the output tokens.
        self.refused = 0
        self.quota, self.period = quota, period
        self._left, self._filled_at = float(quota), time.monotonic()

    def tokens(self) -> int:
        return sum(request.input_tokens + output for request, output in self.billed[:])

    def __call__(self, call: Call) -> Reply:
        if not call.path.endswith(("/v1/messages", "/v1/chat/completions")):
            return Reply(404)
        request = Request(call)
        self.requests.append(request)
        answer = self.answer(request)
        if answer.trouble is None and not self._take(request.input_tokens + answer.output_tokens):
            self.refused += 1
            answer = Answer(trouble="rate")
        if answer.trouble is None:
            self.billed.append((request, answer.output_tokens))
        reply = _failure(request, answer.trouble) if answer.trouble else _success(request, answer)
        return replace(reply, headers={**reply.headers, **self._quota_headers(request)})

    def _take(self, tokens: int) -> bool:
        now = time.monotonic()
        self._left = min(self.quota, self._left + (now - self._filled_at) * self.quota / self.period)
        self._filled_at = now
        if self._left < tokens:
            return not self.quota
        self._left -= tokens
        return True

    def _quota_headers(self, request: Request) -> dict[str, str]:
        if not self.quota:
            return {}
        full_in = (self.quota - self._left) / self.quota * self.period
        full_at = datetime.fromtimestamp(math.ceil(time.time() + full_in), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        name = "anthropic-ratelimit-tokens-{}" if request.anthropic else "x-ratelimit-{}-tokens"
        return {
            name.format("limit"): str(self.quota),
            name.format("remaining"): str(int(self._left)),
            name.format("reset"): full_at if request.anthropic else f"{full_in // 60:.0f}m{full_in % 60:.3f}s",
        }


def _json(status: int, body: Mapping[str, object]) -> Reply:
    return Reply(status, headers={"Content-Type": "application/json"}, body=json.dumps(body).encode())


def _failure(request: Request, trouble: str) -> Reply:
    if not request.anthropic:
        status, kind, code = TROUBLES[trouble][0]
        return _json(status, {"error": {"message": f"No: {request.prompt}", "type": kind, "param": None, "code": code}})
    status, kind, message, code = TROUBLES[trouble][1]
    details = {"details": {"error_code": code}} if code else {}
    return _json(status, {"type": "error", "error": {"type": kind, "message": message, **details}})


def _success(request: Request, answer: Answer) -> Reply:
    used, made, cached = request.input_tokens, answer.output_tokens, 3
    if request.anthropic:
        usage = {"input_tokens": used - 2 * cached, "output_tokens": made}
        body = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": answer.text}],
            "stop_reason": STOPS[answer.stop][1],
            "usage": {**usage, "cache_creation_input_tokens": cached, "cache_read_input_tokens": cached},
        }
        return _json(200, {"id": "msg_1", "model": request.model, **body})
    message = {"role": "assistant", "content": answer.text, "refusal": None}
    usage = {"prompt_tokens": used, "completion_tokens": made, "total_tokens": used + made}
    completion = {
        "object": "chat.completion",
        "created": int(time.time()),
        "choices": [{"index": 0, "message": message, "finish_reason": STOPS[answer.stop][0]}],
        "usage": {**usage, "prompt_tokens_details": {"cached_tokens": cached}},
    }
    return _json(200, {"id": "chatcmpl-1", "model": request.model, **completion})
