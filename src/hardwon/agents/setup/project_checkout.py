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
    """The checkout that contains a folder. Outside git it is the folder itself."""

    def __init__(self, folder: Path) -> None:
        folder = folder.resolve()
        self.checkout = project_id.checkout_root(folder) or folder
        self.project = project_id.from_folder(self.checkout)
        common_dir = self.run_git("rev-parse", "--git-common-dir").strip()
        self.git_folder = (self.checkout / common_dir).resolve() if common_dir else None
        is_dot_git = self.git_folder and self.git_folder.name == ".git"
        self.main_checkout = self.git_folder.parent if self.git_folder and is_dot_git else self.checkout

    @property
    def is_project(self) -> bool:
        """Whether this can be a project, which the user's home and the file system's root cannot."""
        return self.checkout not in (Path.home().resolve(), Path(self.checkout.anchor))

    def checkouts(self) -> list[Path]:
        """Return every worktree of the repository, including those whose folder was deleted."""
        lines = self.run_git("worktree", "list", "--porcelain").splitlines()
        listed = (Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree "))
        return list(dict.fromkeys((self.checkout, self.main_checkout, *listed)))

    def logs(self, client: Client, home: Path) -> list[ProjectLog]:
        """Return the agent's logs of this project, except where the hook kept a journal, which has more detail."""
        logs = session_discovery.of_project(client, self.project, self.checkouts())
        return [
            log
            for log in logs
            if not (client.needs_journal and tool_call_journal.had_journal(str(home), Path(log.name).stem))
        ]

    def run_git(self, *arguments: str, folder: Path | None = None) -> str:
        """Run git and return its output, or "" if it fails, as it does outside a repository."""
        try:
            return git(folder or self.checkout, *arguments)
        except LogError:
            return ""
