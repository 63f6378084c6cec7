"""Sending runs to a server, and waiting for what it does in the background."""

import time

import msgspec

_PATIENCE = 180


def send(client, runs, project=None, **more):
    """The id of the upload."""
    body = {"runs": msgspec.to_builtins(runs), **more}
    answer = client.post("/v1/runs", json=body, params={"project": project} if project else None)
    assert answer.status_code == 202, answer.text
    return answer.json()["id"]


def finished(client, upload):
    def report():
        answer = client.get(f"/v1/uploads/{upload}?wait=10")
        assert answer.status_code in (200, 503), answer.text
        return answer.json().get("finished") and answer.json()

    return eventually(report)


def eventually(condition):
    """Its first true value."""
    deadline = time.monotonic() + _PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.02)
    return value
