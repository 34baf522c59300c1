// What is shown while there is no status to show: the wait for one, or the request for a token.

import { hasToken, setToken } from "./api.js";
import { h } from "./dom.js";
import { state } from "./store.js";

/** @param {() => void} tryAgain */
export function door(tryAgain) {
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(event.target.elements.token.value.trim());
    event.target.reset();
    tryAgain();
  };
  const field = { id: "token", type: "password", required: "", pattern: "[ -~]+", autocomplete: "off", mounted: (input) => input.focus() };
  const content = {
    connecting: [h("h1", null, "Connecting to the job…")],
    lost: [h("h1", null, "The job cannot be reached"), h("p", null, `The page goes on when it answers. (${state.reason})`)],
    locked: h("form", { onsubmit },
      h("h1", null, "This job needs its token"),
      h("label", { for: "token" }, "The value of JOBFLOW_UI_TOKEN when it was started"),
      h("input", field),
      h("p.refused", { role: "alert" }, hasToken() && "That is not the job's token."),
      h("button.primary", null, "Open")),
  };
  return h("main.card.door", null, h("img", { src: "icon.svg", alt: "jobflow", width: 36, height: 36 }), content[state.connection]);
}
