"""`memory.checkpoints` for a team: they are saved on the server, and copied to the replica."""

from collections.abc import Sequence
from dataclasses import dataclass

from hardwon.core import http_api
from hardwon.core.checkpoint import Checkpoint
from hardwon.core.errors import ServerError
from hardwon.core.note_events import Decision
from hardwon.flows.advising.checkpoints import Checkpoints, LocalCheckpoints, as_stored
from hardwon.remote import notes
from hardwon.remote.http_client import path_segment
from hardwon.remote.project_session import ProjectSession
from hardwon.store.checkpoints import SavedCheckpoint


@dataclass(frozen=True, slots=True)
class TeamCheckpoints(Checkpoints):
    """The checkpoints on a team's server.

    Those saved on this machine are also kept in the replica, for hooks and for outages.
    """

    _session: ProjectSession

    def save(self, checkpoint: Checkpoint) -> Checkpoint:
        checkpoint, context = as_stored(checkpoint), self._session.context
        request = self._session.request("POST", "/checkpoints", checkpoint)
        self._session.client.call_or_queue(request, Checkpoint, context.project)
        with context.write() as store:
            store.checkpoints.put(SavedCheckpoint(context.caller.user, context.project, checkpoint))
        return checkpoint

    def list(self) -> Sequence[Checkpoint]:
        client = self._session.client
        try:
            return client.call(self._session.request("GET", "/checkpoints"), tuple[Checkpoint, ...], client.http.short)
        except ServerError as error:
            self._session.fall_back(error)
            return LocalCheckpoints(self._session.context).list()

    def finish(self, task_id: str) -> Sequence[Decision]:
        context = self._session.context
        request = self._session.request("DELETE", f"/checkpoints/{path_segment(task_id)}")
        responses = self._session.client.call_or_queue(request, tuple[http_api.DecisionResponse, ...], context.project)
        saved = LocalCheckpoints(context).load(task_id)
        if saved:
            with context.write() as store:
                store.checkpoints.remove(SavedCheckpoint(context.caller.user, context.project, saved))
        if responses is None:
            return [notes.QUEUED for _ in (saved.constraints if saved else ())]
        return [notes.decision_of(response) for response in responses]
