"""What a program is run for, as far as its name and its arguments tell."""

from typing import Literal

from offrail.language.en.prose import lexicon
from offrail.language.patterns import regex

Purpose = Literal[
    "test", "lint", "build", "format", "install", "search", "compare", "read", "wait", "commit", "push", "merge",
    "deploy", "delete", "write", "neutral", "other",
]  # fmt: skip

CHECKS: frozenset[Purpose] = frozenset({"test", "lint", "build"})
PROBES: frozenset[Purpose] = frozenset({"search", "compare"})  # they answer "no" by exiting with 1
READS: frozenset[Purpose] = PROBES | {"test", "lint", "read", "wait", "neutral"}


def _table(listed: dict[Purpose, str]) -> dict[str, Purpose]:
    return {name: purpose for purpose, names in listed.items() for name in names.split()}


_PROGRAMS = _table(
    {
        "test": "pytest py.test unittest tox nox nosetests nose2 behave jest vitest mocha ava tap karma jasmine"
        " playwright cypress rspec cucumber phpunit pest paratest behat codecept ctest gotestsum ginkgo bats prove"
        " busted",
        "lint": "mypy pyright basedpyright ty flake8 pylint pycodestyle pyflakes bandit ruff tsc vue-tsc eslint oxlint"
        " biome stylelint golangci-lint staticcheck govulncheck rubocop standardrb phpstan psalm phpcs shellcheck"
        " hadolint yamllint markdownlint actionlint tflint ktlint detekt checkstyle swiftlint clang-tidy cppcheck"
        " pre-commit lint-imports",
        "build": "gcc g++ cc c++ clang clang++ rustc javac kotlinc scalac swiftc ghc cmake ninja meson msbuild"
        " webpack rollup esbuild",
        "format": "gofmt gofumpt goimports rustfmt black isort prettier clang-format shfmt pint php-cs-fixer",
        "search": "grep egrep fgrep zgrep rg ag ack pgrep which whereis type lsof findstr select-string",
        "compare": "diff cmp test [ [[",
        "read": "cat head tail less more ls dir tree find fd wc stat file du df nl sort uniq cut tr awk sed jq yq ps"
        " top date curl ping dig whoami uname printenv env basename dirname realpath readlink xxd od column comm"
        " strings seq get-content get-childitem",
        "wait": "sleep wait watch squeue",
        "delete": "rm rmdir unlink shred rimraf del remove-item",
        "write": "mv cp mkdir touch tee ln chmod chown patch dd truncate install kill pkill rsync scp unzip wget"
        " apply_patch applypatch sendmail mail",
        "neutral": "cd pushd popd pwd echo printf true : export set unset source . local declare exit mktemp",
    }
)
# The subcommands of git, cargo, kubectl and their like, and the words in the names of tasks and scripts.
_VERBS = _table(
    {
        "test": "test tests t spec specs rspec pytest unittest runtests nextest e2e jest vitest phpunit",
        "lint": "lint vet clippy typecheck tsc analyze analyse credo dialyzer rubocop eslint phpstan checkstyle",
        "build": "build compile assemble package",
        "format": "fmt format",
        "install": "install i uninstall",
        "search": "grep",
        "read": "blame checks describe diff get inspect list log logs ls plan ps show status view",
        "wait": "watch wait",
        "commit": "commit",
        "push": "push",
        "merge": "merge rebase cherry-pick pull",
        "deploy": "deploy publish",
        "delete": "delete destroy remove rm",
        "write": "add am apply checkout clean clone create init migrate mv patch reset restart restore revert scale"
        " start stash stop switch update upgrade",
    }
)
_GIT_VERBS = _VERBS | _table(
    {
        "read": "rev-parse rev-list ls-files ls-tree ls-remote cat-file shortlog reflog for-each-ref",
        "compare": "merge-base check-ignore show-ref",
    }
)
_TASK_RUNNERS = lexicon(
    "make gmake just task mise npm pnpm yarn bun deno rake rails composer gradle gradlew mvn mvnw sbt ant mix nx turbo"
    " bazel xcodebuild invoke hatch pdm"
)
_BUILD_BY_DEFAULT = lexicon("make gmake gradle gradlew mvn mvnw ant xcodebuild")
_WHOLE_CHECKS = lexicon("check verify ci")  # as tasks, they run the tests among other things
_INTERPRETERS = lexicon("python node ruby php perl bash sh zsh tsx ts-node")
_WRAPPERS = lexicon("sudo time nice env xargs nohup exec timeout gtimeout command stdbuf npx bunx pnpx uvx xvfb-run")
_RUNS = {"run": lexicon("uv poetry pipenv pipx conda rye pixi coverage"), "dlx": lexicon("pnpm yarn")}
_RUNS["exec"] = lexicon("bundle pnpm npm yarn mise asdf composer")
_TAKES_VALUE = lexicon(
    "-C -c -R -n -u -I -P -f -F -w -pl --git-dir --work-tree --repo --namespace --context --prefix --filter --cwd --dir"
    " --workspace --with --python --project --directory --extra --group"
)
_NAME_PARTS = regex(r"[A-Z]?[a-z][a-z0-9]*")
_VERSIONED = regex(r"(?<=python)[\d.]+$|(?<=pip)[\d.]+$|\.(?:exe|bat|cmd)$")
_IN_PLACE = regex(r"-[a-zA-Z0]{0,3}i|--in-place")
_HTTP_WRITE = regex(r"(?:-X|--request=?)?(?:POST|PUT|PATCH|DELETE)$|-[dFT]$|--(?:data|json|form|upload-file)")
_ONLY_ASKS = lexicon("--help --version --collect-only --dry-run --list-tests --listTests")
_REWRITES = lexicon("--fix --write --in-place --autocorrect --auto-correct")
_ONLY_CHECKS = lexicon("--check --verify-no-changes --check-only")


def unwrap(words: list[str]) -> tuple[str, list[str]]:
    """The program that does the work and its arguments, without `sudo`, `uv run`, `python -m` and the like."""
    at, last = 0, len(words) - 1
    while True:
        program = words[at].rpartition("/")[2].lower()
        if program == "test" and "/" in words[at]:
            program = "runtests"  # a project's script, not the shell's comparison
        elif program not in _PROGRAMS:
            program = _VERSIONED.sub("", program)
        following = words[at + 1] if at < last else ""
        if program == "command" and following in ("-v", "-V"):
            return "which", words[at + 2 :]
        if program in _WRAPPERS:
            inner = at + 1
        elif program in _RUNS.get(following, ()) or (program == "python" and following == "-m"):
            inner = at + 2
        else:
            return program, words[at + 1 :]
        while inner <= last and (words[inner][:1] in "-0123456789" or "=" in words[inner]):
            inner += 2 if words[inner] in _TAKES_VALUE else 1
        if inner > last:
            return program, words[at + 1 :]
        at = inner


def subcommand(args: list[str]) -> int:
    """The position of the first argument that is no option and no option's value."""
    at = 0
    while at < len(args) and args[at][:1] in "-+":
        at += 2 if args[at] in _TAKES_VALUE else 1
    return at


def task_purpose(name: str) -> Purpose:
    """What a task, a script or a tool is for, by a name such as `test:unit`, `run_tests.sh` or `compileJava`."""
    found = [_VERBS[word] for word in map(str.lower, _NAME_PARTS.findall(name[-80:])) if word in _VERBS]
    return found[0] if found else "other"


def purpose_of(program: str, args: list[str]) -> Purpose:
    purpose = _PROGRAMS.get(program) or _by_verb(program, args)
    if purpose == "read":
        if program == "find" and ("-delete" in args or "rm" in args):
            return "delete"
        edits = program == "sed" and any(map(_IN_PLACE.match, args))
        return "write" if edits or (program == "curl" and any(map(_HTTP_WRITE.match, args))) else purpose
    if purpose in PROBES or purpose == "neutral":
        return purpose
    if not _ONLY_ASKS.isdisjoint(args):
        return "read"
    if purpose == "format" or (program == "ruff" and "format" in args):
        return "format" if _ONLY_CHECKS.isdisjoint(args) else "lint"
    return "write" if purpose == "other" and not _REWRITES.isdisjoint(args) else purpose


def rewrites(args: list[str]) -> bool:
    """Whether a linter was told to mend what it finds."""
    return not _REWRITES.isdisjoint(args)


def _by_verb(program: str, args: list[str]) -> Purpose:
    rest = args[subcommand(args) :]
    if program == "git":
        verb = rest[0] if rest else ""
        if verb == "diff" and ("--quiet" in rest or "--exit-code" in rest or "--no-index" in rest):
            return "compare"
        listing = verb in ("branch", "remote", "tag") and set(rest[1:]) <= {"-a", "-r", "-v", "-vv", "--show-current"}
        return "read" if listing or rest[1:2] in (["list"], ["show"]) else _GIT_VERBS.get(verb, "other")
    if program in _TASK_RUNNERS:
        return _task(program, [word for word in rest if word[:1] != "-" and "=" not in word and word != "run"], args)
    if program in _INTERPRETERS:
        if program == "perl" and any(map(_IN_PLACE.match, args)):
            return "write"
        if "--test" in args:
            return "test"
        if not rest or "-c" in args[:1] or "-e" in args[:1]:
            return "other"
        program, rest = unwrap(rest)
    if program in _PROGRAMS:
        return _PROGRAMS[program]
    if (named := task_purpose(program)) in CHECKS or named == "deploy":
        return named
    for word in rest[:3]:
        if word in _VERBS:
            return _VERBS[word]
        if word == "check":
            return "build" if program == "cargo" else "lint"
    return "other"


def _task(runner: str, tasks: list[str], args: list[str]) -> Purpose:
    if tasks[:1] == ["ci"] and runner == "npm" and "run" not in args:
        return "install"
    named = [
        "test" if task in _WHOLE_CHECKS else _PROGRAMS.get(task, "other") if task not in _VERBS else _VERBS[task]
        for task in tasks[:4]
    ]
    named = [task_purpose(task) if purpose == "other" else purpose for task, purpose in zip(tasks, named, strict=False)]
    if named[:1] == ["install"] and runner not in _BUILD_BY_DEFAULT:
        return "install"
    for purpose in ("test", "lint", "build"):
        if purpose in named:
            return purpose
    if runner in _BUILD_BY_DEFAULT and (not tasks or "all" in tasks or (runner != "make" and "install" in tasks)):
        return "build"
    return next((purpose for purpose in named if purpose != "other"), "other")
