// The sections that are lists: the verdict's causes, findings, unconfirmed verifications and tests.

function noteRow(note) {
  return row(badge(note.label), [note.test && owner(note.test), note.test && ": ", note.text]);
}

function gapRow(gap) {
  const kind = gap.kind && gap.kind !== "other" ? ` [${gap.kind}]` : "";
  const denial = gap.denial && make("p", "muted", `After gate denied ${gap.denial}: the jail may be the cause.`);
  return row(
    badge(gap.accepted ? "accepted" : "unconfirmed", gap.cause),
    [owner(gap.test, gap.test?.id ?? gap.id), ` ${gap.reason || "no reason was given"}${kind}`, denial],
    [
      gap.disposition ? badge(gap.accepted ? "accepted" : "unconfirmed", gap.disposition) : "not in the register",
      gap.recheck && ` recheck on ${gap.recheck}`,
      gap.note && make("p", "", gap.note),
    ],
  );
}

function testRow(test) {
  const message = test.message && make("span", "muted", ` ${test.message}`);
  return row(badge(test.outcome), [owner(test), message], [test.attempts.length && spellSeconds(test.seconds)]);
}

function showVerdict() {
  const hung = new Map(run.hangs.map((hang) => [hang.test, hang]));
  const failures = run.failures.toSorted((one, other) => one.rank - other.rank);
  const causes = [
    ...run.hangs.filter((hang) => !hang.test),
    ...failures.map((test) => (test.outcome === "timed-out" && hung.get(test)) || test),
  ];
  find("#verdict").append(
    factList(run.facts),
    pagedList(causes, 5, (cause) => (cause.status === "hang" ? hangRow(cause) : testRow(cause))),
    pagedList(run.notes, 5, noteRow),
  );
}

function showList(section, items, draw, ifEmpty) {
  section.querySelector(".bar").append(make("span", "muted", items.length && spellCount(items.length)));
  section.append(items.length ? pagedList(items, 20, draw) : make("p", "empty", ifEmpty));
}

function showGaps() {
  const gaps = run.gaps.toSorted((one, other) => one.accepted - other.accepted);
  showList(find("#unconfirmed"), gaps, gapRow, "Nothing is unconfirmed.");
  if (run.accept) {
    const command = make("code", "", run.accept);
    find("#unconfirmed").append(make("p", "foot", "Mend them, or accept them where the tests ran:", command));
  }
}

function showTests() {
  const [search, outcome, order] = ["#search", "#outcome", "#order"].map(find);
  const orders = {
    worst: (one, other) => one.rank - other.rank,
    slowest: (one, other) => other.seconds - one.seconds,
    collected: () => 0,
  };
  const holder = find("#tests").appendChild(make("div"));

  function update() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const hasWords = (test) =>
      words.every((word) => (test.words ??= `${test.id} ${test.message}`.toLowerCase()).includes(word));
    const tests = run.tests.filter((test) => (!outcome.value || test.outcome === outcome.value) && hasWords(test));
    const some = tests.length < run.tests.length ? `${spellCount(tests.length)} of ` : "";
    const none = run.tests.length ? "No test matches." : "The command gave no per-test results.";
    find("#matches").textContent = run.tests.length ? some + spellCount(run.tests.length) : "";
    tests.sort(orders[order.value]);
    holder.replaceChildren(tests.length ? pagedList(tests, 50, testRow) : make("p", "empty", none));
  }

  const seen = new Set(run.tests.map((test) => test.outcome));
  outcome.append(...run.outcomes.filter((name) => seen.has(name)).map((name) => new Option(name)));
  for (const control of [search, outcome, order]) {
    control.hidden = !run.tests.length;
    control.addEventListener("input", update);
  }
  update();
}
