"""Who is asking."""

from dataclasses import dataclass, replace
from enum import auto
from typing import Self

from hardwon.core.enum_base import Choice
from hardwon.core.errors import AccessError, UsageError
from hardwon.core.record import Scope, Sensitivity

LOCAL = "local"
END_USER_MARK = "/"
"""Stands between an application's name and its end user's. No token's user has it in their name."""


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
    application: str = ""
    """The application that speaks for the user, if they are its end user."""
    is_application: bool = False
    """The caller serves end users of its own, whose names are kept apart from everybody else's."""
    writes_global: bool = True
    """Global records reach every organization in the store, so on a server this is given to few tokens or none."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "role", Role(self.role))
        object.__setattr__(self, "ceiling", Sensitivity(self.ceiling))

    def acting_for(self, end_user: str) -> Self:
        """One of the people whom this caller serves. They can write for themselves, and govern nothing else."""
        if not isinstance(end_user, str):
            raise UsageError(f"`end_user` is a string, not {type(end_user).__name__}; give a numeric id as `str(id)`.")
        if not end_user.strip():
            raise UsageError("The end user's name is empty.")
        if not self.is_application:
            self.require(Role.ADMIN)
        user = f"{self.user}{END_USER_MARK}{end_user.strip()}" if self.is_application else end_user.strip()
        role = Role.READER if self.role is Role.READER else Role.WRITER
        return replace(self, user=user, role=role, application=self.user, is_application=False)

    @property
    def oversees_all(self) -> bool:
        """Nothing of the organization is closed to the caller."""
        return self.role is Role.ADMIN and self.projects is None and self.ceiling is Sensitivity.CONFIDENTIAL

    def is_at_least(self, role: Role) -> bool:
        return self.role.rank >= role.rank

    def role_to_govern(self, scope: Scope, scope_id: str) -> Role:
        """People govern what is theirs alone. What others rely on takes a reviewer; what all do, an administrator."""
        if scope is Scope.USER and scope_id == self.user:
            return Role.WRITER
        return Role.ADMIN if scope is Scope.GLOBAL else Role.REVIEWER

    def governs(self, scope: Scope, scope_id: str) -> bool:
        return self.is_at_least(self.role_to_govern(scope, scope_id))

    def speaks_for(self, user: str) -> bool:
        """Whether what is personal to a user is open to the caller."""
        is_end_user = self.is_application and user.startswith(self.user + END_USER_MARK)
        return user == self.user or is_end_user or self.role is Role.ADMIN

    def may_see_runs_of(self, owner: str) -> bool:
        """Colleagues see each other's. An end user's hold their own affairs, and they are nobody's colleague."""
        return self.speaks_for(owner) or not (self.application or END_USER_MARK in owner)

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
        if not self.is_at_least(role):
            raise AccessError(
                f"{self.user} is a {self.role}, and this needs {'an' if role is Role.ADMIN else 'a'} {role}."
            )
        if project is not None and not self.may_enter(project):
            raise AccessError(f"{self.user} has no access to the project {project}.")

    def require_scope(self, scope: Scope, scope_id: str) -> None:
        """That the caller may write there. Only an administrator writes for another user or team."""
        self.require(Role.WRITER, scope_id if scope is Scope.PROJECT else None)
        if scope is Scope.GLOBAL and not self.writes_global:
            raise AccessError(f"{self.user} may not write global records, which reach other organizations too.")
        if scope is not Scope.PROJECT and self.role is not Role.ADMIN and (scope, scope_id) not in self.scopes(None):
            raise AccessError(f"{self.user} may not write for the {scope} {scope_id}.")
