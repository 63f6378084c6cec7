"""An OpenAI-compatible endpoint that answers from a script."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish_reason="stop", **usage):
    message = {"role": "assistant", "content": content if isinstance(content, str) else json.dumps(content)}
    return 200, {"choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server = self.server
        with server.lock:
            server.requests.append({**request, "headers": self.headers})
            server.paths.append(self.path)
            server.times.append(time.monotonic())
            reply = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
        if callable(reply):
            reply = reply(request["input"] if "input" in request else request["messages"][0]["content"])
        status, body, *headers = reply if isinstance(reply, tuple) else completion(reply)
        with suppress(ConnectionError):  # The client may have stopped waiting.
            self.send_response(status)
            self.send_header("Content-Type", "text/html" if isinstance(body, str) else "application/json")
            for name, value in (headers[0] if headers else {"Retry-After-Ms": "1"}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    @property
    def prompts(self):
        return [request["messages"][0]["content"] for request in self.requests]


@contextmanager
def chat_server(*replies):
    """A reply is the model's text or JSON, (status, body[, headers]), or a function of the prompt or the inputs.

    The last one repeats.
    """
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.replies, server.requests, server.times, server.lock = list(replies), [], [], threading.Lock()
        server.paths = []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
