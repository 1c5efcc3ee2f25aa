"use strict";
const byId = (id) => document.getElementById(id);
const controls = ["text", "tag", "suite"].map(byId);
const [text, tag, suite] = controls;
const rows = [...document.querySelectorAll("[data-suite]")];
const folds = [...document.querySelectorAll("details")];
const searched = ".name, .requirement, .about, .reason, .message, .causes, .trials, .moments.steps, .terms";
const textOf = new Map();

// Names are shown with spaces for their underscores.
const plain = (said) => said.toLowerCase().replace(/\btest_/g, "").replace(/(::|[\s_])+/g, " ").trim();

function has(row, words) {
  if (!textOf.has(row)) {
    textOf.set(row, plain([...row.querySelectorAll(searched)].map((part) => part.textContent).join(" ")));
  }
  return textOf.get(row).includes(words);
}

// The rows that the text is about, by the strictest reading that has any, and whether they lack some of its words.
function matches() {
  const withoutCi = text.value.replace(/^\s*\d{4}-\d\d-\d\dT[\d:.]+Z|\x1b\[[\d;]*m|%0A|\.\.\.\s*$/g, " ");
  const phrase = plain(withoutCi);
  if (!phrase) return [rows, false];
  const standing = rows.filter((row) => row.dataset.standing?.split(",").includes(phrase));
  if (standing.length || ["not judged", "barely tried"].includes(phrase)) return [standing, false];
  const whole = rows.filter((row) => has(row, phrase));
  if (whole.length) return [whole, false];
  const words = phrase.split(" ");
  const all = rows.filter((row) => words.every((word) => has(row, word)));
  if (all.length) return [all, false];
  // A pasted line may have more than the page knows, such as a worker's name or the folder of the checkout.
  const parts = [...new Set(phrase.split(/[ /=,]+/))].filter((part) => part.length > 1);
  const counts = rows.map((row) => parts.filter((part) => has(row, part)).length);
  const most = counts.reduce((one, other) => Math.max(one, other), 0);
  return [most > 1 && most * 2 >= parts.length ? rows.filter((_, index) => counts[index] === most) : [], true];
}

function filter() {
  const [found, isPartial] = matches();
  const wanted = new Set(found);
  for (const row of rows) {
    row.hidden = !(
      (!tag.value || row.dataset.tags.split(" ").includes(tag.value)) &&
      (!suite.value || row.dataset.suite === suite.value) &&
      wanted.has(row)
    );
  }
  const count = rows.filter((row) => !row.hidden).length;
  byId("shown").textContent = `${count} of ${rows.length}`;
  byId("closest").hidden = !(count && isPartial);
  byId("nothing").hidden = count > 0;
}

// Each entry of the history has its own filters and open parts, so that Back brings the page back as it was.
function remember(hash = location.hash) {
  const open = folds.flatMap((fold, index) => (fold.open ? [index] : []));
  history.replaceState({ values: controls.map((control) => control.value), open }, "", hash || undefined);
}

function restore() {
  const { values, open } = history.state ?? {};
  values?.forEach((value, index) => (controls[index].value = value));
  for (const index of open ?? []) if (folds[index]) folds[index].open = true;
  filter();
  reveal(!values);
  remember();
}

function reveal(mayClearFilters) {
  const target = byId(location.hash.slice(1));
  if (!target) return;
  if (target.closest("[hidden]")) {
    if (!mayClearFilters) return;
    for (const control of controls) control.value = "";
    filter();
  }
  for (let folded = target.closest("details"); folded; folded = folded.parentElement.closest("details")) {
    folded.open = true;
  }
  if (mayClearFilters) {
    target.scrollIntoView();
    (target.querySelector(":scope > summary") ?? target).focus({ preventScroll: true });
  }
}

// Built only for the specs that are opened, as it is most of a large page.
function unfold(spec) {
  for (const part of spec.querySelectorAll("noscript")) part.outerHTML = part.textContent;
}

function contentOf(id) {
  const bytes = Uint8Array.from(atob(byId(id).content.textContent), (each) => each.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

async function save(button) {
  const content = new Blob([await contentOf(button.dataset.file).blob()], { type: "application/octet-stream" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: button.dataset.name }).click();
}

async function unpack(file) {
  const into = file.querySelector("pre[data-packed]");
  const content = contentOf(into.dataset.packed);
  delete into.dataset.packed;
  const lines = (await content.text()).split(/(?<=\n)/);
  // In blocks, of which the browser lays out only those in view.
  const blocks = [];
  for (let start = 0; start < lines.length; start += 200) {
    blocks.push(Object.assign(document.createElement("span"), { textContent: lines.slice(start, start + 200).join("") }));
  }
  into.replaceChildren(...blocks);
}

async function copy(button) {
  const source = button.previousElementSibling;
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(source.href ?? source.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that came over plain HTTP may not write to the clipboard.
    if (source.href) source.textContent = source.href;
    getSelection().selectAllChildren(source);
    button.textContent = "Selected: press Ctrl+C";
  }
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
}

document.addEventListener("input", () => (filter(), remember()));
document.addEventListener("click", ({ target }) => {
  if (target.matches("button.copy")) copy(target);
  if (target.matches("button.save")) save(target);
  if (target.closest("a")) remember();
  const spec = target.closest(".spec[id] > summary")?.parentElement;
  if (spec && !spec.open) remember(`#${spec.id}`);
  // No event tells of a link to where the page already is.
  if (target.closest("a")?.href === location.href) (reveal(true), remember());
});
document.addEventListener(
  "toggle",
  ({ target }) => {
    if (target.open) unfold(target);
    if (target.open && target.querySelector(":scope > pre[data-packed]")) unpack(target);
  },
  true,
);
addEventListener("popstate", restore);
document.querySelectorAll(".spec[open]").forEach(unfold);
document.body.classList.add("scripted");
restore();
