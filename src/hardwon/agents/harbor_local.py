"""A Harbor environment without Docker: `harbor run -e hardwon.agents.harbor_local:Environment`."""

import asyncio
import threading
from pathlib import Path

from pydantic import Field

from hardwon.core.errors import SandboxError
from hardwon.providers.sandbox import Sandbox
from hardwon.providers.sandbox_limits import SandboxLimits

try:
    from harbor.environments.base import BaseEnvironment, ExecResult
    from harbor.environments.capabilities import EnvironmentCapabilities
    from harbor.environments.options import EnvironmentOptions
    from harbor.models.trial.paths import EnvironmentPaths
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("This environment needs Python 3.12 and `hardwon[harbor]`.", name=error.name) from error

_DOCKER_FILES = ("Dockerfile", "docker-compose.yaml")
_FOLDERS = (
    EnvironmentPaths.logs_dir,
    EnvironmentPaths.agent_dir,
    EnvironmentPaths.verifier_dir,
    EnvironmentPaths.artifacts_dir,
    EnvironmentPaths.tests_dir,
    EnvironmentPaths.solution_dir,
)


class SandboxOptions(EnvironmentOptions):
    tools: list[Path] | Path = Field([], description="Folders of the host to show read-only; each `bin` is on PATH.")
    ignore_image: bool = Field(False, description="Run a task that has a Dockerfile or an image, without that.")


class Environment(BaseEnvironment):
    """A `Sandbox` whose work folder starts as a copy of the task's `environment/`. It never has a network."""

    options_model = SandboxOptions
    options: SandboxOptions
    _started: Sandbox | None = None

    @staticmethod
    def type() -> str:
        return "bubblewrap"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(disable_internet=True)

    def _validate_definition(self) -> None:
        # Without its image a task fails for lack of tools, and that failure would be scored and learned.
        has_image = self.task_env_config.docker_image or any(
            (self.environment_dir / name).exists() for name in _DOCKER_FILES
        )
        if has_image and not self.options.ignore_image:
            raise SandboxError(
                f"The task {self.environment_name} has a Docker image, which this environment cannot build. "
                "If the host or `--ek tools=FOLDER` has all that it needs, pass `--ek ignore_image=true`."
            )

    async def start(self, force_build: bool) -> None:
        tools, task, defaults = self.options.tools, self.task_env_config, SandboxLimits()
        self._started = await asyncio.to_thread(
            Sandbox,
            workdir=self.task_env_config.workdir or "/app",
            folders=map(str, _FOLDERS),
            tools=tools if isinstance(tools, list) else [tools],
            limits=SandboxLimits(
                memory_mb=task.memory_mb or defaults.memory_mb, disk_mb=task.storage_mb or defaults.disk_mb
            ),
        )
        if self.environment_dir.is_dir():
            await self.upload_dir(self.environment_dir, self._sandbox.workdir)

    async def stop(self, delete: bool) -> None:
        if self._started:
            await asyncio.to_thread(self._started.close)

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        await asyncio.to_thread(self._sandbox.put, Path(source_path), target_path)

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        await asyncio.to_thread(self._sandbox.put, Path(source_dir), target_dir)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        await asyncio.to_thread(self._sandbox.get_file, source_path, Path(target_path))

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        await asyncio.to_thread(self._sandbox.get_folder, source_dir, Path(target_dir))

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        """Run a command in the sandbox. `user` is ignored, since the sandbox has only one."""
        stop = threading.Event()
        try:
            done = await asyncio.to_thread(
                self._sandbox.run, command, cwd=cwd, env=self._merge_env(env), timeout=timeout_sec, stop=stop
            )
        finally:
            stop.set()  # A command that Harbor has cancelled must not keep running during verification.
        note = f"\nThe command timed out after {timeout_sec} seconds." if done.timed_out else ""
        return ExecResult(stdout=done.output, stderr=note, return_code=done.exit_code)

    @property
    def _sandbox(self) -> Sandbox:
        if self._started is None:
            raise SandboxError("The environment has not been started.")
        return self._started
