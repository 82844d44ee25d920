// Of the messages that come within 50 ms, viser sends only the last. On a busy page Enter would
// thus drop the end of the text, so a form is sent only once the text has gone.
if (!window.focalDelaysForms) {
  window.focalDelaysForms = true;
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
