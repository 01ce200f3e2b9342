"use strict";
// The run, unpacked from what data.py wrote. Times are in seconds.

function readRun(data) {
  const { texts, ticks, outcomes } = data;
  const tests = data.ids.map((id, number) => ({
    id,
    rank: data.results[number],
    outcome: outcomes[data.results[number]],
    message: texts[data.messages[number]],
    seconds: 0,
    attempts: [],
  }));
  for (let at = 0; at < data.attempts.length; at += 8) {
    const [number, outcome, began, length, worker, round, message, detail] = data.attempts.slice(at, at + 8);
    const test = tests[number];
    test.seconds += length / ticks;
    test.attempts.push({
      test,
      round,
      outcome: outcomes[outcome],
      began: began < 0 ? null : began / ticks,
      seconds: length / ticks,
      worker: texts[worker],
      message: texts[message],
      detail: texts[detail],
    });
  }
  return {
    tests,
    outcomes,
    seconds: data.seconds,
    facts: data.facts,
    accept: data.accept,
    failures: data.failures.map((number) => tests[number]),
    notes: data.notes.map(([label, text, number]) => ({ label, text, test: tests[number] })),
    findings: data.findings.map((finding) => ({ ...finding, test: tests[finding.test] })),
    hangs: data.hangs.map((hang) => ({ ...hang, test: tests[hang.test], category: "hang", status: "hang" })),
    gaps: data.gaps.map(([number, accepted, ...words]) => {
      const [id, cause, reason, kind, denial, disposition, note, recheck] = words.map((word) => texts[word]);
      return { test: tests[number], accepted, id, cause, reason, kind, denial, disposition, note, recheck };
    }),
    processes: data.processes.map(([owner, number, pid, command, began, ended]) => ({
      pid,
      outcome: "process",
      who: texts[owner],
      test: tests[number],
      command: texts[command],
      began: began / ticks,
      seconds: (ended - began) / ticks,
    })),
  };
}

const run = readRun(JSON.parse(document.getElementById("data").textContent));
