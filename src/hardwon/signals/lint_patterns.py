"""Regular expressions for linters' output formats. To support a new linter, add an entry here."""

import re

from hardwon.core.lazy_regex import any_case, any_of, regex

PREFIX = regex(
    r"""^
    (?:(?:[^\t\n]*\t[^\t\n]*\t)?\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z\ ?)?    # A CI log's job, step and time.
    (?:\#\#\[(?:error|warning)\] | ::(?:error|warning)\ [^\n]*?:: | Error:\ (?=\S+:\d))?
    (?:(?:\[[\w:@/.\ -]{1,40}\]\ ?){1,2}                                # mise, concurrently, Maven, Gradle
      | [@\w/-]+:[a-z][\w:-]*:(?:\ |$)                                  # Turborepo
      | [\w./-]+\ (?:lint|check|typecheck)[\w:-]*:(?:\ |$)              # pnpm -r
      | \ *[\w-]+\ \u2013(?:\ |$)                                       # hk
      | \#\d+\ \d+\.\d+\ ?                                              # docker build
      | [a-z][\w-]*-\d+\ +\|\ ?                                         # docker compose
    )?""",
    re.MULTILINE | re.VERBOSE,
)
"""What task runners and CI put before each line of a tool's output."""

_PARTS = {
    "PATH": r"(?:file://)?(?P<path>(?:[A-Za-z]:)?[^\s:(][^:\n(]{0,250}(?:\([\w.]+\)[^:\n(]{0,150})?)",
    "LINE": r"(?P<line>\d+)",
    "COLUMN": r"(?::\d+)?",
    "MESSAGE": r"(?P<message>\S[^\n]{0,600}?)",
    "LEVEL": r"(?:[Ee]rror|[Ww]arning|note|info|style|suggestion)",
}
# Type errors count as compile errors, except for these checks, which a project turns on to be strict.
_STRICT_MYPY = (
    r"no-untyped-\w+|no-any-\w+|type-arg|var-annotated|import-untyped|explicit-\w+|ignore-without-code|redundant-\w+"
)
_STRICT_PYRIGHT = (
    r"report(?:Unknown|Unnecessary|Implicit|Private|Deprecated|Any|Explicit|Untyped|Missing(?:Type|Param))\w*"
)


def _form(pattern: str) -> re.Pattern[str]:
    return regex("^" + re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], pattern) + r" *$", re.MULTILINE)


# Each format is paired with a marker that is quick to search for, so that most formats are skipped for most outputs. If
# two formats match one line, the first wins. A format with no path takes it from the HEADING above the line.
FORMS = [
    (regex(marker), _form(pattern))
    for marker, pattern in (
        # golangci-lint and staticcheck. `go test` logs in the same form, but indented and with no column.
        (
            r"\.go:\d+(?::\d+)?: ",
            r"(?: *(?=\S+\.go:\d+:\d))?(?=\S+\.go:)PATH:LINECOLUMN: "
            r"(?:(?P<check>[A-Z]+\d+|[a-z][\w-]+)(?:\(related information\))?: )?MESSAGE \((?P<rule>[A-Za-z]\w+)\)",
        ),
        # Pylint
        (r": [CRW]\d{4}: ", r"PATH:LINE:\d+: [CRW]\d{4}: MESSAGE \((?P<rule>[a-z-]+)\)"),
        # Flake8, and Ruff's concise form
        (r"\.(?:pyi?|ipynb):\d+:\d", r"PATH:LINE:\d+: (?P<rule>[A-Z]{1,5}\d{3,4}) (?:\[\*\] )?MESSAGE"),
        # Ruff
        ("--> ", r"(?P<rule>[A-Z]{1,5}\d{3,4}) (?:\[\*\] )?MESSAGE\n *--> PATH:LINE:\d+"),
        # Clippy and rustc's own lints. The name comes at the end of the block, so it is only looked ahead to.
        (
            "--> ",
            r"LEVEL: MESSAGE\n *--> PATH:LINE:\d+(?=(?:\n(?!LEVEL\b)[^\n]+){1,80}?"
            r"\n *= [^\n]*?(?:(?P<clippy>index\.html#)|`#\[(?:allow|warn|deny)\((?!clippy))(?P<rule>\w+))",
        ),
        # mypy and Pyright
        (": error: ", rf"PATH:LINECOLUMN: error: MESSAGE  \[(?P<rule>{_STRICT_MYPY})\]"),
        (r"\(report", rf" *PATH:LINE:\d+ - LEVEL: MESSAGE(?:\n\s\s\s[^\n]*?)* \((?P<rule>{_STRICT_PYRIGHT})\)"),
        # ESLint, Stylelint, Vale and `next lint`; then yamllint
        (
            r":\d+  +(?:[EeWws✖⚠])",
            r" *LINE:\d+ +(?:LEVEL:?|[✖⚠]) +MESSAGE  +\(?(?P<rule>@?[A-Za-z][\w./-]+)\)?",
        ),
        # Biome
        (
            " lint/",
            r" *PATH:LINE:\d+ lint/(?P<rule>\w+/\w+) [^\n]*\n\s*[!\u00d7✖⚠i\u2139] MESSAGE",
        ),
        # Oxlint
        (r"\[(?<=[-─]\[)", r" *[!x\u00d7⚠] [\w-]+\((?P<rule>[\w/-]+)\): MESSAGE\n *(?:,-|╭─)\[PATH:LINE:\d+\]"),
        # RuboCop
        (r": [CWRE]: ", r"PATH:LINE:\d+: [CWRE]: (?:\[Correctable\] )?(?P<rule>[A-Z]\w+(?:/\w+)+): MESSAGE"),
        # ShellCheck
        (" SC", r" *\^-*\^? (?P<rule>SC[23]\d{3})(?: \(\w+\))?: MESSAGE"),
        # markdownlint
        (" MD", r"PATH:LINECOLUMN (?:LEVEL )?(?P<rule>MD\d{3})/\S+ MESSAGE(?: \[Context: [^\n]*)?"),
        # commitlint
        ("✖   ", r"✖   MESSAGE \[(?P<rule>[a-z]+(?:-[a-z]+)+)\]"),
        # .NET analyzers. CS is the compiler.
        (
            r"\): (?:error|warning) ",
            r" *PATH\(LINE,\d+\): LEVEL (?P<rule>(?!CS|TS|MSB|NU)[A-Z][A-Za-z]{0,8}\d{3,4}): MESSAGE"
            r"(?: \(https?://\S+\))?(?: \[[^\]\n]+\])?",
        ),
        # PHPStan
        ("🪪", r" +LINE +MESSAGE *\n(?: {6,}[^\s🪪][^\n]*\n)* +🪪 +(?P<rule>missingType\.\w+|\w+\.notAllowed\w*)"),
        # SwiftLint, ktlint, and yamllint's parsable form
        (
            r"\.(?:swift|kts?|ya?ml):\d+:\d",
            r"(?=[^:\n]+\.(?:swift|kts?|ya?ml):)PATH:LINE:\d+:? (?:LEVEL: |\[LEVEL\] )?(?:[\w -]+ Violation: )?"
            r"MESSAGE(?: \(cannot be auto-corrected\))? \((?P<rule>[a-z][\w:-]+)\)",
        ),
        # clang-tidy, detekt, Checkstyle, and ShellCheck's gcc form. `[-Wall]` is the compiler.
        (
            r"\[(?<= \[)[A-Za-z][\w,.-]+\](?m:$)",
            r"(?![^:\n]+\.pyi?:)PATH:LINECOLUMN: (?:LEVEL: )?MESSAGE "
            r"\[(?P<rule>SC[23]\d{3}|(?:[A-Z][a-z]+){2,}|(?!clang-diagnostic)[a-z]+(?:-[\w.]+)+)(?:,[\w,.-]+)?\]",
        ),
    )
]

HEADING = regex(
    r"^(?:In (?P<script>\S[^\n]*) line (?P<line>\d+):\n(?P<source>[^\n]*)"
    r"| ?(?: +Line +)?(?P<path>(?:[A-Za-z]:)?[^\s:][^\n:]{0,250}\.[A-Za-z]\w{0,7}) *$)",
    re.MULTILINE,
)
"""Matches a line that names the file of the diagnostics below it."""

SLIP_RULE = any_of(
    r"^(typecheck|compile|unused|deadcode|ineffassign|wastedassign|misspell|dead_code|unused_(imports|variables|mut))(/|$)",
    r"^(unused_(braces|parens|assignments)|unreachable_code)$",
    # What a formatter or an import sorter fixes.
    r"^(go(fmt|fumpt|imports|lines)|gci|whitespace|[EW][123]\d\d|I00\d|COM812|Q00\d|IDE00(05|55)|MD0(09|10|12|47))$",
    r"^(Layout/|@stylistic/|prettier/|(simple-)?import(-sort)?/(order|imports|exports)|(semi|quotes|comma-dangle)$)",
    r"(?i:indent|spacing|trailing.?(comma|(white)?space|newline)|organizeImports|Spelling)",
    # Undefined or unused names.
    r"^(F(401|541|811|82\d|841)|E999|U1000|SC2034|no-undef)$",
    r"(?i:unused.?(var|import|local|private)|useless.?assignment)",
)
SLIP_MESSAGE = any_case(r"\bis (unused|never (used|read))\b", r"\bnot (properly )?formatted\b", r"^parsing error")
"""These two match one-off mistakes, which no advice would have prevented."""

SUPPRESSION = regex(
    r"""
      (?://|/\*|\#|<!--)\ ?
      (?: (?:nolint|noqa|NOLINT(?:NEXTLINE)?)(?::\ ?\w+(?:,\ ?\w+)* | \([\w.,-]+\))?
        | \#?nosec(?:\ [A-Z]\d+)? | (?:type|pyright):\ ignore(?:\[[^\]]+\])?
        | (?:lint:ignore | biome-ignore | @phpstan-ignore | pragma\ warning\ disable
            | (?:es|ox|style|markdown)lint-disable[\w-]* | (?:rubocop|swiftlint):disable[\w:]*)\ [@\w/.-]+
        | (?:shellcheck|pylint:)\ disable=[\w,-]+ )
    | \#\[(?:allow|expect)\([^\]]+\] | @Suppress\w*\([^)]+\)
    """,
    re.VERBOSE,
)
"""A comment or attribute that turns a rule off in one place."""
