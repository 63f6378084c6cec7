"""Read and set whether a project requires review."""

from hardwon.core.caller import Role
from hardwon.flows.context import Context
from hardwon.policy import audited_writes, required_review


def is_required(context: Context) -> bool:
    context.caller.require(Role.READER, context.project)
    with context.read() as store:
        return required_review.is_required(store, context.project)


def require(context: Context, required: bool) -> None:
    """Turn required review on or off for later writes. Existing records stay active or pending as they are."""
    project = context.project
    context.caller.require(Role.ADMIN, project)
    with context.write() as store:
        if required_review.is_required(store, project) == required:
            return
        if required:
            store.projects_under_review.add(project)
        else:
            for name in store.project_merges.names(project):
                store.projects_under_review.remove(name)
        reason = f"The project {project} {'now requires' if required else 'no longer requires'} review."
        audited_writes.log(store, project, "ruled", reason, {"review": not required}, {"review": required})
