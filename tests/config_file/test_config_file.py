from pathlib import Path

import pytest

from tickwheel.errors import InvalidInput
from tickwheel.internal.config_file import CommandHandler, WebhookHandler, load_config, parse_config

SAMPLE = """\
# 夜間バッチ
owner: billing
handlers:
  invoice:
    command: [ruby, invoice.rb, --retries, 3]
    env: {UMASK: 0022}
  notify: {url: "https://example.com/hook", secret_env: HOOK_SECRET}
schedules:
  - name: invoices
    type: invoice
    cron_expression: 0 6 1 * *
    calendar:
      weekends: yes
      on_closed: next
    description: |
      Monthly.
      Ask finance first.
"""


def parse(text: str):
    return parse_config(text.encode(), "jobs.yaml")


def refusal(text: str) -> str:
    with pytest.raises(InvalidInput) as caught:
        parse(text)
    return caught.value.message


def with_field(line: str) -> str:
    return f"schedules:\n  - name: a\n    every_seconds: 60\n    {line}\n"


def test_sample(tmp_path):
    (tmp_path / "jobs.yaml").write_bytes(SAMPLE.encode())
    config = load_config(tmp_path / "jobs.yaml")
    assert config.handlers == {
        "invoice": CommandHandler(command=["ruby", "invoice.rb", "--retries", "3"], env={"UMASK": "0022"}),
        "notify": WebhookHandler(url="https://example.com/hook", secret_env="HOOK_SECRET"),
    }
    [schedule] = config.schedules
    assert (config.owner, schedule.owner, schedule.cron_expression) == ("billing", "billing", "0 6 1 * *")
    assert schedule.calendar.weekends is True


@pytest.mark.parametrize(
    "saved",
    [
        SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.encode("shift_jis"),
        SAMPLE.replace("\n", " \t\n").encode(),
        SAMPLE.rstrip().encode(),
        SAMPLE.replace("  ", "\t").encode(),
        SAMPLE.replace("    ", "\t").encode(),
        SAMPLE.replace(": ", ":\t").replace("- ", "-\t").replace("\n    ", "\n\t").encode(),
        f"---\n{SAMPLE}---\n".encode(),
    ],
    ids=["windows", "utf-16", "legacy-comment", "trailing", "no-newline", "tab-2", "tab-4", "tab-gaps", "markers"],
)
def test_the_editor_makes_no_difference(saved):
    assert parse_config(saved, "jobs.yaml") == parse(SAMPLE)


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("09:00", "09:00"),
        ("12:30", "12:30"),
        ("0755", "0755"),
        ("+81312345678", "+81312345678"),
        ("2027-01-04", "2027-01-04"),
        (".inf", ".inf"),
        ("'no'", "no"),
        ("!!str 5", "5"),
        ("false", False),
        ("null", None),
        ("-1.5", -1.5),
        ("2.0", 2.0),
        ("12345678901234567", 12345678901234567),
    ],
)
def test_payload_values(typed, value):
    found = parse(with_field(f"payload_template: {{on: {typed}}}")).schedules[0].payload_template
    assert repr(found) == repr({"on": value})


def test_text_fields_keep_what_was_typed():
    config = parse(
        "handlers:\n"
        "  404: {command: [true, no, 1.10, ~, 0755], cwd: ~, env: {A: 1e3, B: off, C: }}\n"
        "schedules:\n"
        "  - {name: 1.10, type: 404, every_seconds: 1e3, starts_at: 2027-01-04T09:00:00+09:00,\n"
        "     calendar: {holidays: NO, dates: [2027-12-29]}}\n"
    )
    assert config.handlers["404"] == CommandHandler(
        command=["true", "no", "1.10", "~", "0755"], cwd=str(Path.home()), env={"A": "1e3", "B": "off", "C": ""}
    )
    [schedule] = config.schedules
    assert (schedule.name, schedule.type, schedule.every_seconds) == ("1.10", "404", 1000)
    assert schedule.calendar.holidays == "NO"


def test_quotes_around_a_number_make_no_difference_to_a_numeric_field():
    assert parse(with_field('max_retries: "2"')).schedules[0].max_retries == 2


def test_anchors_share_settings():
    config = parse("schedules:\n  - &base {name: a, every_seconds: 5}\n  - {<<: *base, name: b}\n")
    assert [(schedule.name, schedule.every_seconds) for schedule in config.schedules] == [("a", 5), ("b", 5)]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("cron_expression: */5 * * * *", 'write cron_expression: "*/5 * * * *"'),
        ("cron_expression: * * * * * # often", 'write cron_expression: "* * * * *"'),
        ("cron_expression: @daily", 'write cron_expression: "@daily"'),
        ("payload_template: {day: {{local_date}}}", 'payload_template.day: YAML needs quotes here; write "{{local_'),
        ("payload_template: {file: out/{{local_date}}.csv}", 'write file: "out/{{local_date}}.csv"'),
        ("payload_template: {{local_date}}.csv", 'write payload_template: "{{local_date}}.csv"'),
        ("payload_template: {dry_run: no}", 'write false, or "no" in quotes'),
        ("payload_template: {version: 1.10}", 'write 1.1, or "1.10" in quotes'),
        ("payload_template: {commit: 1e3}", 'write 1000.0, or "1e3" in quotes'),
        ("description: note: careful", "write description: 'note: careful'"),
        ("description: ! careful", "starts with ! in quotes"),
        ('description: "C:\\jobs"', "use single quotes"),
        ('description: "never closed', "quotes and brackets"),
        ("starts_at: 2027-01-04 09:00:00", "no UTC offset"),
        ("every_seconds: 30", "given twice, first on line 3"),
        ("time_zone: UTC", "timezone"),
    ],
)
def test_trap_is_refused_on_its_line_with_what_to_type(line, advice):
    [problem] = refusal(with_field(line)).splitlines()
    assert problem.startswith("jobs.yaml:4: ")
    assert advice in problem


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("# nothing\n", "is empty"),
        ("0 9 * * * backup\n", "not a config file"),
        ("schedule: []", "did you mean schedules?"),
        ("schedules: {a: {every_seconds: 5}}", "must be a list"),
        ("schedules: [{name: a, cron_expression: 0 9,17 * * *}]", "put the whole cron expression in quotes"),
        ("owner: a\n---\nowner: b", "one YAML document"),
        ("owner: a\nschedules: [{name: a, owner: b, every_seconds: 5}]", "differs from the file's owner"),
        ("handlers: {a: {command: ruby 'my job.rb'}}", 'command: ["ruby", "my job.rb"]'),
        ("handlers: {a: {shell: ls, url: 'http://localhost'}}", "exactly one of"),
        ("handlers: {a: {cwd: /srv}}", "exactly one of"),
        ("handlers: {a: {url: 'file:///etc/hosts'}}", "http or https"),
        ("handlers: {a: {url: 'http://localhost', secret_env: $HOOK}}", "name of an environment variable"),
        ("handlers: {a: {shell: ls, env: [A=1]}}", "as a mapping"),
        ("handlers:\n    a:\n\tshell: ls", "indent with spaces"),
        ("owner: " + "[" * 200 + "]" * 200, "nested more than"),
        ("owner: \x1b", "control character"),
        ("owner:\xa0a", "U+00A0"),
        ("handlers:\n\u3000a: {shell: ls}", "U+3000"),
        ("```yaml\nowner: a\n```", "Markdown"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "too large"),
    ],
)
def test_wrong_shape_is_refused_with_what_to_type(text, advice):
    assert advice in refusal(text)


def test_every_bad_entry_is_listed_with_its_line_and_field():
    message = refusal(
        "handlers:\n"
        "  fetch: {command: []}\n"
        "schedules:\n"
        "  - name: good\n"
        "    every_seconds: 5\n"
        "  - name: late\n"
        "    cron_expression: 0 25 * * *\n"
        "    calendar: {holidays: Atlantis}\n"
        "  - {name: good, every_seconds: 5}\n"
        "  - every_seconds: 5\n"
    )
    assert [line.split(": ")[:3] for line in message.splitlines()] == [
        ["jobs.yaml:2", "handler 'fetch'", "command"],
        ["jobs.yaml:7", "schedule 'late'", "cron_expression"],
        ["jobs.yaml:8", "schedule 'late'", "calendar.holidays"],
        ["jobs.yaml:9", "schedule 'good'", "name"],
        ["jobs.yaml:10", "schedule number 4", "name"],
    ]


def test_unreadable_files_are_named(tmp_path):
    with pytest.raises(InvalidInput, match=r"cannot read .*missing\.yaml: No such file"):
        load_config(tmp_path / "missing.yaml")
    with pytest.raises(InvalidInput, match=r"jobs\.yaml:2: .* save the file as UTF-8"):
        parse_config("# ok\nowner: café".encode("latin-1"), "jobs.yaml")
