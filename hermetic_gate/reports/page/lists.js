// The sections that say why the run is not green: the verdict's causes, the output, findings and gaps.

// One row for each owner.
function violationRows() {
  const byOwner = new Map();
  for (const finding of run.findings.filter((each) => each.status === "violation")) {
    if (!byOwner.has(finding.who)) byOwner.set(finding.who, []);
    byOwner.get(finding.who).push(finding);
  }
  const draw = ([first, ...others]) => {
    const more = others.length ? `, and ${spellCount(others.length)} more` : "";
    return row(badge("violation"), [owner(first.test, first.who), muted(first.what + more)]);
  };
  return pagedList([...byOwner.values()], 3, draw, "violations");
}

function showVerdict() {
  const failures = run.failures.toSorted((one, other) => one.rank - other.rank);
  const hangOf = (test) => test.outcome === "timed-out" && test.marks.findLast((mark) => mark.status === "hang");
  const causes = [...run.hangs.filter((hang) => !hang.test), ...failures.map((test) => hangOf(test) || test)];
  const parts = [
    factList(run.facts),
    pagedList(causes, 5, (cause) => (cause.status === "hang" ? hangRow(cause) : testRow(cause)), "failures"),
    violationRows(),
    pagedList(run.notes, 5, noteRow, "notes"),
    stepList(run.steps, "next"),
  ];
  find("#verdict").append(...parts.filter(Boolean));
}

// It follows the verdict if nothing else explains that.
function showOutput() {
  const rounds = run.outputs.flatMap((text, number) => {
    const title = run.outputs.length > 1 && make("h3", "", `Round ${number + 1}`);
    return text ? [make("div", "inset", title, screenOf(text))] : [];
  });
  if (!rounds.length && !run.needsOutput) return;
  const none = make("p", "empty", "This page has none. If the command printed anything, it is in output.log.");
  showSection("output", rounds.length && "the end of it", ...(rounds.length ? rounds : [none]));
  if (run.needsOutput) find("#verdict").after(find("#output"));
  for (const screen of find("#output").querySelectorAll("pre")) screen.scrollTop = screen.scrollHeight;
}

// The counts in a title are those of the headline.
function spellTally(counts) {
  return counts.flatMap(([count, word]) => (count ? [`${spellCount(count)} ${word}`.trim()] : [])).join(" · ");
}

function showFindings() {
  const count = (status) => run.findings.filter((finding) => finding.status === status).length;
  const tally = spellTally([
    [count("violation"), ""],
    [count("tolerated"), "tolerated"],
    [count("granted"), "granted"],
    [count("note"), "noted"],
  ]);
  showSection(
    "findings",
    tally,
    pagedList(run.findings, 20, findingRow, "findings") ?? make("p", "empty", "No findings."),
  );
}

function showGaps() {
  const accepted = run.gaps.filter((gap) => gap.accepted).length;
  const lapsed = run.gaps.filter((gap) => gap.state === "lapsed").length;
  const tally = spellTally([
    [run.gaps.length - accepted, ""],
    [accepted, lapsed ? `accepted, of which ${spellCount(lapsed)} lapsed` : "accepted"],
  ]);
  const gaps = run.gaps.toSorted((one, other) => (one.tone === "accepted") - (other.tone === "accepted"));
  const list = pagedList(gaps, 20, gapRow, "gaps") ?? make("p", "empty", "Nothing is unconfirmed.");
  showSection("unconfirmed", tally, list, stepList(run.gapSteps, "next"));
}
