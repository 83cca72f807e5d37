import { findSolution } from "./work-search.js";

addEventListener("message", ({ data }) => postMessage(findSolution(data.id, data.bits)));
