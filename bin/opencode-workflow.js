#!/usr/bin/env node
import { load } from "./load.js"
import { SOURCES } from "./sources.js"

await (await load(SOURCES.cli)).main()
