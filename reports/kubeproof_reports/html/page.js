"use strict";
const [text, tag, suite, shown, nothing] = ["text", "tag", "suite", "shown", "nothing"].map((id) => document.getElementById(id));
const rows = [...document.querySelectorAll("[data-suite]")].map((element) => {
  const parts = element.querySelectorAll(".name, .requirement, .about, .reason, .message, .causes");
  return { element, words: [...parts].map((part) => part.textContent).join(" ").toLowerCase() };
});

function filter() {
  // Names are shown with spaces for their underscores.
  const wanted = text.value.toLowerCase().replace(/\btest_/g, "").split(/[\s_]+/);
  for (const { element, words } of rows) {
    element.hidden = !(
      wanted.every((word) => words.includes(word)) &&
      (!tag.value || element.dataset.tags.split(" ").includes(tag.value)) &&
      (!suite.value || element.dataset.suite === suite.value)
    );
  }
  const count = rows.filter(({ element }) => !element.hidden).length;
  shown.textContent = `${count} of ${rows.length}`;
  nothing.hidden = count > 0;
}

function reveal(hash) {
  const spec = document.getElementById(hash.slice(1));
  if (!spec?.matches(".spec")) return;
  if (spec.hidden) {
    text.value = tag.value = suite.value = "";
    filter();
  }
  spec.open = true;
}

for (const control of [text, tag, suite]) control.addEventListener("input", filter);
for (const link of document.querySelectorAll('a[href^="#"]')) link.addEventListener("click", () => reveal(link.hash));
document.querySelector(".filters").hidden = false;
filter();
reveal(location.hash);
