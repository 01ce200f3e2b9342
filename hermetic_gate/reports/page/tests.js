// The list of all tests, with its search and filters.

const ORDERS = new Map([
  ["", (one, other) => !one.violation - !other.violation || one.rank - other.rank],
  ["slowest", (one, other) => other.seconds - one.seconds],
  ["collected", () => 0],
]);

function evidenceOf(test) {
  const ofMark = (mark) => [mark.what, mark.command, mark.explanation, mark.tree, mark.stacks];
  const ofAttempt = (attempt) => [attempt.message, ...attempt.evidence.map((piece) => piece.text)];
  return withoutColours([...test.attempts.flatMap(ofAttempt), ...test.marks.flatMap(ofMark)].join("\n"));
}

function wordsOf(test) {
  const isPlain = test.outcome === "passed" && !test.message && !test.marks.length;
  return (test.words ??= (isPlain ? test.id : `${test.id}\n${test.message}\n${evidenceOf(test)}`).toLowerCase());
}

// If the name and the message do not show why a test was found, the line that does.
function foundIn(test, words) {
  const word = words.find((each) => !`${test.id}\n${test.message}`.toLowerCase().includes(each));
  const line = word && evidenceOf(test).split("\n").find((each) => each.toLowerCase().includes(word));
  return line ? line.slice(Math.max(line.toLowerCase().indexOf(word) - 40, 0)).trim() : test.message;
}

function offerFilters() {
  const [outcomes, runners] = [new Set(), new Set()];
  for (const test of run.tests) {
    outcomes.add(test.outcome).add(test.violation && "violation");
    if (test.runner) runners.add(test.runner);
  }
  const options = (names) => names.map((name) => new Option(name));
  find("#outcome").append(...options(["violation", ...run.outcomes].filter((name) => outcomes.has(name))));
  find("#runner").append(...options([...runners].sort()));
  let isTyping = false; // one search is one step for Back
  for (const key of ["search", "outcome", "runner", "order"]) {
    const control = find(`#${key}`);
    control.hidden = key === "runner" ? runners.size < 2 : !run.tests.length;
    control.addEventListener("input", () => {
      const changes = { section: "tests", [key]: control.value, page: "" };
      if (isTyping && key === "search") address.amend(changes);
      else address.go(changes);
      isTyping = key === "search";
    });
    address.watch([key], (value) => {
      const isOffered = !control.options || [...control.options].some((option) => option.value === value);
      if (!isOffered && key !== "order") control.append(new Option(value));
      if (control.value !== value) control.value = ORDERS.has(value) || key !== "order" ? value : "";
    });
  }
  for (const [source, event] of [[find("#search"), "blur"], [window, "popstate"]]) {
    source.addEventListener(event, () => (isTyping = false));
  }
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || find("dialog").open || event.target.matches("input")) return;
    event.preventDefault();
    find("#search").focus();
  });
}

function showTests() {
  const sorted = new Map();
  let words = [];
  const pager = new Pager(50, (test) => testRow(test, foundIn(test, words)), "page");
  const none = make("p", "empty", run.tests.length ? "No test matches." : "The command gave no per-test results.");
  showSection("tests", "", pager.element, none);
  offerFilters();
  address.watch(["search", "outcome", "runner", "order", "page"], (search, outcome, runner, order, page) => {
    if (!sorted.has(order)) sorted.set(order, run.tests.toSorted(ORDERS.get(order) ?? ORDERS.get("")));
    words = search.toLowerCase().split(/\s+/).filter(Boolean);
    const hasOutcome = (test) => !outcome || (outcome === "violation" ? test.violation : test.outcome === outcome);
    const hasWords = (test) => words.every((word) => wordsOf(test).includes(word));
    const tests = sorted.get(order).filter((test) => hasOutcome(test) && (!runner || test.runner === runner) && hasWords(test));
    const some = tests.length < run.tests.length ? `${spellCount(tests.length)} of ` : "";
    find("#matches").textContent = run.tests.length ? some + spellCount(run.tests.length) : "";
    none.hidden = tests.length > 0;
    pager.show(tests, page);
  });
}
