// What the console adds to pages that work without it: local times, live
// updates, the preview of terms, and fetching a link at its source.
"use strict";

const $ = (selector) => document.querySelector(selector);

function localise(root) {
  const now = new Date();
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const style = at.toDateString() === now.toDateString() ? { timeStyle: "medium" }
      : Math.abs(at - now) < 90 * 24 * 3600e3 ? { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" }
      : { dateStyle: "medium" };
    time.textContent = at.toLocaleString("en-GB", style);
    time.title = at.toLocaleString("en-GB", { dateStyle: "full", timeStyle: "long" });
  }
}

// morph makes a node like another, and keeps what it can of it: focus, typed
// text, and whether it is open. Children are matched by tag and id.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const key = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  const spare = Map.groupBy(old.childNodes, key);
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = spare.get(key(child))?.shift();
    if (kept) morph(kept, child);
    else if (child.classList?.contains("event")) child.classList.add("arrived");
    return kept ?? child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  // Text is moved around the elements, as an element that moves loses the focus.
  let last = null;
  for (const child of wanted) {
    const next = last ? last.nextSibling : old.firstChild;
    const element = next?.nodeType === Node.ELEMENT_NODE ? next : next?.nextElementSibling;
    if (child !== next && child !== element) old.insertBefore(child, next);
    last = child;
  }
}

// update takes the parts that a selector finds from a page of the console's.
function update(html, selector) {
  const page = new DOMParser().parseFromString(html, "text/html");
  localise(page);
  for (const part of document.querySelectorAll(selector)) {
    const fresh = page.getElementById(part.id);
    if (fresh) morph(part, fresh);
  }
  return page;
}

// A hidden tab lets its stream go, since a browser has only six connections to a host.
function goLive(address, button) {
  let stream, retry, paused = false;
  const show = (state) => {
    button.textContent = button.dataset.state = state;
    button.hidden = false;
  };
  const connect = () => {
    stream?.close();
    clearTimeout(retry);
    if (paused || document.hidden) return show("Paused");
    stream = new EventSource(address);
    stream.onmessage = (event) => {
      update(JSON.parse(event.data), "[data-live]");
      show("Live");
    };
    stream.addEventListener("gone", () => location.replace(address));
    stream.onerror = () => {
      show("Reconnecting");
      stream.close();
      retry = setTimeout(connect, 3000);
    };
  };
  button.onclick = () => {
    paused = !paused;
    connect();
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

function previewWhileTyping(form) {
  let wait, asking;
  const preview = async () => {
    const body = new URLSearchParams(new FormData(form));
    body.set("do", "preview");
    const { signal } = (asking = new AbortController());
    try {
      const answer = await fetch(form.getAttribute("action"), { method: "POST", body, signal });
      if (!update(await answer.text(), "[data-preview]").getElementById("preview")) form.requestSubmit(form.querySelector("[value=preview]"));
    } catch {
      // The preview stays marked as out of date.
    }
  };
  form.addEventListener("input", () => {
    $("#preview").setAttribute("aria-busy", "true");
    asking?.abort();
    clearTimeout(wait);
    wait = setTimeout(preview, 250);
  });
}

// The source's answer is only ever shown as text, or saved.
async function fetchAtSource({ link, token }) {
  const shownBytes = 256 << 10;
  $("#unfetched").hidden = true;
  try {
    const answer = await fetch(link, { headers: { Authorization: `Bearer ${token}` }, credentials: "omit" });
    const data = new Blob([await answer.blob()], { type: "application/octet-stream" });
    $("#fetched").textContent = await data.slice(0, shownBytes).text();
    $("#fetched").hidden = false;
    if (!answer.ok) {
      $("#why").textContent = `The source refused, with status ${answer.status}.`;
      throw new Error("refused");
    }
    $("#save").href = URL.createObjectURL(data);
    $("#save").hidden = false;
  } catch {
    $("#unfetched").hidden = false;
  }
}

localise(document);
if (document.body.dataset.stream) goLive(document.body.dataset.stream, $("#live"));
if ($("[data-previews]")) previewWhileTyping($("[data-previews]"));
if ($("#source")?.dataset.link) fetchAtSource($("#source").dataset);

if ($("#code") && location.hash) {
  $("#code input").value = location.hash.slice(1);
  $("#code").hidden = true;
}

for (const button of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  button.hidden = false;
  button.onclick = async () => {
    await navigator.clipboard.writeText(button.previousSibling.textContent);
    button.textContent = "Copied";
  };
}

const refused = $("[aria-invalid]");
refused?.closest("details")?.setAttribute("open", "");
refused?.focus();
