import { load } from "./load.js"

export const { simulate } = await load("src/testing.ts")
