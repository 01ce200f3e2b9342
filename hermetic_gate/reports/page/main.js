// Put the page together.

function showSections(lanes) {
  const isRefused = find("#verdict").classList.contains("refused"); // then nothing was looked for
  const shown = {
    findings: !isRefused,
    unconfirmed: !isRefused || run.gaps.length,
    timeline: lanes.length,
    tests: !isRefused,
  };
  for (const name of Object.keys(shown).filter((each) => shown[each])) {
    find(`#${name}`).hidden = false;
    find("nav").appendChild(make("a", "", find(`#${name}-title`).textContent)).href = `#${name}`;
  }
}

function offerThemes(redraw) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const choice = document.documentElement.dataset;
  const isDark = () => (choice.theme ? choice.theme === "dark" : system.matches);
  const reflect = () => find("#theme").setAttribute("aria-pressed", isDark());
  system.addEventListener("change", () => {
    reflect();
    redraw();
  });
  find("#theme").addEventListener("click", () => {
    choice.theme = isDark() ? "light" : "dark";
    reflect();
    redraw();
  });
  find("#theme").hidden = false;
  reflect();
}

function start() {
  const lanes = planLanes();
  showVerdict();
  showList(find("#findings"), run.findings, findingRow, "No findings.");
  showGaps();
  showTests();
  showSections(lanes);
  const timeline = lanes.length ? new Timeline(lanes) : null;
  offerThemes(() => timeline?.draw());

  const dialog = find("dialog");
  find("#close").addEventListener("click", () => dialog.close());
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || dialog.open || event.target.matches("input")) return;
    event.preventDefault();
    find("#search").focus();
  });
}

start();
