// Every module, in the order of their panels. A new one needs only its folder and an entry here.

import { brand } from "./brand/module.js";
import { calendar } from "./calendar/module.js";
import { campaigns } from "./campaigns/module.js";
import { social } from "./social/module.js";

/** @type {Module[]} */
export const MODULES = [calendar, social, campaigns, brand];
