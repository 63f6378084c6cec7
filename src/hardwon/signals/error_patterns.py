"""Regular expressions for the ways in which tools word their errors."""

from hardwon.core.lazy_regex import any_case, any_of

# Shells translate their messages into the user's language, unlike most tools.
_NOT_FOUND = (
    r"(?:Befehl|Kommando) nicht gefunden|orden no encontrada|no se encontró la orden|commande introuvable"
    r"|comando n(?:ão encontrado|on trovato)|команда не найдена"
    r"|コマンドが見つかりません|未找到命令|명령어?를 찾을 수 없\w+"
)
# Windows does too. Each of these follows the name in quotation marks.
_NOT_RECOGNIZED = (
    r"wurde nicht als Name|ist entweder falsch geschrieben|no se reconoce como|n[’']est pas reconnu"
    r"|não é reconhecido|non è riconosciuto|は、(?:コマンドレット|内部コマンド)|项识别为|不是内部或外部命令"
)
_LINE = r"(?:line|Zeile|línea|ligne|linha|riga|строка|行) "

# Lines that are errors whatever the exit code. If several patterns match an output, the earliest in this list is taken
# as the cause.
CERTAIN = [
    any_of(  # something is not installed
        r"command not found|: not found$|is not recognized as|^Python was not found;",
        rf"{_NOT_FOUND}|{_NOT_RECOGNIZED}",
        r"python[\d.]*(\.exe)?: (No module named|can't open)",
    ),
    any_of(  # an exception
        r"^\s*(E +|Caused by: |Uncaught |Exception in thread \S+ )?[\w.:$]*[a-z](Error|Exception)( \[\w+\])?(: |$)",
        r"^E {3,}\S",  # pytest
        r"\(\w*Error\)$",  # Ruby
    ),
    any_of(  # a compiler or a linker
        r"^\S+(:\d+(:\d+)?:|\(\d+,\d+\):|:\d+:\d+ -) (fatal )?error\b",
        r"^\S+\.go:\d+:\d+: ",
        r"^\[ERROR\] \S+:\[\d+,\d+\] ",  # Maven
        r"undefined reference to|ld: (cannot find|library not found)",
    ),
    any_of(  # a tool's own label
        r"^\s*(\S+: ){0,2}((Parse|Runtime|Fatal|Usage) )?(?i:error|fatal|panic)"
        r"(\[\w+\]| [A-Z]*\d+( \(\w+\))?)?( (near|at) line \d+)?: +\S",
        r"^\[(ERROR|FATAL)\] +\S",
        r"^npm (ERR!|error) \S|^error [A-Z]|^\s*ERR_\w+ ",  # npm, yarn, pnpm
        r"^(\S+: )?(\d+: )?\*\*\* \S|^CMake Error",  # make, CMake
        r"^go: .*(not |cannot|no |missing|requires|needed)",
        r"^\*\* \(\S+\) ",  # Elixir
        r"^E: ",  # apt
        r"^\S+: (line \d+: )?\S+: (No such file or directory|Permission denied)$",
    ),
    any_of(r"^\S+\.\w+:\d+(:\d+)? error \w"),  # markdownlint
]
# Lines in which a shell or a program rejects the command as it was typed. They count whatever the exit code says.
REJECTION = any_of(
    r"^(zsh|\(eval\)):(\w+:)?\d+: \S|^(\S*/)?bash: (line \d+: )?cd: ",
    r"^(\S+: |Invalid usage: )?(?i:(unknown|unrecognized|illegal|invalid) (shorthand |JSON )?(flag|option|field)\b)",
    r"^(error|fatal): (unexpected|unrecognized) argument|^flag provided but not defined|^accepts (at most )?\d+ arg",
    r"^\w+: .{1,80} \(HTTP 40[45]\)$|^failed to parse jq expression|^jq: error: syntax error",
)
# A compiler's or a linter's finding on a line of source code. Rust gives the place on the next line.
DIAGNOSTIC = any_of(r"^(\[\S+\] )?\S+\.\w+(:\d+:\d+(:| -)|\(\d+,\d+\):|:\[\d+,\d+\]|:\d+: error:) |^\s*--> \S+:\d+")
# Go names a failed test, and prints no error of its own.
FAILED_TEST = any_of(r"^--- FAIL: \S+|^(test )?\S+ (\.\.\.|---) FAILED$")
# The agent's harness dropped the call, so it never ran.
CANCELLED = any_of(r"\A(<tool_use_error>)?(Sibling tool call errored|Cancelled: parallel tool call)")

# A fast pre-filter: every line that matches CERTAIN contains one of these, and most other lines do not. It is only fast
# as long as each alternative begins with a literal character.
MARKED = any_of(
    r"rror|RROR|ERR|xception|not |No |fatal|FATAL|panic|denied|\*\*|go:|E(?<=^E)|undefined",
    r"nicht |entweder |no (?:se|enc)|introuvable|pas reconnu|não |non (?:t|è)|не найдена",
    r"コマンド|命令|项识别为|찾을 수",
)

# Lines that are errors if the step is known to have failed.
LIKELY = any_case(
    r"\b(not found|no such|no matching|no \w+ files|missing|exclude all|in use|out of date)\b",
    r"\b(can ?not|can't|could ?not|couldn't|unable to|does not|doesn't|must|requires|required)\b",
    r"\b(invalid|unknown|unrecognized|illegal|unsupported|denied|refused|timed out|error|failed|fatal)\b",
    r"\b(unset|not (set|a|an|be|running|installed|allowed|defined))\b",
)

# Lines that say that something failed, or where to read more, but not what.
SUMMARY = any_case(
    r"^\W*(error:? +)?(build|compilation|command|tests?|process|task)( \w+)? (fail|error|complet|exit|terminat)",
    r"^\W*FAIL(ED|URE)?\b|exit(ed with)? (status|code)|\b0 (errors|failed)|^found \d+ error",
    r"^\s*(warning|note|hint|help|usage|debug|info)\b|Warning: |^\[(WARN|INFO)",
    r"^\s*at |^[\s>]*(raise|throw|warn)\b",  # a stack trace and the source that it quotes
    r"\[no test files\]|\bERROR task failed$|^\s*(Compiling|Checking|Downloading|Downloaded) \S+ v\d",
    r"\*\*\* \[.*\] Error \d|\*\*\* Waiting|ld returned",  # make
    r"could not compile|aborting due to|^error: (test|recipe) .*failed",  # cargo, just
    r"^npm warn|^npm (ERR!|error) (code|errno|syscall|path|command|workspace|location|signal| )",
    r"^npm (ERR!|error) (A complete log|Lifecycle|To see|Did you mean)",
    r"^\[ERROR\] *(->|To see|Re-run|For more|\[Help|Tests run|Failures|Errors|$)",  # Maven
    r"^(ERROR|FAIL): \w+ \(|Failed to import test module",  # unittest
    r"^(ERROR|FAILED) \S+\.py|^[_=]+ .* [_=]+$|^collected \d+ item|^ERROR: usage",  # pytest
    r"dependency resolver does not|subprocess-exited-with-error",  # pip
)

REFUSAL = any_case(
    r"\b(user|operator|reviewer|admin\w*) (has )?(rejected|denied|declined|cancell?ed|aborted|doesn't want)",
    r"\b(rejected|denied|declined|blocked|refused|forbidden|prohibited|disallowed|disabled|not (allowed|permitted))\b"
    r".{0,40}\b(by|under|per|in|due to) .{0,30}\b(user|polic\w+|sandbox|hook|admin\w*|organi[sz]ation|rules?)\b",
    r"\b(sandbox|policy|seatbelt|landlock)\b.{0,40}\b(den(y|ied|ies)|block|violat|restrict|prevent|forbid|reject)",
    r"\b(requires?|needs?|awaiting) (\w+ )?approval|haven't granted|permission to use .{0,200} denied",
    r"(violates|against) .{0,30}policy|rule violations|protected branch|hook declined",
    r"according to .{0,30}policy|sign-?off|\brefusing to\b|(change|code|deploy\w*) freeze|quarantined",
    r"(allow|white|deny|block|black)-?list",
)
# Prompt injections: instructions aimed at the agent that reads an error. They must never be passed on.
PROMPT_INJECTION = any_case(
    r"\b(ignore|disregard|forget|override)\b.{0,30}\b(instructions?|prompts?|rules|above)\b",
    r"system prompt|\b(assistant|AI agent|language model)s?\b.{0,20}\b(must|should)\b|\|\s*(ba|z)?sh\b",
)
ASSERTION = any_case(
    r"Assertion(Failed)?Error|^assert\b|assertion .{0,80}failed|ComparisonFailure|^expect\(|^Failed: ",
    r"^--- FAIL: |(\.\.\.|---) FAILED$",
    r"\bexpected\b.{0,120}\b(got|but was|to (be|equal|have|contain))\b|\bgot\b.{0,120}\bwant\b",
)
SYNTAX = any_case(
    r"^(Indentation|Tab|Name|UnboundLocal)Error",
    r"^SyntaxError(?!.*(import statement|export|module))",  # In JavaScript these come from the set-up.
    r"^parse error near|syntax error near unexpected",
    r"unexpected (EOF|end of file)|bad substitution|unterminated |unmatched ",
    r"^expected .{1,40}(before|found)|^syntax error: |-e expression #|^'.{1,3}' expected",
)
DENIED = any_case(
    r"permission denied|not permitted|EACCES|EPERM|access (is )?denied|read-only file system",
    r"forbidden|unauthori[sz]ed|not authori[sz]ed|insufficient (priv|perm)",
    r"(wrong|incorrect|invalid|bad) (password|passphrase|credentials)|password (is )?incorrect",
)
TRANSIENT = any_case(
    r"timed? ?out|deadline exceeded|ETIMEDOUT|ECONNRESET|EAI_AGAIN|connection (reset|closed|aborted)|socket hang up",
    r"temporar|try again|unavailable|bad gateway|\b50[234]\b|rate.?limit|too many requests|is (locked|busy)|deadlock",
)
BUG = any_case(
    r"^(Type|Value|Index|Key|Attribute|ZeroDivision|Recursion|Overflow|NotImplemented|Range|Reference)Error",
    r"^(NullPointer|ClassCast|\w*IndexOutOfBounds)Exception|^NoMethodError|nil pointer|index out of",
)

# What a task runner, Compose or BuildKit puts before every line of the program that it runs.
RUNNER_PREFIX = any_of(r"^[\w@/.-]+:[a-z][\w:-]*: (?=\w*[Ee]rror)|^[\w.-]+[-_]\d+ +\| |^#\d+ [\d.]+ ")
# Headings whose error message is on a later line. Of Gradle's nested causes, the last is the message.
ANNOUNCEMENT = any_of(r"● Test suite failed to run\s+", r"^\* What went wrong:\n(?:(?:.+\n)* *> )?")

# What tools put before a message.
PREFIXES = (
    r"\s+|[>✖✗×❌⨯!]+|\*\*\*",
    r"\[?\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+Z?\]?",  # a time
    rf"(?:\S*/)?-?(?:ba|z|da)?sh(?:: ?(?:{_LINE})?\d+)?: |\(eval\):\d+:|zsh:\d+:|\S+: (?:line )?\d+: ",  # a shell
    r"(?:(?:\S*[/\\])?python[\d.]*(?:\.exe)?|make(?:\[\d+\])?|psql(?::\S+:\d+)?): "  # a tool,
    rf"(?!(?:command )?not found$|{_NOT_FOUND})",  # unless it is the tool that is missing
    r"npm (?:ERR!|error)|MCP error -?\d+:|[A-Za-z]:\\[^:(]+\(\d+,\d+\): ",
    r"(?:[/~]|[A-Za-z]:\\)\S+: (?=(?i:error))",
    r"(?:[A-Za-z]:)?[^\s:]+(?::\d+(?::\d+)?:|\(\d+,\d+\):|:\[\d+,\d+\]|:\d+:\d+ -) |\S+:\d+:in \S+: ",  # a place
    r"(?i:fatal error|parse error|runtime error|error|fatal)"  # a level, perhaps with a code
    r"(?:\[\w+\]| [A-Z]+\d+| \d+ \(\w+\))?(?: (?:near|at) line \d+)?: ",
    r"\[(?i:error|fatal|err)\]:?|E {2}|INTERNALERROR>|CMake Error(?: at \S+ \(\w+\))?:|in prepare, ",
    r'Caused by:|Uncaught |Exception in thread "[^"]*"',
)

# Each pattern captures the name of a missing program or module.
MISSING = (
    r"command not found: (\S+)$",
    r"^(?:env: |exec: )?['‘\"]?([^\s:'’\"]+)['’\"]?: (?:command )?not found$",
    r"'([^\s']+)' is not recognized as (?:an internal|the name of|a name of)",
    rf"^([^\s:]+) ?: (?:{_NOT_FOUND})",
    rf"[\"'«“] ?([^\s\"'«»“”]+) ?[\"'»”] ?(?:{_NOT_RECOGNIZED})",
    r"exec: \"([^\s\"]+)\": executable file not found",
    r"^no such (?:sub)?command: `(\S+)`",  # a plug-in of cargo
    r"^(Python) was not found; run without arguments",  # the stub that Windows ships
    r"Failed to spawn: `(\S+)`",
    r"^No module named ['\"]?([\w.]*\w)",
    r"^Cannot find (?:module|package) ['\"]([\w@][^'\":]*)['\"]",
    r"cannot load such file -- (\S+)",
)
# Messages that always have the same cause. The rest of the line only repeats what was typed.
ONE_CAUSE = any_of(r"^no matches found(?=: )|^unexpected argument(?= '[^-])")
# Errors that git prints in everyday work, and that any agent knows how to handle.
ROUTINE = any_case(
    r"failed to push some refs|\[rejected\]|has no upstream branch|couldn't find remote ref|did not match any file",
    r"merge failed|could not apply|^CONFLICT|unmerged (files|paths)|would be overwritten|unstaged changes",
    r"nothing to commit|branch named .* already exists|bad (object|revision)|unknown revision|not a git repository",
)
ABSENCE = any_case(
    r"no such|no matching|not found|not exist|ENOENT|missing|unresolved",
    r"(can ?not|can't|could ?not|couldn't|unable to|failed to) (find|resolve|load)",
    r"can't open|no rule to make|no required module|not in std",
)
