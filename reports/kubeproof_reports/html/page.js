"use strict";
const byId = (id) => document.getElementById(id);
const controls = ["text", "tag", "suite"].map(byId);
const [text, tag, suite] = controls;
const rows = [...document.querySelectorAll("[data-suite]")];
const searched = ".name, .requirement, .about, .reason, .message, .causes, .found h3, .trials, .moments.steps";
const wordsOf = new Map();

function words(row) {
  if (!wordsOf.has(row)) {
    wordsOf.set(row, [...row.querySelectorAll(searched)].map((part) => part.textContent).join(" ").toLowerCase());
  }
  return wordsOf.get(row);
}

function filter() {
  // Names are shown with spaces for their underscores.
  const wanted = text.value.toLowerCase().replace(/\btest_/g, "").split(/[\s_]+/).filter(Boolean);
  for (const row of rows) {
    row.hidden = !(
      (!tag.value || row.dataset.tags.split(" ").includes(tag.value)) &&
      (!suite.value || row.dataset.suite === suite.value) &&
      wanted.every((word) => words(row).includes(word))
    );
  }
  const count = rows.filter((row) => !row.hidden).length;
  byId("shown").textContent = `${count} of ${rows.length}`;
  byId("nothing").hidden = count > 0;
}

// Each entry of the history has its own filters, so Back brings back both the controls and the list.
function remember(hash = location.hash) {
  history.replaceState(controls.map((control) => control.value), "", hash || undefined);
}

function restore() {
  const isNewEntry = !history.state;
  if (!isNewEntry) controls.forEach((control, index) => (control.value = history.state[index]));
  filter();
  reveal(isNewEntry);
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

async function unpack(file) {
  const into = file.querySelector("pre[data-packed]");
  const bytes = Uint8Array.from(atob(byId(into.dataset.packed).content.textContent), (each) => each.charCodeAt(0));
  delete into.dataset.packed;
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const lines = (await new Response(stream).text()).split(/(?<=\n)/);
  // In blocks, of which the browser lays out only those in view.
  const blocks = [];
  for (let start = 0; start < lines.length; start += 200) {
    blocks.push(Object.assign(document.createElement("span"), { textContent: lines.slice(start, start + 200).join("") }));
  }
  into.replaceChildren(...blocks);
}

async function copy(button) {
  const source = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(source.href ?? source.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that came over plain HTTP may not write to the clipboard.
    if (source.href) source.textContent = source.href;
    getSelection().selectAllChildren(source);
    button.textContent = "Selected: press Ctrl+C";
  }
}

document.addEventListener("input", () => (filter(), remember()));
document.addEventListener("click", ({ target }) => {
  if (target.matches("button.copy")) copy(target);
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
