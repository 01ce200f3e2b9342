// The timeline. Bars are painted, at most one plain bar to a pixel; marks are buttons on top of them.

const QUIET = new Set(["passed", "xpassed", "xfailed", "process"]);
const MARK_ORDER = ["hang", "violation", "tolerated", "granted", "note"];

function describeBar(bar) {
  const what = bar.outcome === "process" ? `${bar.command} · pid ${bar.pid} of ${bar.who}` : `${bar.test.id} · ${bar.outcome}`;
  return `${what} · ${spellSeconds(bar.seconds)}`;
}

const openBar = (bar) => (bar.outcome === "process" ? openProcess(bar) : openTest(bar.test));

// A canvas cannot use the style sheet's variables, so an element resolves them.
function readColours() {
  const probe = document.body.appendChild(make("span"));
  const resolve = (variable, className = "") => {
    probe.className = className;
    probe.style.color = `var(--${variable})`;
    return getComputedStyle(probe).color;
  };
  const colours = Object.fromEntries([
    ...["line", "muted", "text"].map((name) => [name, resolve(name)]),
    ...[...run.outcomes, "process"].map((name) => [name, resolve("tone", name)]),
  ]);
  probe.remove();
  return colours;
}

class Timeline {
  constructor(lanes) {
    this.lanes = lanes;
    this.canvas = find("canvas");
    this.pen = this.canvas.getContext("2d");
    this.height = lanes.at(-1).top + lanes.at(-1).height + 1;
    const last = lanes.reduce((most, lane) => lane.bars.reduce((end, bar) => Math.max(end, endOf(bar)), most), 0);
    this.whole = Math.max(run.seconds, last, 0.001) * 1.02;
    this.from = 0;
    this.span = this.whole;
    this.cursor = null; // the lane and bar that the keyboard is on
    this.canvas.style.height = `${this.height}px`;
    this.label();
    this.listen();
    this.draw();
  }

  toX = (time) => ((time - this.from) / this.span) * this.width;
  toTime = (x) => this.from + (x / this.width) * this.span;

  label() {
    find("#lanes").style.paddingTop = `${AXIS}px`;
    for (const lane of this.lanes) {
      const label = find("#lanes").appendChild(make("div", "", lane.name));
      label.style.height = label.style.lineHeight = `${lane.height}px`;
    }
    const seen = new Set(this.lanes.flatMap((lane) => lane.bars.map((bar) => bar.outcome)));
    find("#legend").append(...[...seen].sort().map((name) => make("span", name, name)));
  }

  show(from, span = this.span) {
    this.span = span;
    this.from = clamp(from, 0, this.whole - span);
    this.draw();
  }

  zoom(factor, around) {
    const chosen = this.cursor?.bar.began;
    around ??= chosen >= this.from && chosen <= this.from + this.span ? chosen : this.from + this.span / 2;
    const span = clamp(this.span / factor, 0.001, this.whole);
    this.show(around - ((around - this.from) / this.span) * span, span);
  }

  draw() {
    this.width = this.canvas.clientWidth;
    if (!this.width) return;
    this.colours = readColours();
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    this.pen.textBaseline = "middle";
    this.drawGrid();
    for (const lane of this.lanes) {
      this.drawBars(lane, true);
      this.drawBars(lane, false); // last, so that no crowd of passes hides a failure
    }
    if (this.cursor) {
      const { lane, bar } = this.cursor;
      const [x, width] = this.extent(bar);
      this.pen.strokeStyle = this.colours.text;
      this.pen.lineWidth = 2;
      this.pen.strokeRect(x - 1, lane.top + lane.barTop - 1, width + 2, lane.barHeight + 2);
    }
    this.placeMarks();
  }

  drawGrid() {
    const { pen, colours } = this;
    const least = (this.span / this.width) * 90;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
    const spell = (time) => `${time.toFixed(Math.max(0, Math.ceil(-Math.log10(step) - 1e-9)))} s`;
    for (let tick = Math.ceil(this.from / step); tick * step < this.from + this.span; tick++) {
      const x = Math.round(this.toX(tick * step));
      pen.fillStyle = colours.line;
      pen.fillRect(x, 6, 1, this.height);
      pen.fillStyle = colours.muted;
      if (x < this.width - 40) pen.fillText(spell(tick * step), x + 5, AXIS / 2);
    }
    pen.fillStyle = colours.line;
    for (const lane of this.lanes) if (lane.name) pen.fillRect(0, lane.top, this.width, 1);
    pen.fillRect(0, this.height - 1, this.width, 1);
    const range = `${spell(this.from)} to ${spell(this.from + this.span)}`;
    find("#range").textContent = this.span < this.whole ? range : "";
  }

  extent(bar) {
    const left = Math.floor(Math.max(this.toX(bar.began), -4));
    return [left, Math.max(Math.floor(Math.min(this.toX(endOf(bar)), this.width + 4)) - left - 1, 2)];
  }

  drawBars(lane, quiet) {
    const { pen, colours } = this;
    const top = lane.top + lane.barTop;
    const painted = {}; // how far right each colour has come
    for (const bar of lane.bars) {
      if (bar.began > this.from + this.span) break;
      if (endOf(bar) < this.from || QUIET.has(bar.outcome) !== quiet) continue;
      const [x, width] = this.extent(bar);
      if (x + width <= painted[bar.outcome]) continue;
      painted[bar.outcome] = x + width;
      pen.fillStyle = colours[bar.outcome];
      pen.globalAlpha = width > 8 ? 0.22 : quiet ? 0.5 : 1;
      pen.fillRect(x, top, width, lane.barHeight);
      pen.globalAlpha = 1;
      if (width > 8) pen.fillRect(x, top, 2, lane.barHeight);
      if (width > 44) {
        const name = bar.command ?? bar.test.id.replace(/^[^[]*::/, "");
        pen.fillStyle = colours.text;
        pen.fillText(this.fit(name, width - 10), x + 6, top + lane.barHeight / 2 + 0.5);
      }
    }
  }

  fit(text, room) {
    const width = this.pen.measureText(text).width;
    return width <= room ? text : `${text.slice(0, Math.max(Math.floor((text.length * room) / width) - 2, 0))}…`;
  }

  placeMarks() {
    const holder = find("#marks");
    const groups = this.lanes.flatMap((lane) => groupMarks(lane, this.toX, this.width));
    // Buttons that still stand for the same marks are kept, and with them the focus.
    const key = groups.map(({ lane, marks }) => `${lane.top},${marks[0].at},${marks.length}`).join();
    if (key !== this.marksKey) {
      const hadFocus = holder.contains(document.activeElement);
      holder.replaceChildren(...groups.map((group, number) => this.markButton(group, number)));
      if (hadFocus) this.canvas.focus();
      this.marksKey = key;
    }
    groups.forEach(({ x }, number) => (holder.children[number].style.left = `${x}px`));
  }

  markButton({ lane, marks }, number) {
    marks.sort((one, other) => MARK_ORDER.indexOf(one.status) - MARK_ORDER.indexOf(other.status));
    const [worst] = marks;
    const more = marks.length > 1 ? `, and ${spellCount(marks.length - 1)} more` : "";
    const name = `${worst.category}: ${worst.who} ${worst.what}${more}`;
    const label = more ? `×${marks.length > 99 ? "99+" : marks.length}` : worst.category;
    const element = button(`mark ${worst.status}`, label, () => openMarks(marks));
    element.setAttribute("aria-label", name);
    element.tabIndex = number ? -1 : 0; // one stop for Tab; the arrows reach the rest
    element.style.top = `${lane.top + 1}px`;
    for (const event of ["focus", "pointerenter"]) element.addEventListener(event, () => this.tell(name));
    return element;
  }

  tell(text) {
    find("#pointed").textContent = text;
  }

  barAt({ offsetX, offsetY }) {
    const lane = this.lanes.findLast((each) => each.top <= offsetY);
    if (!lane?.bars.length) return null;
    const { bar, distance } = nearestBar(lane, this.toTime(offsetX));
    return (distance / this.span) * this.width <= 4 ? bar : null;
  }

  // The first key picks the first bar in view.
  moveCursor(along, across) {
    const lanes = this.lanes.filter((lane) => lane.bars.length);
    if (!lanes.length) return;
    let { lane, bar } = this.cursor ?? { lane: lanes[0], bar: nearestBar(lanes[0], this.from).bar };
    if (this.cursor && across) {
      lane = lanes[clamp(lanes.indexOf(lane) + across, 0, lanes.length - 1)];
      if (lane !== this.cursor.lane) bar = nearestBar(lane, bar.began).bar;
    } else if (this.cursor || !Number.isFinite(along)) {
      bar = lane.bars[clamp(lane.bars.indexOf(bar) + along, 0, lane.bars.length - 1)];
    }
    this.cursor = { lane, bar };
    this.tell(describeBar(bar));
    const isInView = endOf(bar) >= this.from && bar.began <= this.from + this.span;
    this.show(isInView ? this.from : bar.began - this.span / 2);
  }

  listen() {
    const buttons = {
      "#earlier": () => this.show(this.from - this.span / 2),
      "#later": () => this.show(this.from + this.span / 2),
      "#zoom-in": () => this.zoom(2),
      "#zoom-out": () => this.zoom(0.5),
      "#zoom-all": () => this.show(0, this.whole),
    };
    for (const [selector, action] of Object.entries(buttons)) find(selector).addEventListener("click", action);
    const zoomKeys = { "+": buttons["#zoom-in"], "=": buttons["#zoom-in"], "-": buttons["#zoom-out"], 0: buttons["#zoom-all"] };
    onKeys(find("#plot"), zoomKeys);
    onKeys(this.canvas, {
      ...arrowKeys((along, across) => this.moveCursor(along, across)),
      Enter: () => this.cursor && openBar(this.cursor.bar),
    });
    onKeys(find("#marks"), arrowKeys((along, across) => moveFocus(find("#marks"), along + across)));
    this.listenToPointer();
    new ResizeObserver(() => this.canvas.clientWidth !== this.width && this.draw()).observe(this.canvas);
  }

  listenToPointer() {
    const on = (name, action) => this.canvas.addEventListener(name, action, { passive: false });
    let grip = null;
    on("pointerdown", (event) => {
      grip = { x: event.clientX, from: this.from, moved: false };
      this.canvas.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => {
      if (grip && event.buttons && (grip.moved ||= Math.abs(event.clientX - grip.x) > 4)) {
        this.show(grip.from - ((event.clientX - grip.x) / this.width) * this.span);
        return;
      }
      const bar = this.barAt(event);
      this.canvas.style.cursor = bar ? "pointer" : "";
      this.tell(bar ? describeBar(bar) : "");
    });
    on("click", (event) => {
      const bar = !grip?.moved && this.barAt(event);
      grip = null;
      if (bar) openBar(bar);
    });
    on("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(2 ** clamp(-event.deltaY / 100, -1, 1), this.toTime(event.offsetX));
    });
  }
}
