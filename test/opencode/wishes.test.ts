import { expect, test } from "vitest"
import { wishIn } from "../../src/opencode/chat/wishes.ts"

test.each([
  ["Pause", "pause"],
  ["please pause the workflow!", "pause"],
  ["请先暂停一下。", "pause"],
  ["OK, go on", "go"],
  ["继续吧", "go"],
  ["stop it now", "stop"],
  ["停下来", "stop"],
  ["don't stop", undefined],
  ["stop using tabs", undefined],
  ["pause?", undefined],
  ["不要暂停", undefined],
  ["go on, but on haiku", undefined],
  ["", undefined],
])("%j is the wish %s", (message, wish) => {
  expect(wishIn(message)).toBe(wish)
})
