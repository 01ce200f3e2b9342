"""report.html, in a real browser."""

import re

import pytest
from harness import REPOSITORY, as_user

from hermetic_gate.model import events
from hermetic_gate.model.ledger import Ledger
from hermetic_gate.model.verdict import judge
from hermetic_gate.reports.formats import render

START = events.RunStarted("id", "2027-01-08T00:00:00Z", ["pytest"], "/p", "/p", "class", {}, "0")
ENDING = (events.CommandEnded(0), events.RunEnded())
HOSTILE = "</script><!--<script>alert(1)</script><img src=//a.test onerror=alert(1)>\"'&amp;{{data}}"


def ran(name, outcome="passed", began=1, seconds=1, worker="gw0", message="", detail=""):
    return [
        (events.TestStarted(1, name, worker), began),
        (events.TestFinished(1, name, outcome, seconds, message, detail), began + seconds),
    ]


MIXED = [
    *ran("t.py::test_pull"),
    (events.Found("dns", "t.py::test_pull", "api.test", "violation"), 1.5),
    *ran("t.py::test_hg", "skipped", began=2, message="hg is not installed"),
    *ran("t.py::test_svn", "skipped", began=3, message="svn is not installed"),
    (events.Disposed("t.py::test_hg", "skipped", "accepted", "only in CI", "2027-03-01"), 9),
    *ran("t.py::test_apply", "timed-out", seconds=7, worker="gw1"),
    (events.Hang("t.py::test_apply", "test", 7, ["sleep holds the pipe"], ["41 sleep 600"], "in read"), 8),
    (events.ProcessSeen("t.py::test_apply", 41, "sleep 600", 6), 8),
]


@pytest.fixture
def show(visit, tmp_path):
    """Open the report of a run that had these events, each with its time."""

    def show(happened, start=START, ending=ENDING, **options):
        ledger = Ledger()
        for event, at in [(start, 0), *happened, *((event, 10) for event in ending)]:
            ledger.add(*events.decode(events.encode(event, at)))
        file = tmp_path / "report.html"
        file.write_bytes(render(judge(ledger), "html").encode())
        return visit(file, **options)

    return show


def sections_of(page):
    shown = page.locator("section:visible").all()
    return [each.get_attribute("id") for each in sorted(shown, key=lambda each: each.bounding_box()["y"])]


def listed(page):
    return page.locator("#tests .link").all_inner_texts()


def dialog_of(page):
    assert page.is_visible("dialog")
    return page.inner_text("dialog")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def tab_to(page, selector):
    for _ in range(40):
        press(page, "Tab")
        if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"Tab does not reach {selector}")


def brightness(page):
    colour = page.evaluate("() => getComputedStyle(document.body).backgroundColor")
    return sum(map(int, re.findall(r"\d+", colour))) / 3


@as_user
def test_a_real_run_leaves_a_page_with_its_finding_and_its_hang(project, visit):
    for name in ("kubectl", "test_deploy.py"):
        project.write(name, (REPOSITORY / "examples/kubectl" / name).read_text(), executable=True)
    source = """
        import socket, pytest
        def test_pull():
            with pytest.raises(OSError):
                socket.getaddrinfo("api.example.test", 443)
    """
    run = project.pytest(source, "--test-timeout", "3s")
    page = visit(run.folder / "report.html")
    assert page.text_content("h1") == "failed"
    assert f"gate: failed · {page.inner_text('#headline')}" in run.stderr
    assert "--allow-egress 'test_it.py::test_pull=api.example.test:443'" in page.inner_text("#findings")
    assert set(listed(page)) == set(run.outcomes)
    page.click(".mark.hang")
    page.locator("dialog").get_by_text("sleep 600").first.wait_for()
    assert "test_deploy.py::test_apply" in dialog_of(page)
    assert project.gate("report", "--format", "html").stdout == (run.folder / "report.html").read_text()


@as_user
def test_a_folder_that_is_used_again_loses_its_old_page(project):
    assert project.shell("true", "--results", "out").status == 0
    assert (project.root / "out/report.html").exists()
    assert project.shell("[ ! -e out/report.html ]", "--results", "out").status == 0


def test_the_verdict_comes_first_and_the_tests_last(show):
    assert sections_of(show(MIXED)) == ["verdict", "findings", "unconfirmed", "timeline", "tests"]


def test_the_verdict_needs_no_script(show):
    page = show(MIXED, java_script_enabled=False)
    assert sections_of(page) == ["verdict"]
    assert page.text_content("h1") == "failed"
    assert page.inner_text("#headline").startswith("1 passed · 2 skipped · 1 timed-out · 1 finding")


def test_gaps_show_their_register_state_and_open_ones_come_first(show):
    unlisted, accepted = show(MIXED).locator("#unconfirmed .row").all_inner_texts()
    assert re.search(r"test_svn.*svn is not installed.*not in the register", unlisted, re.DOTALL)
    assert re.search(r"test_hg.*accepted.*2027-03-01.*only in CI", accepted, re.DOTALL)


def test_tests_are_searched_by_name_message_and_outcome(show):
    page = show(MIXED)
    assert listed(page)[0] == "t.py::test_apply"
    press(page, "/")
    page.keyboard.type("INSTALLED svn")
    assert (listed(page), page.inner_text("#matches")) == (["t.py::test_svn"], "1 of 4")
    page.fill("#search", "nowhere")
    assert "No test matches" in page.inner_text("#tests")
    page.fill("#search", "")
    page.select_option("#outcome", "passed")
    assert listed(page) == ["t.py::test_pull"]


def test_a_long_run_is_paged_and_all_of_it_is_searched(show):
    page = show([pair for n in range(5000) for pair in ran(f"t.py::n{n}.", began=n / 1000, seconds=0.001)])
    assert page.locator("*").count() < 1000
    page.get_by_role("button", name="Next").click()
    assert listed(page)[0] == "t.py::n50."
    page.fill("#search", "n4999.")
    assert listed(page) == ["t.py::n4999."]


def test_marks_lie_in_the_lane_of_their_test_at_their_time(show):
    page = show(MIXED)
    assert page.locator("#lanes div").all_inner_texts() == ["gw0", "gw1", "processes"]
    plot = page.locator("canvas").bounding_box()
    for mark, worker, at in ((".mark.violation", "gw0", 1.5), (".mark.hang", "gw1", 8)):
        box = page.locator(mark).bounding_box()
        lane = page.locator("#lanes").get_by_text(worker).bounding_box()
        assert lane["y"] <= box["y"] < lane["y"] + lane["height"]
        assert (box["x"] + box["width"] / 2 - plot["x"]) / plot["width"] == pytest.approx(at / 10, abs=0.03)


@pytest.mark.parametrize(
    ("lane", "expected"),
    [("gw1", "sleep holds the pipe"), ("processes", "Process 41")],
    ids=["hang", "process"],
)
def test_a_click_on_a_bar_opens_it(show, lane, expected):
    page = show(MIXED)
    plot = page.locator("canvas").bounding_box()
    label = page.locator("#lanes").get_by_text(lane).bounding_box()
    page.click(
        "canvas", position={"x": plot["width"] / 2, "y": label["y"] + label["height"] - 10 - plot["y"]}
    )
    assert expected in dialog_of(page)


def test_a_click_on_a_hang_opens_its_diagnosis(show):
    page = show(MIXED)
    assert not page.is_visible("dialog")
    page.click(".mark.hang")
    assert re.search("sleep holds the pipe.*41 sleep 600.*in read", dialog_of(page), re.DOTALL)


def test_the_keyboard_opens_a_diagnosis_and_comes_back_to_its_mark(show):
    page = show(MIXED)
    tab_to(page, ".mark")
    press(page, "ArrowRight", "Enter")
    assert "sleep holds the pipe" in dialog_of(page)
    press(page, "Escape")
    assert not page.is_visible("dialog")
    assert page.locator(".mark.hang:focus").count() == 1


def test_the_keyboard_walks_the_bars(show):
    page = show(MIXED)
    tab_to(page, "canvas")
    press(page, "ArrowRight", "ArrowRight")
    assert page.inner_text("#pointed").startswith("t.py::test_hg · skipped")
    press(page, "ArrowDown", "Enter")
    assert "sleep holds the pipe" in dialog_of(page)


def test_marks_that_would_overlap_share_a_button_until_a_zoom_parts_them(show):
    found = [(events.Found("dns", "a", f"{n}.test", "violation"), 5 + n / 10) for n in range(2)]
    page = show([*ran("a", seconds=8), *found])
    page.click(".mark")
    assert re.search(r"0\.test.*1\.test", dialog_of(page), re.DOTALL)
    press(page, "Escape", "+", "+", "+")
    assert page.locator(".mark").count() == 2
    press(page, "0")
    assert page.locator(".mark").count() == 1


def test_a_run_that_timed_out_shows_what_was_running_and_its_diagnosis(show):
    hang = events.Hang("session", "run", 9, ["it waits for a lock"], [], "")
    page = show([(events.TestStarted(1, "a"), 1), (hang, 9), (events.RunTimedOut(9), 9)])
    assert "the run reached its time limit of 9s" in page.inner_text("#verdict")
    assert page.locator("#lanes div").all_inner_texts() == ["run", "tests"]
    page.get_by_role("button", name="Diagnosis").click()
    assert "it waits for a lock" in dialog_of(page)


def test_hostile_text_stays_text(show):
    text = HOSTILE + "\udc80\u2028\u202e\0"
    spelled = HOSTILE + r"\udc80\u2028\u202e\x00"
    happened = [
        *ran(text, "timed-out", worker=text, message=text, detail=text),
        (events.Found(text, text, text, "violation", argv=[text]), 1),
        (events.Hang(text, "test", 1, [text], [text], text), 5),
        (events.ProcessSeen(text, 1, text), 2),
        (events.Unconfirmed(text, text, text), 2),
        (events.Hint(text, text), 2),
        (events.Refused(text, text, 2), 9),
    ]
    page = show(happened, START._replace(id=text, command=[text], machine_class=text))
    assert listed(page) == [spelled]
    assert page.title() == f"gate: failed · {spelled}"
    for section in ("#verdict .cause", "#verdict pre", "#findings", "#unconfirmed", "#lanes"):
        assert spelled in page.text_content(section)
    page.click("#tests .link")
    assert page.locator("dialog pre").all_inner_texts() == [spelled] * 3
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_huge_texts_are_cut_and_keep_their_ends(show, tmp_path):
    name = f"t.py::test[{'x' * 1_000_000}end]"
    found = events.Found("dns", name, "a.test", "violation")
    page = show([*ran(name, "failed", message=name, detail=name + " last"), (found, 1)])
    assert (tmp_path / "report.html").stat().st_size < 150_000
    assert re.fullmatch(r"t\.py::test\[x+…x+end\]", *listed(page))
    assert "--allow-egress" not in page.inner_text("#findings")
    page.click("#tests .link")
    assert "end] last" in dialog_of(page)


def test_many_long_failures_do_not_make_a_huge_page(show, tmp_path):
    page = show([pair for n in range(1000) for pair in ran(f"n{n}", "failed", detail=f"{n:20000}")])
    assert (tmp_path / "report.html").stat().st_size < 9_000_000
    page.fill("#search", "n999")
    page.click("#tests .link")
    assert "It is in events.jsonl" in dialog_of(page)


def test_the_theme_follows_the_system_until_it_is_switched(show):
    assert brightness(show(MIXED, color_scheme="light")) > 200
    page = show(MIXED, color_scheme="dark")
    painted = "() => document.querySelector('canvas').toDataURL()"
    dark = page.evaluate(painted)
    assert brightness(page) < 50
    page.get_by_role("button", name="Dark theme").click()
    assert brightness(page) > 200
    assert page.evaluate(painted) != dark


def test_the_policy_allows_no_request(show, visit):
    page = show(MIXED)
    directive = page.evaluate("""() => new Promise((done) => {
        document.addEventListener("securitypolicyviolation", (event) => done(event.effectiveDirective));
        fetch("http://a.test/").catch(() => setTimeout(done, 5000));
    })""")
    assert directive == "connect-src"
    page.close()
    visit.complaints.clear()


def test_a_refused_run_gives_its_cause_and_remedy_and_claims_nothing_else(show):
    page = show([(events.Refused("no user namespaces", "turn them on\nor ask", 2), 0)], ending=[])
    assert sections_of(page) == ["verdict"]
    assert page.text_content("h1") == "refused"
    assert page.inner_text(".cause") == "no user namespaces"
    assert page.inner_text("#verdict pre") == "turn them on\nor ask"


def test_a_run_without_tests_says_so(show):
    page = show([])
    assert page.text_content("h1") == "passed"
    assert "timeline" not in sections_of(page)
    assert "no per-test results" in page.inner_text("#tests")


@as_user
@pytest.mark.parametrize("flags", [[], ["--results", "out"]], ids=["by-id", "elsewhere"])
def test_the_line_that_accepts_the_gaps_works_when_pasted(project, visit, flags):
    assert project.pytest("import pytest\ndef test_it(): pytest.skip('no hg')", *flags).status == 3
    page = visit((project.root / ("out" if flags else ".gate/latest") / "report.html").resolve())
    project.check("sh", "-c", page.locator("#unconfirmed .foot code").inner_text())
    assert project.gate("run", "--", "pytest").status == 0
