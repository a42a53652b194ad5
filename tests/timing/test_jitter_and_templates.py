from tickwheel.internal.timing import Occurrence, fill_template, has_placeholders, jitter_ms, parse_time, to_ms


def test_jitter_never_changes_between_releases():
    assert jitter_ms("default", "daily-sales", 300) == 165883


def test_jitter_spreads_schedules_over_its_whole_range():
    assert {jitter_ms("acme", f"report-{number}", 10) // 1001 for number in range(200)} == set(range(10))
    assert jitter_ms("acme", "report", 0) == 0


def test_placeholders_are_filled_at_any_depth_and_nothing_else_changes():
    occurrence = Occurrence(to_ms(parse_time("2027-01-03T23:00Z")), to_ms(parse_time("2027-01-01T23:00Z")))
    template = {"{{schedule}}": [{"file": "{{schedule}}/{{local_date}}"}, "{{unshifted_date}} {{other}}", 2**70, None]}
    filled = fill_template(template, name="\\1{{local_date}}", timezone="Asia/Tokyo", occurrence=occurrence)
    assert filled == {"{{schedule}}": [{"file": "\\1{{local_date}}/2027-01-04"}, "2027-01-02 {{other}}", 2**70, None]}
    assert fill_template("{{scheduled_at}}", name="", timezone="UTC", occurrence=occurrence) == "2027-01-03T23:00:00Z"


def test_only_known_placeholders_need_filling():
    assert has_placeholders(b'{"day": "{{local_date}}"}')
    assert not has_placeholders(b'{"text": "{{name}}"}')
