// What a room has to book.

import { select } from "../../ui/parts.js";

/** One that has been taken out of the settings goes by its id. @param {Api.Calendar | undefined} calendar @param {string} id */
export const resourceName = (calendar, id) => calendar?.resources.find((it) => it.id === id)?.name ?? id;

/** @param {Api.Calendar} calendar @param {string} chosen @param {[string, string][]} [first] choices before the resources */
export function resourceChoice({ resources }, chosen, first = []) {
  const options = resources.map(({ id, name }) => /** @type {[string, string]} */ ([id, name]));
  return select([...first, ...options], chosen, () => {});
}
