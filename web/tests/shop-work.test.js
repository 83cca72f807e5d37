import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { findSolution } from "../site/assets/shop/purchase/work-search.js";

test("a solution has its zero bits, wherever the id's length puts the counter in the blocks", () => {
  const bits = 9;
  for (let length = 0; length <= 140; length++) {
    const id = "x".repeat(length);
    const solution = findSolution(id, bits);
    assert.ok(solution.startsWith(`${id}.`));
    assert.ok(Math.clz32(createHash("sha256").update(solution).digest().readUInt32BE()) >= bits, solution);
  }
});
