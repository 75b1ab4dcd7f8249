// Every page works without this file. It adds selection, memory, dropping, progress, live runs and keys.
// Only a hosted console needs it, to send a large file straight to the store.
"use strict";

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// A button with data-needs waits for that many ticks in its form, on this page or on others.
const TICKS = ":is([name=pick], #runs [name=run])";
const ticks = (form) => all(TICKS, form).filter((box) => box.checked || box.type === "hidden");

function countTicks() {
  for (const button of all("[data-needs]")) button.disabled = !button.form || ticks(button.form).length < Number(button.dataset.needs);
  for (const note of all("[data-count]")) {
    const form = document.getElementById(note.dataset.count), ticked = form ? ticks(form) : [];
    const elsewhere = ticked.filter((box) => box.type === "hidden").length;
    note.textContent = ticked.length ? `${ticked.length} selected` + (elsewhere ? `, ${elsewhere} on other pages` : "") : "";
  }
}

// A form with data-keep remembers what was typed and ticked, for its other pages and for Back. The attribute's value
// says what the form was drawn from, so that nothing is put on top of a newer value.
const memoryKey = (form) => `keep ${location.pathname} ${form.dataset.keep}`;
const memoryOf = (form) => JSON.parse(sessionStorage.getItem(memoryKey(form))) ?? {typed: {}, ticked: []};

function remember(control) {
  const form = control.form;
  if (!form?.matches("[data-keep]") || ["file", "radio"].includes(control.type)) return;
  const memory = memoryOf(form);
  memory.ticked = ticks(form).map((box) => [box.name, box.value]);
  memory.revision ??= form.elements.revision?.value;
  if (control.name && !control.matches(TICKS)) memory.typed[control.name] = control.type === "checkbox" ? control.checked : control.value;
  sessionStorage.setItem(memoryKey(form), JSON.stringify(memory));
}

function recall(form) {
  const memory = memoryOf(form);
  for (const control of all("[name]", form).filter((control) => Object.hasOwn(memory.typed, control.name))) {
    control[control.type === "checkbox" ? "checked" : "value"] = memory.typed[control.name];
  }
  for (const [name, value] of memory.ticked) {
    const box = all(TICKS, form).find((box) => box.value === value);
    if (box) box.checked = true;
    else form.append(Object.assign(document.createElement("input"), {type: "hidden", name, value}));
  }
  if (memory.revision) form.elements.revision.value = memory.revision; // the oldest that the person saw
}

function takeFlag(name) {
  const value = sessionStorage.getItem(name);
  sessionStorage.removeItem(name);
  return value;
}

// Prepares a page that has just arrived. returned is true after Back, or a step to another page of a list.
function arrive(returned) {
  const sent = takeFlag("sent"), refused = one("[role=alert]");
  if (one("[data-unsent]")) sessionStorage.setItem("unsent", sent); // for when signing in leads back to the form
  else if (sent && !refused && !returned) sessionStorage.removeItem(sent);
  for (const form of all("[data-keep]")) {
    if ((returned || takeFlag("unsent") === memoryKey(form)) && !refused) recall(form);
    else sessionStorage.removeItem(memoryKey(form));
  }
  countTicks();
  const wrong = one(".wrong");
  wrong?.parentElement.querySelector("input, select, textarea")?.focus({preventScroll: true});
  (wrong ?? refused)?.scrollIntoView({block: "center"});
  const repeat = one("[data-repeat]");
  if (repeat) setTimeout(() => repeat.requestSubmit(), 1000);
}

document.addEventListener("input", ({target}) => remember(target));
document.addEventListener("click", ({target}) => { if (target.matches(".pager a")) sessionStorage.setItem("paging", "yes"); });

document.addEventListener("change", ({target}) => {
  if (target.matches("[data-all]")) all("[name=pick][type=checkbox]", target.form).forEach((box) => { box.checked = target.checked; });
  // Text is also changed by a press on its form's next control. Sending the form now would lose that click.
  if (target.type === "text" && target.form?.matches("[data-eager]:active")) target.form.toggleAttribute("data-stale", true);
  else if (target.form?.matches("[data-eager]")) target.form.requestSubmit();
  if (target.matches("[data-redraw]")) target.form.requestSubmit(target.form.elements.refresh);
  remember(target);
  countTicks();
});

// An image in a format that this browser cannot draw becomes a link to its file.
function offerDownload(image) {
  const link = Object.assign(document.createElement("a"), {href: image.src, download: image.alt, textContent: `Download ${image.alt}`});
  image.replaceWith(link);
}

document.addEventListener("error", ({target}) => { if (target.matches?.("main img")) offerDownload(target); }, true);

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    const input = one(".drop input");
    if (!input || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    input.parentElement.classList.toggle("over", type === "dragover");
    if (type !== "drop") return;
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("change", {bubbles: true}));
  });
}

function report(step, done, total) {
  const activity = one("#activity"), bar = one("progress", activity);
  activity.hidden = false;
  one("span", activity).textContent = step[0].toUpperCase() + step.slice(1) + (done && !total ? `: ${done.toLocaleString()}` : "…");
  if (total) bar.value = done / total;
  else bar.removeAttribute("value");
}

function transmit(method, address, body, step) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    if (body) request.upload.onprogress = ({loaded, total}) => report(step, loaded, total);
    request.onloadend = () => resolve(request);
    request.open(method, address);
    request.send(body);
  });
}

// Says why a form could not be sent, and leaves it as it is, with its files.
function explain(request) {
  const banner = Object.assign(document.createElement("div"), {className: "banner fail", role: "alert"});
  const page = parse(request.responseText);
  if (request.status === 401) {
    banner.append("Your session has ended, and nothing was done. ", one("[target=_blank]", page), " in another tab, then send this again.");
  } else {
    banner.append(one("[role=alert]", page)?.textContent ?? "The server did not answer. Nothing on this page is lost, so try again.");
  }
  one("[role=alert]")?.remove();
  one("main").prepend(banner);
  banner.scrollIntoView({block: "center"});
}

// On a hosted console, puts a form's files into the store and their ids in their place. Returns the request that failed, if any.
async function sendFilesAhead(form, data) {
  const {uploadLink, dataset} = document.body.dataset;
  for (const {name, files: [file]} of all("[type=file]", form)) {
    if (!file) continue;
    const granted = await transmit("post", uploadLink, new URLSearchParams({dataset: dataset || data.get("name"), size: file.size}), "working");
    if (granted.status !== 200) return granted;
    const link = JSON.parse(granted.responseText), stored = await transmit("put", link.url, file, "sending");
    if (stored.status !== 200) return stored;
    data.delete(name);
    for (const [part, value] of Object.entries({id: link.file, name: file.name, size: file.size, type: file.type})) data.set(`${name}-${part}`, value);
  }
}

// Sends a form in the background, to show how far the upload and then the server have come.
async function sendWithProgress(form, submitter) {
  const task = Math.random().toString(36).slice(2), data = new FormData(form, submitter), hosted = document.body.dataset.uploadLink;
  const address = new URL(submitter?.getAttribute("formaction") ?? form.getAttribute("action"), location), posting = form.method === "post";
  address.hash = "";
  if (!posting) address.search = new URLSearchParams([...data].filter(([, value]) => value !== ""));
  const shown = address.href, main = one("main"), focused = document.activeElement.name, chosen = one("[type=file]", form)?.files;
  address.searchParams.set("task", task);
  let working = true;
  const watch = hosted || setInterval(async () => {
    const progress = await (await fetch("/ui/tasks/" + task)).json();
    if (progress.step && working) report(progress.step, progress.done, progress.total);
  }, 300);
  main.inert = true;
  report("working", 0, 0);
  const failed = hosted && await sendFilesAhead(form, data);
  const request = failed || await transmit(form.method, address, posting ? data : null, "sending");
  clearInterval(watch);
  working = main.inert = false;
  one("#activity").hidden = true;
  delete form.dataset.sent;
  const page = parse(request.responseText), redirected = request.responseURL !== address.href;
  if (failed || request.status === 401 || !one("main", page)) return explain(request);
  if (!posting) history.replaceState(null, "", shown);
  else if (redirected) {
    history.pushState(null, "", request.responseURL);
    onpopstate = () => location.reload();
  }
  document.title = page.title;
  document.body.replaceWith(page.body);
  if (chosen && one("[data-again]")) one("[data-again]").files = chosen;
  if (posting) scrollTo(0, 0);
  else document.getElementsByName(focused)[0]?.focus();
  arrive(false);
}

document.addEventListener("submit", (event) => {
  const form = event.target, question = event.submitter?.dataset.confirm;
  const stale = one("[data-stale]");
  if (stale && stale !== form) { // the page does not yet show what was typed, so it is not acted on
    event.preventDefault();
    return stale.requestSubmit();
  }
  // The server does a form's work once in any case. Passing over a quick second click spares it the asking.
  if (Date.now() - Number(form.dataset.sent) < 2000 || question && !confirm(question)) return event.preventDefault();
  if (form.method === "post" && !form.matches("[data-download]")) form.dataset.sent = Date.now();
  sessionStorage.removeItem("unsent");
  if (form.matches("[data-pages]")) sessionStorage.setItem("paging", "yes");
  if (form.matches("[data-keep]")) sessionStorage.setItem("sent", memoryKey(form));
  const hasLargeFiles = document.body.dataset.uploadLink && all("[type=file]", form).some((input) => input.files.length);
  if (!form.matches("[data-progress]") && !hasLargeFiles) return;
  event.preventDefault();
  sendWithProgress(form, event.submitter);
});

// The part of a page with data-live is fetched again each second, until it comes back without it.
async function refresh() {
  const part = one("[data-live]");
  if (!part) return;
  setTimeout(async () => {
    const response = document.hidden ? null : await fetch(part.dataset.live, {redirect: "manual"}).catch(() => null);
    const fresh = response?.ok && parse(await response.text()).getElementById(part.id);
    if (fresh && (fresh.textContent !== part.textContent || !fresh.dataset.live) && !one(":active", part)) {
      const controls = "a, button, input", focus = all(controls, part).indexOf(document.activeElement);
      part.replaceWith(fresh);
      if (fresh.matches("[data-keep]")) recall(fresh);
      if (fresh.dataset.live) all(controls, fresh)[focus]?.focus({preventScroll: true});
      countTicks();
    }
    refresh();
  }, 1000);
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) return event.target.form?.querySelector("button.primary")?.click();
  if (event.target.matches("textarea, select, input:not([type=checkbox])") || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = {"/": "[type=search]", "[": "[rel=prev]", "]": "[rel=next]"}[event.key];
  if (!target || !one(target)) return;
  event.preventDefault();
  one(target).focus();
  one(target).click();
});

// Back may bring a page from one of the browser's caches. Sending its form again is then a new request.
function renewForms() {
  for (const form of document.forms) delete form.dataset.sent;
  for (const field of all("form:not([data-repeat]) [name=once]")) field.value = Math.random().toString(36).slice(2);
}

addEventListener("pageshow", ({persisted}) => {
  if (!persisted) return;
  renewForms();
  all("[data-keep]").forEach(recall);
  countTicks();
});

all("main img").filter((image) => image.complete && image.currentSrc && !image.naturalWidth).forEach(offerDownload);
const cameBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
if (cameBack) renewForms();
arrive(takeFlag("paging") || cameBack);
refresh();
