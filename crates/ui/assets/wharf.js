// Keeps a page live, and filters as you type. Every page works without this.
"use strict";

const main = document.getElementById("main");
const pulse = document.getElementById("pulse");
const RETRY_MS = 3000;
const TYPING_MS = 150;
let stream = null;
let retry = 0;

// Changes only what differs, and moves no node that stays: that keeps the focus, scrolling and typed text.
function morph(old, fresh) {
  const idOf = (node) => node.getAttribute?.("id") ?? "";
  const wanted = new Set([...fresh.children].map(idOf));
  const byId = new Map();
  for (const child of [...old.children].filter(idOf)) {
    if (wanted.has(idOf(child))) byId.set(idOf(child), child);
    else child.remove();
  }
  let cursor = old.firstChild;
  const dropCursor = () => {
    const gone = cursor;
    cursor = cursor.nextSibling;
    gone.remove();
  };
  for (const next of [...fresh.childNodes]) {
    const known = byId.get(idOf(next));
    while (known && cursor && !idOf(cursor)) dropCursor();
    const match = known ?? (cursor && !idOf(cursor) && !idOf(next) ? cursor : null);
    if (match?.nodeName !== next.nodeName) {
      old.insertBefore(next, cursor);
      continue;
    }
    if (match === cursor) cursor = cursor.nextSibling;
    else old.insertBefore(match, cursor);
    update(match, next);
  }
  while (cursor) dropCursor();
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Whether a disclosure is open is up to the reader.
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morph(old, fresh);
}

function report(text, tone) {
  pulse.textContent = text;
  pulse.className = tone;
}

// A hidden tab gives its connection up, as browsers allow only six to a server.
function listen() {
  stream?.close();
  clearTimeout(retry);
  if (!("live" in main.dataset) || document.hidden) return;
  stream = new EventSource(location.pathname + location.search);
  stream.onmessage = (event) => {
    const fresh = document.createElement("template");
    fresh.innerHTML = JSON.parse(event.data);
    morph(main, fresh.content);
    if (pulse.className !== "good") report("Live", "good");
  };
  stream.addEventListener("signed-out", () => location.reload());
  stream.onerror = () => {
    stream.close();
    report("Reconnecting", "warn");
    retry = setTimeout(reconnect, RETRY_MS);
  };
}

// A stream does not tell why it failed. Being sent to sign in does.
async function reconnect() {
  const answer = await fetch("/", { method: "HEAD", redirect: "manual" }).catch(() => null);
  if (answer?.type === "opaqueredirect") location.reload();
  else listen();
}

function show(address) {
  history.replaceState(null, "", address);
  document.querySelector(".themes [name=next]").value = address;
  listen();
}

function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value)).toString();
  show(form.getAttribute("action") + (query && `?${query}`));
}

let typing = 0;
document.addEventListener("input", ({ target }) => {
  if (target.form?.id !== "filters") return;
  clearTimeout(typing);
  typing = setTimeout(filter, TYPING_MS, target.form);
});

document.addEventListener("click", (event) => {
  const fold = event.target.closest("a.fold");
  if (!fold || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  show(fold.getAttribute("href"));
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, select")) return;
  event.preventDefault();
  search.select();
});

document.addEventListener("visibilitychange", listen);
window.addEventListener("pagehide", () => stream?.close());
window.addEventListener("pageshow", listen);
