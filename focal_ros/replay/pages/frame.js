// The panel that shows one moment: its frame, and its time as other tools take it.

const NOTHING = "–";

/** Foxglove shows the last message up to a time, and a player starts with the first from it. */
function showTimes(time) {
  const micros = Math.round(time * 1e6);
  const bagMicros = Math.round(run.start * 1e6) + micros;
  byId("bag-time").textContent = (Math.ceil(bagMicros / 1000) / 1000).toFixed(3);
  const offset = Math.max(Math.floor(micros / 1000) / 1000, 0);
  byId("play-offset").textContent = offset.toFixed(3);
}

function showPicture(frame, otherwise, note = "") {
  byId("picture").hidden = frame === undefined;
  if (frame !== undefined) byId("picture").src = pictureOf(frame);
  byId("no-picture").textContent = frame === undefined ? otherwise : "";
  byId("picture-note").textContent = note;
}

function showSilence(time, [start, end]) {
  showTimes(time);
  const problem = run.problems.find(
    (each) => ["gap", "lost"].includes(each.kind) && each.start_s < end && start < each.end_s,
  );
  const edge = start === run.span[0] ? "Before the first frame" : "After the last frame";
  const title = problem?.title ?? edge;
  showPicture(undefined, `${title}, from ${start.toFixed(2)} s to ${end.toFixed(2)} s.`);
  byId("diagnosis").textContent = `${time.toFixed(3)} s: no frame`;
  for (const id of ["stamp", "looks", "position"]) byId(id).textContent = NOTHING;
}

function showFrame(frame) {
  const time = frames.offset[frame];
  showTimes(time);
  const shown = frame in run.pictures ? frame : nearestPictured(frame);
  const later = frames.offset[shown] - time;
  const apart = `${Math.abs(later).toFixed(2)} s ${later > 0 ? "later" : "earlier"}`;
  const note = later ? `This frame's picture is not in the report. This one is from ${apart}.` : "";
  showPicture(shown, "The report has no picture of this frame.", note);
  byId("picture").classList.toggle("stand-in", Boolean(later));
  byId("diagnosis").textContent = `${time.toFixed(3)} s: ${diagnosisOf(frame).name}`;
  byId("stamp").textContent = frames.stamp[frame].toFixed(6);
  const [label, chance] = [run.labels[frames.label[frame]], frames.probability[frame]];
  const energy = frames.energy[frame].toFixed(4);
  byId("looks").textContent = label
    ? `${label} (${Math.round(100 * chance)}%), energy ${energy}`
    : NOTHING;
  const position = [frames.x, frames.y, frames.z].map((values) => values[frame]);
  byId("position").textContent = position.every(Number.isFinite)
    ? `(${position.map((each) => each.toFixed(2)).join(", ")}) m`
    : NOTHING;
}
