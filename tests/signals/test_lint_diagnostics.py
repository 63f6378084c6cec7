import pytest

from hardwon.signals.lint_diagnostics import read_diagnostics

GO = "cart/sum.go:12:9: Error return value is not checked (errcheck)\n\tfile.Close()\n\t^\n"
CLIPPY = """\
error: unneeded `return` statement
 --> src/cart.rs:7:5
  |
7 |     return total;
  |     ^^^^^^^^^^^^
  |
  = help: for further information visit https://rust-lang.github.io/rust-clippy/master/index.html#needless_return
  = note: `-D clippy::needless-return` implied by `-D warnings`
"""
RUSTC = """\
warning: function `Sum` should have a snake case name
 --> src/cart.rs:3:8
  |
3 | pub fn Sum() {}
  |        ^^^ help: convert the identifier to snake case: `sum`
  |
  = note: `#[warn(non_snake_case)]` on by default
"""
RUFF = "E711 Comparison to `None`\n --> cart.py:7:13\n  |\n6 |     go()\n7 |     if x == None:\n  |             ^^^^\n"
ESLINT = "\n/srv/shop/cart.ts\n  2:7  error    Unexpected any  @typescript-eslint/no-explicit-any\n\n✖ 1 problem\n"
BIOME = "cart.ts:1:8 lint/suspicious/noExplicitAny ━━━━━━\n\n  ! Unexpected any.\n  \n  > 1 │ let a: any;\n"
OXLINT = "  ! eslint(no-debugger): No `debugger`\n   ,-[cart.ts:2:15]\n 1 | go();\n 2 | debugger;\n"
SHELLCHECK = "\nIn bin/ship line 3:\necho $2\n     ^-- SC2086 (info): Double quote to prevent globbing.\n"
PHPSTAN = (
    " ------ ----\n  Line   src/Cart.php\n ------ ----\n  14     No type specified.\n         🪪  missingType.return\n"
)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (GO, ("errcheck", "Error return value is not checked", "cart/sum.go", 12, "file.Close()")),
        ("a.go:4:2: G404: Weak generator (gosec)", ("gosec/G404", "Weak generator", "a.go", 4, "")),
        ("a.go:4:2: error strings are lower case (ST1005)", ("ST1005", "error strings are lower case", "a.go", 4, "")),
        (r"cart\sum.go:4:2: Magic number (mnd)", ("mnd", "Magic number", "cart/sum.go", 4, "")),
        (CLIPPY, ("clippy::needless_return", "unneeded `return` statement", "src/cart.rs", 7, "return total;")),
        (
            RUSTC,
            ("non_snake_case", "function `Sum` should have a snake case name", "src/cart.rs", 3, "pub fn Sum() {}"),
        ),
        (RUFF, ("E711", "Comparison to `None`", "cart.py", 7, "if x == None:")),
        ("./cart.py:2:9: B006 [*] Mutable default", ("B006", "Mutable default", "cart.py", 2, "")),
        ("a.py:4:8: W1514: No encoding (unspecified-encoding)", ("unspecified-encoding", "No encoding", "a.py", 4, "")),
        ("a.py:2: error: No annotation  [no-untyped-def]", ("no-untyped-def", "No annotation", "a.py", 2, "")),
        (
            '  C:\\shop\\a.py:9:4 - error: "_x" is private (reportPrivateUsage)',
            ("reportPrivateUsage", '"_x" is private', "C:/shop/a.py", 9, ""),
        ),
        (ESLINT, ("@typescript-eslint/no-explicit-any", "Unexpected any", "/srv/shop/cart.ts", 2, "")),
        (
            "./app/(shop)/a.tsx\n5:3  Warning: No img.  next/no-img",
            ("next/no-img", "No img.", "app/(shop)/a.tsx", 5, ""),
        ),
        (" docs/a.md\n 3:1  error  Avoid 'we'.  Google.We", ("Google.We", "Avoid 'we'.", "docs/a.md", 3, "")),
        (BIOME, ("suspicious/noExplicitAny", "Unexpected any.", "cart.ts", 1, "let a: any;")),
        (OXLINT, ("no-debugger", "No `debugger`", "cart.ts", 2, "debugger;")),
        (
            "a.rb:3:5: C: [Correctable] Style/Not: Use ! instead.\n    not paid\n    ^^^",
            ("Style/Not", "Use ! instead.", "a.rb", 3, "not paid"),
        ),
        (SHELLCHECK, ("SC2086", "Double quote to prevent globbing.", "bin/ship", 3, "echo $2")),
        ("a.sh:2:4: note: Double quote. [SC2086]", ("SC2086", "Double quote.", "a.sh", 2, "")),
        (
            'a.md:2 error MD040/fenced-code-language Name a language [Context: "```"]',
            ("MD040", "Name a language", "a.md", 2, ""),
        ),
        ("✖   subject must be lower-case [subject-case]", ("subject-case", "subject must be lower-case", "", 0, "")),
        (
            "/s/A.swift:8:20: error: Force Cast Violation: Avoid force casts (force_cast)",
            ("force_cast", "Avoid force casts", "/s/A.swift", 8, ""),
        ),
        (
            "A.kt:1:1: Wildcard import (cannot be auto-corrected) (standard:no-wildcard-imports)",
            ("standard:no-wildcard-imports", "Wildcard import", "A.kt", 1, ""),
        ),
        ("A.kt:6:9: A magic number. [MagicNumber]", ("MagicNumber", "A magic number.", "A.kt", 6, "")),
        ("[WARN] /s/A.java:6:9: Use braces. [NeedBraces]", ("NeedBraces", "Use braces.", "/s/A.java", 6, "")),
        (
            "a.cc:5:9: error: use nullptr [modernize-use-nullptr,-warnings-as-errors]",
            ("modernize-use-nullptr", "use nullptr", "a.cc", 5, ""),
        ),
        (
            r"C:\My Shop\A.cs(9,17): error CA1822: Mark it static (https://example.com/ca1822) [C:\My Shop\A.csproj]",
            ("CA1822", "Mark it static", "C:/My Shop/A.cs", 9, ""),
        ),
        (PHPSTAN, ("missingType.return", "No type specified.", "src/Cart.php", 14, "")),
    ],
)
def test_each_linter_is_read(output, expected):
    assert read_diagnostics(output) == [expected]


@pytest.mark.parametrize("output", [GO, CLIPPY, RUFF, ESLINT, BIOME, SHELLCHECK], ids=range(6))
@pytest.mark.parametrize(
    "line",
    [
        "[lint:all] {}\n",
        "@shop/web:lint: {}\n",
        "packages/web lint: {}\n",
        "  checker \u2013 {}\n",
        "#14 3.210 {}\n",
        "lint\tRun the linter\t2026-03-01T10:00:00.1234567Z {}\n",
        "2026-03-01T10:00:00.1234567Z ##[error]^[[1m{}^[[0m\n",
        "\x1b[31m{}\x1b[0m\r\n",
    ],
)
def test_runners_ci_and_colours_change_nothing(output, line):
    wrapped = "".join(map(line.format, output.splitlines()))
    assert read_diagnostics(wrapped) == read_diagnostics(output) != []


@pytest.mark.parametrize(
    "output",
    [
        "cart/sum.go:12:9: undefined: total",
        "    sum_test.go:31: got 5, want 0 (idempotent)",
        "error[E0308]: mismatched types\n --> src/cart.rs:7:5\n\n" + CLIPPY.split("\n", 2)[2],
        'a.py:9: error: Argument 1 has incompatible type "str"  [arg-type]',
        "a.ts(3,1): error TS2304: Cannot find name 'x'.",
        "a.c:5:9: warning: comparison of signs [-Wsign-compare]",
        "# shellcheck disable=SC2086",
        "  2:7  error  Its heading was cut off  eqeqeq",
    ],
)
def test_compilers_tests_and_fragments_are_no_linters(output):
    assert read_diagnostics(output) == []


@pytest.mark.parametrize(
    "output",
    [
        "a.go:1:2: undefined: fmt (typecheck)",
        "a.go:1:2: File is not properly formatted (gofumpt)",
        "a.go:1:2: func old is unused (unused)",
        "a.py:1:8: F401 [*] `os` imported but unused",
        "a.py:2:1: E302 expected 2 blank lines, found 0",
        "a.ts\n  1:7  error  'a' is assigned a value  @typescript-eslint/no-unused-vars",
        "a.rb:3:5: C: Layout/SpaceAfterComma: Space missing after comma.",
    ],
)
def test_slips_are_told_from_rules(output):
    assert [each.is_slip for each in read_diagnostics(f"{output}\n{GO}")] == [True, False]
