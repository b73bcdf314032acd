// Keeps a page current by fetching it again and patching what changed. Every page also works without this script.
"use strict";

const PATIENCE_MS = 8000; // a server that is frozen must look as lost as one that is gone
const RETRY_MS = 2000;
const ACTION_PATIENCE_MS = 120_000; // fitting a profile takes a while; refreshes tell meanwhile if the server lives
const REST_FACTOR = 5; // a page that is slow to make is asked for less often

const byId = (id) => document.getElementById(id);
let heardAt = Date.now();
let timer = 0;
let turn = 0; // an answer that a later request has overtaken is dropped

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("select, datalist, input:not([type=hidden])")) return; // these belong to the person
  const theirs = (name) => name === "tabindex" || name === "style" || (name === "open" && old.matches("details"));
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !theirs(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && name !== "open") old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// Elements are paired by their key, so the button that has the focus never comes to mean another incident.
function patchChildren(old, fresh) {
  const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? node.getAttribute?.("id") ?? ""}`;
  const spare = new Map();
  for (const node of [...old.childNodes].reverse()) {
    if (!spare.has(keyOf(node))) spare.set(keyOf(node), []);
    spare.get(keyOf(node)).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [spare.get(keyOf(node))?.pop(), node]);
  for (const node of [...spare.values()].flat()) {
    if (node.contains(pointer.item)) pointer.keep(node);
    else node.remove();
  }
  let place = old.firstChild;
  for (const [kept, node] of pairs) {
    while (place?.classList?.contains("gone") && place !== kept) place = place.nextSibling;
    if (kept) patch(kept, node);
    if (kept && kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? node, place);
  }
}

function show(html, parts, byAction = false) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement;
  const around = [];
  for (let node = focused; node && node !== document.body; node = node.parentElement) {
    around.push(node, ...(node.matches(ITEMS) ? [node.nextElementSibling, node.previousElementSibling] : []));
  }
  pointer.steady(() => parts.forEach((id) => patch(byId(id), fresh.getElementById(id))), byAction);
  if (focused !== document.activeElement) {
    // The focus stays nearby, but never passes to another button.
    const near = around.find((node) => node?.isConnected && (node === focused || node.matches(`${ITEMS}, section, main`)));
    if (near && near !== focused) near.tabIndex = -1;
    near?.focus({ preventScroll: true });
  }
  document.title = fresh.title;
  heardAt = Date.now();
  document.body.classList.remove("lost");
  byId("lost").textContent = "";
  beat();
}

function beat() {
  const busy = document.body.classList.contains("busy");
  byId("pulse").textContent = busy ? "Sending" : Number(byId("main").dataset.live) ? "Live" : "";
}

function lose(cause) {
  const when = new Date(heardAt).toISOString().slice(11, 19);
  const text = `${cause} What you see is from ${when} UTC and may no longer be true.`;
  if (byId("lost").textContent !== text) byId("lost").textContent = text;
  if (!document.body.classList.contains("lost")) document.title = `Stale: ${document.title}`;
  document.body.classList.add("lost");
  byId("pulse").textContent = "Stale";
  if (document.body.classList.contains("busy")) complain("The server has not answered, so this may not have been done.");
}

function schedule(leastMs = 0) {
  clearTimeout(timer);
  const everyMs = 1000 * byId("main").dataset.live;
  if (document.body.matches(".lost, .busy")) timer = setTimeout(refresh, RETRY_MS);
  else if (everyMs) timer = setTimeout(refresh, Math.max(everyMs, leastMs));
}

async function refresh() {
  if (document.hidden) return;
  const mine = ++turn;
  const began = Date.now();
  try {
    const headers = { Accept: "text/html", "Offrail-Refresh": "1" };
    const reply = await fetch(byId("main").dataset.address, { headers, signal: AbortSignal.timeout(PATIENCE_MS) });
    const html = await reply.text();
    if (mine !== turn) return;
    if (reply.redirected) lose("Your session has ended. Reload to log in.");
    else if (reply.ok) show(html, ["sections", "main"]);
    else lose(`The server answers with error ${reply.status}.`);
  } catch {
    if (mine !== turn) return;
    lose("The server cannot be reached.");
  }
  schedule(REST_FACTOR * (Date.now() - began));
}

function complain(text) {
  const notice = Object.assign(document.createElement("p"), { className: "notice failed", textContent: text });
  byId("notices").replaceChildren(notice);
}

// An action keeps the page's scroll position and focus.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-action]")) return;
  event.preventDefault();
  if (document.body.classList.contains("busy")) return;
  document.body.classList.add("busy");
  beat();
  turn++;
  schedule();
  try {
    const body = new URLSearchParams(new FormData(form, event.submitter));
    const signal = AbortSignal.timeout(ACTION_PATIENCE_MS);
    const reply = await fetch(form.action, { method: "POST", body, headers: { Accept: "text/html" }, signal });
    if (reply.ok) {
      if (reply.url !== location.href.split("#")[0]) history.replaceState(null, "", reply.url + location.hash);
      const menu = form.closest("details.menu");
      if (menu) close(menu);
      turn++;
      show(await reply.text(), ["sections", "main", "notices"], true);
    } else if (reply.status === 401) complain("Not done: your session has ended. Reload to log in.");
    else complain(`The server answers with error ${reply.status}.`);
  } catch {
    lose("The server cannot be reached.");
    complain("The server cannot be reached, so this may not have been done.");
  }
  document.body.classList.remove("busy");
  if (!document.body.classList.contains("lost")) beat();
  schedule();
});

function close(menu) {
  menu.open = false;
  if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
}

// A filter's address holds only what was filled in.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "get") return;
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-dismiss]")) byId("notices").replaceChildren();
  for (const menu of document.querySelectorAll("details.menu[open]")) if (!menu.contains(target)) close(menu);
});

document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  document.querySelectorAll("details.menu[open]").forEach(close);
  byId("notices").replaceChildren();
});

document.addEventListener("visibilitychange", () => Number(byId("main").dataset.live) && refresh());

beat();
schedule();
