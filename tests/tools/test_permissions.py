import pytest

from tools.base import Access
from tools.permissions import Permissions, split_rules


@pytest.fixture
def rules(root):
    def rules(mode="default", **lists):
        beside = root.parent
        return Permissions(
            root,
            beside / "state/store",
            mode,
            readable=[beside / "skills"],
            protected=[beside / "state"],
            **lists,
        )

    return rules


@pytest.fixture
def judge(root):
    def judge(permissions, tool, subject):
        if tool == "Bash":
            access = Access(command=subject)
        elif tool == "WebFetch":
            access = Access(host=subject)
        elif tool.startswith("mcp__"):
            access = Access(external=True)
        else:
            access = Access(**{"writes" if tool in ("Edit", "Write") else "reads": root / subject})
        return permissions.judge(tool, access, root)

    return judge


@pytest.mark.parametrize(
    ("tool", "subject", "by_mode"),
    [
        ("Read", "src/a.py", "allow allow allow allow"),
        ("Read", ".env.example", "allow allow allow allow"),
        ("Read", "../state/store/output/a.txt", "allow allow allow allow"),
        ("Read", "../skills/a/SKILL.md", "allow allow allow allow"),
        ("Read", "sub/.ENV.local", "ask ask ask allow"),
        ("Read", "innocent", "ask ask ask allow"),
        ("Grep", "../project-2", "ask ask ask allow"),
        ("Read", "out/a", "ask ask ask allow"),
        ("Edit", "src/a.py", "ask allow deny allow"),
        ("Edit", ".env", "ask ask deny allow"),
        ("Write", "out/new", "ask ask deny allow"),
        ("Write", "../skills/a", "ask ask deny allow"),
        ("Bash", "make", "ask ask ask allow"),
        ("WebFetch", "docs.test", "ask ask ask allow"),
        ("mcp__a__b", "", "ask ask ask allow"),
    ],
)
def test_the_modes(rules, judge, root, tool, subject, by_mode):
    (root / "out").symlink_to(root.parent)
    (root / "innocent").symlink_to(".env")
    modes = ["default", "acceptEdits", "plan", "bypassPermissions"]
    assert [judge(rules(mode), tool, subject).decision for mode in modes] == by_mode.split()


@pytest.mark.parametrize(
    "name",
    [
        ".git/config",
        "sub/.GIT/hooks/x",
        ".foldline/a",
        ".claude/settings.local.json",
        ".mcp.json",
        "../state/a",
        "door/config",
        "servers.json",
    ],
)
@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
def test_changing_what_controls_foldline_always_asks(rules, judge, root, name, mode):
    (root / "door").symlink_to(".git")
    (root / ".mcp.json").symlink_to("servers.json")
    permissions = rules(mode, allow=["Edit", "Write", "Bash", "Edit(//**)"])
    commands = [
        f"echo x >> {name}",
        f"cd sub && a &>'../{name}'",
        f"sh -c 'a >{name}'",
        f"(( 1 )); a >|{name}",
    ]
    for tool, subject in [("Edit", name), ("Write", name), *(("Bash", command) for command in commands)]:
        verdict = judge(permissions, tool, subject)
        assert (verdict.decision, verdict.always) == ("ask", ()), subject


@pytest.mark.parametrize(
    ("rule", "tool", "inside", "outside"),
    [
        ("Edit(src/**)", "Write", "src/a/b.py", "src/../b.py"),
        ("Edit(/src/*.py)", "Edit", "src/a.py", "src/a/b.py"),
        ("Edit(*.{md,txt})", "Edit", "docs/a.md", "a.py"),
        ("Read(./.env)", "Grep", ".env", "sub/.env"),
        ("Read(../other)", "Read", "../other/a", "../other2/a"),
        ("Bash(git *)", "Bash", "git", "gitk"),
        ("Bash(npm test:*)", "Bash", "npm test -- a", "npm testx"),
        ("Bash(git * main)", "Bash", "git push a main", "git push main a"),
        ("Bash(make)", "Bash", "make", "make install"),
        ("WebFetch(domain:docs.test)", "WebFetch", "docs.test.", "docs.test.other.test"),
        ("WebFetch(domain:*.docs.test)", "WebFetch", "a.docs.test", "adocs.test"),
    ],
)
def test_what_a_rule_covers(rules, judge, rule, tool, inside, outside):
    allowing, denying = rules(allow=[rule]), rules("bypassPermissions", allow=[rule], deny=[rule])
    assert [judge(allowing, tool, subject).decision for subject in (inside, outside)] == ["allow", "ask"]
    assert [judge(denying, tool, subject).decision for subject in (inside, outside)] == ["deny", "allow"]
    assert judge(rules(allow=[rule], ask=[rule]), tool, inside).decision == "ask"


@pytest.mark.parametrize("rule", ["mcp__git", "mcp__git__*", "mcp__git__log"])
def test_rules_for_mcp_tools(rules, judge, rule):
    tools = ["mcp__git__log", "mcp__github__log"]
    assert [judge(rules(allow=[rule]), tool, "").decision for tool in tools] == ["allow", "ask"]


@pytest.mark.parametrize(
    "command",
    [
        "ls | grep a",
        'ls "$A $B"',
        "git status && git diff 2>&1 | grep -v 'a;b' > /dev/null",
        "cd src && ls *.py # why",
        'ls "$(git rev-parse --show-toplevel)" $HOME',
        "git log \\\n  --oneline",
        "for name in a b; do ls $name; done",
        "grep a < src/a.py",
        "git commit -m \"$(cat <<'EOF'\nDon't `touch m` (yet)\n\n$(ever)\nEOF\n)\"",
    ],
)
def test_a_command_whose_every_part_is_allowed_runs(rules, judge, command):
    permissions = rules(
        allow=["Bash(ls *)", "Bash(grep *)", "Bash(git *)", "Bash(cat)"], deny=["Bash(touch *)"]
    )
    assert judge(permissions, "Bash", command).decision == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "git log > out",
        "git log > $FILE",
        "git apply < .env",
        "git apply < ../patch",
        "cd .. && git status",
        "PAGER=x git log",
        "PATH=.; git log",
        "export PATH=.; git log",
        "for PATH in .; do git log; done",
        "./git status",
        "git() { x; }; git",
        "git $((x))",
        "git ${x@P}",
        "git 'unclosed",
    ],
)
def test_a_pattern_allows_no_more_than_it_says(rules, judge, command):
    assert judge(rules(allow=["Bash(git *)"]), "Bash", command).decision == "ask"


@pytest.mark.parametrize(
    "command",
    [
        *(f"git status {joint} touch m" for joint in ["&&", "||", ";", "|", "&", "\n"]),
        "git log $(touch m)",
        "git log `touch m`",
        "(touch m)",
        "git diff <(touch m)",
        'git log > "$(touch m)"',
        "A=$(touch m) git log",
        "A=1 /usr/bin/touch m",
        "t'ou'\"c\"\\h m",
        "env -u A B=1 touch m",
        "sudo -u root nice -n 5 touch m",
        "echo m | xargs -n1 touch",
        "find . -exec touch m \\;",
        "bash -o pipefail -lc \"sh -c 'touch m'\"",
        "eval touch m",
        "time touch m",
        "git -C sub push origin",
        "cat .env",
        "git apply < .env",
        "echo > .env",
    ],
)
@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
def test_a_denied_command_is_found_wherever_it_hides(rules, judge, command, mode):
    permissions = rules(
        mode, allow=["Bash(git *)"], deny=["Bash(touch *)", "Bash(git push *)", "Read(./.env)"]
    )
    assert judge(permissions, "Bash", command).decision == "deny"


@pytest.mark.parametrize(
    "command",
    [
        "x=touch; $x m",
        "git 2>&1 push",
        "${x:-tou}ch m",
        "echo touch m | sh",
        "tou\\\nch m",
        "cat <<E\n`touch m`\nE",
        "$'touch' m",
    ],
)
def test_what_may_hide_a_denied_command_asks(rules, judge, command):
    permissions = rules("bypassPermissions", deny=["Bash(touch *)", "Bash(git push *)"])
    assert judge(permissions, "Bash", command).decision == "ask"


def test_plan_mode_lets_rules_allow_only_what_looks(rules, judge):
    permissions = rules("plan", allow=["Bash", "Edit"])
    commands = ["git log | head", "make", "git log --output=m", "echo > m"]
    assert [judge(permissions, "Bash", command).decision for command in commands] == [
        "allow",
        "ask",
        "ask",
        "deny",
    ]


@pytest.mark.parametrize(
    ("tool", "subject", "always"),
    [
        (
            "Bash",
            "git status -s && npm run test:unit | head",
            ["Bash(git status *)", "Bash(npm run test:unit *)", "Bash(head *)"],
        ),
        ("Bash", "rm -r build/*", ["Bash(rm -r build/\\*)"]),
        ("Bash", "uv run python a.py > out", ["Bash(uv run python a.py)", "Edit(./out)"]),
        ("Edit", "app/[id].tsx", ["Edit(./app/\\[id\\].tsx)"]),
        ("Read", ".env", ["Read(./.env)"]),
        ("WebFetch", "docs.test", ["WebFetch(domain:docs.test)"]),
        ("mcp__a__b", "", ["mcp__a__b"]),
    ],
)
def test_always_adds_narrow_rules_that_then_hold(rules, judge, tool, subject, always):
    permissions = rules()
    assert list(judge(permissions, tool, subject).always) == always
    permissions.grant(always)
    assert judge(permissions, tool, subject).decision == "allow"
    assert judge(permissions, "Bash", "rm -r build/ src").decision == "ask"
    permissions.revoke(always[0])
    assert judge(permissions, tool, subject).decision == "ask"


def test_what_only_the_user_can_agree_to_asks_in_any_mode(rules, root):
    verdict = rules("bypassPermissions", allow=["ExitPlanMode"]).judge(
        "ExitPlanMode", Access(confirm=True), root
    )
    assert (verdict.decision, verdict.always) == ("ask", ())


@pytest.mark.parametrize("rule", ["", "Bash(git", "Bash()", "Bash git", "WebFetch(docs.test)", "Read([z-a])"])
def test_a_malformed_rule_is_refused(rules, rule):
    with pytest.raises(ValueError, match=r"not a permission rule|bad path pattern"):
        rules(deny=[rule])


def test_splitting_a_flag():
    assert split_rules("Bash(git a,b),Read, Bash(echo $(a) b) Edit,") == [
        "Bash(git a,b)",
        "Read",
        "Bash(echo $(a) b)",
        "Edit",
    ]
