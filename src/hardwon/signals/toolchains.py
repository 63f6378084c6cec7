"""Tables of known command-line tools. To support a new toolchain, add entries here."""

import posixpath
import re

from hardwon.core.lazy_regex import regex


def _words(text: str) -> frozenset[str]:
    """Split a text into a set of names. A `+` joins a tool to its sub-command."""
    return frozenset(word.replace("+", " ") if word[-1] != "+" else word for word in text.split())


ALIASES = {
    "py.test": "pytest",
    "mvnw": "mvn",
    "gradlew": "gradle",
    "gmake": "make",
    "nodejs": "node",
    "py": "python",
}
INTERPRETER = regex(r"python|pypy|node|tsx|ts-node|ruby|perl|php|bash|sh|zsh|Rscript|lua|elixir")
INSTALLED_PATH = regex(r"^/(usr|bin|opt)/|(env[^/]*|envs/[^/]+|vendor|\.cargo|\.local|go)/bin/|\.bin/")

# Commands that run another one, each with the number of operands that come before that one.
LAUNCHERS: dict[tuple[str, ...], int] = {
    **{
        tuple(launcher.split()): 0
        for launcher in _words("""
            sudo doas time timeout gtimeout env nohup nice command exec stdbuf xvfb-run xargs npx bunx uvx
            uv+run poetry+run pipenv+run pdm+run rye+run conda+run pixi+run bundle+exec npm+exec pnpm+exec
            pnpm+dlx yarn+exec yarn+dlx asdf+exec rbenv+exec pyenv+exec
        """)
    },
    ("docker", "exec"): 1,
    ("docker", "compose", "exec"): 1,
    ("docker", "compose", "run"): 1,
    ("docker-compose", "exec"): 1,
    ("docker-compose", "run"): 1,
}
# These take any number of tools to put on the path, then `--`, then the command.
TOOL_MANAGERS = {("mise", "x"), ("mise", "exec"), ("rtx", "x"), ("rtx", "exec"), ("devbox", "run"), ("fnm", "exec")}
LAUNCHER_VALUE_FLAGS = _words("-n -u -p -e -w -I --with --extra --group --project --python --package --directory")

LOOK_TOOLS = _words("""
    cat nl head tail less more bat sed awk cut sort uniq tr wc column grep egrep fgrep rg ag ack find fd ls tree
    stat file du df diff cmp pwd which whereis type command echo printf printenv env date whoami id uname hostname
    ps pgrep lsof ss netstat jq yq od xxd hexdump strings realpath readlink basename dirname test [ true false :
    set sleep wait exit popd read man md5 md5sum sha1sum sha256sum shasum cksum base64 clear history nproc
    Get-Content gc Get-ChildItem gci dir Select-String Select-Object Get-Location Write-Output Write-Host
    Get-Command Get-Item Get-Process Test-Path Where-Object Measure-Object Format-Table Format-List where findstr
""")
READERS = _words("cat nl head tail less more bat Get-Content gc")
# These take a pattern or a script before their files.
SCANNERS = _words("sed awk grep egrep fgrep rg ag jq yq")
# These begin each line of their output with a file that they found.
LISTERS = _words("grep egrep fgrep rg ag ack find fd git+grep git+ls-files")
FILE_TOOLS = _words("mkdir touch cp mv ln rm rmdir unlink tee patch apply_patch chmod chown truncate dos2unix")
PLAIN_TOOLS = LOOK_TOOLS | FILE_TOOLS | {"perl"}
SETUP_TOOLS = _words("""
    export source . unset ulimit venv virtualenv pip pipx apt apt-get apk yum dnf pacman brew conda mamba gem
    rustup nvm pyenv asdf corepack service systemctl createdb dropdb pg_ctl pg_ctlcluster redis-server kill pkill
    killall fuser protoc ensurepip autoreconf configure locale-gen ldconfig tar unzip
""")
TEST_TOOLS = _words("""
    pytest unittest nose nosetests nose2 tox nox jest vitest mocha ava karma rspec phpunit pest ctest bats prove
    gotestsum make+check gradle+check mvn+verify cargo+nextest npm+t
""")
COMPILERS = _words("gcc g++ cc c++ clang clang++ rustc javac kotlinc")
BUILD_TOOLS = COMPILERS | _words("""
    make ninja cmake meson tsc webpack rollup esbuild xcodebuild
    msbuild sphinx-build cargo+check mvn+install mvn+package
""")
LINT_TOOLS = _words("""
    ruff flake8 pylint mypy pyright eslint biome stylelint golangci-lint staticcheck rubocop shellcheck swiftlint
    ktlint clang-tidy pre-commit phpstan ruff+check golangci-lint+run pre-commit+run
    markdownlint markdownlint-cli2 yamllint oxlint hadolint actionlint
""")
TOOLS_BY_PURPOSE = {
    "test": TEST_TOOLS,
    "lint": LINT_TOOLS,
    "format": _words("black isort prettier gofmt goimports rustfmt clang-format"),
    "build": BUILD_TOOLS,
}
BUILT_IN_FORMATTERS = _words("gofmt go+fmt rustfmt cargo+fmt zig+fmt dart+format mix+format terraform+fmt")
SQL_TOOLS = _words("psql sqlite3 mysql mariadb duckdb sqlcmd clickhouse-client bq snowsql")

# Tools whose every operand names a task, and tools whose first operand names a sub-command.
TASK_RUNNERS = _words("make mvn gradle rake sbt")
DISPATCHERS = TASK_RUNNERS | _words("""
    npm pnpm yarn bun deno cargo go dotnet swift mix bazel just task git gh glab docker docker-compose kubectl helm
    terraform pip uv poetry pdm hatch pipenv conda mamba apt apt-get brew gem bundle composer rails manage.py
    setup.py django django-admin alembic prisma flutter dart zig stack cabal dbt ruff golangci-lint pre-commit mise
    rustup
""")
GROUPS = _words("run run-script compose mod pip pr mr issue")
RUNS_A_TARGET = _words("go+run cargo+run golangci-lint+run")
LOOK_VERBS = _words("list ls show freeze info view version help ps logs status search env tree why doc diff")
GIT_LOOKS = _words("""
    status diff log show blame grep ls-files ls-tree rev-parse describe reflog shortlog cat-file
    ls-remote merge-base merge-tree rev-list show-ref for-each-ref diff-tree check-ignore fsck count-objects verify-pack
""")
# Clients of a service. What they do changes nothing in the project.
HTTP_CLIENTS = _words("curl wget http https xh gh+api glab+api Invoke-RestMethod Invoke-WebRequest")
SERVICE_CLIENTS = HTTP_CLIENTS | _words("gh glab")

VALUE_FLAGS = _words("""
    -k -m -p -w -n -c -C -f -o -t -d -U -h -H -u -X -e -r -I -B -S -W -pl -run -tags -cp -classpath --features
    --settings --config --project --package --filter --workspace --prefix --manifest-path --target --test --bin
    --tests --grep --ignore --deselect --rootdir --reporter --tb --env --port --host --profile --build --test-dir
    --testPathPattern --testNamePattern --message --title --body --platform --name --network --build-arg --file
""")
TASK_RUNNER_VALUE_FLAGS = _words("-C -f -pl -p -P -s -x --tests --file --projects --directory")
# Each picks one part of a project to work on.
PART_OPTION = regex(r"(--filter|--workspace|--package|--projects?|--bin|--prefix|-p|-pl|-w|-C)[= ].+")
DRY_OPTIONS = _words("--help --version --collect-only --dry-run --list")
SELECTING_OPTION = regex(r"(-k|-t|-run|--grep|--tests|--test(Name|Path)Patterns?|-Dtest)[= ].*", re.DOTALL)
INCIDENTAL_OPTION = regex(
    r"""
    -[vqxs]+(\ \d)? | -r[fEsxXpPaAw]+ | -- | -count[=\ ]1
    | --(verbos\w+|quiet|silent|(no-)?colou?r|tb|reporter|nocapture|capture|failfast|maxfail|exitfirst|no-header
        |disable-warnings|durations|pdb|lf|console|info|stacktrace|output-on-failure)([=\ ].*)?
    """,
    re.VERBOSE,
)

TEST_FILE = regex(r"(^|/)(test_[^/]+|tests\.py|[^/]+(_test|_spec|\.test|\.spec|Tests?)\.\w+)$")
PURPOSE_WORDS = [
    (purpose, regex(rf"(?<![a-z])({words})(?![a-z])", re.IGNORECASE))
    for purpose, words in (
        ("test", r"(run)?(unit|integration|doc)?tests?|specs?|e2e"),
        ("format", r"fmt|format"),
        ("lint", r"lint|clippy|vet|typecheck|type-check|check|checkstyle|credo"),
        ("build", r"build|compile|assemble|bundle|all"),
        (
            "setup",
            r"i|ci|install|uninstall|add|remove|sync|get|tidy|download|update|upgrade|restore|rebuild|link|init|deps"
            r"|setup|bootstrap|configure|gen|generate|codegen|migrate|migrations?|seed|start-?db|up|down|clean|prune|venv",
        ),
    )
]

_FAMILIES = {
    "python": "python pip uv poetry pytest unittest tox nox django ruff mypy flake8 pylint black .py",
    "node": "node npm npx pnpm yarn bun jest vitest mocha tsc eslint prettier .js .mjs .cjs .ts",
    "go": "go gofmt gotestsum golangci-lint",
    "rust": "cargo rustc",
    "jvm": "mvn gradle java javac sbt",
    "ruby": "ruby bundle gem rake rspec rails rubocop .rb",
    "c": "gcc g++ cc clang cmake ctest ninja",
    "dotnet": "dotnet",
    "swift": "swift xcodebuild",
    "elixir": "mix",
    "php": "php composer phpunit",
    "sql": " ".join(SQL_TOOLS),
}
_FAMILY_OF = {name: family for family, names in _FAMILIES.items() for name in names.split()}


def family(tool: str) -> str:
    """Return the language family of a tool or a script, such as "python", or "" if it is unknown."""
    return _FAMILY_OF.get(tool) or _FAMILY_OF.get(posixpath.splitext(tool)[1], "")
