// The sections on what ran around the tests: faults, properties, runners, services and conditions.

function showFaults() {
  if (!run.faults.length && !run.seeds) return;
  const draw = (fault) =>
    row(badge(fault.fired ? "fault" : "note", fault.fired ? "fired" : "not fired"), [
      make("p", "mono", fault.what),
      muted("in ", owner(testCalled(fault.owner), fault.owner)),
    ]);
  const seeds =
    run.seeds &&
    factList([
      ["Seeds tried", spellCount(run.seeds)],
      ["Failing seeds", run.failingSeeds || "none"],
    ]);
  const list =
    pagedList(run.faults, 10, draw, "faults") ?? make("p", "empty", "No fault fired in the run that is shown.");
  showSection("faults", run.faults.length && spellCount(run.faults.length), seeds, list);
}

function showProperties() {
  if (!run.properties.length) return;
  const draw = ({ id, kind, outcome, location }) =>
    row(
      badge(["passed", "failed"].includes(outcome) ? outcome : "unconfirmed", outcome),
      [make("p", "", id), location && make("p", "muted mono", location)],
      [kind],
    );
  showSection("properties", spellCount(run.properties.length), pagedList(run.properties, 10, draw, "properties"));
}

function runnerRow({ name, versions, counts, status }) {
  const filter = { section: "tests", runner: name, search: "", outcome: "", page: "" };
  const isOneOfSeveral = run.runners.some((each) => each.name !== name);
  return row(
    badge("note", "runner"),
    [
      isOneOfSeveral ? link("name", name, filter) : make("span", "name", name),
      versions && make("span", "muted", ` ${versions}`),
      make("p", "", counts.map(([outcome, count]) => `${spellCount(count)} ${outcome}`).join(" · ") || "no tests"),
    ],
    [status === null ? "did not finish" : `status ${status}`],
  );
}

function showSetup() {
  const labelled = (label, isKnown, ...body) => isKnown && row(badge("note", label), body);
  const rest = [
    labelled(
      "settings",
      run.settings.length,
      make("p", "words", ...run.settings.map((words) => make("code", "", words))),
    ),
    labelled("conditions", run.conditions.length, factList(run.conditions)),
    labelled("origin", true, factList(run.origin)),
  ];
  const lists = [pagedList(run.runners, 10, runnerRow, "runners"), pagedList(run.services, 10, serviceRow, "services")];
  showSection("setup", "", ...lists, make("ul", "", ...rest));
}
