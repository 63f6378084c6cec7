"""Routes that upload runs to be learned, and that set whether a project's records require review."""

import time
from dataclasses import dataclass
from typing import Annotated

import anyio
from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from hardwon.core.http_api import PREFIX, Body
from hardwon.core.upload import Batch, Upload
from hardwon.flows.curating import review_requirement
from hardwon.flows.serving import uploads
from hardwon.server.jobs import Jobs
from hardwon.server.responses import Json
from hardwon.server.route_dependencies import AnyContext, ProjectContext, router

routes = router("uploads")
# Proxies commonly give up on a request after a minute.
_MAX_WAIT_SECONDS = 30
# A small upload is learned within some tens of milliseconds, and a long wait should cost few queries.
_FIRST_POLL_SECONDS, _MAX_POLL_SECONDS = 0.02, 0.5
_Wait = Annotated[float, Query(ge=0, le=_MAX_WAIT_SECONDS, description="Seconds to wait for it to be finished.")]


@dataclass(frozen=True)
class ReviewRule(Body):
    required: bool
    """Whether the project's new and changed records are withheld from agents until a reviewer approves them."""


@routes.post("/runs", response_model=Upload, status_code=202)
def upload_runs(request: Request, context: ProjectContext, body: Batch) -> Response:
    """Store runs durably, to be learned in the background. Runs that are sent again count once."""
    jobs: Jobs = request.app.state.jobs
    upload = uploads.accept(context, body.runs, ask_model=body.ask_model, hand_over=jobs.dispatch.enqueue)
    return Json(upload, 202, {"Location": f"{PREFIX}/uploads/{upload.id}"})


@routes.get("/uploads/{id}", response_model=Upload)
async def show_upload(context: AnyContext, id: str, wait: _Wait = 0) -> Response:
    """Return an upload's status. It is finished once its state is `learned` or `failed`."""
    deadline, pause = time.monotonic() + wait, _FIRST_POLL_SECONDS
    while True:
        upload = await run_in_threadpool(uploads.status, context, id)
        remaining = deadline - time.monotonic()
        if upload.state.is_final or remaining <= 0:
            return Json(upload)
        await anyio.sleep(min(pause, remaining))
        pause = min(2 * pause, _MAX_POLL_SECONDS)


@routes.get("/review-rule", response_model=ReviewRule)
def show_review_rule(context: ProjectContext) -> Response:
    """Return whether the project requires review."""
    return Json(ReviewRule(review_requirement.is_required(context)))


@routes.put("/review-rule", response_model=ReviewRule)
def set_review_rule(context: ProjectContext, body: ReviewRule) -> Response:
    """Set whether the project requires review. For administrators. Existing records keep their status."""
    review_requirement.require(context, body.required)
    return Json(body)
