// The page asks `loopwise watch` once a second for what to show. All that it shows is set as text.
import { drawResponses, drawTrends } from "./charts.js";

const REFRESH_MS = 1000;
const TIMEOUT_MS = 10000;
const CONSEQUENCES = {
  take_over: "From the next step, the actions are this loop's own.",
  hand_back: "The loop goes into shadow and only learns. Something else must control the plant.",
  freeze: "The loop stops learning and probing, and goes on controlling.",
  unfreeze: "The loop learns and probes again.",
  resume: "The fallback that a trip began will end. Make sure that the plant is safe.",
};

const $ = (id) => document.getElementById(id);
const chosen = () => location.hash.slice(1);
let shown = null; // the loop on show, as it was last fetched
let between = null; // the times that the user has zoomed to
let dragging = false;

async function ask(path, query, method = "GET") {
  const options = { method, signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options);
  return response.json();
}

function set(element, property, value) {
  if (element[property] !== value) element[property] = value;
}

// Rows are kept and changed in place, so that a long list stays smooth and holds its scroll.
const rows = new Map();

function showList(list) {
  set($("server"), "textContent", list.server);
  const cut = list.count > list.loops.length ? `; the first ${list.loops.length} are listed` : "";
  set($("count"), "textContent", `Loops: ${list.count}, in trouble: ${list.troubled}${cut}`);
  document.title = list.troubled ? `(${list.troubled}) Loopwise` : "Loopwise";
  const listed = new Set(list.loops.map((loop) => loop.id));
  for (const [id, row] of rows) {
    if (!listed.has(id) && rows.delete(id)) row.remove();
  }
  let next = $("loops").firstChild;
  for (const loop of list.loops) {
    if (!rows.has(loop.id)) {
      const row = Object.assign(document.createElement("a"), { href: `#${loop.id}` });
      row.append(document.createElement("b"), document.createElement("span"));
      rows.set(loop.id, row);
    }
    const row = rows.get(loop.id);
    set(row, "className", loop.level);
    set(row, "title", loop.message);
    set(row, "ariaCurrent", String(loop.id === chosen()));
    set(row.firstChild, "textContent", loop.name);
    set(row.lastChild, "textContent", loop.state);
    if (row === next) next = row.nextSibling;
    else $("loops").insertBefore(row, next);
  }
  if (!chosen() && list.loops.length) location.hash = list.loops[0].id;
}

function showLoop(loop) {
  const before = shown;
  const changed = (key) => JSON.stringify(before?.[key]) !== JSON.stringify(loop[key]);
  shown = loop;
  $("loop").className = loop.level;
  for (const key of ["name", "state", "message", "facts"]) set($(key), "textContent", loop[key]);
  $("fleet").hidden = !loop.members;
  $("member").max = loop.members - 1;
  $("live").hidden = !between;
  drawTrends($("trends"), loop.trends, between, zoom);
  if (changed("model")) {
    $("verdict").textContent = loop.model.verdict;
    drawResponses($("responses"), loop.model);
  }
  if (changed("events")) $("events").replaceChildren(...loop.events.map(eventRow));
}

function eventRow({ time, step, state, reason, level }) {
  const row = Object.assign(document.createElement("tr"), { className: level });
  for (const text of [new Date(time * 1e3).toLocaleString(), step, state, reason]) {
    row.insertCell().textContent = text;
  }
  return row;
}

function loopQuery() {
  const range = between ? { from: between[0], to: between[1] } : {};
  return { session: chosen(), member: $("member").value || 0, steps: $("steps").value, ...range };
}

async function refreshLoop() {
  if (!chosen()) return;
  const query = loopQuery();
  const loop = await ask("loop", query);
  if (dragging || JSON.stringify(query) !== JSON.stringify(loopQuery())) return;
  $("notice").textContent = loop.error ?? "";
  // While the server is lost, the last picture stays, dimmed under the banner.
  if (loop.id) {
    $("loop").hidden = false;
    showLoop(loop);
  }
}

async function refresh() {
  let lost = "";
  try {
    const list = await ask("loops", { search: $("search").value });
    showList(list);
    if (list.fault) lost = `Lost the server, and trying again. What is shown is old. ${list.fault}`;
    await refreshLoop();
  } catch (error) {
    console.error(error);
    lost = "Lost loopwise watch. What is shown is old. If it was restarted, open its new address.";
  }
  set($("lost"), "textContent", lost);
  $("lost").hidden = !lost;
  for (const button of $("commands").children) button.disabled = Boolean(lost);
}

function zoom(times) {
  between = times;
  refresh();
}

function command({ value, textContent: verb }) {
  const { id, name, members, model } = shown;
  const doubt = value === "take_over" && !model.ready ? ` ${model.verdict} ${model.risk}` : "";
  $("question").textContent = `${verb}: ${name}${members ? `, all ${members} members` : ""}?`;
  $("consequence").textContent = CONSEQUENCES[value] + doubt;
  $("yes").textContent = verb;
  $("confirm").returnValue = "no";
  $("confirm").onclose = async () => {
    if ($("confirm").returnValue !== "yes") return;
    const silence = { error: "no answer came, so it may or may not have been done" };
    const { error, warning } = await ask(value, { session: id }, "POST").catch(() => silence);
    $("outcome").className = error ? "alarm" : warning ? "warning" : "well";
    $("outcome").textContent = `${verb}: ${error ?? `done${warning ? `, but ${warning}` : ""}`}.`;
  };
  $("confirm").showModal();
}

for (const button of $("commands").children) button.onclick = () => command(button);
$("search").oninput = $("member").onchange = refresh;
$("steps").onchange = $("live").onclick = () => zoom(null);
$("trends").addEventListener("pointerdown", () => { dragging = true; }, true);
for (const end of ["pointerup", "pointercancel"]) {
  addEventListener(end, () => { dragging = false; }, true);
}
addEventListener("hashchange", () => {
  $("loop").hidden = true;
  $("member").value = 0;
  $("outcome").textContent = "";
  zoom(null);
});

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
