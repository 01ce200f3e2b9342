// Every Node program of the command loads this, so it does nothing unless it is in a runner's main process.
// The adapter puts `settings` above this line.

function runnerOf(script) {
  if (process.env.NODE_TEST_CONTEXT) return null;
  if (process.execArgv.includes("--test")) return "node";
  if (!/\/(jest|vitest)(\.m?js)?$/.test(script)) return null;
  let real;
  try {
    real = require.resolve(script);
  } catch {
    return null;
  }
  if (/\/jest(-cli)?\/bin\/jest\.js$/.test(real)) return "jest";
  return real.endsWith("/vitest/vitest.mjs") ? "vitest" : null;
}

function handOver(runner) {
  const words = require("fs").readFileSync("/proc/self/cmdline", "utf8").split("\0").slice(1, -1);
  const options = process.execArgv;
  const rest = runner === "node" ? words.slice(options.length) : [require.resolve(process.argv[1]), ...process.argv.slice(2)];
  const start = { runner, pid: process.pid, node: process.execPath, version: process.versions.node, options };
  const argv = [...settings.stub, JSON.stringify(start), ...rest];
  if (process.execve) process.execve(argv[0], argv, process.env);
  process.title = "gate"; // or the runner would seem to have been started by a runner's test
  const { status, signal, error } = require("child_process").spawnSync(argv[0], argv.slice(1), { stdio: "inherit" });
  if (error) return;
  if (signal) process.kill(process.pid, signal);
  process.exit(status ?? 1);
}

const runner = runnerOf(process.argv[1] ?? "");
if (settings.runners.includes(runner)) {
  // A channel to the parent or to a debugger would not survive the hand-over, and permissions would forbid it.
  const isTied = process.send || process.permission || process.execArgv.some((each) => each.startsWith("--inspect"));
  if (!isTied && require("worker_threads").isMainThread) handOver(runner);
}
