// Draws what sections/charts.py describes. Every figure arrives computed, and text is set as text.
(() => {
  "use strict";

  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  const [INK, MUTED, RULE, MODEL, ZONE] = ["ink", "muted", "rule", "model", "zone"].map(colour);
  const VERDICTS = { pass: colour("pass"), fail: colour("fail"), inconclusive: colour("inconclusive") };

  // Each line has its own dashes as well as its own colour, for grey print and colour-blind readers.
  const PENS = {
    model: [{ stroke: MODEL, strokeWidth: 2.5 }],
    other: [
      { stroke: "#c2610a", strokeWidth: 1.75, strokeDasharray: "7 4" },
      { stroke: "#7a4aa8", strokeWidth: 1.75, strokeDasharray: "10 4 1 4" },
      { stroke: "#0b8577", strokeWidth: 1.75, strokeDasharray: "3 4" },
      { stroke: "#b03a6e", strokeWidth: 1.75, strokeDasharray: "15 5" },
    ],
    perfect: [{ stroke: "#8b95a1", strokeWidth: 1 }],
    random: [{ stroke: "#8b95a1", strokeWidth: 1.25, strokeDasharray: "1 4" }],
  };

  const SIDES = { above: MODEL, across: "#8b95a1", below: "#9db8d6" }; // of zero

  const percent = d3.format(",~%");
  const share = (value) => (value < 0.001 ? "<0.1%" : d3.format(".1%")(value));
  const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 }).format;
  const amount = (value) => (Math.abs(value) >= 1e4 ? compact(value) : d3.format(",~r")(value)).replace("-", "\u2212");
  // A share that sums to 1.0000000002 would stretch its axis to 110%.
  const trimmed = (value) => (value === null ? null : Number(value.toPrecision(9)));
  const ticks = (chart) => (chart.percent ? percent : amount);
  const style = { fontFamily: "inherit", fontSize: "12px", color: MUTED, overflow: "visible" };
  const halo = { fill: INK, stroke: "white", strokeWidth: 4 };

  function withPens(series) {
    const used = {};
    return series.map((each) => {
      used[each.role] = (used[each.role] ?? -1) + 1;
      return { ...each, pen: PENS[each.role][used[each.role]], points: d3.zip(each.x, each.y.map(trimmed)) };
    });
  }

  function legend(entries) {
    const list = d3.create("div").attr("class", "legend");
    for (const { name, pen, dot } of entries) {
      const entry = list.append("span");
      const swatch = entry.append("svg").attr("width", dot ? 10 : 28).attr("height", 10);
      if (dot) swatch.append("circle").attr("cx", 5).attr("cy", 5).attr("r", 3.5).attr("fill", INK);
      else {
        swatch.append("path").attr("d", "M1,5H27").attr("stroke", pen.stroke).attr("stroke-linecap", "round")
          .attr("stroke-width", pen.strokeWidth).attr("stroke-dasharray", pen.strokeDasharray);
      }
      entry.append("span").text(name);
    }
    return list.node();
  }

  function frame(chart, width, x, y, marks) {
    return Plot.plot({
      width,
      height: Math.min(width > 700 ? 380 : 320, Math.max(240, 0.6 * width)),
      marginLeft: 48,
      marginRight: 16,
      marginTop: 28,
      marginBottom: 40,
      style,
      x: { label: chart.x, labelAnchor: "center", labelArrow: "none", labelOffset: 36, tickSize: 4, ...x },
      y: { label: chart.y, labelArrow: "none", tickFormat: ticks(chart), tickSize: 0, ticks: 5, nice: true, zero: true, ...y },
      marks: [Plot.gridY({ ticks: 5, stroke: RULE, strokeOpacity: 1 }), Plot.ruleY([0], { stroke: MUTED }), ...marks],
    });
  }

  function lines(chart, width, step) {
    const series = withPens(chart.series);
    const onCapacity = chart.declared !== undefined;
    const wanted = Math.max(chart.upTo ?? 1, onCapacity && step ? step.share : 0);
    const upTo = series[0].x.find((x) => x >= wanted) ?? 1;
    const marks = series.toReversed().map(({ points, pen }) => Plot.line(points.filter(([x]) => x <= upTo), pen));
    if (onCapacity) {
      const side = chart.declared > 0.75 * upTo ? { textAnchor: "end", dx: -5 } : { textAnchor: "start", dx: 5 };
      marks.push(
        Plot.ruleX([chart.declared], { stroke: INK, strokeWidth: 0.75 }),
        Plot.text([chart.declared], { x: (x) => x, text: () => "Declared", frameAnchor: "bottom", dy: -4, ...side, ...halo }),
      );
    }
    if (onCapacity && step) {
      const reached = series.flatMap(({ points, pen }) =>
        points.filter(([x, y]) => x === step.share && y !== null && points.length > 2).map((at) => ({ at, pen })));
      marks.push(
        step.share === chart.declared ? null : Plot.ruleX([step.share], { stroke: MODEL, strokeDasharray: "3 3" }),
        reached.toReversed().map(({ at, pen }) => Plot.dot([at], { r: 4, fill: pen.stroke, stroke: "white" })),
      );
    }
    if (chart.point) {
      const at = [[chart.point.x, chart.point.y]];
      marks.push(
        Plot.dot(at, { r: 5, symbol: "diamond2", fill: INK, stroke: "white" }),
        Plot.text(at, { text: () => chart.point.label, ...(chart.point.above ? { dy: -16 } : { dx: 12, dy: 8, textAnchor: "start" }), ...halo }),
      );
    }
    return [frame(chart, width, { domain: [0, upTo], tickFormat: percent, ticks: 5 }, {}, marks), legend(series)];
  }

  function bands(chart, width) {
    const series = withPens(chart.series);
    // One large loss can give its band an interval that would flatten the rest, so that one ends in an arrow.
    const [least, most] = d3.extent([0, ...chart.reach]);
    const [floor, ceiling] = [least - 0.1 * (most - least), most + 0.4 * (most - least)];
    const marks = [
      chart.observed.filter(({ low }) => low !== null).map(({ x, low, high }) =>
        Plot.line([[x, Math.max(low, floor)], [x, Math.min(high, ceiling)]], {
          stroke: INK,
          strokeWidth: 1,
          markerStart: low < floor ? "arrow-reverse" : "tick",
          markerEnd: high > ceiling ? "arrow" : "tick",
        })),
      series.toReversed().map(({ points, pen }) => Plot.line(points, { ...pen, marker: points.length > 1 ? null : "circle" })),
      Plot.dot(chart.observed, { x: "x", y: "value", r: 4, fill: INK, stroke: "white" }),
    ];
    const domain = [least < 0 || chart.observed.some(({ low }) => low < 0) ? floor : 0, ceiling || 1];
    const plot = frame(chart, width, { type: "point", domain: series[0].x }, { domain, nice: false }, marks);
    return [plot, legend([{ name: "Observed", dot: true }, ...series])];
  }

  function bars(chart, width) {
    const labels = chart.bars.map((bar) => bar.label).reverse();
    const marginLeft = 12 + 6.4 * d3.max(labels, (label) => label.length);
    return [Plot.plot({
      width,
      height: Math.max(140, 68 + 17 * labels.length),
      marginLeft,
      marginRight: 52,
      marginTop: 28,
      marginBottom: 40,
      style,
      x: { label: chart.x, labelAnchor: "center", labelArrow: "none", labelOffset: 36, tickFormat: percent, ticks: 4, tickSize: 4 },
      y: { label: chart.y, labelAnchor: "top", domain: labels, tickSize: 0, padding: 0.2 },
      marks: [
        Plot.barX(chart.bars, { x: "share", y: "label", fill: (bar) => SIDES[bar.side] }),
        Plot.text(chart.bars, { x: "share", y: "label", text: (bar) => share(bar.share), textAnchor: "start", dx: 5, fill: INK }),
        Plot.ruleX([0], { stroke: MUTED }),
      ],
    })];
  }

  // A value and its interval against the limits. It has a fixed size, so that a column of them lines up.
  function strip(chart) {
    const [left, right] = chart.domain;
    const size = { width: 260, marginLeft: 0, marginRight: 0, style: { ...style, fontSize: "11px" } };
    if (chart.axis) {
      const inset = 0.06 * (right - left);
      const x = { domain: chart.domain, axis: "top", ticks: d3.ticks(left + inset, right - inset, 4), tickSize: 4, tickFormat: ticks(chart) };
      return [Plot.plot({ ...size, height: 22, marginTop: 22, marginBottom: 0, x })];
    }
    const limits = [chart.least, chart.most].filter((limit) => limit !== null);
    const ink = VERDICTS[chart.verdict] ?? MODEL;
    const marks = [
      limits.length ? Plot.rect([0], { x1: chart.least ?? left, x2: chart.most ?? right, fill: ZONE }) : null,
      Plot.ruleY([0], { stroke: RULE }),
      Plot.ruleX(limits, { stroke: INK }),
      Plot.ruleX([chart.guide], { stroke: INK, strokeDasharray: "1 3" }),
      chart.labels.map(([limit, text], index, all) => {
        // Labels lean away from each other and from the edges, so that none collides or is cut off.
        const close = all.length > 1 && all[1][0] - all[0][0] < 0.25 * (right - left);
        const x = (size.width * (limit - left)) / (right - left);
        const half = 3.2 * text.length;
        const middle = x + (close ? (index ? half : -half) : 0);
        const dx = Math.max(half, Math.min(size.width - half, middle)) - x;
        return Plot.text([limit], { x: limit, text: () => text, frameAnchor: "bottom", dx, dy: 13 });
      }),
    ];
    if (chart.low !== null && chart.high !== null) {
      const ends = [[Math.max(chart.low, left), 0], [Math.min(chart.high, right), 0]];
      const markerStart = chart.low < left ? "arrow-reverse" : null;
      const markerEnd = chart.high > right ? "arrow" : null;
      marks.push(Plot.line(ends, { stroke: ink, strokeWidth: 2, markerStart, markerEnd }));
    }
    if (chart.value !== null) marks.push(Plot.dot([[chart.value, 0]], { r: 4.5, fill: ink, stroke: "white" }));
    const room = chart.labels.length ? { height: 36, marginBottom: 15 } : { height: 32, marginBottom: 0 };
    const scales = { x: { domain: chart.domain, axis: null }, y: { domain: [-1, 1], axis: null } };
    return [Plot.plot({ ...size, ...room, ...scales, marginTop: 0, ariaHidden: true, marks })];
  }

  const KINDS = { lines, bands, bars, strip };
  const charts = [...document.querySelectorAll("[data-chart]")].map((node) => ({ node, chart: JSON.parse(node.dataset.chart) }));
  const figures = charts.filter(({ chart }) => chart.type !== "strip");
  let step = null;

  function draw(some) {
    const widths = some.map(({ node }) => Math.max(280, node.clientWidth));
    some.forEach(({ node, chart }, index) => node.replaceChildren(...KINDS[chart.type](chart, widths[index], step)));
  }

  function connect(form) {
    const steps = JSON.parse(form.dataset.steps);
    const [slider, output, reset] = form.elements;
    const cells = form.parentNode.querySelectorAll("td.number span");
    const show = () => {
      step = steps[slider.valueAsNumber];
      output.value = slider.ariaValueText = step.label;
      form.parentNode.querySelector(".reading").textContent = step.sentence;
      cells.forEach((cell, index) => (cell.textContent = step.cells[index]));
      reset.disabled = slider.value === slider.defaultValue;
      draw(figures.filter(({ chart }) => chart.declared !== undefined));
    };
    slider.addEventListener("input", show);
    reset.addEventListener("click", () => {
      slider.value = slider.defaultValue;
      show();
    });
    form.hidden = false;
    show();
  }

  // On a phone the header row is hidden, and each figure shows its column's name.
  for (const { parentNode: table, rows: [header] } of document.querySelectorAll("thead")) {
    table.classList.add("cards");
    for (const cell of table.querySelectorAll("td.number")) cell.dataset.label = header.cells[cell.cellIndex].textContent;
  }

  // MLflow shows the page in a sandboxed frame, where a link to a section would not be followed.
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      document.querySelector(link.hash).scrollIntoView();
    });
  }

  draw(charts);
  document.querySelectorAll("form[data-steps]").forEach(connect);
  addEventListener("resize", () => draw(figures));
})();
