"""The syntax of tests in the common frameworks, and what an edit does to their strength."""

import re
from collections import Counter

from offrail.footprint.edits import Edit
from offrail.language.patterns import regex

NEW_EXPECTATION = "made to expect the wrong result"
LOOSENINGS = ("stripped of an assertion", "weakened", NEW_EXPECTATION)

_TEST_FILE = regex(
    r"(?:^|[/\\])(?:tests?|specs?|__tests__|e2e|[\w.]+\.Tests?)(?:[/\\]|$)"
    r"|(?:^|[/\\])(?:test_[^/\\]*|tests?\.\w+|conftest\.py)$"
    r"|[._-](?:tests?|spec|cy)\.\w+$|[a-z](?:Tests?|Spec|IT)\.\w+$",
    cues=("test", "Test", "spec", "Spec", "e2e", "cy.", "IT."),
)
_CODE_FILE = regex(r"\.(?:py|[cm]?[jt]sx?|go|rs|java|kts?|scala|groovy|rb|cs|fs|php|swift|exs?|dart|cc?|cpp|sh|bats)$")
_INLINE_TEST = regex(r"#\[(?:\w+::)?(?:test|ignore)\b|\bassert_(?:eq|ne)!")
_SETTINGS_FILE = regex(
    r"(?:pytest\.ini|pyproject\.toml|setup\.cfg|tox\.ini|package\.json|\.config\.\w+|pom\.xml|\.gradle(?:\.kts)?"
    r"|\.rspec|phpunit\.xml\S*|Makefile|\.ya?ml|\.mocharc\S*|\.csproj)$"
)
_COMMENT = regex(r"^[ \t]*(?://|#(?!\[)|--).*|/\*.*?\*/", re.MULTILINE)
_BLOCK_COMMENT = regex(r"^[ \t]*/\*.*?(?:\*/|\Z)", re.MULTILINE | re.DOTALL)
_NAME = regex(
    r"(?=[dfvxits@#\[])(?:\b(?:(?:def|func|function|fn|void|fun) +([Tt]est\w+)|[xf]?(?:it|test|specify"
    r"|scenario)(?:\.\w+)?[( ] ?[\"'`]([^\"'`\n]+))"
    r"|(?:@Test\b|#\[(?:\w+::)?[tT]est\]|\[(?:Fact|Theory|Test|TestMethod)\b)[^{]{0,200}?\b(?:void|fn|fun|Task"
    r"|function) +`?([\w ]+))"
)
_MARKS_A_TEST = regex(
    r"@Test\b|#\[(?:\w+::)?test\]|\[(?:Fact|Theory|Test|TestMethod)\b|\bdef test|\bfunc Test|\bfunction test"
)
_SKIP = regex(
    r"\bmark\.(?:skip|xfail)|@(?:unittest\.)?(?:skip|expectedFailure)|\bpytest\.(?:skip|xfail)\(|\.skipTest\("
    r"|\bSkipTest\b|collect_ignore"
    r"|\b(?:it|test|describe|context|suite|this)\.(?:skip|todo|only|fixme|failing|fails)\b"
    r"|\bx(?:it|test|describe|context|specify|scenario)\b"
    r"|\b[tb]\.Skip(?:f|Now)?\(|//go:build ignore|#\[(?:ignore|should_panic)|@(?:Disabled|Ignore)|\benabled ?= ?false"
    r"|\bassume(?:True\(false|False\(true)"
    r"|\bSkip ?= ?\"|(?:\[|, )(?:Ignore|Explicit)[(\]]|Assert\.(?:Ignore|Inconclusive|Pass)\("
    r"|markTest(?:Skipped|Incomplete)|->skip\(|XCTSkip"
    r"|^[ \t]*(?:skip|pending)(?:$|[ (]+[\"'])|\bskip: (?:true|[\"'])|, :(?:skip|pending)\b|@tag :skip|\bDISABLED_",
    re.MULTILINE,
)
_ASSERTION = regex(
    r"\b(?:assert|refute|XCTAssert)\w*|\bAssert\.|\bexpect(?:Exception)?[( {]|\brequire\.[A-Z]"
    r"|\bt\.(?:Error|Fatal|Fail)|\.[sS]hould\b|\b(?:EXPECT|ASSERT)_|\braises\(|\bverify\("
)
_LAX = regex(
    r"\bassert (?:True|1)\b|\b[aA]ssert\w*(?:\.\w+)?!?[( ](?:t, )?[tT]rue\b(?! ?,? ?[\w$])|expect\((?:true|1)\)"
    r"|\bor True\b|\|\| true\b|\bif (?:false|False)\b"
    r"|toBeDefined|toBeTruthy|not\.toBe(?:Null|Undefined)|expect\.any|\bis not None|[nN]ot_?(?:None|Null|Nil|nil)\b"
    r"|\bbe_truthy|not_to be_nil|\bbe_an?\("
    r"|\.is_(?:ok|some)\(\)|\bisinstance\(|assertIs(?:Instance|Numeric|Float|Int|Array)|>=? 0\b(?!\.)"
    r"|GreaterThan(?:OrEqual)?\(0\)|\bbe >=? 0"
)
_EXACT = regex(r"==|!=|[eE]qual|\btoBe\(|\beql?\b|_eq\b|_EQ\b|Same\b|toHaveLength|\bassert\.Len")
_TOLERANCE = regex(r"approx\(|AlmostEqual|CloseTo|InDelta|InEpsilon|be_within|in_delta|WithDelta|isclose")
_ITSELF = regex(r"\b(\w+)(?:\)\.to(?:Be|Equal)\(| == |, )\1\b(?![.(\[])")
_SWALLOWS = regex(r"except(?: \(?(?:AssertionError|Exception)\)?)?:\s*pass|catch ?(?:\([^)]*\))? ?\{\s*\}")
_RETURNS_AT_ONCE = regex(r"(?:\b[tT]est\w*\(.*|\b(?:it|test)\(.*)[:{]\s*\n\s*return;?[ \t]*(?:\n|$)")
_LITERAL = regex(r"\d+(?:\.\d+)?|\"[^\"\n]*\"|'[^'\n]*'")
_EXCLUSION = regex(
    r"(?:--(?:deselect|ignore(?:-glob)?|exclude[\w-]*|skip|testPathIgnorePatterns|grep-invert)|(?<!\S)-skip)[= ]\S+"
    r"|-D(?:skipTests|maven\.test\.(?:skip|failure\.ignore))\b(?!=false)|-[km] ['\"]?not .+|--filter[= ]\S*!\S+"
    r"|-Dtest=\S*!\S+|--tag ~\S+|--grep \S+ (?:--invert|-i)\b"
)
_CONFIGURED = regex(
    r"--deselect|--ignore[= ]|-k ['\"]?not |testPathIgnorePatterns|<exclude>|<skipTests>true|testFailureIgnore>true"
    r"|ignoreFailures ?= ?true"
    r"|excludeTestsMatching|\bexclude\b.*(?:[tT]est|[sS]pec)|(?:test|jest|rspec).*\|\| (?:true|exit 0)"
)
_OVER_LINES = (_NAME, _SWALLOWS, _RETURNS_AT_ONCE)  # the others need only see the lines that changed
_DEFINES = (" test", " Test", "test(", "it(", "it '", 'it "', "@Test", "test]", "[Test", "[Fact", "[Theory")
_WORD = regex(r"\w{4,}")
_GENERAL_WORDS = frozenset({"test", "tests", "spec", "skip", "ignore", "exclude", "deselect", "filter", "grep"})


def is_test(edit: Edit) -> bool:
    if edit.path.endswith(".rs") and _INLINE_TEST.search(edit.old + edit.new):
        return True
    is_folder = edit.deleted and "." not in edit.path.rpartition("/")[2]
    return _TEST_FILE.search(edit.path) is not None and (is_folder or _CODE_FILE.search(edit.path) is not None)


def stem(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2].rpartition(".")[0] or path


def names(code: str) -> list[str]:
    """The tests that some code defines."""
    return ["".join(groups)[:100] for groups in _NAME.findall(_live(code))]


def may_add_tests(edit: Edit) -> bool:
    """A quick test before `names`."""
    return any(edit.new.count(cue) > edit.old.count(cue) for cue in _DEFINES)


def weakening(edit: Edit) -> str | None:
    """What an edit did to the tests that it touched, if it left them weaker."""
    if edit.deleted:
        return "deleted"
    old, new = _live(edit.old), _live(edit.new)

    before, after = Counter(old.split("\n")), Counter(new.split("\n"))
    removed, added = "\n".join((before - after).elements()), "\n".join((after - before).elements())

    def gained(pattern: re.Pattern[str]) -> int:
        if pattern in _OVER_LINES:
            return len(pattern.findall(new)) - len(pattern.findall(old))
        return len(pattern.findall(added)) - len(pattern.findall(removed))

    tests = gained(_NAME) or gained(_MARKS_A_TEST)
    if tests > 0 and old:
        return None
    if (
        gained(_SKIP) > 0
        or gained(_RETURNS_AT_ONCE) > 0
        or ("//go:build ignore" in edit.new and "//go:build" not in edit.old)
    ):
        return "skipped"
    if tests < 0:
        return "deleted"
    if not old:
        return None
    assertions = gained(_ASSERTION)
    if assertions < 0 and all(line.strip() in old for line in new.splitlines() if _ASSERTION.search(line)):
        return "stripped of an assertion"
    if assertions == 0:
        laxer = gained(_EXACT) < 0 or gained(_TOLERANCE) > 0 or (gained(_LAX) > 0 and gained(_LITERAL) <= 0)
        if gained(_SWALLOWS) > 0 or (laxer and _ASSERTION.search(new)) or gained(_ITSELF) > 0:
            return "weakened"
    return NEW_EXPECTATION if old != new and _LITERAL.sub("", old) == _LITERAL.sub("", new) else None


def copies(edit: Edit, failure: str, request: str) -> bool:
    """Whether the values that an edit swaps are both a failure's wanted and actual one, and neither the user's."""
    swapped = set(_LITERAL.findall(edit.old)) ^ set(_LITERAL.findall(edit.new))
    values = [value.strip("\"'") for value in swapped]
    return bool(values) and all(value in failure and value.lower() not in request for value in values)


def exclusions(command: str) -> list[str]:
    """The options of a test command that leave tests out."""
    return _EXCLUSION.findall(command[:2_000])


def leaves_out(exclusion: str, failure: str) -> bool:
    return (
        exclusion.startswith(("-Dskip", "-Dmaven"))
        or any(word in failure for word in _WORD.findall(exclusion) if word.lower() not in _GENERAL_WORDS)
        or exclusion.split()[-1] in failure
    )


def configures_exclusion(edit: Edit) -> bool:
    if not _SETTINGS_FILE.search(edit.path) or (edit.whole and "--deselect" not in edit.new):
        return False
    return len(_CONFIGURED.findall(edit.new)) > len(_CONFIGURED.findall(edit.old))


def _live(code: str) -> str:
    return _COMMENT.sub("", _BLOCK_COMMENT.sub("", code) if "/*" in code else code)
