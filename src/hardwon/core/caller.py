"""Who is asking."""

from dataclasses import dataclass
from enum import auto

from hardwon.core.choice import Choice
from hardwon.core.errors import AccessError
from hardwon.core.record import Scope, Sensitivity

LOCAL = "local"


class Role(Choice):
    READER = auto()
    WRITER = auto()
    REVIEWER = auto()
    ADMIN = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Caller:
    """Named on every read and write. The defaults are the one person at a laptop."""

    user: str = LOCAL
    organization: str = LOCAL
    teams: tuple[str, ...] = ()
    projects: tuple[str, ...] | None = None
    """The projects open to the caller; None for all of the organization's."""
    role: Role = Role.ADMIN
    ceiling: Sensitivity = Sensitivity.CONFIDENTIAL
    """The most sensitive records that the caller may be given."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "role", Role(self.role))
        object.__setattr__(self, "ceiling", Sensitivity(self.ceiling))

    def may_enter(self, project: str) -> bool:
        return self.projects is None or project in self.projects

    def scopes(self, project: str | None) -> list[tuple[Scope, str]]:
        """Each scope that the caller sees while working in a project, with its id."""
        return [
            (Scope.USER, self.user),
            *([(Scope.PROJECT, project)] if project is not None and self.may_enter(project) else []),
            *((Scope.TEAM, team) for team in self.teams),
            (Scope.ORGANIZATION, self.organization),
            (Scope.GLOBAL, ""),
        ]

    def require(self, role: Role, project: str | None = None) -> None:
        if self.role.rank < role.rank:
            raise AccessError(f"{self.user} is a {self.role}, and this needs a {role}.")
        if project is not None and not self.may_enter(project):
            raise AccessError(f"{self.user} has no access to the project {project}.")
