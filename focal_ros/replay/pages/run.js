// The run's data, and questions about it. Times are seconds from the bag's start.

const run = JSON.parse(document.getElementById("data").textContent);

function unpack({ scale, steps }) {
  let total = 0;
  return Float64Array.from(steps, (step) => (step === null ? NaN : (total += step) / scale));
}

const frames = Object.fromEntries(
  Object.entries(run.columns).map(([name, column]) => [name, unpack(column)]),
);
const frameCount = frames.offset.length;
const pictured = Object.keys(run.pictures).map(Number);
const SAME_S = 2e-6;
const NEARBY_S = Math.max((run.span[1] - run.span[0]) / 100, 2);

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const diagnosisOf = (frame) => run.diagnoses[frames.diagnosis[frame]];
const pictureOf = (frame) => `data:image/jpeg;base64,${run.pictures[frame]}`;
const holds = (start, end, time) => start - SAME_S <= time && time < end - SAME_S;
const silenceAt = (time) =>
  run.silences.find(([start, end]) => holds(start, end < run.span[1] ? end : Infinity, time));

/** The last frame that was recorded by then, as a player would show; -1 if there is none. */
function frameAt(time) {
  let [low, high] = [0, frameCount];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (frames.offset[middle] <= time + SAME_S) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** A frame nearby that has a picture and the same diagnosis, if any has. */
function nearestPictured(frame) {
  const distance = (other) => Math.abs(frames.offset[other] - frames.offset[frame]);
  return pictured
    .filter((other) => frames.diagnosis[other] === frames.diagnosis[frame])
    .filter((other) => distance(other) < NEARBY_S)
    .sort((a, b) => distance(a) - distance(b))[0];
}

/** The least and the greatest of some values, NaN aside. */
function rangeOf(...lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const values of lists) {
    for (const value of values) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return low <= high ? [low, high] : [0, 1];
}

/** For each frame, whether a silence lies between it and the one before. */
const afterSilence = new Uint8Array(frameCount);
for (const [start] of run.silences) afterSilence[frameAt(start) + 1] = 1;
