// The page: its facts and warnings, a section for each kind of call, and the counts.

const LEGEND_MAX = 8;

// Integers past 2^53 keep their digits, in browsers that tell a reviver the source text.
const exactly = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? BigInt(context.source) : value;

const trace = JSON.parse(byId("trace").textContent);
const report = byId("report").textContent.split("\n").filter(Boolean).map((line) => JSON.parse(line, exactly));
const labelNumbers = new Map(trace.labels.map((label, index) => [label, index]));
const colourOf = (label) => PALETTE[(labelNumbers.get(label) ?? 0) % PALETTE.length];
const timeline = new Timeline(trace, readMarks(JSON.parse(byId("marks").textContent)), colourOf);

function facts(pairs) {
  return pairs.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)));
}

function row(tag, cells) {
  const made = element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  made.lastChild.title = made.lastChild.textContent;
  return made;
}

function table(heading, rows, className = "") {
  return element("table", { className }, element("thead", {}, row("th", heading)), element("tbody", {}, ...rows));
}

function keyText({ key, key_truncated }) {
  return [key].flat().map((part) => part ?? "(none)").join(", ") + (key_truncated ? "…" : "");
}

function argumentsText(call) {
  const words = new Set();
  for (const { args, truncated } of [call, call.end]) {
    for (const [name, value] of Object.entries(args)) {
      const text = typeof value === "string" ? JSON.stringify(value) : value;
      words.add(`${name}=${text}${truncated?.includes(name) ? "…" : ""}`);
    }
  }
  return [...words].join(" ");
}

function histogram(line) {
  const tallest = Math.max(...line.histogram.map((bar) => bar.count)), rows = [];
  const add = (from, to, calls) => {
    const bar = element("div", {});
    bar.style.cssText = `background: ${colourOf(line.key)}; width: max(${(100 * calls) / tallest}%, ${calls ? 2 : 0}px)`;
    rows.push(row("td", [duration(from), duration(to), count(calls), bar]));
  };
  let next = 0;
  for (const bar of line.histogram) {
    for (; next && next < bar.from_ns; next *= 2) add(next, 2 * next, 0);
    next = Number(bar.to_ns);
    add(Number(bar.from_ns), next, bar.count);
  }
  return table(["from", "to", "calls", ""], rows, "histogram");
}

function slowest(line) {
  return table(["slowest", "at", "tid", "arguments"], line.slowest.map((call) => {
    const from = Number(call.time_ns) - trace.start_ns, length = Number(call.duration_ns);
    const made = row("td", [duration(length), seconds(from), call.tid ?? "?", argumentsText(call)]);
    const reveal = () => {
      timeline.reveal(from, from + length, call.tid);
      byId("timeline").scrollIntoView({ block: "nearest" });
    };
    return Object.assign(made, {
      className: "link", tabIndex: 0, onclick: reveal, onkeydown: (event) => event.key === "Enter" && reveal(),
    });
  }), "slowest");
}

function spread(line) {
  const times = ["total", "p50", "p99", "max"].map((name) => [name, duration(line.count ? Number(line[`${name}_ns`]) : null)]);
  return [["calls", count(line.count)], ...times, ["not timed", count(line.unmatched + line.spanning_loss)]];
}

// The first line is of all calls of a kind; the others are of its keys.
function latencySection([all, ...keys]) {
  const columns = element("div", { className: "columns" }, ...(all.count ? [histogram(all), slowest(all)] : []));
  if (keys.some((line) => line.key !== null)) {
    const rows = keys.map((line) => row("td", [...spread(line).map(([, value]) => value), keyText(line)]));
    columns.append(table([...spread(all).map(([name]) => name), trace.by.join(", ")], rows, "wide"));
  }
  const title = element("h2", { title: `${all.begin} to ${all.end}` }, swatch(colourOf(all.key)), all.key);
  return element("section", { className: "latency" },
    element("div", { className: "bar" }, title, element("dl", {}, ...facts(spread(all)))), columns);
}

function countsSection(lines) {
  const rows = lines.map((line) =>
    row("td", [count(line.count), line.per_second === null ? "-" : count(+Number(line.per_second).toPrecision(3)), keyText(line)]));
  return element("section", { id: "counts" }, element("h2", { className: "bar" }, "Most frequent hits"),
    table(["hits", "per second", trace.by.join(", ") || "probe"], rows));
}

function warnings() {
  return [
    !trace.complete && "The trace was cut short. This is what it holds.",
    trace.lost && `${count(trace.lost)} hits were lost, in the times shaded red. Calls that overlap them are not timed.`,
    trace.undrawn && `The timeline leaves out the last ${count(trace.undrawn)} calls and hits; the tables count them. Export a part with --since.`,
    ...trace.warnings,
  ].filter(Boolean);
}

function fillPage() {
  const began = new Date(trace.wall_ms).toISOString().replace(/T(.{8}).*/, " $1 UTC");
  const kinds = new Map();
  for (const line of report.filter(({ type }) => type === "latency")) {
    const kind = `${line.begin}\n${line.end}`;
    kinds.set(kind, [...(kinds.get(kind) ?? []), line]);
  }
  byId("origin").append([trace.host, began, trace.command_line].filter(Boolean).join(" · "));
  byId("facts").append(...facts([
    ["hits", count(trace.hits)], ["lost", count(trace.lost)], ["duration", duration(trace.span_ns)],
    ["threads", count(trace.tracks.filter(([, , side]) => !side).length)],
  ]));
  byId("warnings").append(...warnings().map((text) => element("p", { className: "warning" }, text)));
  byId("legend").append(...trace.labels.slice(0, LEGEND_MAX).map((label) => element("span", {}, swatch(colourOf(label)), label)));
  for (const lines of [...kinds.values()].sort(([a], [b]) => Number(b.total_ns) - Number(a.total_ns))) {
    byId("sections").append(latencySection(lines));
  }
  byId("sections").append(countsSection(report.filter(({ type }) => type === "count")));
  timeline.draw();
}

fillPage();
