// Trends and step responses, on Plotly. It reads markup in its labels, so users' names never go
// into a chart: they are the captions, as text.

const HEIGHT = 170;
const CONFIG = { displayModeBar: false, responsive: true, doubleClick: false, showTips: false };
const LINES = {
  reading: { color: "#0072b2", width: 1.5 },
  setpoint: { color: "#222222", width: 1, dash: "dash", shape: "hv" },
  low: { color: "#009e73", width: 1, shape: "hv" },
  high: { color: "#009e73", width: 1, shape: "hv" },
  action: { color: "#d55e00", width: 1.5, shape: "hv" },
  applied: { color: "#777777", width: 1, shape: "hv" },
  disturbance: { color: "#882255", width: 1.5 },
  plan: { color: "#56b4e9", width: 2, dash: "dot" },
};
const BAND = { mode: "lines", line: { width: 0 }, hoverinfo: "skip" };

// Plotly knows no time zones: it is given the wall clock's time, as if that were UTC.
const zoneOffset = () => new Date().getTimezoneOffset() * 60e3;
const toAxis = (seconds) => seconds * 1e3 - zoneOffset();
const fromAxis = (text) => (Date.parse(`${text.replace(" ", "T")}Z`) + zoneOffset()) / 1e3;
const stamp = (seconds) => new Date(toAxis(seconds)).toISOString().slice(0, -1);

// Gives `holder` a figure for each caption, and returns their charts.
function figures(holder, captions) {
  while (holder.children.length > captions.length) {
    Plotly.purge(holder.lastChild.lastChild);
    holder.lastChild.remove();
  }
  return captions.map((caption, i) => {
    if (!holder.children[i]) {
      const figure = holder.appendChild(document.createElement("figure"));
      figure.append(document.createElement("figcaption"), document.createElement("div"));
      figure.lastChild.style.height = `${HEIGHT}px`;
    }
    holder.children[i].firstChild.textContent = caption;
    return holder.children[i].lastChild;
  });
}

function layout(xaxis, more) {
  return {
    margin: { l: 55, r: 10, t: 4, b: 36 },
    font: { family: "system-ui, sans-serif", size: 11 },
    hovermode: "x",
    showlegend: false,
    xaxis: { zeroline: false, ...xaxis },
    yaxis: { zeroline: false, fixedrange: true },
    ...more,
  };
}

// `onZoom` is told the times, in seconds, that the user has dragged across.
export function drawTrends(holder, { times, planTimes, panels }, between, onZoom) {
  const [past, ahead] = [times.map(stamp), planTimes.map(stamp)];
  // The plan takes at most a quarter of the width.
  const [first, now] = [times[0] ?? Date.now() / 1e3, times.at(-1) ?? Date.now() / 1e3];
  const range = between ?? [first, Math.min(planTimes.at(-1) ?? now, now + (now - first) / 3)];
  figures(holder, panels.map((panel) => panel.caption)).forEach((chart, i) => {
    const traces = Object.entries(panels[i].lines).map(([name, y]) => (
      { name, x: name === "plan" ? ahead : past, y, mode: "lines", line: LINES[name] }));
    const legend = { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" };
    const xaxis = { type: "date", range: range.map(stamp) };
    const isNew = !chart.data;
    Plotly.react(chart, traces, layout(xaxis, { showlegend: true, legend }), CONFIG);
    if (isNew) {
      chart.on("plotly_relayout", (change) => {
        const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
        if (ends.every(Boolean)) onZoom(ends.map(fromAxis));
      });
    }
  });
}

export function drawResponses(holder, { responses, lags, lagUnit }) {
  figures(holder, responses.map((each) => each.caption)).forEach((chart, i) => {
    const { mean, low, high } = responses[i];
    const traces = [
      { x: lags, y: low, ...BAND },
      { x: lags, y: high, ...BAND, fill: "tonexty", fillcolor: "rgba(0, 114, 178, 0.18)" },
      { x: lags, y: mean, mode: "lines", line: LINES.reading, name: "" },
    ];
    const xaxis = { title: { text: lagUnit, standoff: 4 }, fixedrange: true };
    Plotly.react(chart, traces, layout(xaxis), CONFIG);
  });
}
