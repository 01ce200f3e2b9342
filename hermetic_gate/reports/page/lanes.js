// Where each attempt, process, finding and hang goes on the timeline. Heights are in pixels.

const AXIS = 26;
const WORKER_LANE = { height: 46, barTop: 22, barHeight: 19 };
const PROCESS_LANE = { height: 24, barTop: 3, barHeight: 18 };
const PROCESS_LANES = 10;

const byStart = (one, other) => one.began - other.began;
const endOf = (bar) => bar.began + bar.seconds;

// Processes that overlap get lanes of their own, while there are any.
function packProcesses() {
  const lanes = [];
  for (const process of run.processes.toSorted(byStart)) {
    let lane = lanes.find((each) => each.freeAt <= process.began);
    if (!lane && lanes.length < PROCESS_LANES) {
      lane = { ...PROCESS_LANE, name: lanes.length ? "" : "processes", bars: [], marks: [], freeAt: 0 };
      lanes.push(lane);
    }
    lane ??= lanes.reduce((one, other) => (one.freeAt <= other.freeAt ? one : other));
    lane.bars.push(process);
    lane.freeAt = Math.max(lane.freeAt, endOf(process));
  }
  return lanes;
}

function planLanes() {
  const newLane = (name) => ({ ...WORKER_LANE, name, bars: [], marks: [] });
  const workers = new Map();
  for (const test of run.tests) {
    for (const attempt of test.attempts) {
      if (attempt.began === null) continue;
      if (!workers.has(attempt.worker)) workers.set(attempt.worker, newLane(attempt.worker || "tests"));
      workers.get(attempt.worker).bars.push(attempt);
    }
  }
  const outside = newLane("run"); // for the marks that are no one test's
  for (const mark of [...run.hangs, ...run.findings].sort((one, other) => one.at - other.at)) {
    const timed = mark.test?.attempts.filter((attempt) => attempt.began !== null).sort(byStart) ?? [];
    const attempt = timed.findLast((each) => each.began <= mark.at) ?? timed[0];
    (attempt ? workers.get(attempt.worker) : outside).marks.push(mark);
  }
  const named = [...workers.values()].sort((one, other) => one.name.localeCompare(other.name, "en", { numeric: true }));
  const lanes = [...(outside.marks.length ? [outside] : []), ...named, ...packProcesses()];
  let top = AXIS;
  for (const lane of lanes) {
    lane.bars.sort(byStart);
    lane.top = top;
    top += lane.height;
  }
  return lanes;
}

function nearestBar(lane, time) {
  const distance = (bar) => Math.max(bar.began - time, time - endOf(bar), 0);
  const bar = lane.bars.reduce((one, other) => (distance(one) < distance(other) ? one : other));
  return { bar, distance: distance(bar) };
}

// The marks in view, with those that would cover one another in one group.
function groupMarks(lane, toX, width) {
  const groups = [];
  for (const mark of lane.marks) {
    const x = toX(mark.at);
    if (x < 0 || x > width) continue;
    if (groups.length && x - groups.at(-1).x < 36) groups.at(-1).marks.push(mark);
    else groups.push({ lane, x, marks: [mark] });
  }
  return groups;
}
