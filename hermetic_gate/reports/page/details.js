// The dialog that tells all about one test, hang, finding or process.

function openDetails(title, ...parts) {
  find("#details-title").textContent = title;
  find("#details").replaceChildren(...parts.filter(Boolean));
  if (!find("dialog").open) find("dialog").showModal();
  find("#details").scrollTop = 0;
  find("#details").focus();
}

function owner(test, name = test.id) {
  return test ? button("link", name, () => openTest(test)) : make("span", "mono", name);
}

function diagnosis(hang) {
  const stacks = hang.stacks || "None: it is not Python, or it has its signals blocked.";
  return [
    make("p", "", badge("hang"), ` ${hang.what}, ${spellSeconds(hang.at)} into the run (phase: ${hang.phase})`),
    hang.explanation && make("p", "prose cause", hang.explanation),
    ...(hang.tree ? [make("h3", "", "Processes"), make("pre", "", hang.tree)] : []),
    make("h3", "", "Python stacks"),
    make("pre", "", stacks),
  ];
}

function openHang(hang) {
  openDetails(`Diagnosis of ${hang.who}`, ...diagnosis(hang));
}

function hangRow(hang) {
  return row(
    badge("hang"),
    [owner(hang.test, hang.who), ` ${hang.what}`, make("p", "muted", hang.explanation.split("\n")[0])],
    [button("", "Diagnosis", () => openHang(hang))],
  );
}

function findingRow(finding) {
  const rules = finding.rules.map((rule, number) =>
    make("p", "rule", make("span", "muted", number ? "or setting" : "flag"), make("code", "", rule)),
  );
  const fix = finding.fix && make("p", "muted", finding.fix + (rules.length ? ":" : "."));
  return row(
    badge(finding.status, finding.category),
    [owner(finding.test, finding.who), ` ${finding.what}`, fix, ...rules],
    [`${finding.status} at ${spellSeconds(finding.at)}`],
  );
}

function openMarks(marks) {
  const [first] = marks;
  if (marks.length > 1) {
    const draw = (mark) => (mark.status === "hang" ? hangRow(mark) : findingRow(mark));
    openDetails(`${spellCount(marks.length)} marks`, pagedList(marks, 20, draw));
  } else if (first.status === "hang") {
    openHang(first);
  } else {
    openDetails("Finding", make("ul", "", findingRow(first)), factList([["Command", first.command]]));
  }
}

function attemptRow(attempt) {
  const facts = factList([
    ["Took", spellSeconds(attempt.seconds)],
    ["Began at", attempt.began !== null && spellSeconds(attempt.began)],
    ["Worker", attempt.worker],
    ["Round", attempt.round > 1 && String(attempt.round)],
  ]);
  const detail = attempt.detail && make("pre", "", attempt.detail);
  return row(badge(attempt.outcome), [facts, make("p", "prose", attempt.message), detail]);
}

function openTest(test) {
  const own = (items) => items.filter((item) => item.test === test);
  const part = (title, items, draw) => (items.length ? [make("h3", "", title), pagedList(items, 10, draw)] : []);
  openDetails(
    test.id,
    make("p", "", badge(test.outcome), ` ${test.message}`),
    ...own(run.hangs).slice(-1).flatMap(diagnosis),
    ...part("Findings", own(run.findings), findingRow),
    ...part("Hints", own(run.notes), noteRow),
    ...part("Unconfirmed", own(run.gaps), gapRow),
    ...part("Attempts", test.attempts, attemptRow),
  );
}

function openProcess(process) {
  const facts = factList([
    ["Owner", owner(process.test, process.who)],
    ["Began at", spellSeconds(process.began)],
    ["Seen for", spellSeconds(process.seconds)],
  ]);
  openDetails(`Process ${process.pid}`, make("pre", "", process.command), facts);
}
