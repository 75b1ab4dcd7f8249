// Every page works without this file. It adds selection, dropping, progress, live runs and keys.
"use strict";

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// A button with data-needs waits for that many ticks in its form.
function countTicks() {
  for (const button of all("[data-needs]")) {
    button.disabled = !button.form || all("[name]:checked", button.form).length < Number(button.dataset.needs);
  }
}

document.addEventListener("change", ({target}) => {
  if (target.matches("[data-all]")) all("[name=pick]", target.form).forEach((box) => { box.checked = target.checked; });
  if (target.form?.matches("[data-eager]")) target.form.requestSubmit();
  countTicks();
});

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

// Sends a form in the background, to show how far the upload and then the server have come.
function sendWithProgress(form, submitter) {
  const task = Math.random().toString(36).slice(2), data = new FormData(form, submitter), request = new XMLHttpRequest();
  const address = new URL(form.action), posting = form.method === "post";
  if (!posting) address.search = new URLSearchParams([...data].filter(([, value]) => value !== ""));
  const shown = address.href;
  address.searchParams.set("task", task);
  const watch = setInterval(async () => {
    const progress = await (await fetch("/ui/tasks/" + task)).json();
    if (progress.step && request.readyState !== request.DONE) report(progress.step, progress.done, progress.total);
  }, 300);
  const main = one("main"), focused = document.activeElement.name;
  request.upload.onprogress = ({loaded, total}) => report("sending", loaded, total);
  request.onloadend = () => {
    clearInterval(watch);
    const page = parse(request.responseText), redirected = request.responseURL !== address.href;
    main.inert = false;
    if (!one("main", page)) return report(request.responseText || "the server did not answer; try again", 1, 1);
    if (!posting) history.replaceState(null, "", shown);
    else if (redirected) {
      history.pushState(null, "", request.responseURL);
      onpopstate = () => location.reload();
    }
    document.title = page.title;
    document.body.replaceWith(page.body);
    if (posting) scrollTo(0, 0);
    else document.getElementsByName(focused)[0]?.focus();
    countTicks();
  };
  request.open(form.method, address);
  request.send(posting ? data : null);
  main.inert = true;
  report("working", 0, 0);
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) return event.preventDefault();
  if (!event.target.matches("[data-progress]")) return;
  event.preventDefault();
  sendWithProgress(event.target, event.submitter);
});

// The part of a page with data-live is fetched again each second, until it comes back without it.
async function refresh() {
  const part = one("[data-live]");
  if (!part) return;
  setTimeout(async () => {
    const response = document.hidden ? null : await fetch(part.dataset.live).catch(() => null);
    const fresh = response?.ok && parse(await response.text()).getElementById(part.id);
    if (fresh && fresh.outerHTML !== part.outerHTML && !one(":checked, :active", part)) {
      const controls = "a, button, input", focus = all(controls, part).indexOf(document.activeElement);
      part.replaceWith(fresh);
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

addEventListener("pageshow", countTicks);
countTicks();
refresh();
