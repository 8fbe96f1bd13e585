// Draws the report. Whatever comes from the data is set as text, never as markup.
(() => {
  "use strict";

  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);

  // The order is that of each legend. The hues stay apart for colour-blind readers.
  const colours = new Map([
    ["luna", "#56b4e9"],
    ["terra", "#009e73"],
    ["sol", "#e69f00"],
    ["frontier", "#d55e00"],
    ["none", "#8c96a8"],
    ["guardian", "#0072b2"],
    ["verification", "#cc79a7"],
    ["other", "#b8bec9"],
    ["jev", "#7b61d9"],
  ]);
  const partName = (part) => ({ none: "no tier", guardian: "Guardian", jev: "Jev", other: "compaction etc." })[part] ?? part;
  const dollars = (usd) => "$" + usd.toLocaleString("en", usd >= 1 || usd === 0 ? { maximumFractionDigits: 2 } : { maximumSignificantDigits: 2 });
  // In a proportional font, the terminal's mark for an assumed price passes for a minus sign.
  const marked = (text) => text.replaceAll("~", "≈");
  const compact = (n) => n.toLocaleString("en", { notation: "compact" });
  const sum = (values) => values.reduce((a, b) => a + b, 0);

  function element(tag, className, ...children) {
    const node = document.createElement(tag);
    node.className = className;
    node.append(...children);
    return node;
  }

  const heading = (title, evidence) => element("h3", "", title, element("span", evidence, evidence));

  function note(text) {
    const parts = marked(text).split("`").map((part, i) => (i % 2 ? element("code", "", part) : part));
    return element("p", "note", ...parts);
  }

  function grid(table) {
    const row = (tag, cells) =>
      element("tr", cells.at(-1).startsWith(" ") ? "sub" : "", ...cells.map((cell, i) => element(tag, table.align[i], table.align[i] === "r" ? marked(cell) : cell)));
    const rows = table.rows.map((cells) => row("td", cells));
    if (table.header.length) rows.unshift(row("th", table.header));
    return [element("div", "scroll", element("table", "", ...rows)), ...(table.note ? [note(table.note)] : [])];
  }

  // bars draws a stacked bar chart, or hides the canvas's card if there is nothing to draw.
  function bars(id, labels, datasets, { horizontal, tick, max, tooltip, legend = {} }) {
    const canvas = byId(id);
    Chart.getChart(canvas)?.destroy();
    canvas.closest(".card").hidden = !labels.length || !datasets.length;
    const names = { stacked: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: horizontal ? 0 : 16 } };
    const values = { stacked: true, max, border: { display: false }, ticks: { callback: tick, maxTicksLimit: 6 } };
    new Chart(canvas, {
      type: "bar",
      data: { labels, datasets },
      options: {
        indexAxis: horizontal ? "y" : "x",
        animation: false,
        maintainAspectRatio: false,
        maxBarThickness: 48,
        interaction: { mode: "index", axis: horizontal ? "y" : "x", intersect: false },
        scales: horizontal ? { x: values, y: names } : { x: names, y: values },
        plugins: {
          legend: { position: "bottom", ...legend, labels: { boxWidth: 12, ...legend.labels } },
          tooltip: { filter: (item) => item.raw > 0, callbacks: tooltip },
        },
      },
    });
  }

  function drawCost() {
    if (!data.days.length) return bars("cost", [], [], {});
    // Days without use get their place too. A long period goes by week, or else by month.
    const day = 86400000;
    const times = data.days.map((d) => Date.parse(d.date));
    const span = (times.at(-1) - times[0]) / day;
    const iso = (time) => new Date(time).toISOString().slice(0, 10);
    const monday = (time) => time - ((new Date(time).getUTCDay() + 6) % 7) * day;
    const bucket = span > 730 ? (t) => iso(t).slice(0, 7) : span > 120 ? (t) => "week of " + iso(monday(t)) : iso;
    const buckets = new Map();
    for (let time = times[0]; time <= times.at(-1); time += day) buckets.set(bucket(time), []);
    data.days.forEach((d, i) => buckets.get(bucket(times[i])).push(d));
    const groups = [...buckets.values()];

    const datasets = [...colours]
      .map(([part, colour]) => ({
        label: partName(part),
        backgroundColor: colour,
        data: groups.map((days) => sum(days.map((d) => d.known_usd_by_part[part] ?? 0))),
      }))
      .filter((set) => sum(set.data) > 0);
    const assumed = (days) => (days.some((d) => d.cost.assumed_price) ? "≈" : "");
    const mark = (index) => assumed(groups[index] ?? []);
    const footer = (items) => {
      const days = groups[items[0]?.dataIndex] ?? [];
      const unknown = sum(days.map((d) => d.cost.unknown_usage + d.cost.unknown_price));
      return mark(items[0]?.dataIndex) + dollars(sum(items.map((item) => item.raw))) + (unknown ? `, and ${unknown} of unknown cost` : "");
    };
    bars("cost", [...buckets.keys()], datasets, {
      tick: (usd) => (usd ? assumed(data.days) : "") + dollars(usd),
      tooltip: { label: (item) => `${item.dataset.label}: ${mark(item.dataIndex)}${dollars(item.raw)}`, footer },
    });
  }

  function drawLimits() {
    const canvas = byId("limits");
    Chart.getChart(canvas)?.destroy();
    canvas.closest(".card").hidden = !data.limits.length;
    // A window that reset before the next reading falls to zero at that time.
    const points = (readings) =>
      readings.flatMap((reading, i) => {
        const point = { x: Date.parse(reading.time), y: reading.used_percent };
        const reset = Date.parse(reading.resets_at);
        return reset > point.x && reset < Date.parse(readings[i + 1]?.time) ? [point, { x: reset, y: 0 }] : [point];
      });
    const datasets = data.limits.map((limit, i) => {
      const colour = colours.get(i ? "frontier" : "luna");
      return { label: limit.name, data: points(limit.readings), stepped: "before", order: -i, borderWidth: 1 + i, borderColor: colour, backgroundColor: colour };
    });
    const times = datasets.flatMap((set) => [set.data[0].x, set.data.at(-1).x]);
    const day = { month: "short", day: "numeric" };
    const hour = { ...day, hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
    const days = (Math.max(...times) - Math.min(...times)) / 86400000;
    const when = (time, format) => new Date(time).toLocaleString("en", format);
    const ticks = { callback: (time) => when(time, days > 5 ? day : hour), count: 5, maxRotation: 0, autoSkipPadding: 16 };
    new Chart(canvas, {
      type: "line",
      data: { datasets },
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "nearest", intersect: false },
        elements: { point: { radius: days > 1 ? 0 : 3 } },
        scales: {
          x: { type: "linear", min: Math.min(...times) - 60000, max: Math.max(...times) + 60000, grid: { display: false }, ticks },
          y: { min: 0, suggestedMax: 100, border: { display: false }, ticks: { callback: (value) => value + "%", stepSize: 25 } },
        },
        plugins: {
          legend: { position: "bottom", reverse: true, labels: { boxWidth: 12 } },
          tooltip: { callbacks: { title: (items) => when(items[0].raw.x, hour), label: (item) => `${item.dataset.label}: ${item.raw.y}%` } },
        },
      },
    });
  }

  function drawTiers() {
    const share = (tier, amount) => (100 * amount(tier)) / (sum(Object.values(data.tiers).map(amount)) || 1);
    const shares = (tier) => [share(tier, (t) => t.calls), share(tier, (t) => t.cost.known_usd)];
    const datasets = [...colours]
      .filter(([name]) => name in data.tiers)
      .map(([name, colour]) => ({ label: partName(name), backgroundColor: colour, data: shares(data.tiers[name]) }));
    bars("tiers", ["calls", "known cost"], datasets, {
      horizontal: true,
      max: 100,
      tick: (value) => value + "%",
      tooltip: { label: (item) => `${item.dataset.label}: ${item.raw.toFixed(1)}%` },
    });
  }

  function drawTask(task) {
    if (!task) return bars("sequence", [], [], {});
    byId("line").textContent = task.line + ". Bars show input tokens; the pale part came from the cache.";
    byId("steps").replaceChildren(...grid(task.table));
    const parts = task.steps.map((step) => (step.purpose !== "work" ? step.purpose : colours.has(step.tier) ? step.tier : "none"));
    const paint = (alpha) => parts.map((part) => colours.get(part) + alpha);
    const datasets = [
      { label: "cached", backgroundColor: paint("55"), data: task.steps.map((step) => step.cached_tokens) },
      { label: "not cached", backgroundColor: paint(""), data: task.steps.map((step) => step.input_tokens - step.cached_tokens) },
    ];
    const keys = [...colours]
      .filter(([part]) => parts.includes(part))
      .map(([part, colour]) => ({ text: partName(part), fillStyle: colour, lineWidth: 0, fontColor: Chart.defaults.color }));
    const cells = (items) => task.table.rows[items[0]?.dataIndex] ?? [];
    bars("sequence", task.table.rows.map((row) => row[0]), datasets, {
      tick: compact,
      legend: { onClick: null, labels: { generateLabels: () => keys } },
      tooltip: { title: (items) => cells(items).slice(0, 3).join(" · "), footer: (items) => cells(items).slice(5).join(" ") },
    });
  }

  function drawFunnel() {
    const labels = data.funnel.map((step) => `${step.stage}: ${step.passed.toLocaleString("en")}`);
    const datasets = [{ label: "reviews", backgroundColor: colours.get("guardian"), data: data.funnel.map((step) => step.passed) }];
    const tick = (value) => (Number.isInteger(value) ? compact(value) : "");
    bars("funnel", labels, datasets, { horizontal: true, tick, legend: { display: false } });
  }

  function drawCharts() {
    const style = getComputedStyle(document.body);
    Chart.defaults.color = style.getPropertyValue("--muted");
    Chart.defaults.borderColor = style.getPropertyValue("--rule");
    Chart.defaults.font.family = style.fontFamily;
    drawLimits();
    drawCost();
    drawTiers();
    drawTask(data.tasks[byId("task").selectedIndex]);
    drawFunnel();
  }

  if (data.empty) {
    byId("empty").hidden = false;
    return;
  }
  document.querySelector("main").hidden = false;
  byId("headline").textContent = marked(data.headline);
  byId("verdict").append(element("b", "", marked(data.verdict.answer)), note(data.verdict.basis));
  byId("footnote").textContent = marked(data.footnote);
  for (const tile of data.tiles) {
    byId("tiles").append(element("div", "card", heading(tile.name, tile.evidence), element("strong", "", marked(tile.value)), note(tile.basis)));
  }
  for (const [id, table] of Object.entries(data.tables)) {
    byId(id).hidden = !table.rows.length;
    byId(id).append(heading(table.title, table.evidence), ...grid(table));
  }
  byId("task").append(...data.tasks.map((task) => new Option(task.label)));
  byId("task").addEventListener("change", () => drawTask(data.tasks[byId("task").selectedIndex]));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
  drawCharts();
})();
