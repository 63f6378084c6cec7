"""Runs one command beside a scripted model server, as the first process of new network and process namespaces.

Takes `command`, `environment` and `script` as JSON on standard input. A script is a list of the model's calls, each
a tool's name and its input; for null, and after the last one, the model says that it is done. A call with a third
part is made again and again until a request holds that text. The job's `reply` is what the model says when
it is done, or the status, body and headers of a refusal. Prints what happened as JSON.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

PORT = 18080
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_PATIENCE_SECONDS = 120


def messages_events(call, text):
    """Anthropic's Messages API."""
    if call:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    usage = {"input_tokens": 10, "output_tokens": 10}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses_events(call, text):
    """OpenAI's Responses API."""
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    usage = {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}
    if call:
        namespace, _, name = call[0].rpartition(".")
        item = {"call_id": f"call_{uuid4().hex}", "name": name, **({"namespace": namespace} if namespace else {})}
        if isinstance(call[1], str):
            item |= {"type": "custom_tool_call", "input": call[1]}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call[1])}
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{uuid4().hex}", "usage": usage}},
    ]


def chat_events(call, text):
    """OpenAI's Chat Completions API."""
    delta = {"role": "assistant", "content": text}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        entry = {"index": 0, "id": f"call_{uuid4().hex}", "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [entry]}
    chunk = {"id": f"chatcmpl-{uuid4().hex}", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}
    return [chunk | {"choices": [{"index": 0, "delta": delta}]}, chunk | {"choices": [end], "usage": usage}]


def gemini_events(call, text):
    """Google's Gemini API."""
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": text}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


_APIS = {"/responses": responses_events, "/chat/completions": chat_events, "/v1beta/": gemini_events}


def next_call(script, request):
    while script and script[0] and script[0][2:]:
        if script[0][2] not in request:
            time.sleep(0.5)
            return script[0]
        script.pop(0)
    return script.pop(0) if script else None


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call, reply = None, self.server.reply
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.posts.append({"path": self.path, "headers": headers, "body": request})
        if not isinstance(reply, str):
            return self.refuse(*reply)
        # Requests without tools are the client's own, such as for a title.
        if request.get("tools") or "input" in request:
            self.server.requests.append(request)
            call = next_call(self.server.script, json.dumps(request))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        events = next((events for path, events in _APIS.items() if path in self.path), messages_events)
        for event in events(call, reply):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if events is chat_events:
            self.wfile.write(b"data: [DONE]\n\n")
        return None

    def refuse(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def has_survivors():
    """Every orphan of the namespace becomes our child, so none is left once we have no children."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    try:
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.05)
    except ChildProcessError:
        return False
    return True


def main():
    assert os.getpid() == 1
    job = json.load(sys.stdin)
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    server.requests, server.posts, server.script, server.reply = [], [], job["script"], job["reply"]
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
        status = subprocess.call(job["command"], env=job["environment"], timeout=_PATIENCE_SECONDS, **streams)
        result = {
            "status": status,
            "has_survivors": has_survivors(),
            "requests": server.requests,
            "posts": server.posts,
        }
        for name, stream in (("output", output), ("errors", errors)):
            stream.seek(0)
            result[name] = stream.read()
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main()
