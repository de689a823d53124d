// Asks the browser where it is.

import { BadInput } from "./files.js";

const LOCATING_MS = 15_000;

/** @returns {Promise<Api.Position>} */
export function locate() {
  return new Promise((resolve, reject) => {
    if (!isSecureContext || !navigator.geolocation) throw new BadInput("locationInsecure");
    navigator.geolocation.getCurrentPosition(
      ({ coords }) => resolve([coords.longitude, coords.latitude]),
      (error) => reject(new BadInput(error.code === error.PERMISSION_DENIED ? "locationDenied" : "locationUnknown")),
      { timeout: LOCATING_MS, maximumAge: 60_000 },
    );
  });
}
