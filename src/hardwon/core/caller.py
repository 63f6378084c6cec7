"""The caller's identity and role, and the access checks that follow from them."""

from dataclasses import dataclass, replace
from enum import auto
from typing import Self

from hardwon.core.enum_base import Choice
from hardwon.core.errors import AccessError, UsageError
from hardwon.core.record import Scope, Sensitivity

LOCAL = "local"
END_USER_MARK = "/"
"""Separates an application's name from its end user's. It is not allowed in the user name of a token."""


class Role(Choice):
    """What a caller may do. Each role includes those before it."""

    READER = auto()
    WRITER = auto()
    REVIEWER = auto()
    ADMIN = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Caller:
    """The identity behind a read or a write. The defaults describe a single local user."""

    user: str = LOCAL
    organization: str = LOCAL
    teams: tuple[str, ...] = ()
    projects: tuple[str, ...] | None = None
    """The projects open to the caller; None for all of the organization's."""
    role: Role = Role.ADMIN
    ceiling: Sensitivity = Sensitivity.CONFIDENTIAL
    """The most sensitive records that the caller may be given."""
    application: str = ""
    """The application that acts for the user, if the user is one of its end users."""
    is_application: bool = False
    """Whether the caller has end users of its own. Their names are prefixed with the caller's."""
    writes_global: bool = True
    """Whether the caller may write global records. They reach every organization, so few tokens should allow it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "role", Role(self.role))
        object.__setattr__(self, "ceiling", Sensitivity(self.ceiling))

    def acting_for(self, end_user: str) -> Self:
        """Return a caller for one of this caller's end users, with at most the writer role."""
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
        """Whether the caller is an administrator with access to every project and sensitivity of the organization."""
        return self.role is Role.ADMIN and self.projects is None and self.ceiling is Sensitivity.CONFIDENTIAL

    def is_at_least(self, role: Role) -> bool:
        return self.role.rank >= role.rank

    def role_to_govern(self, scope: Scope, scope_id: str) -> Role:
        """Return the role that the caller needs in order to manage the records of a scope.

        A writer manages their own records. Shared records need a reviewer, and global ones an administrator.
        """
        if scope is Scope.USER and scope_id == self.user:
            return Role.WRITER
        return Role.ADMIN if scope is Scope.GLOBAL else Role.REVIEWER

    def governs(self, scope: Scope, scope_id: str) -> bool:
        """Return whether the caller may manage the records of a scope."""
        return self.is_at_least(self.role_to_govern(scope, scope_id))

    def speaks_for(self, user: str) -> bool:
        """Return whether the caller may access a user's personal data: as that user, their application or an admin."""
        is_end_user = self.is_application and user.startswith(self.user + END_USER_MARK)
        return user == self.user or is_end_user or self.role is Role.ADMIN

    def may_see_runs_of(self, owner: str) -> bool:
        """Return whether the caller may see a user's runs.

        Colleagues see each other's runs. An end user's runs are private, and an end user sees nobody else's.
        """
        return self.speaks_for(owner) or not (self.application or END_USER_MARK in owner)

    def may_enter(self, project: str) -> bool:
        return self.projects is None or project in self.projects

    def scopes(self, project: str | None) -> list[tuple[Scope, str]]:
        """Return each scope that the caller can read while working in a project, with its id."""
        return [
            (Scope.USER, self.user),
            *([(Scope.PROJECT, project)] if project is not None and self.may_enter(project) else []),
            *((Scope.TEAM, team) for team in self.teams),
            (Scope.ORGANIZATION, self.organization),
            (Scope.GLOBAL, ""),
        ]

    def require(self, role: Role, project: str | None = None) -> None:
        """Raise AccessError unless the caller has at least this role, and access to the project if one is given."""
        if not self.is_at_least(role):
            raise AccessError(
                f"{self.user} is a {self.role}, and this needs {'an' if role is Role.ADMIN else 'a'} {role}."
            )
        if project is not None and not self.may_enter(project):
            raise AccessError(f"{self.user} has no access to the project {project}.")

    def require_scope(self, scope: Scope, scope_id: str) -> None:
        """Raise AccessError unless the caller may write to a scope.

        Only an administrator may write for another user or team.
        """
        self.require(Role.WRITER, scope_id if scope is Scope.PROJECT else None)
        if scope is Scope.GLOBAL and not self.writes_global:
            raise AccessError(f"{self.user} may not write global records, which reach other organizations too.")
        if scope is not Scope.PROJECT and self.role is not Role.ADMIN and (scope, scope_id) not in self.scopes(None):
            raise AccessError(f"{self.user} may not write for the {scope} {scope_id}.")
