// Of the messages that come within 50 ms, viser sends only the last. On a busy page Enter would
// thus drop the end of the text, so a form is sent only once the text has gone.
function delayForms() {
  let due = false;
  const delay = (event) => {
    if (due) return;
    const form = event.target;
    event.preventDefault();
    event.stopPropagation();
    setTimeout(() => {
      due = true;
      form.requestSubmit();
      due = false;
    }, 60);
  };
  document.addEventListener("submit", delay, true);
}

// On a small screen, the status is out of sight from the tabs that start a search.
function revealNewSearches() {
  let wasBusy = false;
  new MutationObserver(() => {
    const busy = document.querySelector("#focal-status.busy");
    if (busy && !wasBusy) busy.scrollIntoView({ block: "nearest" });
    wasBusy = Boolean(busy);
  }).observe(document.body, { childList: true, subtree: true });
}

if (!window.focalStarted) {
  window.focalStarted = true;
  delayForms();
  revealNewSearches();
}
