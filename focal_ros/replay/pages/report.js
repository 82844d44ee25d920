// Joins the parts of the page: whatever is picked in one shows in all.

let picked = 0;
const timeline = new Timeline(pick);
const map = byId("path") && new PathMap(goTo);

function pick(time) {
  time = clamp(time, ...run.span);
  const silence = silenceAt(time);
  const frame = silence ? -1 : Math.max(frameAt(time), 0);
  if (silence) showSilence(time, silence);
  else showFrame(frame);
  picked = silence ? time : frames.offset[frame];
  timeline.mark(picked);
  map?.mark(frame);
}

/** Pick a time from elsewhere on the page, and scroll to it. */
function goTo(time) {
  pick(time);
  byId("timeline").scrollIntoView({ block: "start" });
}

function step(by) {
  const before = frameAt(picked);
  const frame = silenceAt(picked) && by < 0 ? before : before + by;
  pick(frames.offset[clamp(frame, 0, frameCount - 1)]);
}

function timeIn(hash) {
  return Number(/^#t=(.+)/.exec(hash)?.[1]);
}

function followAddress() {
  if (Number.isFinite(timeIn(location.hash))) goTo(timeIn(location.hash));
}

async function copy(button) {
  const source = byId(button.dataset.copies);
  getSelection().selectAllChildren(source);
  // The clipboard is refused to a page that comes by plain HTTP. The text is then only selected.
  await navigator.clipboard?.writeText(source.textContent).then(
    () => (button.textContent = "Copied"),
    () => {},
  );
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

for (const image of document.querySelectorAll("img[data-frame]")) {
  image.loading = "lazy";
  image.src = pictureOf(image.dataset.frame);
}
for (const button of document.querySelectorAll("[data-copies]")) {
  button.addEventListener("click", () => copy(button));
}
for (const link of document.querySelectorAll("a[href^='#t=']")) {
  link.addEventListener("click", () => {
    const [start, end] = [timeIn(link.hash), Number(link.dataset.until)];
    if (Number.isFinite(end)) timeline.show((start + end) / 2, Math.max(3 * (end - start), 60));
    goTo(start);
  });
}
byId("previous").addEventListener("click", () => step(-1));
byId("next").addEventListener("click", () => step(1));
byId("zoom-in").addEventListener("click", () => timeline.zoom(3));
byId("zoom-out").addEventListener("click", () => timeline.zoom(1 / 3));
byId("whole").addEventListener("click", () => timeline.zoom(0));
byId("timeline").addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by) step(by);
});

const typed = byId("go").elements.time;
typed.addEventListener("input", () => typed.setCustomValidity(""));
byId("go").addEventListener("submit", (event) => {
  event.preventDefault();
  const [first, last] = run.span;
  const number = parseFloat(typed.value.replace(",", "."));
  const time = [number, number - run.start].find((each) => first <= each && each <= last);
  if (time !== undefined) return pick(time);
  const range = (start) => `${(start + first).toFixed(2)} to ${(start + last).toFixed(2)}`;
  typed.setCustomValidity(`Give a time from ${range(0)}, or from ${range(run.start)}.`);
  typed.reportValidity();
});

addEventListener("hashchange", followAddress);
addEventListener("resize", () => {
  timeline.draw();
  map?.draw();
});
pick(run.problems[0]?.start_s ?? frames.offset[0]);
followAddress();
