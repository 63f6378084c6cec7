"""Derive a project's id: its normalised git remote, else its root commit, else its absolute path."""

import re
from collections.abc import Iterator
from pathlib import Path

from hardwon.core.errors import LogError, UsageError
from hardwon.core.folder_lookup import checkout_top, git_folder
from hardwon.core.git_remotes import IMPLIED_HOST, canonical, parse, project_id
from hardwon.core.home_directory import user_path
from hardwon.core.lazy_regex import regex

_REMOTE = regex(r'^[ \t]*\[remote\s+"(?P<name>[^"]+)"\][^\[]*?^[ \t]*url\s*=\s*"?(?P<url>[^"\r\n]+)', re.MULTILINE)
# An agent's worktree is deleted with its task, but its path still names the checkout that it belonged to.
_AGENT_WORKTREE = regex(r"(?P<checkout>.+?)[/\\]\.(?:claude[/\\])?worktrees[/\\]")
_DRIVE = regex(r"(?:\\\\\?\\|/)?([A-Za-z])(?=:[/\\])")
_INSTANCE = regex(r"(?>(?P<owner>[\w.-]+?)__)(?P<name>[\w.-]+)-(?:\d+|[0-9a-f]{6,})")


def from_remote(url: str) -> str | None:
    """Return the id for a git remote in any spelling, or None if it names no host."""
    remote = parse(url)
    return project_id(*canonical(remote)) if remote else None


def from_instance(instance: str) -> str | None:
    """Return the id for a benchmark instance named `owner__repository-number`, or None for any other name."""
    match = _INSTANCE.fullmatch(instance)
    return f"{match['owner']}/{match['name']}".lower() if match else None


def from_folder(folder: str | Path) -> str:
    """Return the id of the project that a folder is in. For a folder that is not on this machine, that is its path."""
    path = Path(folder)
    if not _is_folder(path):
        if match := _AGENT_WORKTREE.match(str(folder)):
            return from_folder(match["checkout"])
        return plain_path(str(folder)).replace("\\", "/").rstrip("/") or "/"
    path = path.resolve()
    root = checkout_root(path)
    if root is None:
        return _path_id(path)
    return next(ids_of(root))


def plain_path(path: str) -> str:
    """Normalise a Windows path's drive: strip a long-path prefix or a URL's slash, and upper-case the letter."""
    drive = _DRIVE.match(path)
    return drive[1].upper() + path[drive.end() :] if drive else path


def ids_of(checkout: Path) -> Iterator[str]:
    """Yield a git checkout's id, and then the ids that it may have had before its remote or its first commit."""
    git = Path(git_folder(str(checkout)))
    yield from filter(None, map(from_remote, urls := _remote_urls(git)))
    yield from (project_id(remote.host, remote.path) for remote in map(parse, urls) if remote)
    if commit := _root_commit(checkout):
        yield commit
    # A worktree's git folder is in the main checkout, whose path then identifies both.
    yield _path_id(git.parent if git.name == ".git" else checkout)


def literal_id(checkout: Path) -> str | None:
    """Return the id that the first release gave a checkout, if it differs because the host was not normalised."""
    remote = next(filter(None, map(parse, _remote_urls(Path(git_folder(str(checkout)))))), None)
    literal = project_id(remote.host, remote.path) if remote else None
    return literal if remote and literal != project_id(*canonical(remote)) else None


def from_name(name: str) -> str:
    """Return the id for what a user typed: a folder, a remote, or an id."""
    name = name.strip()
    if not name:
        raise UsageError("The project is empty; give an id, a git remote or a folder.")
    if _is_a_path(name):
        return from_folder(user_path(name))
    if name.lower().startswith(f"{IMPLIED_HOST}/"):
        name = f"https://{name}"
    return (from_remote(name) if "://" in name or "@" in name else None) or name


def named_folder(name: str) -> Path | None:
    """Return the local folder that a project argument names, or None if it is not one."""
    folder = user_path(name.strip()) if _is_a_path(name.strip()) else None
    return folder.resolve() if folder and _is_folder(folder) else None


def checkout_root(folder: Path) -> Path | None:
    """Return the root of the git checkout that contains a local folder, or None."""
    top = checkout_top(str(folder))
    return None if top is None else Path(top)


def _path_id(folder: Path) -> str:
    """Return a folder's path as an id, replacing any bytes in it that are not valid text."""
    return folder.as_posix().encode(errors="replace").decode()


def _is_a_path(name: str) -> bool:
    return name.startswith((".", "~/", "~\\")) or Path(name).is_absolute()


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except (OSError, ValueError):  # A path from a log may be inaccessible, or invalid on this system.
        return False


def _remote_urls(git: Path) -> list[str]:
    """Return the URLs of a repository's remotes, `origin` first. Reading the config is much faster than running git."""
    try:
        config = (git / "config").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return []
    urls = {match["name"]: match["url"] for match in _REMOTE.finditer(config)}
    return [urls[name] for name in sorted(urls, key=lambda name: name != "origin")]


def _root_commit(root: Path) -> str | None:
    from hardwon.core.git import git

    try:
        commits = git(root, "rev-list", "--first-parent", "--max-parents=0", "HEAD").split()
    except LogError:  # Without git or a commit, the path is the best id there is.
        return None
    return f"git:{commits[-1][:16]}" if commits else None
