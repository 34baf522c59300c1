// What is being looked at. It lives in the address, so that it can be shared.

import { setToken } from "./api.js";

/**
 * @typedef {object} Route
 * @property {string} [view] `letters` or `recovery`, or else it is the overview.
 * @property {string} [token] Only until the page has taken it.
 * @property {string} [flow]
 * @property {string} [operator]
 * @property {string} [search]
 * @property {string} [all] Set if the letters of earlier runs count too.
 * @property {string} [group]
 * @property {string} [offset] How many of the group's newest letters are passed over.
 */

/** @returns {Route} */
export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** @param {Route} to */
export const link = (to) => `#${new URLSearchParams(Object.entries(to).filter(([, value]) => value))}`;

/** @param {Route} to */
export const go = (to) => location.assign(link(to));

/** Takes a token out of the address, so that it is not passed on with a link. */
export function takeToken() {
  // A `+` in a token is itself, not a space.
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (token === null) return;
  setToken(token);
  history.replaceState(null, "", link({ ...route(), token: undefined }));
}
