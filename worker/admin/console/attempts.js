// A job's last attempts.

import { duration } from "./format.js";
import { badge, muted, table, time } from "./ui.js";

export const attemptTable = (history) =>
  history?.length > 0 && table([
    ["Attempt", (row) => row.attempt],
    ["Began", (row) => time(row.at)],
    ["Took", (row) => (row.seconds === undefined ? muted("not known") : duration(row.seconds))],
    ["Worker", (row) => row.worker],
    ["Outcome", (row) => badge(row.outcome)],
    ["Error", (row) => row.error, "wide"]], history, (row) => `${row.attempt} ${row.at} ${row.outcome}`);
