"""The checkout for which agents are set up."""

from pathlib import Path

from hardwon.agents.hook import tool_call_journal
from hardwon.clients import Client
from hardwon.core import project_id
from hardwon.core.errors import LogError
from hardwon.core.git import git
from hardwon.traces import session_discovery
from hardwon.traces.project_log import ProjectLog


class ProjectCheckout:
    """The checkout that a folder is in. Outside git it is the folder itself."""

    def __init__(self, folder: Path) -> None:
        folder = folder.resolve()
        self.checkout = project_id.checkout_root(folder) or folder
        self.project = project_id.from_folder(self.checkout)
        shared = self.ask_git("rev-parse", "--git-common-dir").strip()
        self.git_folder = (self.checkout / shared).resolve() if shared else None
        is_usual = self.git_folder and self.git_folder.name == ".git"
        self.main_checkout = self.git_folder.parent if self.git_folder and is_usual else self.checkout

    @property
    def is_project(self) -> bool:
        return self.checkout not in (Path.home().resolve(), Path(self.checkout.anchor))

    def checkouts(self) -> list[Path]:
        """Every worktree, also one whose folder was deleted."""
        lines = self.ask_git("worktree", "list", "--porcelain").splitlines()
        listed = (Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree "))
        return list(dict.fromkeys((self.checkout, self.main_checkout, *listed)))

    def logs(self, client: Client, home: Path) -> list[ProjectLog]:
        """Without those of which the hook has kept a journal, since that told more."""
        logs = session_discovery.of_project(client, self.project, self.checkouts())
        return [
            log
            for log in logs
            if not (client.needs_journal and tool_call_journal.was_kept(str(home), Path(log.name).stem))
        ]

    def ask_git(self, *arguments: str, folder: Path | None = None) -> str:
        """Nothing where git says no, as it does outside a repository."""
        try:
            return git(folder or self.checkout, *arguments)
        except LogError:
            return ""
