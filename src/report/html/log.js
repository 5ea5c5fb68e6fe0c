// Scrolls each log to the line that tells of its failure.
"use strict";
for (const line of document.querySelectorAll("pre mark")) {
  const log = line.closest("pre");
  log.scrollTop = line.offsetTop - log.clientHeight / 4;
}
