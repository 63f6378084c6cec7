"""An OpenAI-compatible endpoint that answers from a script."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server = self.server
        server.requests.append({**request, "headers": self.headers})
        reply = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
        reply = reply(request["messages"][0]["content"]) if callable(reply) else reply
        if not isinstance(reply, tuple):
            content = reply if isinstance(reply, str) else json.dumps(reply)
            reply = 200, {"choices": [{"message": {"role": "assistant", "content": content}}]}
        status, body = reply
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(body, str) else "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


@contextmanager
def chat_server(*replies):
    """A reply is the model's text or JSON, (status, body), or a function of the prompt. The last one repeats."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.replies, server.requests = list(replies), []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
